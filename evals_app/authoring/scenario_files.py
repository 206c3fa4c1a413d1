"""Opening, checking, saving and deleting one scenario file of a stored pack."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from pathlib import PurePosixPath

from django.utils.text import slugify

from evals_app.models import StoredPack
from evals_app.models.pack_files import PackRevision
from evals_app.packs.limits import MAX_NAME
from evals_app.packs.pack import Pack, Scenario
from evals_app.packs.storage.file_paths import is_scenario_path
from evals_app.packs.yaml_text.editing import UneditableYaml, read_mapping, with_values
from evals_app.preflight.lint import first_weakness
from evals_app.stored_packs.edits import check_edit, save_edit
from evals_app.stored_packs.files import read_files, require_revision
from harnesses_app.core.actor import Actor
from harnesses_app.lib.decoding import decode_text
from harnesses_app.lib.encoding import encode_like
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.lib.line_merge import MergedText, merge_lines
from harnesses_app.lib.text import Json, quoted

FOLDER = "scenarios"
_NAME_WORDS, _NAME_LENGTH = 6, 60
# Useless answers are tried while the person types, so on only the first few variants.
_CASES_REVIEWED = 3


@dataclass(frozen=True)
class ScenarioDraft:
    """A scenario as it stands in the editor."""

    text: str
    # The revision of the pack that the editor started from.
    based_on: int
    # Blank for a scenario that has never been saved.
    path: str = ""
    # New text files that are saved with it, by their paths in the pack.
    attached: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class CheckedDraft:
    path: str
    pack: Pack
    # None if there are errors, other than those that other scenarios had before.
    scenario: Scenario | None
    problems: list[Json]


@dataclass(frozen=True)
class SavedDraft:
    name: str
    # False if the pack already held all of it, so that no revision was made.
    is_changed: bool
    # Whether the file also has changes that someone else saved meanwhile.
    is_merged: bool


def open_scenario(stored: StoredPack, path: str) -> ScenarioDraft:
    revision = require_revision(stored)
    if not is_scenario_path(path) or path not in revision.files:
        raise NotFound(f"The pack {stored} has no scenario file {quoted(path)}. It may have been deleted.")
    return ScenarioDraft(_text_of(read_files(stored, revision)[path], path), revision.number, path)


def copy_scenario(stored: StoredPack, path: str) -> ScenarioDraft:
    """An unsaved copy with an id of its own. If its YAML is broken, the id is left for the person to change."""
    draft = open_scenario(stored, path)
    with suppress(UneditableYaml):
        name = _free_name(stored, f"{_id_of(draft.text, path)[:_NAME_LENGTH]}_copy")
        draft = replace(draft, text=with_values(draft.text, {("id",): name}))
    return replace(draft, path="")


def _free_name(stored: StoredPack, wanted: str) -> str:
    """A name like the wanted one that no scenario has, as its id or as the name of its file."""
    taken = {PurePosixPath(path).stem for path in require_revision(stored).files if is_scenario_path(path)}
    if stored.current:
        taken |= {scenario["id"] for scenario in stored.current.content["scenarios"]}
    return unused_name(wanted, taken, "case")


def unused_name(wanted: str, taken: Collection[str], fallback: str) -> str:
    """A name that is safe for a file. Some file systems ignore case, so this does too."""
    stem = slugify(wanted[:MAX_NAME], allow_unicode=True).replace("-", "_")[:_NAME_LENGTH] or fallback
    lowered = {name.lower() for name in taken}
    names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return next(name for name in names if name not in lowered)


def check_draft(actor: Actor, stored: StoredPack, draft: ScenarioDraft) -> CheckedDraft:
    """The pack's errors, and the warnings about this scenario, as they would be once it was saved."""
    path = _path_of(stored, draft)
    checked = check_edit(actor, stored, _changes(stored, draft, path))
    problems = [each for each in checked.problems if each["is_error"] or each["file"] == path]
    is_unaffected = all(
        each["file"] != path and is_scenario_path(each["file"]) for each in problems if each["is_error"]
    )
    if checked.has_errors or not is_unaffected:
        return CheckedDraft(path, checked.pack, None, problems)
    scenario = next((each for each in checked.pack.scenarios if f"{FOLDER}/{each.file}" == path), None)
    if scenario:
        notes = {"id": _renaming(stored, draft, scenario), "assertions": _weakness(checked.pack, scenario)}
        lines = getattr(read_mapping(draft.text), "lines", {})
        for key, message in notes.items():
            if message:
                problems.append({"file": path, "line": lines.get(key), "message": message, "is_error": False})
    return CheckedDraft(path, checked.pack, scenario, problems)


