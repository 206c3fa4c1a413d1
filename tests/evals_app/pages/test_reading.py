"""A run's list of trials: what its rows say, their order, and the filters that it shares with REST."""

import json
import re
from html import unescape
from urllib.parse import urlencode

import pytest
from django.utils import timezone

from console.accounts.models import Organisation
from evals_app.history.export import run_record, trial_records
from evals_app.history.prune import prune_run
from evals_app.models import Label, Run, Trial
from evals_app.pages import trial_list
from evals_app.runs import reading_order
from evals_app.runs.lifecycle import reopen_run
from tests.console.accounts.test_access import with_token
from tests.evals_app.pages.test_pages import text_of
from tests.support.model_server import fails

pytestmark = pytest.mark.lengthy
CITIES = ["Paris", "Oslo", "Lima"]


def rows_of(api, path):
    """Each row's case and repeat."""
    cases = api.client.get(path).context.get("cases") or []
    return [f"{each.name}#{row.trial.repeat}" for each in cases for row in each.rows]


def link(html, name):
    found = re.search(f'id="{name}"[^>]* href="([^"]+)"', html)
    return found and unescape(found[1])


def label(case, verdict, **fields):
    trial = Trial.objects.get(case=case)
    fields = {"org_id": trial.run.org_id, "created_by": "model-labelled"} | fields
    Label.objects.create(answer_key=trial.answer_key, verdict=verdict, **fields)


@pytest.fixture
def judged(api, files, model):
    """Oslo fails a check, Lima fails a criterion, and `greet` has no judge."""
    files.scenario(
        description="Is {city} a capital?",
        tags=["maps"],
        inputs={"matrix": [{"label": city, "city": city} for city in CITIES]},
        assertions=[{"type": "contains_any", "values": ["yes"], "name": "Tone"}],
        optional_eval={"criteria": {"tone": {"rubric": "Kind.", "min_score": 0.5}}},
    )
    files.scenario("greet")
    model.agent = lambda request: "no <b>way</b>" if "Oslo" in request.last else "yes, surely"
    model.judge = lambda request: f'{{"score": {0.2 if "Lima" in request.last else 0.9}, "verdict": "Hm."}}'
    api.sync()
    api.finish(run := api.run())
    return run


def test_the_page_and_rest_find_the_same_trials(api, judged):
    label("ask[Lima]", "fail")
    label("ask[Lima]", "pass")
    label("ask[Oslo]", "fail")
    label("ask[Paris]", "pass", criterion="tone")
    label("ask[Paris]", "fail", undone_at=timezone.now())
    label("greet", "fail", org_id=Organisation.objects.create(name="other").pk)
    for query, wanted in {
        "check=Tone": "ask[Oslo]",
        "check=tone": "ask[Lima]",
        "check=contains_any": "",
        "score_below=0.5": "ask[Lima]",
        "score_above=0.2&score_below=0.9": "",
        "score=Tone&score_below=1": "ask[Oslo]",
        "score=tone&score_above=0.5": "ask[Oslo] ask[Paris]",
        "tag=maps&outcome=pass": "ask[Paris]",
        "input=city": "ask[Lima] ask[Oslo] ask[Paris]",
        "input=city&value=Oslo": "ask[Oslo]",
        "input=city&value=Os": "",
        "label=pass": "ask[Lima]",
        "label=fail": "ask[Oslo]",
        "label=unlabelled": "ask[Paris] greet",
        "label=disagrees": "ask[Lima] ask[Oslo]",
    }.items():
        over_rest = sorted(trial["case"] for trial in api.get(f"{judged}/trials?{query}")["data"])
        on_page = sorted(row.removesuffix("#1") for row in rows_of(api, f"{judged}?{query}"))
        assert over_rest == on_page == wanted.split(), query
    assert "labelled pass judged fail" in text_of(api, judged)


