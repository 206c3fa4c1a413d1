"""What trends, histories and explanations say of the differences between two runs."""

import re

import pytest

from evals_app.models import PackRun, Run, Trial
from evals_app.pages.charts import sparkline
from evals_app.runs.changes.between import changes_between
from tests.evals_app.pages.test_pages import text_of
from tests.support.model_server import fails

HISTORY = "/history?pack=clerk&case=ask"
RUBRIC = {"rubric": "Kind.", "min_score": 0.5}


def latest_changes(**options):
    after, before = PackRun.objects.order_by("-pk")[:2]
    return changes_between(before, after, **options)


def diffs_of(change):
    return [(diff.where, diff.before, diff.after) for diff in change.diffs]


@pytest.mark.parametrize(
    ("flags", "summary"),
    [
        ([], "Nothing changed."),
        (["--param", "temperature=1"], "The parameter temperature went from unset to 1."),
        (["--judge-model", "openai/strict"], "The judge went from openai/tested to openai/strict."),
        (["--timeout", "9"], "The timeout went from the pack's own to 9 s."),
        (["--model", "openai/other"], "The model went from openai/tested to openai/other."),
    ],
)
def test_each_setting_is_called_by_its_own_name(db, project, model, flags, summary):
    project.scenario(optional_eval=RUBRIC)
    project.run()
    project.run(*flags)
    assert latest_changes().summary == summary


def test_a_packs_diff_names_the_cases_and_an_agents_its_fields(db, project, model):
    project.matrix(7)
    project.scenario("kept")
    gone = project.scenario("gone")
    project.run()
    gone.unlink()
    project.scenario("new")
    project.matrix(7, expected_output="A word.")
    project.agent(role="Cook")
    project.run()
    agent, pack = latest_changes().changes
    assert diffs_of(agent) == [("role of the agent clerk", "Your role: Clerk", "Your role: Cook")]
    edited = "expected output of ask[v0], ask[v1], ask[v2], ask[v3], ask[v4] and 2 other cases"
    assert diffs_of(pack) == [
        ("1 case", None, "new"),
        ("1 case", "gone", None),
        (edited, "Useful output.", "A word."),
    ]
    assert latest_changes(case="kept").in_words == "the agent changed"
    assert latest_changes(case="ask[v6]").in_words == "the agent changed; this case changed in the pack"


def test_an_address_from_a_variable_is_noticed_and_a_missing_record_is_admitted(
    db, project, model, monkeypatch
):
    project.scenario()
    project.run()
    monkeypatch.setenv("OPENAI_BASE_URL", model.url.replace("127.0.0.1", "localhost"))
    project.run()
    assert "the provider openai was called at another address" in latest_changes().in_words
    PackRun.objects.update(endpoints=None)
    assert latest_changes().summary.startswith("No change is recorded. The providers' addresses were not")


@pytest.mark.lengthy
def test_a_providers_edit_is_named_and_only_the_operator_sees_its_address(api, files, model):
    moved = model.url.replace("127.0.0.1", "localhost")
    files.scenario()
    api.sync()
    for address, reply in ((model.url, "yes"), (moved, "no")):
        model.agent = reply
        files.tackroom("providers", "add", "box", "--base-url", address)
        api.finish(api.run(model="box/small"))
    assert "the address of the provider box changed" in text_of(api, HISTORY)
    path = api.client.get(HISTORY).context["cause_address"]
    assert "(command line)" in text_of(api, path) and "localhost" not in text_of(api, path)
    assert f'went from "{model.url}" to "{moved}"' in files.tackroom("providers", "history", "box").out
    shown = changes_between(*PackRun.objects.all()).changes
    assert [diffs_of(change) for change in shown] == [[("address", model.url, moved)]]
    explained = files.tackroom("explain", *Run.objects.order_by("created_at"), "--json").json
    assert [change["kind"] for change in explained["other_changes"]] == ["provider"]
    assert "the address of the provider box changed" in explained["summary"]


@pytest.mark.lengthy
def test_a_mark_compares_with_the_last_run_on_that_model_outside_the_chart(api, files, monkeypatch):
    monkeypatch.setattr("evals_app.trends.pack_history.MAX_POINTS", 4)
    files.scenario()
    api.sync()
    api.create("/harnesses", name="shop", system_prompt="Be brief.")
    api.finish(api.run(model="openai/a", harness="shop"))
    api.patch("/harnesses/shop", system_prompt="Be rude.")
    for name in "bba":
        api.finish(api.run(model=f"openai/{name}", harness="shop"))
    ((found, path),) = api.client.get("/packs/clerk").context["changes"]
    assert found.in_words == "the harness went from shop@1 to shop@2"
    assert "Be brief. Be rude." in text_of(api, path)


@pytest.mark.lengthy
def test_a_history_counts_passes_and_lists_a_cancelled_runs_failure(api, files, model):
    files.scenario()
    api.sync()
    replies = iter(["yes", "no", "yes", "no"])
    model.agent = lambda request: next(replies)
    api.finish(api.run(repeat=3))
    assert "in 1 run on openai/tested, where it passed 2 of 3 trials" in text_of(api, HISTORY)
    api.finish(api.run())
    cancelled = Run.objects.latest("created_at")
    Run.objects.filter(pk=cancelled.pk).update(status="cancelled")
    cancelled.pack_runs.update(is_in_trends=False)
    assert len(api.client.get(HISTORY).context["page"].rows) == 4 and "run cancelled" in text_of(api, HISTORY)


def test_one_ticked_trial_leads_back_to_the_history_and_an_empty_reply_is_named(api, files, model):
    files.scenario()
    api.sync()
    model.agent = " \n"
    api.finish(api.run())
    trial = Trial.objects.get().public_id
    page = api.client.get(f"/answers?trial={trial}", follow=True).content.decode()
    assert "Tick two trials" in page and "data-two checked" in page
    assert re.search("reply was empty|gave no answer", text_of(api, f"/trials/{trial}"))


def test_a_removed_case_leaves_the_heat_map(api, files):
    files.scenario("kept")
    gone = files.scenario("gone")
    api.sync()
    api.finish(api.run())
    gone.unlink()
    api.sync()
    assert [case for case, _ in api.client.get("/packs/clerk").context["heat"]] == ["kept"]


def test_a_rate_that_leaves_errors_out_is_marked(api, files, model):
    files.matrix(3)
    api.sync()
    model.agent = lambda request: "yes" if "Task 0" in request.last else fails(400)
    api.finish(api.run())
    assert "<title>2 errors in 3 trials</title>" in api.client.get("/packs/clerk").content.decode()
    line = sparkline(list(PackRun.objects.all()))
    assert "100% with 2 errors in 3 trials" in line and "ungraded" in line
