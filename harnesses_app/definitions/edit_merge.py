"""Merging two people's edits of one harness, agent or custom capability."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from harnesses_app.definitions.fields import FIELD_LABELS
from harnesses_app.lib.line_merge import merge_lines
from harnesses_app.lib.text import Json


class Versions(NamedTuple):
    """One value as it was, and as each of the two has it. None stands for a value that is not there."""

    base: Any
    mine: Any
    theirs: Any

    def at(self, key: str) -> "Versions":
        return Versions(*((each or {}).get(key) for each in self))


@dataclass(frozen=True)
class Clash:
    """Something that both changed, each in their own way. The merged definition has `mine`."""

    place: str
    mine: Any
    theirs: Any


# Merges a value that both have changed. It takes the name of the value's place.
Rule = Callable[[str, Versions], Any]


def merge_edits(base: Json, mine: Json, theirs: Json, labels: Json | None = None) -> tuple[Json, list[Clash]]:
    """The fields of `mine`, with the changes of both. `labels` has the fields that a form calls otherwise."""
    merger, versions, labels = _Merger(), Versions(base, mine, theirs), FIELD_LABELS | (labels or {})
    rules: dict[str, Rule] = {
        "system_prompt": merger.text,
        "description": merger.text,
        "tags": merger.members,
        "network_access": merger.network,
        "capabilities": partial(merger.items, "ref", "Capability", merger.capability),
        "initial_files": partial(merger.items, "path", "File", merger.file),
        "tools": partial(merger.items, "name", "Client-side tool", merger.whole),
    }
    merged = {
        name: merger.merge(
            labels.get(name, name.replace("_", " ").capitalize()), versions.at(name), rules.get(name)
        )
        for name in mine
    }
    return merged, merger.clashes


class _Merger:
    def __init__(self) -> None:
        self.clashes: list[Clash] = []

    def merge(self, place: str, versions: Versions, rule: Rule | None = None) -> Any:
        if versions.mine == versions.base:
            return versions.theirs
        if versions.theirs in (versions.base, versions.mine):
            return versions.mine
        return (rule or self.whole)(place, versions)

    def whole(self, place: str, versions: Versions) -> Any:
        self.clashes.append(Clash(place, versions.mine, versions.theirs))
        return versions.mine

    def text(self, place: str, versions: Versions) -> str:
        text, overlaps = merge_lines(*(each or "" for each in versions))
        self.clashes += [Clash(f"{place}, line {each.line}", each.mine, each.theirs) for each in overlaps]
        return text

    def members(self, place: str, versions: Versions) -> list[str]:
        base, mine, theirs = (each or [] for each in versions)
        removed = set(base) - (set(mine) & set(theirs))
        return [each for each in dict.fromkeys([*theirs, *mine]) if each not in removed]

    def network(self, place: str, versions: Versions) -> Json | None:
        lists = {}
        for name, rule in (("allowed", self._allowed), ("blocked", self.members)):
            own = Versions(*(each or [] for each in versions.at(name)))
            lists[name] = self.merge(f"{name.capitalize()} addresses", own, rule)
        return lists if any(lists.values()) else None

    def _allowed(self, place: str, versions: Versions) -> Any:
        """An empty list allows every address. Two removals must not add up to that without a word."""
        merged = self.members(place, versions)
        return merged if merged and versions.mine and versions.theirs else self.whole(place, versions)

    def items(self, key: str, noun: str, rule: Rule, place: str, versions: Versions) -> Any:
        """A list of objects, each of which is known by its `key`."""
        keyed = Versions(*(_by_key(each, key) for each in versions))
        if None in keyed:
            return self.whole(place, versions)
        merged = []
        for name in keyed.theirs | keyed.mine:
            item = keyed.at(name)
            is_removed = item.mine is None or item.theirs is None
            merged.append(self.merge(f"{noun} {name}", item, None if is_removed else rule))
        return [item for item in merged if item is not None]

    def capability(self, place: str, versions: Versions) -> Json:
        config = self.merge(place, versions.at("config"), self._settings)
        return {"ref": versions.mine["ref"], "config": config or {}}

    def _settings(self, place: str, versions: Versions) -> Any:
        if not all(isinstance(each, dict | None) for each in versions):
            are_words = all(isinstance(each, list) for each in versions)
            return self.members(place, versions) if are_words else self.whole(place, versions)
        merged = {
            name: self.merge(f"{place}: {name.replace('_', ' ')}", versions.at(name), self._settings)
            for name in (versions.theirs or {}) | (versions.mine or {})
        }
        return {name: value for name, value in merged.items() if value is not None} or None

    def file(self, place: str, versions: Versions) -> Any:
        if "base64" in versions.at("encoding"):
            return self.whole(place, versions)
        return versions.mine | {
            "content": self.merge(place, versions.at("content"), self.text),
            "is_readonly": self.merge(f"{place}: read-only", versions.at("is_readonly")),
        }


def _by_key(items: Any, key: str) -> Json | None:
    """None unless each item has a key of its own. What was typed has not been validated yet."""
    if not isinstance(items, list):
        return None
    keyed = {item[key]: item for item in items if isinstance(item, dict) and isinstance(item.get(key), str)}
    return keyed if len(keyed) == len(items) else None