def test_a_filter_that_names_nothing_is_refused_and_shows_no_rows(api, judged):
    for query, said in {
        "tag=map": 'no tag named "map". Did you mean "maps"?',
        "check=manners": 'no check named "manners"',
        "score=toen&score_below=1": 'no score named "toen"',
        "input=town&value=Oslo": 'no input named "town". Choose from: city.',
        "value=Oslo": "Name the input",
        "score_below=50": "less than or equal to 1",
        "score_above=nan": "score_above",
        "label=good": "unlabelled",
    }.items():
        assert said in api.expect(400, "GET", f"{judged}/trials?{query}")["error"]["message"], query
        assert "These filters cannot be applied" in text_of(api, f"{judged}?{query}")
        assert rows_of(api, f"{judged}?{query}") == []


def test_rows_show_the_task_the_answer_and_the_reason_even_once_pruned(api, judged):
    prune_run(Run.objects.get())
    shown = unescape(text_of(api, judged))
    assert "Is Oslo a capital? no <b>way</b> Tone (contains_any): wanted" in shown
    assert "Failed on Tone 1 tone 1" in shown and "<b>way" not in api.client.get(judged).text
    assert "Failed on tone 1 " in text_of(api, f"{judged}?input=city&value=Lima")
    trial = Trial.objects.get(case="ask[Oslo]").public_id
    assert "Is Oslo a capital?" in text_of(api, f"/trials/{trial}")


def test_a_long_name_wraps_between_its_words(api, files):
    files.scenario(description="{size}", inputs={"matrix": [{"label": "helmet_is_too_small", "size": "S"}]})
    api.sync()
    api.finish(run := api.run())
    html = api.client.get(run).text
    assert "ask<wbr>[helmet_<wbr>is_<wbr>too_<wbr>small]" in html and "No check or criterion failed" in html


def test_a_trial_shows_its_answer_once_and_leads_on(api, judged):
    trial = Trial.objects.get(case="ask[Paris]").public_id
    html = api.client.get(f"/trials/{trial}").text
    assert html.count("yes, surely") == 1 and "Gave the answer that is shown above" in html
    editor = "/scenario?" + urlencode({"pack": "clerk", "file": "scenarios/ask.yaml"})
    assert editor in unescape(html) and f"/new-case?trial={trial}" in html
    other = api.run()
    assert api.client.get(f"{other}?trial={trial}").status_code == 404
    assert "pending ask[Paris] Is Paris a capital?" in text_of(api, other)


def test_a_regrade_and_its_source_link_to_each_other(api, judged):
    regrade = "/runs/" + api.create(f"{judged}/regrade")["id"]
    assert f'href="{regrade}"' in api.client.get(judged).text
    assert f'href="{judged}"' in api.client.get(regrade).text.partition('id="trials"')[0]
    assert "/runs/" + api.get(regrade)["regrade_of_id"] == judged


def test_a_published_run_reads_and_filters_like_any_other(api, judged):
    run = Run.objects.get()
    sent = json.loads(json.dumps([run_record(run), list(trial_records(run))], default=str))
    run.delete()
    api.create("/published-runs", **sent[0])
    api.expect(200, "POST", f"/published-runs/{sent[0]['id']}/trials", {"trials": sent[1]})
    assert "Is Lima a capital? yes, surely tone: wanted" in text_of(api, f"{judged}?check=tone&tag=maps")


def test_a_viewer_reads_a_trial_and_is_offered_nothing_that_writes(api, judged, settings):
    path = f"{judged}?trial={Trial.objects.get(case='ask[Lima]').public_id}"
    offers = ["/review", "/regrade", "/scenario?", "/new-case", "Label pass"]
    assert [offer for offer in offers if offer in api.client.get(path).text] == offers
    settings.TACKROOM_SOLO = False
    html = with_token("viewer").client.get(path).text
    assert "Is the judge right?" in html and not any(offer in html for offer in offers)
    assert with_token("admin", "other").client.get(path).status_code == 404


