"""Which named scores a case gives, and whether two sides mean the same by one.

A case's checks digest cannot say: it leaves out scores' names, and rubrics that cannot fail the case.
"""

from collections import defaultdict

from pydantic_core import to_json

from evals_app.grading.assertions import with_inner, without_score_names
from evals_app.packs.pack import Case
from evals_app.runs.case_index import has_score_name
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.snapshot import Snapshot

# All that gives each score its meaning, by the score's name.
Definitions = dict[str, list[object]]


def score_definitions(case: Case, snapshot: Snapshot, *, use_judge: bool) -> Definitions:
    found: Definitions = defaultdict(list)
    for fields in sorted(with_inner(case.assertions), key=to_json):
        if has_score_name(fields):
            found[fields["name"]].append(without_score_names(fields))
    rubric = snapshot.rubric(case) if use_judge else None
    if rubric and (judge := snapshot.judges.get(rubric.model or "")):
        for call in rubric.calls:
            found[call.name].append(
                (call.text, judge.label, judge.parameters, snapshot.domain_context, case.reference)
            )
    return dict(found)


def redefined_scores(before: FrozenPack, after: FrozenPack, case_name: str, names: set[str]) -> set[str]:
    """Those of `names`, which both sides gave this case, that are known to measure something else on each."""
    if not (before.is_imported or after.is_imported):
        old, new = (
            score_definitions(side.case(case_name), side.snapshot, use_judge=True) for side in (before, after)
        )
        return {name for name in names if old.get(name) != new.get(name)}
    judges = [{judge.label for judge in side.snapshot.judges.values()} for side in (before, after)]
    if not all(judges) or judges[0] & judges[1]:
        return set()
    for side in (before, after):
        if rubric := side.case(case_name).scenario.rubric:
            return names & {call.name for call in rubric.calls}
    # Two reports do not say which of their scores the judge gave.
    return names
