"""Making a pack in the console, and with it the agent if there is none yet."""

from django.db import transaction
from django.db.models import QuerySet

from evals_app.models import StoredPack
from evals_app.stored_packs.edits import create_pack
from evals_app.stored_packs.versions import all_packs
from harnesses_app.core.actor import Actor
from harnesses_app.definitions import save
from harnesses_app.definitions.queries import listed
from harnesses_app.lib.text import Json
from harnesses_app.models import Agent


def agents_without_pack(org_id: str) -> QuerySet[Agent]:
    """A pack of which the console has only the history does not count."""
    return listed(Agent, org_id).exclude(name__in=all_packs(org_id).exclude(source="").values("agent_id"))


@transaction.atomic
def create_agent_with_pack(actor: Actor, fields: Json) -> StoredPack:
    return create_pack(actor, save.create(Agent, actor, fields).name)