def test_rows_of_one_matrix_differ_however_much_they_share(api, files):
    files.write("harnesses/clerk/fixtures/policy.txt", "The long policy. " * 500)
    questions = [{"label": f"row{n}", "question": f"What of {city}?"} for n, city in enumerate(CITIES)]
    files.scenario(
        description="Answer the customer. " + "Be very polite. " * 40 + "{question}",
        fixtures=["../fixtures/policy.txt"],
        inputs={"matrix": questions},
    )
    files.scenario("later", turns=["And {city}?"], inputs={"matrix": [{"city": city} for city in CITIES]})
    api.sync()
    tasks = [each.task for each in api.client.get(api.run()).context["cases"]]
    for city, early, late in zip(CITIES, tasks[:3], tasks[3:], strict=True):
        assert early.text == f"… What of {city}?" and ("then", f"And {city}?") in late.details


@pytest.mark.parametrize("large_run", [1, 5000], ids=["remembered", "worked out"])
def test_repeats_sit_together_and_next_crosses_pages(api, files, model, monkeypatch, large_run):
    monkeypatch.setattr(trial_list, "ROWS", 2)
    monkeypatch.setattr(reading_order, "LARGE_RUN", large_run)
    files.matrix(3)
    model.script = ["yes", fails(400), "yes", "yes", "yes", "no"]
    api.sync()
    api.finish(run := api.run(repeat=2, concurrency=1))
    order = ["ask[v2]#2", "ask[v2]#1", "ask[v1]#1", "ask[v1]#2", "ask[v0]#1", "ask[v0]#2"]
    assert [row for offset in (0, 2, 4) for row in rows_of(api, f"{run}?offset={offset}")] == order
    assert "ask[v2] #2 1 of 2 passed" in text_of(api, run)
    assert rows_of(api, f"{run}?outcome=pass") == ["ask[v0]#1", "ask[v0]#2"]
    first = Trial.objects.get(outcome="fail").public_id
    for start, prefix in ((f"?trial={first}", run), (f"/trials/{first}", "")):
        address, seen = start, []
        while address:
            response = api.client.get(prefix + address)
            trial = response.context["trial"]
            assert (f'id="t{trial.pk}"' in response.text) == bool(prefix)
            assert bool(link(response.text, "previous-trial")) == bool(seen)
            seen.append(f"{trial.case}#{trial.repeat}")
            address = link(response.text, "next-trial")
        assert seen == order
    api.expect(200, "POST", f"{run}/retry")
    api.finish(run)
    assert rows_of(api, f"{run}?offset=2") == ["ask[v0]#1", "ask[v0]#2"]


def test_next_goes_on_from_a_trial_that_its_label_took_out_of_the_filter(api, judged):
    oslo, lima = (Trial.objects.get(case=f"ask[{city}]").public_id for city in ("Oslo", "Lima"))
    label("ask[Oslo]", "fail")
    html = api.client.get(f"{judged}?label=unlabelled&trial={oslo}").text
    assert link(html, "next-trial") == f"?trial={lima}&label=unlabelled"


def test_a_trial_that_waits_to_be_graded_again_has_its_answer_and_no_grades(api, files, model):
    named = [{"type": "contains_any", "values": ["yes"], "name": "agrees"}]
    files.scenario(assertions=named, optional_eval={"rubric": "Kind."})
    model.judge = fails(400)
    api.sync()
    run = api.finish(api.run())["id"]
    path = f"/trials/{Trial.objects.get().public_id}"
    assert api.get(path)["scores"] == {"agrees": 1}
    reopen_run(run, Run.WorkedBy.WORKERS, {}, retry=True)
    for outcome in (None, "skip"):
        found = [api.get(path)[key] for key in ("outcome", "answer", "scores", "assertion_results", "eval")]
        assert found == [outcome, "yes", {}, [], None] and "agrees" not in text_of(api, path)
        api.expect(200, "POST", f"/runs/{run}/cancel")
