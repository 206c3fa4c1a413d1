"""Changes to the models that a run calls: the agent's, the judge, the simulated user and embedding models."""

from collections.abc import Iterator, Mapping, Sequence

from evals_app.runs.changes.change import Change, Kind
from evals_app.runs.changes.diffs import Diff, field_diffs
from evals_app.runs.changes.setups import Setup
from harnesses_app.lib.text import Json, clip
from harnesses_app.models import RegistryEdit
from harnesses_app.runtime.providers.choice import ModelChoice

_MOST_NAMED = 3


def model_changes(old: Setup, new: Setup, edits: Sequence[RegistryEdit]) -> Iterator[Change]:
    before, after = old.outline.snapshot.model, new.outline.snapshot.model
    is_same = _name(before) == _name(after)
    if not is_same:
        yield Change(Kind.MODEL, f"the model went from {_name(before)} to {_name(after)}")
    # Another model has another context window and price, which goes without saying.
    settings = (_settings(each) if is_same else each.parameters for each in (before, after))
    if diffs := field_diffs("parameter", *settings):
        yield Change(Kind.PARAMETERS, _in_words(diffs), diffs.copy, edits=_edits_of(after, edits))
    if is_same and before.price != after.price:
        prices = (
            each.price.model_dump(exclude_defaults=True) if each.price else {} for each in (before, after)
        )
        diffs = field_diffs("price", *prices)
        yield Change(Kind.PRICE, "the model's price changed", diffs.copy, edits=_edits_of(after, edits))


def judge_changes(old: Setup, new: Setup, edits: Sequence[RegistryEdit]) -> Iterator[Change]:
    before, after = old.outline.snapshot, new.outline.snapshot
    if not (before.judges or after.judges):
        return
    if old.options.use_judge != new.options.use_judge:
        yield Change(Kind.JUDGE, f"the judge was switched {'on' if new.options.use_judge else 'off'}")
        return
    yield from _role_changes(Kind.JUDGE, _pairs(old, new, before.judges, after.judges), edits)
    if old.outline.context_digest != new.outline.context_digest:
        yield Change(
            Kind.JUDGE, "the context that the judge is given changed", lambda: _context_diffs(old, new)
        )
    if before.grading_version != after.grading_version:
        yield Change(Kind.JUDGE, "an upgrade of Tackroom changed what the judge is shown")


def other_model_changes(old: Setup, new: Setup, edits: Sequence[RegistryEdit]) -> Iterator[Change]:
    before, after = old.outline.snapshot, new.outline.snapshot
    users = _pairs(old, new, before.user_models, after.user_models)
    yield from _role_changes(Kind.SIMULATED_USER, users, edits)
    embedders = _pairs(old, new, before.embedding_models, after.embedding_models)
    yield from _role_changes(Kind.EMBEDDING_MODEL, embedders, edits)


def _pairs(
    old: Setup, new: Setup, before: Mapping[str, ModelChoice], after: Mapping[str, ModelChoice]
) -> list[tuple[ModelChoice, ModelChoice]]:
    """The models that did the same job in both runs. A run of some cases has only those that its cases need."""
    pairs = [(before[key], after[key]) for key in before if key in after]
    if not (old.pack_run.is_partial or new.pack_run.is_partial):
        dropped = [choice for key, choice in before.items() if key not in after]
        added = [choice for key, choice in after.items() if key not in before]
        pairs += zip(dropped, added, strict=False)
    return pairs


def _role_changes(
    kind: Kind, pairs: Sequence[tuple[ModelChoice, ModelChoice]], edits: Sequence[RegistryEdit]
) -> Iterator[Change]:
    role = f"the {kind.replace('_', ' ')}"
    changes = {}
    for before, after in pairs:
        diffs = field_diffs("parameter", before.parameters, after.parameters)
        if before.label != after.label:
            text = f"{role} went from {before.label} to {after.label}"
            changes[text] = Change(kind, text, diffs.copy)
        elif diffs:
            text = _in_words(diffs, f"{role}'s")
            changes[text] = Change(kind, text, diffs.copy, edits=_edits_of(after, edits))
    yield from changes.values()


def _context_diffs(old: Setup, new: Setup) -> list[Diff]:
    contexts = ({"the domain context": each.read_snapshot().domain_context or None} for each in (old, new))
    return field_diffs("judge", *contexts)


def _name(choice: ModelChoice) -> str:
    if choice.external and choice.external.model:
        return f"{choice.label} with {choice.external.model}"
    return choice.label


def _settings(choice: ModelChoice) -> Json:
    return choice.parameters | {"context window": choice.context_window}


def _in_words(diffs: Sequence[Diff], whose: str = "the") -> str:
    if len(diffs) > _MOST_NAMED:
        return f"{len(diffs)} of {whose} parameters changed"
    clauses = []
    for diff in diffs:
        before, after = ("unset" if text is None else clip(text, 40) for text in (diff.before, diff.after))
        clauses.append(f"{whose} parameter {diff.where} went from {before} to {after}")
    return " and ".join(clauses)


def _edits_of(choice: ModelChoice, edits: Sequence[RegistryEdit]) -> list[RegistryEdit]:
    return [
        edit for edit in edits if edit.subject == RegistryEdit.Subject.MODEL and edit.name == choice.label
    ]
