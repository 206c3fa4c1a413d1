"""Finding the smallest replacements that make a YAML text hold other data."""

from typing import Any, NamedTuple

from evals_app.grading.scalars import typed
from evals_app.packs.yaml_text.folding import reworded
from evals_app.packs.yaml_text.spans import Entry, Span
from evals_app.packs.yaml_text.writing import Layout, written

_MERGE_KEY = "<<"


class Splice(NamedTuple):
    start: int
    end: int
    text: str


class Items(list[Any]):
    """A list that knows which item of the file each of its own was. A new item has None."""

    origins: list[int | None]


class _Wanted(NamedTuple):
    """An entry that a mapping or list should have, and the written entry that it comes from."""

    key: str | None
    value: Any
    origin: int | None


def comparable(value: Any) -> Any:
    """Equal for two values exactly if no reader of a pack can tell them apart."""
    if isinstance(value, dict):
        return frozenset((key, comparable(item)) for key, item in value.items())
    if isinstance(value, list):
        return ("list", *map(comparable, value))
    return None if value is None else (str(value), isinstance(typed(value), str))


class Splicer:
    """Walks a file's values beside those that it should hold. The text must end with a line break."""

    def __init__(self, text: str, layout: Layout) -> None:
        self._text, self._layout = text, layout
        self._splices: list[Splice] = []
        # What each anchor will hold. An alias stays only if that is still what is wanted in its place.
        self._anchors: dict[str | None, Any] = {}

    def splices(self, root: Span | None, wanted: dict[str, Any]) -> list[Splice]:
        if root is None:
            end = len(self._text)
            return [Splice(end, end, f"{written(wanted, self._layout)}\n")] if wanted else []
        if not self._edit_collection(root, wanted):
            return [Splice(root.start, root.end, written(wanted, self._layout))]
        return sorted(self._splices, key=lambda splice: (splice.start, splice.end))

    def _edit(self, entry: Entry, wanted: Any, *, is_in_flow: bool) -> None:
        span = entry.value
        if span.kind == "alias":
            if span.anchor in self._anchors and comparable(self._anchors[span.anchor]) == comparable(wanted):
                return
        elif self._edit_collection(span, wanted) or (
            span.kind == "scalar" and comparable(span.value) == comparable(wanted)
        ):
            if span.anchor:
                self._anchors[span.anchor] = wanted
            return
        if self._reword(span, wanted):
            return
        quote = span.style if span.style in ("'", '"') and isinstance(wanted, str) else ""
        if is_in_flow:
            text = written([wanted], self._layout, is_flow=True, quote=quote)[1:-1]
            self._splices.append(Splice(span.start, span.end, f" {text}" if span.start == span.end else text))
        else:
            self._replace(entry, wanted, quote)

    def _reword(self, span: Span, wanted: Any) -> bool:
        """Change a folded block word by word. False if the value has to be written afresh."""
        if span.style != ">" or span.anchor or not isinstance(wanted, str) or not self._layout.allows_blocks:
            return False
        block = reworded(self._text[span.start : span.end], wanted)
        if block is not None:
            self._splices.append(Splice(span.start, span.end, block))
        return block is not None

    def _replace(self, entry: Entry, wanted: Any, quote: str) -> None:
        """Write a value afresh after its colon or dash. A comment on that line stays on it."""
        span, key = entry.value, None if entry.key is None else "k"
        text = self._block_entry(key, wanted, self._column(entry.start), quote)
        first_line, line_break, rest = text.removeprefix("-" if key is None else "k:").partition("\n")
        end = self._line_end(span.end)
        comment = self._text[span.end : end]
        gap = self._text[entry.after_sign : span.start]
        if "\n" in gap:
            comment = gap.partition("\n")[0] or comment
        elif span.style in ("|", ">"):
            header = self._text[span.start : self._line_end(span.start)]
            comment = header[len(header.partition("#")[0].rstrip()) :]
        elif gap and isinstance(wanted, str):
            first_line = gap + first_line.lstrip(" ")
        self._splices.append(Splice(entry.after_sign, end, first_line + comment + line_break + rest))

    def _edit_collection(self, span: Span, wanted: Any) -> bool:
        """Change a mapping or list entry by entry. False if it has to be written afresh."""
        if span.kind == "mapping" and isinstance(wanted, dict):
            entries = self._wanted_keys(span, wanted)
        elif span.kind == "list" and isinstance(wanted, list):
            origins = wanted.origins if isinstance(wanted, Items) else list(range(len(wanted)))
            entries = [
                _Wanted(None, item, origin if origin is not None and origin < len(span.entries) else None)
                for item, origin in zip(wanted, origins, strict=True)
            ]
        else:
            return False
        if not entries or not span.entries:
            return not entries and not span.entries
        kept = {each.origin: each for each in entries if each.origin is not None}
        if span.is_flow and not kept:
            self._splices.append(Splice(span.start, span.end, written(wanted, self._layout, is_flow=True)))
            # The anchor went with the old text, so its aliases have to be written out.
            span.anchor = None
            return True
        for index, entry in enumerate(span.entries):
            if index in kept and entry.key != _MERGE_KEY:
                self._edit(entry, kept[index].value, is_in_flow=span.is_flow)
        self._add_entries(span, entries)
        for index in range(len(span.entries)):
            if index not in kept:
                self._remove_entry(span, index, max(kept, default=-1), is_next_kept=index + 1 in kept)
        return True

    def _wanted_keys(self, span: Span, wanted: dict[str, Any]) -> list[_Wanted]:
        origins = {entry.key: index for index, entry in enumerate(span.entries)}
        entries: list[_Wanted] = []
        inherited: dict[str, Any] = {}
        if _MERGE_KEY in origins:
            merged = self._merged(span.entries[origins[_MERGE_KEY]].value)
            # A key that comes from another mapping can be removed only by writing the others out.
            if merged is not None and merged.keys() <= wanted.keys():
                inherited = merged
                entries.append(_Wanted(_MERGE_KEY, None, origins[_MERGE_KEY]))
        for key, value in wanted.items():
            if key in origins or key not in inherited or comparable(inherited[key]) != comparable(value):
                entries.append(_Wanted(key, value, origins.get(key)))
        return entries

    def _merged(self, span: Span) -> dict[str, Any] | None:
        """What a merge key will bring in. None if that is not known."""
        merged: dict[str, Any] = {}
        for source in [entry.value for entry in span.entries] if span.kind == "list" else [span]:
            if source.kind != "alias" or not isinstance(self._anchors.get(source.anchor), dict):
                return None
            merged = self._anchors[source.anchor] | merged
        return merged

    def _add_entries(self, span: Span, entries: list[_Wanted]) -> None:
        column = self._column(span.entries[0].start)
        indent = " " * column
        first_kept = min((each.origin for each in entries if each.origin is not None), default=None)
        previous = span.entries[-1] if first_kept is None else None
        for key, value, origin in entries:
            if origin is not None:
                previous = span.entries[origin]
                continue
            if span.is_flow:
                text = written([value] if key is None else {key: value}, self._layout, is_flow=True)[1:-1]
            else:
                text = self._block_entry(key, value, column)
            if previous is None:
                offset = span.entries[first_kept or 0].start
                text += ", " if span.is_flow else f"\n{indent}"
            elif span.is_flow:
                offset, text = previous.value.end, f", {text}"
            else:
                offset, text = self._line_end(previous.value.end) + 1, f"{indent}{text}\n"
            self._splices.append(Splice(offset, offset, text))

    def _remove_entry(self, span: Span, index: int, last_kept: int, *, is_next_kept: bool) -> None:
        entry = span.entries[index]
        start, end = entry.start, self._line_end(entry.value.end)
        line_start = start - self._column(start)
        if span.is_flow and index < last_kept:
            end = span.entries[index + 1].start
        elif span.is_flow:
            start, end = span.entries[index - 1].value.end, entry.value.end
        elif not self._text[line_start:start].strip():
            start, end = line_start, end + 1
        elif is_next_kept and not self._text[end : span.entries[index + 1].start].strip():
            # It shares its line with a dash, so the next entry moves up beside that.
            end = span.entries[index + 1].start
        self._splices.append(Splice(start, end, ""))

    def _block_entry(self, key: str | None, value: Any, column: int, quote: str = "") -> str:
        """An entry whose first line will start at this column."""
        lines = written([value] if key is None else {key: value}, self._layout, quote=quote).split("\n")
        own_indent = len(lines[0]) - len(lines[0].lstrip(" "))
        return "\n".join(line and " " * column + line[own_indent:] for line in lines)[column:]

    def _column(self, offset: int) -> int:
        return offset - self._text.rfind("\n", 0, offset) - 1

    def _line_end(self, offset: int) -> int:
        # The parser puts the missing value of a last "? key" after the final line break.
        return self._text.index("\n", min(offset, len(self._text) - 1))
