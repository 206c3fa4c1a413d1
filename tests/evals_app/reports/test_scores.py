"""Named scores, from the stored rows to each format and page."""

import json
from xml.etree import ElementTree

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import escape, strip_tags

from evals_app.history.export import run_record, trial_records
from evals_app.models import Run
from evals_app.reports.score_wording import rounded
from evals_app.runs.lifecycle import reopen_run
from tests.support.model_server import fails
from tests.support.scored import check, criterion, scored_entry

ODD_NAME = '<b x="1">|`&\x1b[2J'
AGREES = {"type": "contains_any", "values": ["yes"], "name": "agrees"}


@pytest.fixture
def imported(project, api):
    """Imports a report of these entries, and gives the path of its run."""

    def load(*entries):
        project.write("user_batch.json", json.dumps({"results": entries}))
        assert project.tackroom("runs", "import", "user_batch.json").code == 0
        return f"/runs/{Run.objects.latest('created_at').pk}"

    return load


def page(api, path):
    response = api.client.get(path)
    assert response.status_code == 200
    return response.content.decode()


def words_of(html):
    return " ".join(strip_tags(html.replace("<", " <")).split())


def test_a_run_gives_the_same_means_everywhere(project, api, model):
    project.scenario("a", assertions=[AGREES], optional_eval={"rubric": "Kind."})
    project.scenario("b", assertions=[AGREES])
    model.agent = lambda request: "no" if "Task b" in request.last else "yes"
    model.judge = '{"score": 0.25, "verdict": "Curt."}'
    outcome = project.run("--harness-verbose", "--junit", "j.xml", "--markdown", "m.md")
    path = f"/runs/{outcome.json['run_id']}"
    for pack in (outcome.json["packs"][0], api.get(path)["packs"][0]):
        assert (pack["scores"], pack["score_trials"]) == (
            {"agrees": 0.5, "judge": 0.25},
            {"agrees": 2, "judge": 1},
        )
    listed = [trial["scores"] for trial in api.get(f"{path}/trials")["data"]]
    assert listed == [{"agrees": 1, "judge": 0.25}, {"agrees": 0}]
    assert "Mean scores of clerk: agrees 0.50, judge 0.25 (over 1 of 2 graded trials)" in outcome.err
    assert "scores: agrees 1, judge 0.25" in outcome.err
    markdown = (project.folder / "m.md").read_text()
    assert "`agrees` 0.50, `judge` 0.25 (over 1 of 2" in markdown and "| `agrees` 0 |" in markdown
    suite = ElementTree.parse(project.folder / "j.xml").find("testsuite")
    assert suite.find("properties/property[@name='score.agrees']").get("value") == "0.5"
    assert [each.get("value") for each in suite.iterfind("testcase/properties/*")] == ["1", "0.25", "0"]
    assert "agrees 0.50 judge 0.25 over 1 of 2 graded trials" in words_of(page(api, path))
    trends = page(api, "/packs/clerk")
    assert "Mean score: agrees" in trends and "0.25 (over 1 of 2 graded trials) on" in trends


def test_an_error_is_in_no_mean_and_a_retry_clears_its_scores(project, api, model):
    project.scenario(assertions=[AGREES], optional_eval={"rubric": "Kind."})
    model.judge = fails(400)
    report = project.run().json
    path = f"/runs/{report['run_id']}"
    assert api.get(f"{path}/trials")["data"][0]["scores"] == {"agrees": 1}
    assert report["packs"][0]["scores"] == api.get(path)["packs"][0]["scores"] == {}
    reopen_run(report["run_id"], Run.WorkedBy.WORKERS, {}, retry=True)
    assert api.get(f"{path}/trials")["data"][0]["scores"] == {}


def test_criteria_and_parts_survive_import_and_publishing_and_are_shown(project, api, imported):
    parts = [check("equals", False), check("similar", True, score=0.91, score_name="close")]
    criteria = {
        "correct": criterion(0.796, "Nearly.", missing=["The unit"]),
        "items": criterion(1),
        "faithful": criterion(None, "", error="the judge timed out"),
    }
    path = imported(scored_entry("sum", "fail", [check("any_of", True, parts=parts)], criteria))
    run = Run.objects.get()
    record, trials = run_record(run), list(trial_records(run))
    run.delete()
    api.create("/published-runs", **json.loads(json.dumps(record, default=str)))
    batch = json.loads(json.dumps({"trials": trials}, default=str))
    published = api.expect(200, "POST", f"/published-runs/{record['id']}/trials", batch)
    assert published["packs"][0]["scores"] == {"close": 0.91, "correct": 0.796, "items": 1}
    shown = words_of(page(api, "/trials/" + api.get(f"{path}/trials")["data"][0]["id"]))
    assert "correct ✕ 0.796 needs 0.80 Nearly. Missing The unit" in shown
    assert "items ✓ 1.00 needs 0.80" in shown and "the judge timed out" in shown
    assert "1 of 2 parts passed" in shown and "close 0.91 wanted by similar found by similar" in shown
    said = project.tackroom("runs", "show", "last", "--harness-verbose").out
    assert 'judge, correct: 0.796 (needs 0.8) "Nearly."' in said and "        ok  close (similar)" in said


def test_a_name_stays_text(project, api, imported):
    checks = [check("regex", True, score_name=ODD_NAME)]
    path = imported(scored_entry("sum", checks=checks, criteria={ODD_NAME: criterion(1)}))
    trial = "/trials/" + api.get(f"{path}/trials")["data"][0]["id"]
    for html in (page(api, path), page(api, trial), page(api, "/packs/tutor")):
        assert escape(ODD_NAME) in html and "<b x" not in html
    shown = project.tackroom("runs", "show", "last", "--harness-verbose", "--junit", "j", "--markdown", "m")
    assert "Mean scores of tutor: <b x" in shown.out and "\x1b" not in shown.out
    name = ElementTree.parse(project.folder / "j").find(".//testcase/properties/property").get("name")
    assert name == 'score.<b x="1">|`&\\u001b[2J'
    assert '| `` <b x="1">\\|`&' in (project.folder / "m").read_text()


@pytest.mark.lengthy
def test_many_scores_are_cut_short_and_cost_no_more_queries(project, api, imported):
    def queries(path):
        with CaptureQueriesContext(connection) as captured:
            page(api, path)
        return len(captured)

    checks = [check("regex", True, score_name=f"s{number:02}") for number in range(30)]
    imported(scored_entry("first", checks=checks[:1], timestamp="2025-02-01T10:00:00+00:00"))
    small = imported(scored_entry("only", checks=checks[:1]))
    few = queries(small), queries("/packs/tutor")
    later = {"checks": checks, "timestamp": "2025-03-02T10:00:00+00:00"}
    large = imported(*(scored_entry(f"case{number}", **later) for number in range(20)))
    assert (queries(large), queries("/packs/tutor")) == few
    assert "And 18 more scores" in page(api, large) and "4 of these trials' 30 scores" in page(api, large)
    trends = page(api, "/packs/tutor")
    assert trends.count("<h2>Mean score: ") == 8 and "Not drawn: 22 more scores" in trends
    assert "s11 1.00, and 18 more in the JSON report" in project.tackroom("runs", "show", "last").out
    assert len(api.get(large)["packs"][0]["scores"]) == 30


@pytest.mark.parametrize(
    ("score", "shown"), [(0, "0.00"), (0.001, "<0.01"), (0.456, "0.46"), (0.999, ">0.99"), (1, "1.00")]
)
def test_rounding_never_makes_a_score_perfect(score, shown):
    assert rounded(score) == shown
