"""What a run that reuses would still cost, for --dry-run."""

from collections import Counter
from dataclasses import replace

from evals_app.preflight.estimate import cost_of_calls, estimate, grading_calls
from evals_app.preflight.plan import RunPlan
from evals_app.runs.reuse.plan import ReusePlan
from evals_app.runs.stored_answers import without_trial_limit
from evals_app.trials.figures import total_cost
from harnesses_app.lib.text import Json, counted


def estimate_with_reuse(plan: RunPlan, reuse: ReusePlan) -> Json:
    """Its `trials` are those that would call a model. Its `packs` have those that would ask the agent."""
    figures = estimate([_still_to_ask(plan, reuse)])
    answers = reuse.answers.values()
    to_grade = [each for each in answers if each.grading_calls]
    calls = [
        call for each in to_grade for call in grading_calls(each.frozen.snapshot, each.case, each.unjudged)
    ]
    verdicts = sum(len(each.judgements) for each in answers)
    trials = figures["trials"] + len(to_grade)
    notes = [
        f"{counted(len(answers), 'answer')} and {counted(verdicts, 'verdict')} would be reused from "
        f"{reuse.source.pk}. The report would have {counted(plan.trial_count, 'trial')}."
    ]
    if to_grade:
        notes.append(
            f"The estimate includes {counted(len(calls), 'call')} to grade {counted(len(to_grade), 'reused answer')}."
        )
    if plan.options.max_trials and plan.options.max_trials < trials:
        notes.append(f"Only {plan.options.max_trials:,} would call a model, because of the limit on trials.")
    return figures | {
        "trials": trials,
        "cost_usd": total_cost([figures["cost_usd"], cost_of_calls(calls)]),
        "seconds": None if to_grade else figures["seconds"],
        "notes": notes,
        "reuse": {
            "run_id": reuse.source.pk,
            "answers": len(answers),
            "verdicts": verdicts,
            "grading_calls": len(calls),
        },
    }


def _still_to_ask(plan: RunPlan, reuse: ReusePlan) -> RunPlan:
    reused = Counter((agent_id, case) for agent_id, case, _ in reuse.answers)
    packs = []
    for planned in plan.packs:
        agent_id = planned.pack.agent_id
        repeats = {case.name: plan.options.repeat - reused[agent_id, case.name] for _, case in planned.cases}
        if cases := [(position, case) for position, case in planned.cases if repeats[case.name]]:
            packs.append(replace(planned, cases=cases, repeats=repeats))
    return replace(without_trial_limit(plan), packs=packs)
