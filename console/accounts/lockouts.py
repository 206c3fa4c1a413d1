"""The keys that failed logins are counted under, and lifting a name's lockout."""

import hashlib
from typing import Any

from django.contrib.auth.models import User
from django.db.models.signals import pre_save
from django.dispatch import receiver

from console.accounts.models import LoginAttempt


def attempt_key(kind: str, value: str) -> str:
    return hashlib.sha256(f"{kind} {value}".encode(errors="replace")).hexdigest()


def name_key(username: str) -> str:
    return attempt_key("name", username.casefold())


@receiver(pre_save, sender=User)
def _lift_lockout_on_new_password(instance: User, using: str, **unused: Any) -> None:
    """A signal, because Django admin sets passwords with its own code."""
    if not User.objects.using(using).filter(pk=instance.pk, password=instance.password).exists():
        LoginAttempt.objects.using(using).filter(key=name_key(instance.username)).delete()
