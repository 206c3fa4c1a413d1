"""Deciding, file by file, what a pull does to the folder or a push does to the console."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from evals_app.management.pack_transfer.folder_writes import link_on_way
from evals_app.management.pack_transfer.sides import Sides, is_same
from evals_app.packs.problems import shown
from evals_app.packs.storage.file_merge import Unmergeable, merge_file, mergeable_text
from harnesses_app.lib.encoding import encode_like
from harnesses_app.lib.line_merge import Overlap, merge_lines

Side = Literal["folder", "console"]


class FileConflict(NamedTuple):
    path: str
    reason: str
    # In these, `mine` is the folder's.
    overlaps: list[Overlap]


class Choices(NamedTuple):
    # The side that is changed.
    into: Side
    force: bool = False
    prefer: Side | None = None


@dataclass
class Merge:
    sides: Sides
    choices: Choices
    # The new content of each path on the side that is changed. None deletes the file.
    changes: dict[str, bytes | None] = field(default_factory=dict)
    # What becomes of each path, in a word or two.
    outcomes: dict[str, str] = field(default_factory=dict)
    conflicts: list[FileConflict] = field(default_factory=list)
    # Paths on which the changed side has something that the other side lacks, and keeps it.
    kept: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        for path in self.sides.differing:
            if self.is_pull or path not in self.sides.behind_links:
                self._decide(path)

    @property
    def is_pull(self) -> bool:
        return self.choices.into == "folder"

    def _decide(self, path: str) -> None:
        here, there = self.sides.in_folder.get(path), self.sides.in_console(path)
        incoming, present = (there, here) if self.is_pull else (here, there)
        try:
            result = self._merged(path, incoming, present)
        except Unmergeable:
            if self.choices.force:
                result, self.outcomes[path] = incoming, "overwritten"
            elif self.choices.prefer:
                result, self.outcomes[path] = self._preferred(path), f"took the {self.choices.prefer}'s"
            else:
                self.conflicts.append(self._conflict(path))
                return
        # As with `git reset --hard`, a file that only this folder ever had is left alone.
        is_only_here = self.is_pull and there is None and not self.sides.bases[path]
        if self.choices.force and result != incoming and not is_only_here:
            result, self.outcomes[path] = incoming, "overwritten"
        if not is_same(result, incoming):
            self.kept.append(path)
        if is_same(result, present):
            return
        if result is None:
            outcome = "deleted"
        elif present is None:
            outcome = "added"
        else:
            outcome = self.outcomes.get(path, "changed" if result == incoming else "merged")
        self._change(path, result, outcome)

    def _merged(self, path: str, incoming: bytes | None, present: bytes | None) -> bytes | None:
        """`present` is the file on the side that is changed, and `incoming` the other side's."""
        base = self.sides.bases[path]
        etags = self.sides.folder_etags.get(path), self.sides.history.files.get(path)
        present_etag, incoming_etag = etags if self.is_pull else etags[::-1]
        if base == incoming_etag:
            return present
        if base == present_etag:
            return incoming
        content = self.sides.in_base(path)
        if content is None:
            raise Unmergeable
        return merge_file(content, incoming, present)

    def _change(self, path: str, result: bytes | None, outcome: str) -> None:
        link = link_on_way(self.sides.folder, path) if self.is_pull else None
        if link is None:
            self.changes[path], self.outcomes[path] = result, outcome
        elif self.choices.prefer != "folder":
            reason = (
                f"{shown(link)} is a link, which pull does not follow. Remove it to get the console's file"
            )
            self.conflicts.append(FileConflict(path, reason, []))

    def _texts(self, path: str) -> tuple[str, str, str] | None:
        """The base's, the folder's and the console's, if all three are there and are text."""
        contents = self.sides.in_base(path), self.sides.in_folder.get(path), self.sides.in_console(path)
        base, here, there = map(mergeable_text, contents)
        if base is None or here is None or there is None:
            return None
        return base, here, there

    def _preferred(self, path: str) -> bytes | None:
        """Both sides' changes, with the preferred side's lines where they overlap."""
        is_folder = self.choices.prefer == "folder"
        whole = self.sides.in_folder.get(path) if is_folder else self.sides.in_console(path)
        texts = self._texts(path)
        if texts is None:
            return whole
        base, here, there = texts
        merged = merge_lines(base, here, there) if is_folder else merge_lines(base, there, here)
        return encode_like(whole or b"", merged.text)

    def _conflict(self, path: str) -> FileConflict:
        if texts := self._texts(path):
            return FileConflict(path, "both changed the same lines", merge_lines(*texts).overlaps)
        if path not in self.sides.in_folder:
            reason = "deleted in the folder, and changed in the console"
        elif path not in self.sides.history.files:
            reason = "changed in the folder, and deleted in the console"
        elif self.sides.bases[path]:
            reason = "both changed it, and it cannot be merged by line"
        else:
            reason = "the two differ, and no earlier content is known that both had"
        return FileConflict(path, reason, [])
