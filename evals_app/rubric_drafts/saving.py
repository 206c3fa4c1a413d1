"""Saving a draft rubric to the pack, as a new revision of its files."""

from contextlib import suppress
from dataclasses import dataclass, replace

from django.db import transaction

from evals_app.models.rubric_drafts import RubricDraft
from evals_app.packs.pack import Pack, Rubric
from evals_app.rubric_drafts.judges import admit_draft, judged_plan
from evals_app.rubric_drafts.placement import RubricEdit
from evals_app.rubric_drafts.run_rubrics import RunRubric
from evals_app.stored_packs.edits import lock_for_edit, save_edit
from evals_app.stored_packs.files import latest_revision, read_files, why_no_files
from evals_app.stored_packs.versions import find_pack, runnable_content
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import Conflict, UserError
from harnesses_app.lib.text import clip, counted, quoted

MOST_NAMED = 5


class RubricChanged(Conflict):
    """The pack's rubric is no longer the one that the draft started from."""

    def __init__(self) -> None:
        super().__init__("The pack's rubric has changed since this draft began, so nothing was saved.")


class RubricShared(Conflict):
    """Saving would also change scenarios that the draft was not written for."""

    def __init__(self, others: list[str]) -> None:
        more = f" and {len(others) - MOST_NAMED:,} more" if len(others) > MOST_NAMED else ""
        super().__init__(
            f"Nothing was saved yet, because this also changes the rubric of {counted(len(others), 'other scenario')}: "
            f"{', '.join(others[:MOST_NAMED])}{more}."
        )


@dataclass(frozen=True)
class Saved:
    draft: RubricDraft
    # Empty if the pack had this rubric already.
    files: list[str]
    detached_files: list[str]


@transaction.atomic
def save_rubric(
    actor: Actor, rubric: RunRubric, draft: Rubric, based_on: str, *, may_change_others: bool = False
) -> Saved:
    """`based_on` is the digest of the rubric that the draft started from. Any refusal leaves the pack as it was."""
    stored = find_pack(actor.org_id, rubric.pack_run.pack.agent_id)
    lock_for_edit(actor, stored)
    # Read again under the lock, so that two saves cannot both find the rubric unchanged.
    rubric.pack_run.pack.refresh_from_db()
    rubric = replace(rubric)
    old, revision = rubric.in_pack.rubric, latest_revision(stored)
    if old is None or revision is None:
        raise Conflict(rubric.in_pack.obstacle or why_no_files(stored))
    draft = admit_draft(actor, rubric, draft)
    new = as_written(rubric, draft)
    if is_same(new, old):
        return Saved(_record(actor, rubric, draft, revision.number), [], [])
    if based_on != rubric.based_on:
        raise RubricChanged
    edit = RubricEdit(read_files(stored, revision), old, new)
    for scenario in rubric.in_pack.scenarios:
        edit.add_scenario(f"scenarios/{scenario.file}")
    changes = edit.changes()
    names = ", ".join(scenario.id for scenario in rubric.in_pack.scenarios)
    revision = save_edit(
        actor, stored, changes, based_on=revision.number, note=f"Changed the rubric of {clip(names, 120)}"
    )
    others = _others_changed(rubric, runnable_content(find_pack(actor.org_id, stored.agent_id)), new)
    if others and not may_change_others:
        raise RubricShared(others)
    return Saved(_record(actor, rubric, draft, revision.number), sorted(changes), sorted(edit.detached))


def as_written(rubric: RunRubric, draft: Rubric) -> Rubric:
    """The draft as the pack would have it. A judge is written down only if the run would not have chosen it anyway."""
    named = (rubric.in_pack.rubric or rubric.rubric).model
    is_runs_own = draft.model == rubric.judge and named == rubric.rubric.model
    return draft.model_copy(update={"model": named}) if is_runs_own else draft


def is_same(one: Rubric, other: Rubric) -> bool:
    """The order of criteria decides nothing, and a manifest's always follow the scenario's own."""

    def content(rubric: Rubric) -> list[object]:
        return [rubric.text, rubric.min_score, rubric.model, {each.name: each for each in rubric.criteria}]

    return content(one) == content(other)


def _others_changed(rubric: RunRubric, saved: Pack, wanted: Rubric) -> list[str]:
    """Raises UserError unless the pack, read back, gives the draft to each scenario that it was written for."""
    before = {scenario.id: scenario.rubric for scenario in rubric.current_pack.scenarios}
    targets = {scenario.id for scenario in rubric.in_pack.scenarios}
    for scenario in saved.scenarios:
        if scenario.id in targets and not (scenario.rubric and is_same(scenario.rubric, wanted)):
            raise UserError(
                f"Nothing was saved, because the scenario {quoted(scenario.id)} would not end up with this rubric. "
                "A part that you removed is also in harness.yaml, or two parts share one rubric file. "
                "Make this change in the pack's files."
            )
    return [
        each.id for each in saved.scenarios if each.id not in targets and each.rubric != before.get(each.id)
    ]


def _record(actor: Actor, rubric: RunRubric, draft: Rubric, revision: int) -> RubricDraft:
    """Mark the latest try of this draft as saved. A draft that was never tried gets a row without a try."""
    scenario, content = rubric.scenarios[0].id, draft.model_dump()
    earlier = (
        rubric.pack_run.rubric_drafts.filter(scenario=scenario).defer("answer_keys").order_by("-created_at")
    )
    row = next((each for each in earlier if each.rubric == content), None)
    if row is None:
        row = RubricDraft(
            org_id=actor.org_id,
            source=rubric.pack_run,
            scenario=scenario,
            rubric=content,
            based_on=rubric.based_on,
            judge_key=_judge_key(actor, rubric, draft),
            created_by=actor.name,
        )
    row.saved_revision = revision
    row.save()
    return row


def _judge_key(actor: Actor, rubric: RunRubric, draft: Rubric) -> str:
    """Blank if the judge cannot be chosen here, which is no reason to refuse the save."""
    scenario = rubric.scenarios[0].model_copy(
        update={"rubric": draft.model_copy(update={"model": rubric.rubric.model})}
    )
    with suppress(UserError):
        plan = judged_plan(
            actor, rubric, rubric.frozen.pack.model_copy(update={"scenarios": [scenario]}), draft
        )
        return plan.packs[0].snapshot.judge_key(scenario)
    return ""
