"""What a plan would cost, for --dry-run."""

from collections.abc import Collection, Sequence

from evals_app.grading.assertions import embedding_model_names
from evals_app.models import PackRun
from evals_app.packs.catalogs.message_templates import templated_system_prompt, templated_task
from evals_app.packs.pack import Case
from evals_app.preflight.plan import PlannedPack, RunPlan
from evals_app.trials.snapshot import Snapshot
from harnesses_app.lib.text import Json, estimate_tokens
from harnesses_app.runtime.merge import merge
from harnesses_app.runtime.messages import IMAGE_TOKENS
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.usage import Usage

ASSUMED_ANSWER_TOKENS = 300
_JUDGE_PROMPT_TOKENS, _JUDGE_REPLY_TOKENS = 200, 100
_USER_MESSAGE_TOKENS = 50
_CASES_SAMPLED = 200
# A model, and the tokens that it reads and writes.
Call = tuple[ModelChoice, int, int]


def estimate(plans: Sequence[RunPlan], notes: Sequence[str] = ()) -> Json:
    packs = [_of_pack(plan, planned) for plan in plans for planned in plan.packs]
    costs = [pack["cost_usd"] for pack in packs]
    times = [pack["seconds"] for pack in packs]
    planned = sum(pack["trials"] for pack in packs)
    limit = plans[0].options.max_trials if plans else None
    if limit and limit < planned:
        notes = [*notes, f"Only {limit:,} would be run, because of the limit on trials."]
    return {
        "dry_run": True,
        "trials": planned,
        "cost_usd": None if None in costs else sum(costs),
        "seconds": None if None in times else sum(times),
        "packs": packs,
        "notes": list(notes),
    }


def _of_pack(plan: RunPlan, planned: PlannedPack) -> Json:
    model, trials = planned.snapshot.model, sum(planned.trial_counts(plan.options.repeat))
    earlier = PackRun.objects.filter(
        pack__org=plan.org_id, pack__agent_id=planned.pack.agent_id, model=model.label
    )
    measured = (
        earlier.filter(is_in_trends=True, errors=0, skipped=0)
        .order_by("-created_at")
        .defer("snapshot")
        .first()
    )
    if plan.options.agent:
        # The pack's earlier runs were of its own agent.
        measured = None
    cost_per_trial: float | None
    if measured and measured.cost_usd is not None:
        cost_per_trial = measured.cost_usd / measured.trial_count
        basis = "its last run"
    else:
        cost_per_trial = trial_cost_from_sizes(plan, planned)
        basis = f"one call and {ASSUMED_ANSWER_TOKENS} tokens of answer a trial"
        if planned.snapshot.user_models:
            basis += ", and max_turns of them with a simulated user"
    seconds = None
    if measured and measured.median_ms is not None:
        at_once = 1 if model.provider in ("local", "ollama") else min(plan.options.concurrency, trials)
        seconds = measured.median_ms / 1000 * trials / at_once
    return {
        "agent_provider_id": planned.pack.agent_id,
        "model": model.label,
        "harness": planned.snapshot.harness,
        "cases": len(planned.cases),
        "trials": trials,
        "cost_usd": None if cost_per_trial is None else cost_per_trial * trials,
        "seconds": seconds,
        "basis": basis,
    }


def trial_cost_from_sizes(plan: RunPlan, planned: PlannedPack) -> float | None:
    snapshot, setup = planned.snapshot, merge(planned.snapshot.layers)
    prompt = estimate_tokens(setup.system_prompt(setup.new_workspace())) + sum(
        t.tokens for t in setup.builtin_tools.values()
    )
    sample = planned.cases[:: max(len(planned.cases) // _CASES_SAMPLED, 1)]
    calls: list[Call] = []
    for _, case in sample:
        task = _task_tokens(snapshot, case)
        calls.append((snapshot.model, prompt + task, ASSUMED_ANSWER_TOKENS))
        if case.scenario.user and (user_model := snapshot.user_model(case)):
            for turn in range(1, case.scenario.user.max_turns):
                said = task + turn * (ASSUMED_ANSWER_TOKENS + _USER_MESSAGE_TOKENS)
                calls.append((user_model, said, _USER_MESSAGE_TOKENS))
                calls.append((snapshot.model, prompt + said, ASSUMED_ANSWER_TOKENS))
        rubric = snapshot.rubric(case) if plan.options.use_judge else None
        calls += grading_calls(snapshot, case, [each.name for each in rubric.calls] if rubric else [])
    cost = cost_of_calls(calls)
    return None if cost is None else cost / len(sample)


def _task_tokens(snapshot: Snapshot, case: Case) -> int:
    templates = snapshot.layers[-1].message_templates if snapshot.layers else []
    task = templated_task(templates, case)
    texts = [templated_system_prompt(templates, case) or "", task.message, *map(str, task.history)]
    return sum(map(estimate_tokens, filter(None, texts))) + IMAGE_TOKENS * len(case.image_keys)


def grading_calls(snapshot: Snapshot, case: Case, criteria: Collection[str]) -> list[Call]:
    """The judge's calls for these of the case's criteria, and those of its embedding models."""
    names = embedding_model_names(case.assertions)
    calls: list[Call] = [(snapshot.embedding_models[name], ASSUMED_ANSWER_TOKENS, 0) for name in names]
    if criteria and (rubric := snapshot.rubric(case)):
        read = _JUDGE_PROMPT_TOKENS + _task_tokens(snapshot, case) + estimate_tokens(case.reference or "")
        read += ASSUMED_ANSWER_TOKENS
        calls += [
            (snapshot.judge(rubric), read + estimate_tokens(criterion.text), _JUDGE_REPLY_TOKENS)
            for criterion in rubric.calls
            if criterion.name in criteria
        ]
    return calls


def cost_of_calls(calls: Sequence[Call]) -> float | None:
    costs = [
        model.price.of(Usage(read, output_tokens=written)) for model, read, written in calls if model.price
    ]
    return sum(costs) if len(costs) == len(calls) else None
