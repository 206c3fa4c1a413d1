"""Experiments over REST and on the pages."""

import re
from html import unescape

import pytest

from evals_app.history.prune import prune_run
from evals_app.models import Delivery, Run, Study
from evals_app.runs.executor import work_runs
from evals_app.studies.rounds import advance
from tests.support.forms import FORM_KEY

TWO = {"pack": "clerk", "models": ["gpt-4o", "gpt-4o-mini"], "repeat": 1}
HOSTILE = "<script>alert(1)</script>"


@pytest.fixture
def console(api, files, model):
    """Of 23 cases, the small model fails only the last."""
    files.matrix(23)
    api.sync()

    def reply(request):
        return HOSTILE if request.body["model"] == "gpt-4o-mini" and "Task 22" in request.last else "yes"

    model.agent = reply
    return api


def finish(path):
    study_id = path.rpartition("/")[2]
    work_runs(list(Run.objects.filter(study=study_id).order_by("pk")))
    advance(study_id)


def start(api, **body):
    return "/experiments/" + api.create("/experiments", **TWO | body)["id"]


def html(api, path):
    response = api.client.get(path)
    assert response.status_code == 200
    return response.content.decode()


@pytest.mark.lengthy
def test_it_is_started_once_followed_and_reported_and_tells_no_webhook(console, receiver):
    console.create("/webhooks", name="all", url=receiver.url, events=["run.finished", "pack.failing"])
    assert console.expect(200, "POST", "/experiments", TWO | {"dry_run": True})["trials"] == 46
    first, again = (
        console.expect(201, "POST", "/experiments", TWO, **{"Idempotency-Key": "k"}) for _ in "12"
    )
    assert first["id"] == again["id"] and [arm["label"] for arm in first["arms"]] == TWO["models"]
    assert console.response["Idempotent-Replayed"] == "true"
    console.expect(409, "POST", "/experiments", TWO | {"repeat": 2}, **{"Idempotency-Key": "k"})
    path = f"/experiments/{first['id']}"
    console.expect(409, "GET", f"{path}/report")
    finish(path)
    found = console.get(path)
    assert (found["verdict"], found["trials_done"], found["result"]["cheapest"]) == ("complete", 46, "B")
    assert console.get(f"{path}/report")["arms"] == found["arms"]
    console.get(f"{path}/report?format=markdown")
    assert b"| `ask[v22]` | 1/1 | 0/1 |" in console.response.content
    assert [each["id"] for each in console.get("/experiments")["data"]] == [first["id"]]
    assert len(console.get("/runs?purpose=experiment")["data"]) == 2 and not Delivery.objects.exists()


@pytest.mark.parametrize("unused", [{"fail_fast": True}, {"model": "openai/x"}, {"tolerance": "10%"}])
def test_a_field_that_would_do_nothing_is_refused(console, unused):
    assert next(iter(unused)) in str(console.expect(400, "POST", "/experiments", TWO | unused))


def test_cancelling_stops_every_arm(console):
    path = start(console)
    assert "No worker is alive" in html(console, path)
    assert console.expect(200, "POST", f"{path}/cancel")["status"] == "cancelled"
    assert set(Run.objects.values_list("status", flat=True)) == {"cancelled"}
    assert "as far as they got" in html(console, path)


def test_the_form_estimates_keeps_what_was_typed_and_starts_once(console):
    form = {"pack": "clerk", "models": "gpt-4o\r\ngpt-4o-mini", "arms": "agent=nobody", "_form": FORM_KEY}
    refused = console.client.post("/experiments", form | {"action": "start"}).content.decode()
    assert re.search(r'name="arms"[^>]*aria-invalid="true">\s*agent=nobody', refused)
    form["arms"] = ""
    assert b"138 trials planned" in console.client.post("/experiments", form | {"action": "estimate"}).content
    assert not Study.objects.exists()
    addresses = {console.client.post("/experiments", form | {"action": "start"}).url for _ in "12"}
    assert addresses == {f"/experiments/{Study.objects.get().pk}"}


@pytest.mark.lengthy
def test_the_page_puts_disagreements_first_with_their_answers_as_text_even_after_pruning(console):
    finish(path := start(console))
    for run in Run.objects.all():
        prune_run(run)
    page = html(console, path)
    names = re.findall(r'class="case-name" title="([^"]+)"', page)
    assert (names[0], len(names)) == ("ask[v22]", 20)
    assert HOSTILE not in page and HOSTILE in unescape(page) and "Quality against cost" in page
    assert html(console, f"{path}?offset=20").count("<details") == 3
    assert html(console, f"{path}?search=V21").count("<details") == 1
    Run.objects.order_by("pk").first().delete()
    assert "Its trial was deleted" in html(console, path)


@pytest.mark.parametrize(
    ("first", "shown"), [("gpt-4o", ">unknown</text>"), ("other", "Quality against time")]
)
@pytest.mark.lengthy
def test_the_plot_keeps_arms_with_no_price_and_gives_each_letter_its_own_place(console, first, shown):
    finish(
        path := start(console, models=[first, "unpriced"], harnesses=["base", "generic"], scenarios=["*v1]"])
    )
    page = html(console, path)
    places = re.findall(r'class="point \w+" (x="\S+" y="\S+")>.*?class="disc" (cx="\S+" cy="\S+")', page)
    assert shown in page and len(set(places)) == 4
