"""Secrets at rest, under a key derived from the secret key."""

import base64
import hmac
from typing import TYPE_CHECKING

from django.conf import settings

from harnesses_app.lib.errors import UserError

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet


def seal(text: str) -> str:
    return _keys().encrypt(text.encode()).decode()


def unseal(sealed: str) -> str:
    from cryptography.fernet import InvalidToken

    try:
        return _keys().decrypt(sealed).decode()
    except InvalidToken:
        raise UserError(
            "A stored secret was encrypted with another key. Give every process the same TACKROOM_SECRET_KEY, "
            "and keep earlier keys in TACKROOM_OLD_SECRET_KEYS."
        ) from None


def is_under_current_key(sealed: str) -> bool:
    from cryptography.fernet import InvalidToken

    try:
        _keys(with_earlier=False).decrypt(sealed)
    except InvalidToken:
        return False
    return True


def _keys(*, with_earlier: bool = True) -> "MultiFernet":
    from cryptography.fernet import Fernet, MultiFernet

    earlier = settings.SECRET_KEY_FALLBACKS if with_earlier else []
    secrets = [str(secret).encode() for secret in (settings.SECRET_KEY, *earlier)]
    derived = (hmac.digest(secret, b"tackroom secrets at rest", "sha256") for secret in secrets)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in derived])
