"""The differences between two runs of one pack. Trends, histories, comparisons and `explain` all ask here."""

from collections.abc import Iterator, Sequence
from functools import partial

from evals_app.models import PackRun
from evals_app.runs.changes import packs, providers
from evals_app.runs.changes.change import Change, Kind, RunChanges
from evals_app.runs.changes.diffs import Diff, field_diffs
from evals_app.runs.changes.mixtures import layer_diffs
from evals_app.runs.changes.models import judge_changes, model_changes, other_model_changes
from evals_app.runs.changes.setups import Setup, read_setups
from harnesses_app.models import RegistryEdit

# What an imported run has in place of a name that its report did not give.
UNKNOWN_MODEL = "unknown/unknown"
UNKNOWN_HARNESS = "unknown@0"


def changes_between(before: PackRun, after: PackRun, *, case: str | None = None) -> RunChanges:
    """With a `case`, edits of the pack count only if they touch that case."""
    return changes_of_pairs([(before, after)], case=case)[0]


def changes_of_pairs(
    pairs: Sequence[tuple[PackRun, PackRun]], *, case: str | None = None
) -> list[RunChanges]:
    """As `changes_between` for each pair. Without a `case`, it takes three queries and reads no pack."""
    setups = read_setups(row for pair in pairs for row in pair)
    edits = providers.edits_during(list(setups.values()))
    found = []
    for before, after in pairs:
        old, new = setups[before.pk], setups[after.pk]
        changes = list(_changes(old, new, providers.edits_between(old, new, edits), case))
        found.append(RunChanges(before, after, changes, list(_unknowns(old, new))))
    return found


def _changes(old: Setup, new: Setup, edits: Sequence[RegistryEdit], case: str | None) -> Iterator[Change]:
    if old.outline.is_imported or new.outline.is_imported:
        yield from _reported_changes(old, new)
        return
    yield from model_changes(old, new, edits)
    yield from _harness_changes(old, new)
    yield from _agent_changes(old, new)
    yield from packs.pack_changes(old.pack_run, new.pack_run, case)
    yield from judge_changes(old, new, edits)
    yield from providers.provider_changes(old, new, edits)
    yield from other_model_changes(old, new, edits)
    yield from _server_changes(old, new)
    yield from _option_changes(old, new)


def _reported_changes(old: Setup, new: Setup) -> Iterator[Change]:
    """A report gives only names, and may lack any of them."""
    names = [
        {
            Kind.MODEL: setup.pack_run.model,
            Kind.HARNESS: setup.pack_run.harness,
            Kind.JUDGE: ", ".join(sorted({each.label for each in setup.outline.snapshot.judges.values()})),
        }
        for setup in (old, new)
    ]
    for kind, before in names[0].items():
        after = names[1][kind]
        is_known = {before, after}.isdisjoint({"", UNKNOWN_MODEL, UNKNOWN_HARNESS})
        # An imported run keeps only the first of its judges, so a list of several cannot be compared with it.
        has_several = ", " in before or ", " in after
        if is_known and not has_several and before != after:
            yield Change(kind, f"the {kind} went from {before} to {after}")


def _harness_changes(old: Setup, new: Setup) -> Iterator[Change]:
    before, after = old.pack_run.harness, new.pack_run.harness
    diffs = partial(_layer_diffs, old, new, slice(-1))
    if before != after:
        is_alike = old.outline.harness_digest == new.outline.harness_digest
        remark = ", which sends the same" if is_alike else ""
        yield Change(Kind.HARNESS, f"the harness went from {before} to {after}{remark}", diffs)
    elif old.outline.harness_digest != new.outline.harness_digest:
        yield Change(Kind.HARNESS, f"the harness {after} changed", diffs)


def _agent_changes(old: Setup, new: Setup) -> Iterator[Change]:
    before, after = old.outline.agent_name, new.outline.agent_name
    diffs = partial(_layer_diffs, old, new, slice(-1, None))
    if before != after:
        yield Change(Kind.AGENT, f"the agent went from {before} to {after}", diffs)
    elif old.outline.agent_digest != new.outline.agent_digest:
        yield Change(Kind.AGENT, "the agent changed", diffs)
    old_code, new_code = old.outline.snapshot.model.external, new.outline.snapshot.model.external
    if before == after and old_code and new_code:
        # Folders differ between checkouts, and headers may hold a token.
        left_out = {"folders", "headers", "model", "must_take", "registered_prices"}
        fields = field_diffs(
            "agent_field", *(each.model_dump(exclude=left_out) for each in (old_code, new_code))
        )
        if fields:
            yield Change(
                Kind.AGENT, "the way that the agent is called changed", fields.copy, has_private_diffs=True
            )
        if old_code.headers != new_code.headers:
            yield Change(Kind.AGENT, "the headers that are sent to the agent changed")


def _layer_diffs(old: Setup, new: Setup, part: slice) -> list[Diff]:
    return layer_diffs(old.read_snapshot().layers[part], new.read_snapshot().layers[part])


def _server_changes(old: Setup, new: Setup) -> Iterator[Change]:
    """There is no diff, because an entry may hold a token."""
    for name, digest in new.outline.server_digests.items():
        if old.outline.server_digests.get(name, digest) != digest:
            yield Change(Kind.MCP_SERVER, f"the entry of the MCP server {name} changed")


def _option_changes(old: Setup, new: Setup) -> Iterator[Change]:
    before, after = (each.options.backend or each.outline.snapshot.default_backend for each in (old, new))
    if before != after:
        yield Change(Kind.BACKEND, f"the backend went from {before} to {after}")
    if old.options.timeout_s != new.options.timeout_s:
        before, after = (_timeout(each.options.timeout_s) for each in (old, new))
        yield Change(Kind.LIMITS, f"the timeout went from {before} to {after}")
    if old.options.retries != new.options.retries:
        yield Change(Kind.LIMITS, f"the retries went from {old.options.retries} to {new.options.retries}")


def _timeout(seconds: float | None) -> str:
    return f"{seconds:g} s" if seconds else "the pack's own"


def _unknowns(old: Setup, new: Setup) -> Iterator[str]:
    outlines = (old.outline, new.outline)
    if any(outline.is_imported for outline in outlines):
        yield "An imported report does not hold the prompts, tasks or settings of its run."
        return
    if any(outline.snapshot.model.external for outline in outlines):
        yield "The agent's own code is not recorded, and may have changed."
    if any(outline.uses_servers for outline in outlines):
        yield "An MCP server's code and data are not recorded, and may have changed."
    if outside := old.outline.outside_capabilities & new.outline.outside_capabilities:
        yield f"What the agent reads through {', '.join(sorted(outside))} may have changed."
    yield from providers.unknown_addresses(old, new)
