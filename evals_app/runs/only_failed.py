"""`run --only-failed`: narrowing a plan to the cases that did not pass in an earlier run."""

from collections.abc import Collection
from dataclasses import replace

from evals_app.grading.outcomes import Outcome
from evals_app.models import Run
from evals_app.preflight.plan import RunPlan, check_trial_count
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import counted

MOST_CASES_NAMED = 10
# An agent's id and a case's name.
CaseKey = tuple[str, str]


def keep_only_failed(plan: RunPlan, source: Run) -> None:
    """Raises UserError if no case is left, since a run of nothing must not look like a pass."""
    trials = source.trials.exclude(outcome=Outcome.PASS)
    failed: set[CaseKey] = set(trials.values_list("pack_run__pack__agent_id", "case").distinct())
    if not failed:
        raise UserError(f"Nothing was run, because every trial of {source.pk} passed.", field="only_failed")
    remarks = _about_missing_cases(plan, source, failed)
    packs = []
    for planned in plan.packs:
        agent_id = planned.pack.agent_id
        if cases := [(position, case) for position, case in planned.cases if (agent_id, case.name) in failed]:
            packs.append(replace(planned, cases=cases))
    if not packs:
        raise UserError(" ".join(["Nothing was run.", *remarks]), field="only_failed")
    plan.packs = packs
    plan.warnings += remarks
    check_trial_count(plan)


def _about_missing_cases(plan: RunPlan, source: Run, failed: set[CaseKey]) -> list[str]:
    """A sentence on the cases that are gone from their packs, and one on those that the run does not choose."""
    agent_ids = {each.pack.agent_id for each in plan.packs}
    present = {(each.pack.agent_id, case.name) for each in plan.packs for case in each.pack.cases()}
    chosen = {(each.pack.agent_id, case.name) for each in plan.packs for _, case in each.cases}
    gone = {key for key in failed - present if key[0] in agent_ids}
    missing = {"No longer in the packs": gone, "Not among the chosen packs and cases": failed - chosen - gone}
    return [
        f"{why}, and so not run: {counted(len(cases), 'case')} that did not pass in {source.pk} ({_names(cases)})."
        for why, cases in missing.items()
        if cases
    ]


def _names(cases: Collection[CaseKey]) -> str:
    names = [f"{agent_id}/{name}" for agent_id, name in sorted(cases)[:MOST_CASES_NAMED]]
    more = len(cases) - len(names)
    return ", ".join(names) + (f" and {more:,} more" if more else "")
