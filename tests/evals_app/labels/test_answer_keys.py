"""Which answers are the same one, so that a label follows them."""

import json
from importlib import import_module

import pytest
from django.apps import apps
from django.conf import settings

from evals_app.history.export import run_record, trial_records
from evals_app.history.prune import prune_run
from evals_app.history.receive import receive_whole
from evals_app.history.records import RunRecord, TrialRecord
from evals_app.models import Run, Trial
from evals_app.trials.search_columns import SearchColumns
from tests.support.labels import LABELLER, RUBRIC, judged_run, run_of
from tests.support.model_server import calls
from tests.support.scored import scored_entry

CANCEL = {
    "name": "cancel",
    "description": "Cancels.",
    "parameters": {"type": "object", "properties": {"order": {"type": "string"}, "why": {"type": "string"}}},
    "returns": "done",
}


def columns(run):
    return list(run.trials.order_by("pk").values_list(*SearchColumns._fields))


def key(run):
    return run.trials.get().answer_key


def published(run):
    record = RunRecord.model_validate(run_record(run) | {"id": "run_" + "1" * 32})
    trials = [TrialRecord.model_validate(each) for each in trial_records(run)]
    return Run.objects.get(pk=receive_whole(LABELLER, record, trials)[0])


def regraded(project, run):
    return Run.objects.get(pk=project.tackroom("runs", "regrade", run.pk, "--json").json["run_id"])


def run_with_call(project, model, *flags, **arguments):
    project.scenario(tools=[CANCEL], optional_eval=RUBRIC)
    model.script = [calls("cancel", **arguments), "yes"]
    return run_of(project, *flags)


def test_the_same_words_are_another_answer_to_another_task(project, model):
    project.matrix(2)
    first, second = (run_of(project, "--model", name) for name in ("openai/a", "openai/b"))
    assert columns(first) == columns(second) and len(set(columns(first))) == 2


def test_tool_calls_count_but_their_ids_and_the_order_of_their_arguments_do_not(project, model):
    first = run_with_call(project, model, order="7", why="late")
    assert key(run_with_call(project, model, why="late", order="7")) == key(first)
    assert key(run_with_call(project, model, order="8", why="late")) != key(first)


def test_earlier_turns_count(project, model):
    project.scenario(turns=[{"say": "Are you sure?"}])
    model.script = ["no", "yes", "no", "yes", "maybe", "yes"]
    keys = [answer_key for answer_key, *_ in columns(run_of(project, "--repeat", 3, "--concurrency", 1))]
    assert keys[0] == keys[1] != keys[2]


def test_a_pruned_run_keeps_its_keys_when_it_is_regraded_or_published(project, model):
    run = run_with_call(project, model, order="7", why="late")
    prune_run(run)
    assert columns(regraded(project, run)) == columns(published(run)) == columns(run)


def test_characters_that_the_database_changes_do_not_change_the_key(project, model):
    project.scenario(tools=[CANCEL])
    model.script = [calls("cancel", order="7\0", why="late"), "yes \0"]
    run = run_of(project)
    assert key(regraded(project, run)) == key(published(run)) == key(run) != ""


@pytest.mark.lengthy
def test_an_answer_has_the_same_key_on_the_subprocess_backend(project, model):
    here = run_with_call(project, model, order="7", why="late")
    there = run_with_call(project, model, "--harness-backend", "subprocess", order="7", why="late")
    assert there.passed == 1 and columns(there) == columns(here)


def import_report(project):
    report = {"results": [scored_entry("one"), scored_entry("two"), scored_entry("two")]}
    assert project.tackroom("runs", "import", project.write("old.json", json.dumps(report))).code == 0
    return Run.objects.get(org=settings.DEFAULT_ORGANISATION_ID, pack_runs__pack__agent_id="tutor")


def test_a_reports_cases_stay_apart_though_it_holds_no_tasks(project):
    one, two, two_again = (answer_key for answer_key, *_ in columns(import_report(project)))
    assert one != two == two_again


def test_the_migration_gives_old_trials_the_columns_of_new_ones(project, model):
    with_call = run_with_call(project, model, order="7", why="late")
    runs = [
        with_call,
        published(with_call),
        judged_run(project, model, 2, judge_fails=[1]),
        import_report(project),
    ]
    before = [columns(run) for run in runs]
    Trial.objects.update(**SearchColumns()._asdict())
    import_module("evals_app.migrations.0013_fill_search_columns").fill_search_columns(apps, None)
    assert [columns(run) for run in runs] == before
