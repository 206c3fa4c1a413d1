"""Adding a scenario to a pack under a name that is free, whatever it was made from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from django.db import transaction

from evals_app.authoring.conversations import CaseSource
from evals_app.authoring.scenario_files import unused_name
from evals_app.models import StoredPack
from evals_app.packs.limits import MAX_NOTE
from evals_app.packs.problems import InvalidFiles, listing
from evals_app.packs.recordings.new_scenarios import NewFiles
from evals_app.packs.recordings.written_packs import WrittenPack, plain_name
from evals_app.stored_packs.edits import create_pack, lock_for_edit, save_edit
from evals_app.stored_packs.files import latest_revision, read_files, why_no_files
from evals_app.stored_packs.versions import all_packs, find_pack
from harnesses_app.core.actor import Actor
from harnesses_app.definitions.queries import existing
from harnesses_app.lib.errors import Conflict, NotFound, UserError
from harnesses_app.lib.text import clip, quoted, upper_first
from harnesses_app.models import Agent, Status

_MOST_CHOICES = 1000


@dataclass(frozen=True)
class CaseDraft:
    name: str
    text: str
    # The files that the scenario brings with it, by their paths in the pack.
    attached: Mapping[str, bytes]
    notes: list[str]
    has_todo: bool = False

    @property
    def path(self) -> str:
        return f"scenarios/{self.name}.yaml"


class UnfitCase(UserError):
    """The case would break the pack, as when the manifest's checks need an input that it lacks."""


def pack_choices(org_id: str) -> list[tuple[str, str]]:
    """The agents whose packs can take a case, each with its label."""
    with_packs = list(all_packs(org_id).values_list("agent_id", flat=True)[:_MOST_CHOICES])
    agents = existing(Agent, org_id).filter(status=Status.ACTIVE).exclude(name__in=with_packs)
    without = agents.order_by("name").values_list("name", flat=True)[:_MOST_CHOICES]
    return [(name, name) for name in with_packs] + [(name, f"{name} (a new pack)") for name in without]


def written_pack(org_id: str, agent_id: str) -> WrittenPack:
    """The files of an agent's pack. There are none if it has no pack yet."""
    stored = all_packs(org_id).filter(agent_id=agent_id).first()
    return WrittenPack(read_files(stored) if stored else {})


def free_name(pack: WrittenPack, *wishes: str) -> str:
    """A name for a new scenario, from the first wish that has words."""
    return unused_name(next(filter(None, map(plain_name, wishes)), ""), pack.taken_names(), "case")


def draft_case(org_id: str, agent_id: str, source: CaseSource, name: str = "") -> CaseDraft:
    """What `save_case` would save. Raises UserError."""
    return _draft(written_pack(org_id, agent_id), source, name)


def save_case(actor: Actor, agent_id: str, source: CaseSource, name: str = "") -> CaseDraft:
    """Raises UserError, and then has saved nothing."""
    try:
        return add_scenario(actor, agent_id, lambda pack: _draft(pack, source, name), f"from {source.origin}")
    except InvalidFiles as error:
        reason = f"The case does not fit the pack {agent_id}, so nothing was saved. Choose another pack, or fix this:"
        raise UnfitCase("\n".join([reason, *listing(error.problems[:10])])) from None


@transaction.atomic
def add_scenario(
    actor: Actor, agent_id: str, write: Callable[[WrittenPack], CaseDraft], origin: str
) -> CaseDraft:
    """Save what `write` makes for the pack as it stands. The pack is created if the agent has none."""
    stored = _pack_to_edit(actor, agent_id)
    # Under the lock, a name that is free stays free.
    lock_for_edit(actor, stored)
    draft = write(WrittenPack(read_files(stored)))
    changes = {**draft.attached, draft.path: draft.text.encode()}
    save_edit(actor, stored, changes, based_on=None, note=clip(f"Added {draft.name} {origin}", MAX_NOTE))
    return draft


def _pack_to_edit(actor: Actor, agent_id: str) -> StoredPack:
    if not agent_id:
        raise UserError("Choose the pack that gets the case.", field="pack")
    try:
        stored = all_packs(actor.org_id).filter(agent_id=agent_id).first()
        if stored is None or not stored.source:
            stored = create_pack(actor, agent_id)
    except Conflict:
        # Someone else has just created it.
        stored = find_pack(actor.org_id, agent_id, "pack")
    except NotFound:
        message = f"The console has no agent {quoted(agent_id)}. Choose another pack."
        raise UserError(message, field="pack") from None
    if latest_revision(stored) is None:
        raise UserError(why_no_files(stored), field="pack")
    return stored


def _draft(pack: WrittenPack, source: CaseSource, name: str) -> CaseDraft:
    files = NewFiles(pack.files)
    scenario = source.scenario(pack, files)
    fields = scenario.fields
    # The manifest's defaults must not change a task that is written out in full.
    fields["inputs"] |= pack.task_overrides(fields)
    # A conversation's first message says more about it than its last.
    opening = next((each["content"] for each in fields.get("history", ()) if each["role"] == "user"), "")
    name = free_name(pack, name, source.name, opening, fields["description"])
    has_todo = any(each["type"] == "todo" for each in fields.get("assertions", ()))
    notes = [upper_first(note) for note in scenario.notes]
    return CaseDraft(name, scenario.text, files.added, notes, has_todo)
