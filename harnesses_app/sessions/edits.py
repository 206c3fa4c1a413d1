"""Changing a session's files and secrets from outside a turn."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Annotated

from django.db import transaction
from pydantic import Field

from harnesses_app.definitions.fields import Input
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.secrets import SHORTEST_SECRET
from harnesses_app.models import Session
from harnesses_app.runtime.capabilities.storage import MAX_ITEMS, MAX_KEY, MAX_VALUE
from harnesses_app.runtime.workspace import Workspace
from harnesses_app.sessions.lifecycle import lock_session
from harnesses_app.sessions.state import load_workspace, mark_changed, store_files, store_values


class Secrets(Input):
    secrets: dict[
        Annotated[str, Field(min_length=1, max_length=MAX_KEY, pattern=r"^[^\x00-\x1f]*$")],
        Annotated[str, Field(min_length=SHORTEST_SECRET, max_length=MAX_VALUE)],
    ] = Field(max_length=MAX_ITEMS)


@contextmanager
def editing_workspace(session: Session, contents: Collection[str] | None = ()) -> Iterator[Workspace]:
    with transaction.atomic():
        lock_session(session.pk)
        workspace = load_workspace(session.pk, contents)
        yield workspace
        store_files(session.pk, workspace)
        mark_changed(session.pk)


@transaction.atomic
def set_secrets(session: Session, given: Secrets) -> int:
    lock_session(session.pk)
    store_values(session.pk, {}, given.secrets, secret=True)
    if session.stored_values.filter(is_secret=True).count() > MAX_ITEMS:
        raise UserError(f"A session holds at most {MAX_ITEMS:,} secrets.", field="secrets")
    mark_changed(session.pk)
    return len(given.secrets)
