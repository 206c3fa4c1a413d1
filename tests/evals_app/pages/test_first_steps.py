import os
import socket
import threading

import pytest
from django.conf import settings
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.demo import with_examples
from evals_app.models import ModelCheck, Run
from evals_app.packs.discovery import Sources
from evals_app.pages.first_steps import LONG_HISTORY_RUNS
from evals_app.stored_packs.watcher import FileWatcher
from evals_app.studies.rounds import advance_all
from evals_app.worker.model_checks import ModelCheckWorker
from harnesses_app.models import StoredModel
from harnesses_app.models.base import in_seconds
from tests.support.model_server import fails, hangs
from tests.support.waiting import wait_for

ORG = settings.DEFAULT_ORGANISATION_ID


@pytest.fixture
def api(api, files):
    del os.environ["TACKROOM_MODEL"]
    return api


def steps(api, path="/"):
    return api.client.get(path).context["first_steps"]


def done(api):
    return [step.title for step in steps(api, "/?steps").steps if step.is_done]


def models_page(api):
    return api.client.get("/models").text


def check(api, name):
    """The Models page, once a worker has checked the model."""
    assert api.client.post("/models", {"action": "check", "model": name}).status_code == 303
    ModelCheckWorker().look_for_checks()
    wait_for(lambda: not ModelCheck.objects.latest("pk").is_active)
    return models_page(api)


@pytest.mark.lengthy
def test_the_steps_tick_themselves_and_go_once_the_loop_is_closed(api, files, model):
    assert done(api) == [] and steps(api).next.address == "/models"
    check(api, "openai/chosen")
    assert steps(api).next.address == "/new-pack"
    assert 'value="openai/chosen"' in api.client.get("/new-pack").text

    files.agent(model=None)
    files.scenario(optional_eval={"rubric": "Polite."}, inputs={"matrix": [{"label": "a"}, {"label": "b"}]})
    api.sync()
    assert steps(api).next.address == "/runs/new?pack=clerk&model=openai%2Fchosen"
    model.script = ["yes, one", model.judge, "yes, two"]
    api.finish(run := api.run(concurrency=1))
    assert {request.body["model"] for request in model.requests} == {"chosen"}
    assert steps(api).next.address == f"{run}/review"

    first, second = (f"/trials/{each['id']}/labels" for each in api.get(f"{run}/trials")["data"])
    api.create(first, verdict="pass")
    assert steps(api).next.address == f"{run}/agreement"
    api.create(second, verdict="fail")
    assert "The judge agreed with people on 1 of 2." in api.client.get("/").text
    assert steps(api).next.title == "Try a change"

    api.create("/experiments", pack="clerk", models=["openai/a", "openai/b"], repeat=1)
    assert len(done(api)) == 5
    for each in Run.objects.exclude(study=None):
        api.finish(f"/runs/{each.pk}")
    advance_all()
    assert steps(api) is None and len(done(api)) == 6


def test_a_run_with_no_graded_trial_ticks_nothing(api, files, model):
    files.scenario()
    api.sync()
    model.agent = fails(401)
    api.finish(api.run(model="openai/tested"))
    assert done(api) == ["Make a pack"]


@pytest.mark.lengthy
def test_the_examples_are_not_taken_for_your_own_work(api):
    FileWatcher(ORG, with_examples(Sources())).sync_files()
    api.finish(run := api.run(pack="complaint_desk", model="openai/tested", judge_model="openai/tested"))
    assert done(api) == [] and f"{run}/review" in api.client.get("/").text


def test_the_steps_can_be_hidden_and_shown_again(api, files):
    files.scenario()
    api.sync()
    for _ in range(2):
        assert api.client.post("/", {"action": "hide_steps"}).status_code == 303
    assert steps(api) is None and steps(api, "/?steps")


def test_a_long_history_is_not_shown_the_steps_and_hardly_pays_for_them(api, files):
    files.scenario()
    api.sync()
    old = {"org_id": ORG, "status": "finished", "options": {}}
    Run.objects.bulk_create(Run(**old) for _ in range(LONG_HISTORY_RUNS - 1))
    assert steps(api)
    Run.objects.create(**old)
    with CaptureQueriesContext(connection) as queries:
        assert steps(api) is None
    assert not any("evals_app_study" in query["sql"] for query in queries)


