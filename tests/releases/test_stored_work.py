"""Commands go on from what a release stored. Each test changes only what no other reads."""

import csv
import io
import json

import pytest

from tests.releases import replies
from tests.support.model_server import calls


@pytest.fixture(autouse=True)
def usual_replies(stored):
    stored.reset_model()


def recorded_report(stored, name):
    return stored.recorded[f"runs show {stored.facts['runs'][name]} --json"]["json"]


def passed(report):
    return [result for result in report["results"] if result["outcome"] == "pass"]


@pytest.mark.parametrize(
    ("action", "name", "asked", "judged"),
    [
        ("resume", "interrupted", 3, 0),
        ("retry", "errored", 1, 0),
        ("retry", "judge_errored", 0, 1),
        ("retry", "skipped", 1, 0),
    ],
)
def test_a_run_is_finished_without_redoing_what_was_done(stored, action, name, asked, judged):
    then = recorded_report(stored, name)
    run = stored.process if action == "resume" else stored.command
    now = run(f"runs {action} {then['run_id']} --json", ANTHROPIC_API_KEY=stored.model.key)
    assert now.code == 0, now
    assert len(passed(then)) < len(passed(now.json)) == then["count"]
    assert (len(stored.model.asked), len(stored.model.judged)) == (asked, judged)
    assert {(r["trial_id"], r["timestamp"]) for r in passed(then)} <= {
        (r["trial_id"], r["timestamp"]) for r in passed(now.json)
    }


def test_an_old_run_is_not_reused_because_its_addresses_are_unknown(stored):
    planned = stored.command(
        f"run --reuse {stored.facts['runs']['finished']} --harness-dir harnesses --dry-run --json"
    )
    assert (planned.code, planned.json["reuse"]["answers"]) == (0, 0) and "an earlier release" in planned.err


def test_two_old_runs_are_explained_from_the_prompts_and_parameters_that_they_froze(stored):
    runs = stored.facts["runs"]
    explained = stored.command(f"explain --json {runs['finished']} {runs['failed']}")
    assert explained.code == 0, explained
    assert [cause["text"] for cause in explained.json["causes"]] == [replies.HARMFUL_PARAGRAPH]
    assert {request.body["temperature"] for request in stored.model.asked} == {0}


def test_a_regrade_gives_the_stored_answers_the_same_outcomes(stored):
    then = recorded_report(stored, "finished")
    now = stored.command(f"runs regrade {then['run_id']} --harness-dir harnesses --json")
    assert now.code == 0, now
    keys = ("scenario_id", "variant_id", "repeat", "outcome", "output_excerpt", "checks_digest")
    before, after = ([[result[key] for key in keys] for result in r["results"]] for r in (then, now.json))
    assert after == before
    # The judge would see just what it saw then, so its stored judgements are kept.
    assert [result["eval"] for result in now.json["results"] if result["eval"]] and not stored.model.requests


@pytest.mark.parametrize("baseline", ["pinned", "report_file"])
def test_every_case_is_compared_with_the_old_baseline(stored, baseline):
    line = f"compare --json --harness-agent clerk --baseline {stored.facts.get(baseline, baseline)}"
    same = stored.command(line)
    assert (same.code, same.json["verdict"]) == (0, "no_difference_found"), same
    assert [same.json[key] for key in ("checks_changed", "new", "removed")] == [[], [], []]
    assert len(same.json["cases"]) == len(recorded_report(stored, "finished")["cases"])


@pytest.mark.parametrize("baseline", ["pinned", "report_file"])
def test_a_worse_candidate_is_caught_against_the_old_baseline(stored, baseline):
    sides = f"--baseline {stored.facts.get(baseline, baseline)} --candidate harness=desk@2"
    worse = stored.command(f"compare --json --harness-agent clerk --tag policy {sides}")
    assert (worse.code, worse.json["verdict"]) == (1, "worse"), worse


