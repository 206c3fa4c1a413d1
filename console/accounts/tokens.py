"""API tokens: shown once, stored as a digest."""

import hashlib
import secrets
from contextlib import suppress
from datetime import timedelta

from django.db import OperationalError, transaction
from django.utils import timezone

from console.accounts.changes import record_change
from console.accounts.models import Token
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.lib.names import is_printable

PREFIX = "tkr_"


@transaction.atomic
def create_token(actor: Actor, name: str, role: str) -> tuple[Token, str]:
    if not (name.strip() and is_printable(name) and len(name) <= 100):
        raise UserError("A token's name has 1 to 100 printable characters.", field="name")
    secret = PREFIX + secrets.token_hex(32)
    token = Token.objects.create(
        org_id=actor.org_id,
        name=name.strip(),
        role=role,
        digest=digest_of(secret),
        hint=secret[:10],
        created_by=actor.name,
        maker_id=actor.user_id,
    )
    record_change(actor, f"made the {role} token {token.name} ({token.pk})")
    return token, secret


def find_token(secret: str) -> Token | None:
    token, now = Token.objects.filter(digest=digest_of(secret)).first(), timezone.now()
    # Seldom enough that reading does not become writing.
    if token and (token.last_used_at is None or now - token.last_used_at > timedelta(minutes=5)):
        # On a full disk, reading still works.
        with suppress(OperationalError):
            Token.objects.filter(pk=token.pk).update(last_used_at=now)
    return token


@transaction.atomic
def revoke_token(actor: Actor, token_id: str) -> None:
    token = Token.objects.filter(org=actor.org_id, pk=token_id).first()
    if token is None:
        raise NotFound(f"There is no token {token_id}.")
    token.delete()
    record_change(actor, f"revoked the token {token.name} ({token_id})")


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
