"""What uses a harness, agent, capability, provider or model, and what a change to it would break."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from django.conf import settings
from django.utils.module_loading import import_string

from harnesses_app.definitions.links import Item, Key, Kind, Link, Names
from harnesses_app.lib.text import counted, in_a_list
from harnesses_app.models import Agent, Harness, Status, StoredCapability, StoredModel, StoredProvider
from harnesses_app.runtime.providers.table import PROVIDERS

Used = Harness | Agent | StoredCapability | StoredProvider | StoredModel
MOST_IN_WARNING = 20


class Change(StrEnum):
    RENAME = "rename"
    ARCHIVE = "archive"
    DELETE = "delete"


@dataclass(frozen=True)
class Dependant:
    item: Item
    # From the link that names the used thing to the item's own.
    path: tuple[Link, ...]

    @property
    def kind(self) -> Kind:
        return self.item.key.kind

    @property
    def name(self) -> str:
        return counted(self.item.count, "session") if self.kind is Kind.SESSION else self.item.name

    @property
    def through(self) -> list[Item]:
        """What lies between the item and the used thing, starting next to the item."""
        return [link.user for link in reversed(self.path[:-1])]

    @property
    def how(self) -> str:
        """In words, such as "as its judge" or "through the agent clerk and the harness shop"."""
        if through := [f"the {item.key.kind} {item.name}" for item in self.through]:
            return f"through {in_a_list(through)}"
        link = self.path[0]
        owner = "their" if self.item.count > 1 else "its"
        words = "directly" if link.role == "capability" else f"as {owner} {link.role}"
        words += f", at revision {link.revision}" if link.revision else ""
        return words + (
            ", by name" if link.is_by_name and link.used.kind in (Kind.HARNESS, Kind.AGENT) else ""
        )

    @property
    def mark(self) -> str:
        """Stands for it in a form. Sessions share one, since a new one should not cause a second question."""
        identity = self.kind if self.kind is Kind.SESSION else " ".join(self.item.key)
        return hashlib.sha256(identity.encode()).hexdigest()[:10]

    def __str__(self) -> str:
        name = self.name if self.kind is Kind.SESSION else f"the {self.kind} {self.name}"
        return f"{name} ({', '.join(filter(None, [self.item.state, self.how]))})"


def dependants_of(used: Used) -> list[Dependant]:
    """Everything that uses it, directly or through others. Each is listed once, with its shortest path."""
    return _follow(used, lambda path: True)


def broken_by(change: Change, used: Used) -> list[Dependant]:
    """The dependants that could not run after the change. To delete a provider or model is to unregister it."""
    if isinstance(used, StoredProvider) and used.name in PROVIDERS:
        return []  # The built-in one takes its place.
    if isinstance(used, StoredModel):
        return _follow(used, lambda path: not path[0].is_by_name)  # provider/name needs no registration.
    if not isinstance(used, Harness | Agent):
        return dependants_of(used)
    return _follow(used, lambda path: _is_broken(change, path))


def marks_of(dependants: Iterable[Dependant]) -> str:
    """For a hidden field, which records the list that a person was shown."""
    return " ".join(sorted({each.mark for each in dependants}))


def has_grown(dependants: Iterable[Dependant], marks: str) -> bool:
    return not {each.mark for each in dependants} <= set(marks.split())


def warning_about(dependants: Sequence[Dependant], heading: str) -> list[str]:
    """Lines for a terminal, or none if there are no dependants."""
    lines = [f"  {each}" for each in dependants[:MOST_IN_WARNING]]
    if len(dependants) > MOST_IN_WARNING:
        lines.append(f"  and {len(dependants) - MOST_IN_WARNING:,} more")
    return [f"warning: {heading}", *lines] if lines else []


def _is_broken(change: Change, path: tuple[Link, ...]) -> bool:
    first, user = path[0], path[-1].user
    if user.key.kind is Kind.SESSION:
        return False  # It goes on with the last revision.
    if change is Change.RENAME:
        return first.is_by_name
    return change is Change.DELETE or not (first.revision or user.state == Status.ARCHIVED)


def _follow(used: Used, is_wanted: Callable[[tuple[Link, ...]], bool]) -> list[Dependant]:
    start = _key_of(used)
    links_to = _links_by_used(Names(used.org_id, start, str(used)))
    found: dict[Key, Dependant] = {}
    # An item may be reached in several roles, of which its own users override only some.
    seen: set[tuple[Key, frozenset[str]]] = set()
    paths: deque[tuple[Link, ...]] = deque((link,) for link in links_to[start])
    while paths:
        path = paths.popleft()
        user, roles = path[-1].user, frozenset(link.role for link in path)
        if (user.key, roles) in seen or not is_wanted(path):
            continue
        seen.add((user.key, roles))
        found.setdefault(user.key, Dependant(user, path))
        paths.extend(
            (*path, link) for link in links_to[user.key] if not (link.revision or link.overrides & roles)
        )
    return sorted(
        _with_sessions_joined(found.values()),
        key=lambda each: (list(Kind).index(each.kind), len(each.path), each.item.name),
    )


def _links_by_used(names: Names) -> dict[Key, list[Link]]:
    links = defaultdict(list)
    for finder in settings.TACKROOM_LINK_FINDERS:
        for link in import_string(finder)(names):
            links[link.used].append(link)
    return links


def _with_sessions_joined(dependants: Iterable[Dependant]) -> list[Dependant]:
    """Sessions that use it in the same way are one entry, which leads to the newest of them."""
    joined: dict[object, Dependant] = {}
    for each in sorted(dependants, key=lambda each: each.item.key):
        key = (each.path[0].role, *each.through) if each.kind is Kind.SESSION else each.item.key
        earlier = joined[key].item.count if key in joined else 0
        joined[key] = replace(each, item=replace(each.item, count=each.item.count + earlier))
    return list(joined.values())


def _key_of(used: Used) -> Key:
    match used:
        case Harness():
            return Key(Kind.HARNESS, used.pk)
        case Agent():
            return Key(Kind.AGENT, used.pk)
        case StoredCapability():
            return Key(Kind.CAPABILITY, used.ref)
        case StoredProvider():
            return Key(Kind.PROVIDER, used.name)
        case StoredModel():
            return Key(Kind.MODEL, used.label)
