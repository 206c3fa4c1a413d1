"""Deciding whether an edit may be saved."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from evals_app.models import StoredPack
from evals_app.packs.allowance import Allowance
from evals_app.packs.limits import MAX_ARCHIVE_ENTRIES, MAX_PACK_BYTES, MAX_PATH_BYTES, MAX_TEXT_BYTES, MIB
from evals_app.packs.loader import MANIFEST
from evals_app.packs.pack import Pack
from evals_app.packs.problems import MAX_SHOWN, InvalidFiles, Problem
from evals_app.packs.storage.file_paths import clashes, is_program_path, path_fault
from evals_app.stored_packs.loading import CODE_FILE, Loaded, allowance_of, load_tree
from evals_app.stored_packs.partial_loading import load_changed_scenarios
from evals_app.stored_packs.revisions import Contents, Tree
from evals_app.stored_packs.versions import file_problem
from harnesses_app.lib.names import with_printable_characters
from harnesses_app.lib.text import Json, clip, quoted

# The new content of each path. None deletes the file.
Changes = Mapping[str, bytes | None]


@dataclass(frozen=True)
class CheckedEdit:
    pack: Pack
    # Each is {file, line, message, is_error}. They are those of the whole pack, with errors first.
    problems: list[Json]
    # The errors that keep the edit from being saved. Those that a broken pack had before do not.
    refusals: list[Json]

    @property
    def has_errors(self) -> bool:
        return bool(self.refusals)

    def raise_if_refused(self) -> None:
        if self.refusals:
            raise invalid_files(self.refusals)


def invalid_files(problems: list[Json]) -> InvalidFiles:
    return InvalidFiles([Problem(Path(p["file"]), p["line"], p["message"], p["is_error"]) for p in problems])


def stored_path(path: str, tree: Tree) -> str:
    """macOS may write an accent apart from its letter, which must not make a second file."""
    return path if path in tree.files else normalize("NFC", path)


def with_changes(tree: Tree, changes: Changes, contents: Contents) -> Tree:
    etags = {path: None if content is None else contents.add(content) for path, content in changes.items()}
    return tree.with_files({stored_path(path, tree): etag for path, etag in etags.items()})


def check_tree(
    stored: StoredPack,
    before: Tree,
    after: Tree,
    contents: Contents,
    *,
    is_quick: bool = False,
    known: Mapping[str, str] | None = None,
    may_break: bool = False,
) -> CheckedEdit:
    """`is_quick` lets a large pack's other scenarios go unread. `known` are files that the pack has had before.

    With `may_break`, the loader's errors do not refuse the edit, and leave the pack broken.
    """
    allowance, changed = allowance_of(stored), before.changes_to(after.files)
    known = known or {}
    # Deletions, and the contents that are new to the pack.
    written = {path: etag for path, etag in changed.items() if not etag or known.get(path) != etag}
    new_paths = [path for path in changed if path not in before.files]
    if faults := [*_file_faults(written, before, contents, allowance), *_pack_faults(new_paths, after)]:
        return CheckedEdit(Pack(name=after.folder_name, agent_id=stored.agent_id), faults, faults)
    loaded = load_changed_scenarios(stored, before, after, contents, allowance) if is_quick else None
    loaded = loaded or load_tree(stored, after, contents, allowance)
    faults = [*_new_programs(written, loaded)]
    if not is_quick:
        faults += _size_faults(before, after, contents)
    refusals = [] if may_break else loaded.errors
    if refusals and stored.is_broken:
        refusals = _new_errors(load_tree(stored, before, contents, allowance), loaded, changed)
    refusals = faults + refusals
    others = [problem for problem in loaded.problems if problem not in refusals[:MAX_SHOWN]]
    return CheckedEdit(loaded.pack, (refusals + others)[:MAX_SHOWN], refusals[:MAX_SHOWN])


def _error(path: str, message: str) -> Json:
    return file_problem(clip(with_printable_characters(path), 300), message)


def _file_faults(
    changed: Mapping[str, str | None], before: Tree, contents: Contents, allowance: Allowance
) -> Iterator[Json]:
    for path, etag in changed.items():
        is_operators_own = etag is not None and allowance.code.files.get(path) == etag
        # A file that was never the operator's may be deleted from a folder of code.
        changes_code = allowance.code.covers(path) and (etag or path in allowance.code.files)
        if path not in before.files and (fault := path_fault(path)):
            yield _error(path, fault)
        elif changes_code and not is_operators_own:
            yield _error(path, f"{CODE_FILE} Ask for the change in the server's folder.")
        elif path == MANIFEST and not etag:
            yield _error(path, "a pack needs its manifest, so this file cannot be deleted.")
        elif etag and len(contents.get(etag)) > MAX_TEXT_BYTES:
            yield _error(path, f"the file is over the limit of {MAX_TEXT_BYTES // MIB} MiB. Split it.")


def _pack_faults(new_paths: list[str], after: Tree) -> Iterator[Json]:
    if new_paths and len(after.files) > MAX_ARCHIVE_ENTRIES:
        yield _error(new_paths[0], f"the pack is over the limit of {MAX_ARCHIVE_ENTRIES:,} files. Split it.")
        return
    if "scenarios" in new_paths:
        yield _error("scenarios", "this is the name of the scenarios' folder. Choose another name.")
    for path, other in clashes([path for path in new_paths if len(path) <= MAX_PATH_BYTES], after.files):
        yield _error(path, f"this cannot be in one folder with {quoted(other)}. Choose another name.")


def _size_faults(before: Tree, after: Tree, contents: Contents) -> Iterator[Json]:
    sizes = contents.sizes([*before.files.values(), *after.files.values()])
    old_size, size = (sum(sizes[etag] for etag in tree.files.values()) for tree in (before, after))
    if size > max(old_size, MAX_PACK_BYTES):
        yield _error(
            MANIFEST, f"the pack's files are over the limit of {MAX_PACK_BYTES // MIB} MiB. Split it."
        )


def _new_programs(changed: Mapping[str, str | None], loaded: Loaded) -> Iterator[Json]:
    """The server would never run one. In a checkout, though, the operator's code could import it."""
    for path, etag in changed.items():
        if not etag or not is_program_path(path):
            continue
        is_for_the_agent = path.startswith("fixtures/") or ("/" in path and path in loaded.attached)
        if not is_for_the_agent:
            advice = "If it is only for the agent to read, put it in fixtures/."
            yield _error(path, f"only the server's operator can add or change code. {advice}")


def _new_errors(before: Loaded, after: Loaded, changed: Mapping[str, str | None]) -> list[Json]:
    """A broken pack is fixed one file at a time. Fixing one may bring to light the errors of others."""
    old, now = ({(each["file"], each["message"]) for each in loaded.errors} for loaded in (before, after))
    new = [each for each in after.errors if (each["file"], each["message"]) not in old]
    has_mended_a_file = any(file in changed and changed[file] for file, _ in old - now)
    return [each for each in new if each["file"] in changed] if has_mended_a_file else new