def save_draft(actor: Actor, stored: StoredPack, draft: ScenarioDraft, note: str) -> SavedDraft:
    """Raises InvalidFiles or EditConflict, and then nothing is saved."""
    path = _path_of(stored, draft)
    changes, before = _changes(stored, draft, path), require_revision(stored)
    after = save_edit(actor, stored, changes, based_on=draft.based_on, note=note)
    return SavedDraft(
        _id_of(draft.text, path),
        is_changed=after.number != before.number,
        is_merged=bool(draft.path) and read_files(stored, after).get(path) != changes[path],
    )


def revision_in_the_way(stored: StoredPack, draft: ScenarioDraft) -> PackRevision:
    """The last revision to change one of the draft's files since it was opened, or else the pack's latest."""
    paths = [draft.path, *draft.attached]
    revisions = stored.revisions.filter(number__gte=draft.based_on).order_by("-number")
    for newer, older in pairwise(revisions.iterator(chunk_size=20)):
        if any(newer.files.get(path) != older.files.get(path) for path in paths):
            return newer
    return require_revision(stored)


def merged_with_latest(stored: StoredPack, draft: ScenarioDraft) -> MergedText | None:
    """The draft with what others have saved in its file since. None if they deleted the file."""
    theirs = read_files(stored).get(draft.path)
    if theirs is None:
        return None
    base = _text_of(_base_content(stored, draft), draft.path)
    return merge_lines(base, draft.text, _text_of(theirs, draft.path))


def files_in_the_way(stored: StoredPack, draft: ScenarioDraft) -> dict[str, str]:
    """The texts that others have saved at the paths of the draft's new documents."""
    files = read_files(stored)
    return {path: _text_of(files[path], path) for path in draft.attached if path in files}


def delete_scenario(actor: Actor, stored: StoredPack, path: str, based_on: int) -> None:
    if not is_scenario_path(path) or path not in require_revision(stored).files:
        raise UserError(f"The pack has no scenario file {quoted(path)}. It may have been deleted already.")
    save_edit(actor, stored, {path: None}, based_on=based_on)


def _path_of(stored: StoredPack, draft: ScenarioDraft) -> str:
    if draft.path:
        return draft.path
    wanted = ""
    with suppress(UneditableYaml):
        data = read_mapping(draft.text)
        wanted = str(data.get("id") or " ".join(str(data.get("description") or "").split()[:_NAME_WORDS]))
    return f"{FOLDER}/{_free_name(stored, wanted)}.yaml"


def _id_of(text: str, path: str) -> str:
    with suppress(UneditableYaml):
        if written := read_mapping(text).get("id"):
            return str(written).strip()
    return PurePosixPath(path).stem


def _changes(stored: StoredPack, draft: ScenarioDraft, path: str) -> dict[str, bytes | None]:
    # An empty file would be refused for its shape, where the person needs to hear that the task is missing.
    text = draft.text if draft.text.strip() else "{}\n"
    changes: dict[str, bytes | None] = {name: each.encode() for name, each in draft.attached.items()}
    earlier = _base_content(stored, draft)
    # A file that was not edited keeps its bytes, whatever its encoding.
    return changes | {path: earlier if _text_of(earlier, path) == text else encode_like(earlier, text)}


def _base_content(stored: StoredPack, draft: ScenarioDraft) -> bytes:
    return read_files(stored, draft.based_on).get(draft.path, b"") if draft.path else b""


def _text_of(content: bytes, path: str) -> str:
    try:
        return decode_text(content).text
    except ValueError as error:
        raise UserError(f"{path} {error}. Replace or delete it on the pack's Files tab.") from None


def _renaming(stored: StoredPack, draft: ScenarioDraft, scenario: Scenario) -> str | None:
    saved = stored.current.content["scenarios"] if draft.path and stored.current else []
    earlier = next((each for each in saved if each["file"] == scenario.file), None)
    if earlier is None or earlier["id"] == scenario.id:
        return None
    return (
        f"This renames `{earlier['id']}` to `{scenario.id}`. Its past results stay under the old name, "
        "so its history starts afresh, and comparisons with earlier runs take it for a new case."
    )


def _weakness(pack: Pack, scenario: Scenario) -> str | None:
    if scenario.rubric and scenario.rubric.can_fail:
        return None
    first = scenario.model_copy(update={"variants": scenario.variants[:_CASES_REVIEWED]})
    return asyncio.run(first_weakness(pack.cases_of(first)))
