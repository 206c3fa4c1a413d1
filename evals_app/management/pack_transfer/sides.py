"""One pack as a folder has it, as the console has it, and as the two last had it in common."""

from collections.abc import Mapping

from django.utils.functional import cached_property

from evals_app.management.pack_transfer.base_file import BASE_FILE, BaseFile, read_base_file
from evals_app.management.pack_transfer.bases import (
    FileVersions,
    base_after_merge,
    base_from_history,
    base_from_record,
)
from evals_app.management.pack_transfer.consoles import Console
from evals_app.management.pack_transfer.folder_writes import is_safe_path, link_on_way
from evals_app.management.pack_transfer.history import Etags, History, digest_of_files
from evals_app.management.pack_transfer.targets import Target
from evals_app.packs.loader import MANIFEST, load_pack
from evals_app.packs.problems import Problem, shown
from evals_app.packs.storage.folder_contents import folder_contents
from evals_app.packs.stored_copy import etag_of
from evals_app.stored_packs.revision_history import FolderState, text_of
from evals_app.stored_packs.revisions import changed_etags
from harnesses_app.lib.errors import UserError
from harnesses_app.management.terminal import note


class Sides:
    def __init__(self, console: Console, target: Target, history: History) -> None:
        self.agent_id, self.folder, self.history = target.agent_id, target.folder, history
        self._console = console
        self._base_contents: dict[str, bytes] = {}
        self.base_file = read_base_file(self.folder)
        # Paths of the console's that lead through a link here. What lies behind it is not known.
        self.behind_links: set[str] = set()
        # Errors that the console cannot find, because it is not sent their files.
        self.unsent_errors: list[Problem] = []
        self.in_folder = self._read_folder()
        self.folder_etags = {path: etag_of(content) for path, content in self.in_folder.items()}

    @cached_property
    def differing(self) -> list[str]:
        """The paths on which the two sides differ by more than their line ends."""
        paths = []
        for path in changed_etags(self.folder_etags, self.history.files):
            if not is_same(self.in_folder.get(path), self.in_console(path)):
                paths.append(path)
        return paths

    @cached_property
    def recorded(self) -> Etags | None:
        """The base that the dotfile gives, if it is about this pack in this console."""
        is_own = self.base_file and self.base_file.pack == self.agent_id
        files = self.base_file.files(self.history) if self.base_file and is_own else None
        if files is None and self.history.latest and (self.folder / BASE_FILE).exists():
            why = "is from another pack or console" if self.base_file else "cannot be read"
            note(f"warning: {shown(self.folder / BASE_FILE)} {why}, so it is not used.")
        return files

    @cached_property
    def bases(self) -> dict[str, str | None]:
        """The ETag of each differing file's base."""
        # Imported here, because pygit2 is slow to load and most commands find nothing that differs.
        from evals_app.management.pack_transfer.git_history import committed_etags

        known = [path for path in self.differing if self.history.steps(path)]
        committed = committed_etags(self.folder, known)
        # A folder that was emptied is pulled afresh.
        recorded = self.recorded if self.in_folder else None
        return {path: self._base_of(path, recorded, committed.get(path, [])) for path in self.differing}

    def _base_of(self, path: str, recorded: Etags | None, committed: list[str]) -> str | None:
        versions = FileVersions(self.history.steps(path), self.folder_etags.get(path), committed)
        base = None
        if self.base_file and recorded is not None:
            base = base_from_record(recorded.get(path), self.base_file.revision, versions)
        elif self.in_folder:
            base = base_from_history(versions)
        if versions.steps and self._server_folder.files and path not in self._server_folder.conflicts:
            return base_after_merge(base, self._server_folder.files.get(path), versions)
        return base

    def in_console(self, path: str) -> bytes | None:
        etag = self.history.files.get(path)
        if etag and etag not in self._latest_contents:
            raise UserError(f"The console did not send {path}, so nothing was changed. Try again.")
        return self._latest_contents[etag] if etag else None

    def in_base(self, path: str) -> bytes | None:
        """None if there is no base, or if nobody has its content any more."""
        etag = self.bases[path]
        if etag is None:
            return None
        if self.history.has_held(path, etag) or (self._server_folder.files or {}).get(path) == etag:
            if path not in self._base_contents:
                self._base_contents[path] = self._console.content(self.agent_id, etag)
            return self._base_contents[path]
        text = self.base_file.texts.get(path) if self.base_file else None
        return None if text is None else text.encode()

    def base_file_for(self, revision: int, files: Etags, *, is_pull: bool) -> BaseFile:
        """The record of a pull or a push, after which the console has these files."""
        behind = [] if is_pull else self._paths_behind(files)
        texts = {
            path: text_of(self.in_folder[path])
            for path in behind
            if path in self.in_folder and not self.history.has_held(path, self.folder_etags[path])
        }
        return BaseFile(
            pack=self.agent_id,
            folder=self.folder.resolve().name,
            revision=revision,
            digest=digest_of_files(files),
            differences={path: self.folder_etags.get(path) for path in behind},
            texts={path: text for path, text in texts.items() if text is not None},
        )

    def _paths_behind(self, files: Etags) -> list[str]:
        """Where the folder differs from the files that a push left in the console, by more than line ends."""
        was_same = set(self.history.files) - set(self.differing)
        still_same = {path for path in was_same if files.get(path) == self.history.files[path]}
        return [path for path in changed_etags(self.folder_etags, files) if path not in still_same]

    @cached_property
    def _latest_contents(self) -> Mapping[str, bytes]:
        return self._console.contents(self.agent_id, self.history.latest)

    @cached_property
    def _server_folder(self) -> FolderState:
        return self._console.folder(self.agent_id)

    def _read_folder(self) -> dict[str, bytes]:
        """The files that a server would keep of this folder, and any others that the console knows by name."""
        files = {}
        if (self.folder / MANIFEST).exists():
            source = load_pack(self.folder.resolve())
            found = folder_contents(source)
            files = {path: found.contents[etag] for path, etag in found.files.items()}
            sent = {source.folder / path for path in files}
            self.unsent_errors = [error for error in source.problems.errors if error.file not in sent]
        for path in self.history.paths_kept_or_deleted():
            if path in files or not is_safe_path(path):
                continue
            if link_on_way(self.folder, path):
                self.behind_links.add(path)
            elif (self.folder / path).is_file():
                files[path] = (self.folder / path).read_bytes()
        return files


def is_same(one: bytes | None, other: bytes | None) -> bool:
    """Line ends are no difference, since git may change them in a checkout."""
    if one is None or other is None or one == other:
        return one == other
    return b"\0" not in one and one.replace(b"\r\n", b"\n") == other.replace(b"\r\n", b"\n")
