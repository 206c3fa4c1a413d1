"""Changes to where a run's calls go, from providers' edits and from the digests of `runs/endpoints.py`."""

from collections.abc import Iterator, Sequence

from evals_app.runs.changes.change import Change, Kind
from evals_app.runs.changes.diffs import field_diffs
from evals_app.runs.changes.setups import Setup
from evals_app.runs.endpoints import AGENT, UNKNOWN, judge_key, user_key
from harnesses_app.lib.text import Json, in_a_list
from harnesses_app.models import RegistryEdit
from harnesses_app.registry.edits import KEY, net_values
from harnesses_app.runtime.providers.choice import ModelChoice


def edits_during(setups: Sequence[Setup]) -> list[RegistryEdit]:
    """From the first of these runs to the last, oldest first."""
    if not setups:
        return []
    times = [setup.pack_run.created_at for setup in setups]
    edits = RegistryEdit.objects.filter(org=setups[0].org_id, created_at__range=(min(times), max(times)))
    return list(edits.order_by("created_at", "pk"))


def edits_between(old: Setup, new: Setup, edits: Sequence[RegistryEdit]) -> list[RegistryEdit]:
    if old.is_history or new.is_history:
        return []
    start, end = sorted((old.pack_run.created_at, new.pack_run.created_at))
    return [edit for edit in edits if start < edit.created_at <= end]


def provider_changes(old: Setup, new: Setup, edits: Sequence[RegistryEdit]) -> Iterator[Change]:
    """At most one for each provider that both runs called."""
    old_calls, new_calls = _calls(old), _calls(new)
    in_both = {each.provider for each in old_calls.values()} & {each.provider for each in new_calls.values()}
    for name in sorted(in_both):
        keys = [key for key, choice in new_calls.items() if choice.provider == name and key in old_calls]
        keys = [key for key in keys if old_calls[key].provider == name]
        own = [edit for edit in edits if edit.subject == RegistryEdit.Subject.PROVIDER and edit.name == name]
        before, after = net_values(own)
        if new.pack_run.created_at < old.pack_run.created_at:
            before, after = after, before
        for key in keys:
            before |= _own_address(old_calls[key])
            after |= _own_address(new_calls[key])
        diffs = field_diffs("provider", before, after)
        fields = [diff.where for diff in diffs] + [KEY] * any(edit.is_key_changed for edit in own)
        if fields:
            text = f"the {in_a_list(fields)} of the provider {name} changed"
            yield Change(Kind.PROVIDER, text, diffs.copy, has_private_diffs=True, edits=own)
        elif any(_has_moved(old, new, key) for key in keys):
            whose = "the agent" if new_calls[keys[0]].external else f"the provider {name}"
            text = f"{whose} was called at another address, or an upgrade changed Tackroom's own instructions"
            yield Change(Kind.PROVIDER, text)


def unknown_addresses(old: Setup, new: Setup) -> Iterator[str]:
    recorded = (old.pack_run.endpoints, new.pack_run.endpoints)
    if None in recorded:
        yield "The providers' addresses were not recorded for one of the runs, and may have changed."
    elif any(UNKNOWN in endpoints.values() for endpoints in recorded):
        yield "One of the runs has no single address on record for a provider, so that may have changed."


def _calls(setup: Setup) -> dict[str, ModelChoice]:
    """Each model that the run calls, by its key in `PackRun.endpoints`. Embedding models have no entry there."""
    snapshot = setup.outline.snapshot
    calls = {AGENT: snapshot.model}
    calls |= {judge_key(choice): choice for choice in snapshot.judges.values()}
    calls |= {user_key(choice): choice for choice in snapshot.user_models.values()}
    return calls | {f"embedding {choice.label}": choice for choice in snapshot.embedding_models.values()}


def _own_address(choice: ModelChoice) -> Json:
    """What an agent's catalog entry sets in place of its provider's settings."""
    fields = {"address": choice.base_url, "protocol": choice.api}
    return {name: value for name, value in fields.items() if value}


def _has_moved(old: Setup, new: Setup, key: str) -> bool:
    # The agent's digest also covers its capabilities' texts, so it says nothing once those differ.
    if key == AGENT and old.outline.capabilities_digest != new.outline.capabilities_digest:
        return False
    before, after = ((each.pack_run.endpoints or {}).get(key, UNKNOWN) for each in (old, new))
    return UNKNOWN not in (before, after) and before != after
