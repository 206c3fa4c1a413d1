"""Refusing a limit that could check nothing, before any model is called."""

from collections.abc import Sequence
from typing import NamedTuple

from evals_app.preflight.plan import RunPlan
from evals_app.statistics.limits import can_check
from evals_app.statistics.paired import least_p_value
from evals_app.studies.rules import EVERY_SCORE, GateRules
from evals_app.studies.score_definitions import score_definitions
from evals_app.studies.sides import SIDE_NAMES, CaseKey, Packs
from evals_app.trials.figures import graded
from harnesses_app.lib.errors import UserError, suggest


class _Case(NamedTuple):
    trials: int
    scores: set[str]


def check_rules(rules: GateRules, sides: Sequence[RunPlan | Packs]) -> None:
    """`sides` are the baseline and the candidate, each as a plan or as stored trials.

    Whether a cost is known is left to the result, where an unknown one makes the verdict incomplete.
    """
    others = [
        name for name in ("max_cost_increase", "max_latency_increase") if getattr(rules, name) is not None
    ]
    if not (rules.max_score_drop or others):
        return
    before, after = (_cases(side, with_scores=bool(rules.max_score_drop)) for side in sides)
    shared = [(before[key], after[key]) for key in before.keys() & after.keys()]
    for name in rules.max_score_drop:
        for index, side_name in enumerate(SIDE_NAMES):
            _check_has_score(name, side_name, {score for pair in shared for score in pair[index].scores})
        scored = [pair for pair in shared if _share_score(name, *pair)]
        subject = "scores" if name == EVERY_SCORE else f'the score "{name}"'
        _check_enough(scored, subject, "max_score_drop", rules)
    for field in others:
        _check_enough(shared, field.split("_")[1], field, rules)


def _cases(side: RunPlan | Packs, *, with_scores: bool) -> dict[CaseKey, _Case]:
    cases = {}
    if isinstance(side, RunPlan):
        for planned in side.packs:
            for (_, case), trials in zip(
                planned.cases, planned.trial_counts(side.options.repeat), strict=True
            ):
                names = set()
                if with_scores:
                    names = set(score_definitions(case, planned.snapshot, use_judge=side.options.use_judge))
                cases[planned.pack.agent_id, case.name] = _Case(trials, names)
        return cases
    for agent, pack in side.items():
        for name, found in pack.by_case.items():
            cases[agent, name] = _Case(len(found), {score for t in graded(found) for score in t.named_scores})
    return cases


def _share_score(name: str, before: _Case, after: _Case) -> bool:
    names = before.scores & after.scores
    return bool(names) if name == EVERY_SCORE else name in names


def _check_has_score(name: str, side_name: str, known: set[str]) -> None:
    if not known:
        raise UserError(
            f"Scores cannot be limited, because the {side_name} has none in the cases to compare. "
            "Scores come from a rubric while the judge is on, and from checks that have a name.",
            field="max_score_drop",
        )
    if name != EVERY_SCORE and name not in known:
        raise UserError(
            f'The {side_name} has no score named "{name}" in the cases to compare. {suggest(name, known)}',
            field="max_score_drop",
        )


def _check_enough(pairs: list[tuple[_Case, _Case]], subject: str, field: str, rules: GateRules) -> None:
    if len(pairs) < 2:
        count, advice = "only one case" if pairs else "no case", "It takes at least two. Add cases"
    # With a tolerance, the number of repeats is not known beforehand.
    elif not (rules.tolerance or can_check(least_p_value([(a.trials, b.trials) for a, b in pairs]), 1)):
        count, advice = f"only {len(pairs)} cases with too few trials", "Add cases or repeats"
    else:
        return
    raise UserError(
        f"The limit on {subject} could not tell a change from noise, because the sides share {count} for it. "
        f"{advice}, or leave the limit out.",
        field=field,
    )