def test_the_chat_goes_on_with_its_messages_files_values_and_secret(stored):
    stored.model.script = [
        calls("read_file", path="notes.md"),
        calls("kv_store", operation="get", key="order"),
        calls("secret_store", operation="get", name="SHOP_KEY"),
        "It is still late.",
    ]
    chat = stored.process(f"sessions chat --session {stored.facts['session']} 'And now?'")
    assert chat.code == 0 and "It is still late." in chat.text, chat
    first, file, value, secret = stored.model.requests
    assert "You take careful notes." in first.system
    assert {"Note that order 7 is late.", "I have noted order 7."} <= {m["content"] for m in first.messages}
    assert "Order 7 is late." in file.last and '"7"' in value.last
    assert stored.facts["session_secret"] in secret.last


def test_a_providers_stored_key_is_decrypted_and_sent(stored):
    run = stored.command("run --harness-agent translator --model vllm/large")
    assert run.code == 0, run
    (request,) = stored.model.requests
    assert request.headers["Authorization"] == f"Bearer {stored.facts['provider_key']}"


def test_applying_the_same_file_again_makes_no_revision(stored):
    assert stored.command("harnesses apply definitions/harnesses.yaml").code == 0
    then = stored.recorded["harnesses show desk --json"]["json"]
    assert stored.command("harnesses show desk --json").json["revision"] == then["revision"]


def test_an_agents_health_settings_still_take_effect(stored):
    # Unknown keys under `harness` are free metadata, so losing these would raise no error.
    checked = stored.command("health --harness-tier smoke --harness-agent clerk")
    assert checked.code == 0, checked
    (request,) = stored.model.requests
    assert "Write about a refund." in request.last and "One line." in request.last


def test_a_label_on_an_old_answer_follows_it_into_a_new_run(stored):
    def exported(run_id):
        rows = csv.DictReader(io.StringIO(stored.command(f"labels export {run_id}").text))
        return {(row["case"], row["repeat"]): row for row in rows}

    old_run = stored.facts["runs"]["finished"]
    old = exported(old_run)
    lines = [f"{row['trial_id']},fail,model-labelled" for row in old.values()]
    (stored.folder / "labels.csv").write_text("\n".join(["trial_id,verdict,note", *lines]))
    assert stored.command(f"labels import {old_run} labels.csv").code == 0
    new = exported(stored.command("run --harness-agent clerk --harness-json").json["run_id"])
    assert [row["verdict"] for row in new.values()] == ["fail"] * 6
    # The old run answered "No." once. Every other answer is the one that is given today.
    differing = [name for name, row in new.items() if row["answer_key"] != old[name]["answer_key"]]
    assert [old[name]["answer"] for name in differing] == ["No."]


SEARCH_COLUMNS = """
import django, json, sys
django.setup()
from evals_app.models import Trial
from evals_app.trials.search_columns import SearchColumns
rows = Trial.objects.filter(run__in=sys.argv[1:]).values_list("run", "case", *SearchColumns._fields)
print(json.dumps(list(rows)))
"""


def test_the_upgrade_gives_old_trials_the_search_columns_of_new_ones(stored):
    """Migration 0013 works them out with today's code, so a change to that code can break it."""
    old = [stored.facts["runs"][name] for name in ("finished", "failed")]
    new = [
        stored.command(f"run --json --harness-agent clerk {flags}").json["run_id"]
        for flags in ("", "--scenario 'returns[b*' --harness desk@2")
    ]
    settings = {"DJANGO_SETTINGS_MODULE": "console.settings"}
    out, err = stored.python("-c", SEARCH_COLUMNS, *old, *new, variables=settings).communicate(timeout=120)
    assert out, err
    then, now = ({tuple(row) for run, *row in json.loads(out) if run in runs} for runs in (old, new))
    assert now <= then
    # No column is compared only while it is blank.
    assert all(map(any, zip(*now, strict=True)))