def test_the_providers_say_what_to_set_and_never_show_a_key_or_an_address(api, model):
    del os.environ["ANTHROPIC_API_KEY"]
    os.environ["GEMINI_API_KEY"] = "two\nlines"
    response = api.client.get("/models")
    rows = {row.name: (row.state, row.advice) for row in response.context["providers"]}
    assert rows["openai"] == ("has a key", "The key is in `OPENAI_API_KEY`.")
    assert rows["anthropic"] == ("no key", "Set `ANTHROPIC_API_KEY`.")
    assert rows["vllm"] == ("no address", "Set `VLLM_BASE_URL`.")
    assert rows["gemini"][0] == "set up wrongly"
    assert model.key not in response.text and model.url not in response.text and model.requests == []


def test_a_listed_model_is_still_called_and_its_reply_stays_text(api, model):
    model.agent = "<b>OK</b>"
    page = check(api, "openai/tested")
    assert "It works." in page and "&lt;b&gt;OK" in page
    (request,) = model.requests
    assert 16 in (request.body.get("max_tokens"), request.body.get("max_completion_tokens"))


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (
            fails(401, message="Bad key sk-scripted-0123456789abcdef"),
            ["The key was refused", "OPENAI_API_KEY"],
        ),
        (fails(404), ["did not accept this model", "Did you mean &quot;openai/tested&quot;?"]),
        (fails(429, code="insufficient_quota"), ["no credit left"]),
        (fails(500), ["The call failed", "status page"]),
    ],
)
def test_a_failed_check_says_why_and_keeps_the_earlier_choice(api, model, reply, said):
    check(api, "openai/good")
    model.agent = reply
    page = check(api, "openai/testd")
    assert all(each in page for each in said) and model.key not in page, page
    assert "The chosen model is <b>openai/good</b>" in page and len(model.requests) == 2


def test_a_missing_key_a_missing_address_and_a_dead_server_are_told_apart(api, model):
    del os.environ["ANTHROPIC_API_KEY"]
    assert "The provider has no key" in check(api, "anthropic/x")
    assert "Set VLLM_BASE_URL" in check(api, "vllm/x")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        os.environ["VLLM_BASE_URL"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert "could not be reached" in check(api, "vllm/x")
    assert done(api) == [] and model.requests == []


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("tested", "as provider/name"),
        ("openai/" + "x" * 400, "as provider/name"),
        ("opnai/x", "Did you mean"),
        ("local/some/model", "tackroom models add"),
    ],
)
def test_a_name_that_cannot_be_used_starts_no_check(api, name, said):
    assert said in api.client.post("/models", {"action": "check", "model": name}).text
    assert not ModelCheck.objects.exists()


@pytest.mark.lengthy
def test_a_local_model_says_that_it_is_being_downloaded(api, monkeypatch):
    hub, release = pytest.importorskip("huggingface_hub"), threading.Event()

    def download(*arguments, **options):
        release.wait(30)
        raise OSError("the disk is full")

    monkeypatch.setattr(hub, "snapshot_download", download)
    StoredModel.objects.create(org_id=ORG, label="local/some/model")
    api.client.post("/models", {"action": "check", "model": "local/some/model"})
    assert "No worker is running" in models_page(api)
    ModelCheckWorker().look_for_checks()
    wait_for(lambda: "Downloading local/some/model" in models_page(api))
    release.set()
    wait_for(lambda: "the disk is full" in models_page(api))


@pytest.mark.lengthy
def test_a_new_check_ends_one_that_hangs(api, model):
    model.script, worker = [hangs()], ModelCheckWorker()
    for name in ("slow", "quick"):
        api.client.post("/models", {"action": "check", "model": f"openai/{name}"})
        worker.look_for_checks()
        wait_for(lambda name=name: any(each.body["model"] == name for each in model.requests))
    wait_for(lambda: "It works." in models_page(api) and not model.in_flight)
    assert [each.model for each in ModelCheck.objects.all()] == ["openai/quick"]


def test_a_check_whose_worker_died_ends(api):
    ModelCheck.objects.create(org_id=ORG, model="openai/x", status="running", expires_at=in_seconds(-1))
    assert "The check was interrupted" in models_page(api)


def test_the_chosen_model_yields_to_the_servers_and_can_be_forgotten(api, files, model):
    files.agent(model=None)
    files.scenario()
    api.sync()
    check(api, "openai/chosen")
    os.environ["TACKROOM_MODEL"] = "openai/servers"
    api.finish(api.run())
    assert model.requests[-1].body["model"] == "servers"
    del os.environ["TACKROOM_MODEL"]
    api.client.post("/models", {"action": "forget"})
    assert "has no model" in str(api.expect(400, "POST", "/runs", {"pack": "clerk"}))
