"""Changing the secret key."""

import os
import re

import pytest
from django.apps import apps
from django.db import connection

from harnesses_app.core.encryption import seal, unseal
from harnesses_app.core.key_rotation import sealed_columns
from harnesses_app.models import StoredProvider
from harnesses_app.registry.register import ProviderFields, register_provider
from tests.support.project import ROOT

# How every Fernet token starts.
SEALED = re.compile(r"gAAAAA[\w=-]{60,}")


def everything_sealed():
    """From every cell of every table, without asking the product where to look."""
    found = {}
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names(cursor):
            cursor.execute(f'SELECT * FROM "{table}"')
            for row in cursor.fetchall():
                for column, cell in zip(cursor.description, row, strict=True):
                    for token in SEALED.findall(str(cell)):
                        found.setdefault((table, column[0]), []).append(unseal(token))
    return {place: sorted(texts) for place, texts in found.items()}


@pytest.fixture
def secrets(api, project, model, settings, monkeypatch):
    monkeypatch.setattr("harnesses_app.core.key_rotation.BATCH", 2)
    settings.SECRET_KEY, os.environ["TACKROOM_FETCH_ALLOW"] = "old", "127.0.0.1"
    project.write("mcp_providers/tools.yaml", {"id": "tools", "stdio": {"command": "true"}})
    project.scenario(mcp_providers=["tools"])
    api.sync()
    api.run()
    api.create("/webhooks", url=model.url)
    register_provider(
        settings.DEFAULT_ORGANISATION_ID, ProviderFields(name="box", base_url=model.url, key="k1")
    )
    api.expect(
        200, "PUT", f"{api.session()}/storage/secrets", {"secrets": {name: name * 4 for name in "abcde"}}
    )
    api.use(model, api.session(), "kv_store", operation="set", key="plain", value="not a secret")
    sealed = everything_sealed()
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "new", ["old"]
    return sealed


@pytest.mark.lengthy
def test_after_reencrypting_the_old_key_can_be_dropped(secrets, project, settings):
    assert secrets.keys() == {(rows.model._meta.db_table, column) for rows, column in sealed_columns()}
    pending = project.tackroom("reencrypt", "--dry-run")
    assert pending.code == 3 and "Would re-encrypt 10 secrets" in pending.out
    done = project.tackroom("reencrypt")
    assert done.code == 0 and "Re-encrypted 10 secrets" in done.out
    settings.SECRET_KEY_FALLBACKS = []
    assert everything_sealed() == secrets
    assert project.tackroom("reencrypt", "--dry-run").code == 0


def test_a_new_place_that_seals_is_not_overlooked():
    """When this fails, name the new column `sealed_…`, and fill it in the `secrets` fixture."""
    sealing = {
        path.name
        for app in apps.get_app_configs()
        if app.path.startswith(str(ROOT)) and "site-packages" not in app.path
        for path in ROOT.joinpath(app.path).rglob("*.py")
        if re.search(r"(?<!def )\bseal\(", path.read_text())
    }
    storing = {"capabilities.py", "register.py", "state.py", "subscriptions.py", "frozen.py"}
    assert sealing == storing | {"key_rotation.py"}


def test_a_secret_that_no_key_opens_is_named_and_kept(secrets, project, settings):
    settings.SECRET_KEY = "lost"
    StoredProvider.objects.update(sealed_key=(lost := seal("k2")))
    settings.SECRET_KEY = "new"
    outcome = project.tackroom("reencrypt")
    assert outcome.code == 3 and "Re-encrypted 9" in outcome.out and "Nothing stored needs" not in outcome.out
    provider = StoredProvider.objects.get()
    assert f"{provider.pk} (sealed_key)" in outcome.err and provider.sealed_key == lost


def test_a_secret_that_is_replaced_meanwhile_keeps_its_new_value(secrets, project, monkeypatch):
    def overtaken(text):
        if text == "k1":
            StoredProvider.objects.update(sealed_key=seal("newer"))
        return seal(text)

    monkeypatch.setattr("harnesses_app.core.key_rotation.seal", overtaken)
    assert project.tackroom("reencrypt").code == 0
    assert unseal(StoredProvider.objects.get().sealed_key) == "newer"
