"""A link says that one thing names another. Each app has a finder that lists the links of its own tables."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from django.db.models import Count, Max
from django.utils.functional import cached_property

from harnesses_app.definitions.built_ins import DEFAULT_HARNESS
from harnesses_app.definitions.queries import existing
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.ids import is_id
from harnesses_app.lib.text import Json
from harnesses_app.lib.whole_numbers import read_whole_number
from harnesses_app.models import Agent, Harness, HarnessRevision, Session, Status
from harnesses_app.registry.lookup import Registry


class Kind(StrEnum):
    """In the order in which they are listed."""

    PROVIDER = "provider"
    MODEL = "model"
    CAPABILITY = "capability"
    HARNESS = "harness"
    AGENT = "agent"
    PACK = "pack"
    BASELINE = "pinned baseline"
    SCHEDULE = "schedule"
    SESSION = "session"


class Key(NamedTuple):
    kind: Kind
    id: str


@dataclass(frozen=True)
class Item:
    """Something that uses other things."""

    key: Key
    name: str
    # Its page in the console, if it has one.
    address: str = ""
    # "archived", "paused", or blank while it is in use.
    state: str = ""
    # Sessions that use the same things are one item.
    count: int = 1


@dataclass(frozen=True)
class Link:
    user: Item
    used: Key
    # What the used thing is to its user: "harness", "parent", "judge" and so on.
    role: str
    # Whether it holds the name, which a rename leaves behind, and not the id.
    is_by_name: bool = True
    # For NAME@REVISION, which outlives archiving and follows no later change.
    revision: int | None = None
    # The roles that the user fills itself, so that what the used thing has in them does not reach it.
    overrides: frozenset[str] = frozenset()


def overriding(**roles: object) -> frozenset[str]:
    return frozenset(role for role, value in roles.items() if value)


class Names:
    """Makes links from names as they were written, resolving them as a run would. An unknown name gives none."""

    def __init__(self, org_id: str, wanted: Key, wanted_name: str) -> None:
        self.org_id, self.registry = org_id, Registry(org_id)
        # A finder can leave unread whatever cannot lead to the wanted kind.
        self.wants_models = wanted.kind in (Kind.MODEL, Kind.PROVIDER)
        self.wants_capabilities = wanted.kind is Kind.CAPABILITY
        # If it has just been renamed, this finds what still holds its former name.
        self._former = {wanted.kind: {wanted_name: wanted.id}} if wanted_name else {}
        self._revision_models: dict[tuple[str, int], str] = {}

    @cached_property
    def _harness_ids(self) -> dict[str, str]:
        ids = dict(existing(Harness, self.org_id).values_list("name", "pk"))
        return self._former.get(Kind.HARNESS, {}) | ids | {"default": ids[DEFAULT_HARNESS]}

    @cached_property
    def _agent_ids(self) -> dict[str, str]:
        return self._former.get(Kind.AGENT, {}) | dict(existing(Agent, self.org_id).values_list("name", "pk"))

    def harness(self, user: Item, written: str | None, *, has_model: bool = False) -> Iterator[Link]:
        name, _, number = (written or "").partition("@")
        harness_id = name if is_id(name, "harness") else self._harness_ids.get(name)
        if harness_id:
            revision = read_whole_number(number)
            used = Key(Kind.HARNESS, harness_id)
            yield Link(user, used, "harness", name != harness_id, revision, overriding(model=has_model))
            if revision and self.wants_models and not has_model:
                yield from self.model(user, self._model_at(harness_id, revision))

    def agent(self, user: Item, written: str | None, overrides: frozenset[str]) -> Iterator[Link]:
        name = written or ""
        agent_id = name if is_id(name, "agent") else self._agent_ids.get(name)
        if agent_id:
            yield Link(user, Key(Kind.AGENT, agent_id), "agent", name != agent_id, overrides=overrides)

    def model(self, user: Item, written: str | None, role: str = "model") -> Iterator[Link]:
        if written and self.wants_models:
            with suppress(UserError):
                choice = self.registry.parse(written)
                yield Link(user, Key(Kind.MODEL, choice.label), role, not is_id(written, "model"))
                yield Link(user, Key(Kind.PROVIDER, choice.provider), role)

    def capabilities(self, user: Item, uses: Iterable[Json]) -> Iterator[Link]:
        for use in uses:
            yield Link(user, Key(Kind.CAPABILITY, use["ref"]), "capability")
            if use["ref"] == "compaction":
                summariser = (use.get("config", {}).get("summarization") or {}).get("model")
                yield from self.model(user, summariser, "summariser")

    def _model_at(self, harness_id: str, number: int) -> str:
        if (harness_id, number) not in self._revision_models:
            revision = HarnessRevision.objects.filter(owner=harness_id, number=number).first()
            models = [layer["model"] for layer in (revision.layers if revision else ()) if layer.get("model")]
            self._revision_models[harness_id, number] = (
                "{provider}/{name}".format(**models[-1]) if models else ""
            )
        return self._revision_models[harness_id, number]


def find_links(names: Names) -> Iterator[Link]:
    """Those of harnesses, agents, registered models and sessions."""
    unread = ("system_prompt", "initial_files")
    for harness in existing(Harness, names.org_id).defer(*unread):
        user = _definition(Kind.HARNESS, harness, harness.name)
        if harness.parent_id:
            parent = Key(Kind.HARNESS, harness.parent_id)
            yield Link(user, parent, "parent", is_by_name=False, overrides=overriding(model=harness.model))
        yield from names.model(user, harness.model)
        yield from names.capabilities(user, harness.capabilities)
    for agent in existing(Agent, names.org_id).defer(*unread):
        user = _definition(Kind.AGENT, agent, agent.pk if agent.catalog_file else agent.name)
        written = (agent.catalog_profile or {}).get("harness_name") or agent.harness_id
        yield from names.harness(user, written, has_model=bool(agent.model))
        yield from names.model(user, agent.model)
        yield from names.capabilities(user, agent.capabilities)
    for label in names.registry.models if names.wants_models else ():
        yield Link(
            Item(Key(Kind.MODEL, label), label), Key(Kind.PROVIDER, label.partition("/")[0]), "provider"
        )
    yield from _session_links(names)


def _definition(kind: Kind, row: Harness | Agent, reference: str) -> Item:
    section = "harnesses" if kind is Kind.HARNESS else "agents"
    state = "" if row.status == Status.ACTIVE else row.status
    return Item(Key(kind, row.pk), row.name, f"/{section}/{reference}", state)


def _session_links(names: Names) -> Iterator[Link]:
    groups = (
        Session.objects.filter(org=names.org_id)
        .values("harness", "agent", "model", "capabilities")
        .annotate(count=Count("pk"), newest=Max("pk"))
    )
    for group in groups:
        newest, model = group["newest"], group["model"]
        user = Item(Key(Kind.SESSION, newest), "", f"/playground/{newest}", count=group["count"])
        yield from names.agent(user, group["agent"], overriding(harness=True, model=model))
        yield from names.harness(user, group["harness"], has_model=bool(model))
        yield from names.model(user, model)
        yield from names.capabilities(user, group["capabilities"])
