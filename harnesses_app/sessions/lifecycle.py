"""Creating, finding and changing sessions."""

from django.db import transaction

from harnesses_app.core.actor import Actor
from harnesses_app.definitions.built_ins import DEFAULT_HARNESS
from harnesses_app.definitions.fields import Input, Locale, SessionFields, Tags, Title
from harnesses_app.definitions.queries import find_active
from harnesses_app.definitions.references import layer_columns, model_column
from harnesses_app.definitions.revisions import layer_of, layers_at
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.lib.ids import is_id
from harnesses_app.lib.text import Json, quoted
from harnesses_app.lib.validation import parse
from harnesses_app.models import Agent, Harness, Session, Status
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.layers import Layer
from harnesses_app.runtime.merge import merge
from harnesses_app.sessions.state import store_files

_LARGE_FIELDS = ("memory", "initial_files", "system_prompt")


class SessionChanges(Input):
    title: Title = ""
    tags: Tags = []
    locale: Locale | None = None


@transaction.atomic
def create_session(actor: Actor, fields: SessionFields) -> Session:
    if fields.workspace_id:
        raise UserError("Sessions cannot share a workspace. Leave this out.", field="workspace_id")
    agent = None
    if reference := fields.agent_id or fields.agent_name:
        agent = find_active(Agent, actor.org_id, reference, "agent_id" if fields.agent_id else "agent_name")
    if agent and not (fields.harness_id or fields.harness_name) and agent.harness.status != Status.ACTIVE:
        state = f"{agent.name} runs on the harness {agent.harness.name}, which is {agent.harness.status}"
        raise UserError(f"{state}. Give the agent or this session another harness.", field="harness_name")
    harness = fields.harness_id or fields.harness_name or (agent.harness_id if agent else DEFAULT_HARNESS)
    session = Session(
        org_id=actor.org_id,
        harness=find_active(
            Harness, actor.org_id, harness, "harness_name" if fields.harness_name else "harness_id"
        ),
        agent=agent,
        model=model_column(actor, fields.model_id, "model_id"),
        title=fields.title,
        locale=fields.locale or "",
        hints=fields.hints,
        **layer_columns(actor, fields),
    )
    setup = merge(session_layers(session))
    session.features = list(
        dict.fromkeys(name for capability in setup.capabilities for name in capability.features)
    )
    session.save()
    workspace = setup.new_workspace()
    workspace.changed |= workspace.entries.keys()
    store_files(session.pk, workspace)
    return session


def session_layers(session: Session) -> list[Layer]:
    """As they are now: editing a harness changes the next turn of its sessions."""
    return [
        *layers_at(session.harness),
        *(layers_at(session.agent) if session.agent else ()),
        layer_of(session),
    ]


def find_session(org_id: str, reference: str) -> Session:
    """By its id, or its workspace's."""
    if not (is_id(reference, "session") or is_id(reference, "wsp")):
        raise UserError(f"{quoted(reference)} is not an id: that is session_ or wsp_, and 32 hex digits.")
    sessions = Session.objects.filter(org=org_id).defer("memory", "initial_files")
    if session := sessions.filter(pk="session_" + reference[-32:]).first():
        return session
    raise NotFound(f"There is no {reference}.")


def lock_session(session_id: str) -> Session:
    """Inside a transaction. Whatever changes a session's turns, events or files holds this lock."""
    sessions = Session.objects.select_for_update().defer(*_LARGE_FIELDS)
    if session := sessions.filter(pk=session_id).first():
        return session
    raise NotFound(f"There is no {session_id}.")


def lock_session_if_free(session_id: str) -> Session | None:
    """As `lock_session`, but None if another transaction holds the lock or the session is gone."""
    return (
        Session.objects.select_for_update(skip_locked=True)
        .defer(*_LARGE_FIELDS)
        .filter(pk=session_id)
        .first()
    )


def update_session(session: Session, written: Json) -> Session:
    changes = parse(SessionChanges, written)
    for name in SessionFields.model_fields.keys() - SessionChanges.model_fields.keys():
        # A client may send back all that it read.
        if written.get(name) not in (None, [], *_as_shown(session, name)):
            advice = "Only its title, tags and locale can. Start a new session, or name a model in a message's controls."
            raise UserError(f"A session's {name} cannot be changed. {advice}", field=name)
    names = [name for name in SessionChanges.model_fields if name in written]
    for name in names:
        setattr(session, name, "" if getattr(changes, name) is None else getattr(changes, name))
    session.save(update_fields=[*names, "updated_at"])
    return session


def _as_shown(session: Session, name: str) -> tuple[object, ...]:
    if name == "model_id":
        return session.model, Registry(session.org_id).public_name(session.model)
    return (getattr(session, name, None),)


@transaction.atomic
def delete_session(session: Session) -> None:
    lock_session(session.pk).delete()
