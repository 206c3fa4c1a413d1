from importlib import import_module
from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.db.models.signals import post_migrate


class AccountsConfig(AppConfig):
    name = "console.accounts"

    def ready(self) -> None:
        # Importing it connects its signal.
        import_module("console.accounts.lockouts")
        post_migrate.connect(_create_default_organisation, sender=self)


def _create_default_organisation(sender: AppConfig, using: str, **unused: Any) -> None:
    organisations = sender.get_model("Organisation")._default_manager.using(using)
    organisations.get_or_create(id=settings.DEFAULT_ORGANISATION_ID, defaults={"name": "default"})
