"""Providers and models in Django admin, and the history of their edits."""

import pytest
from django.contrib.auth.models import User

from console.accounts.organisations import find_organisation
from harnesses_app.models import Harness, RegistryEdit, StoredModel, StoredProvider
from harnesses_app.registry.lookup import Registry
from tests.console.accounts.test_access import with_token
from tests.console.test_admin import form_of

PROVIDERS, MODELS = "/admin/harnesses_app/storedprovider/", "/admin/harnesses_app/storedmodel/"


@pytest.fixture
def operator(db, client):
    client.force_login(User.objects.create_superuser("operator"))
    return client


@pytest.fixture
def box(operator):
    fields = {
        "org": find_organisation(None).pk,
        "name": "box",
        "kind": "chat",
        "base_url": "http://127.0.0.1:1",
    }
    assert operator.post(f"{PROVIDERS}add/", fields | {"key": "sk-first"}).status_code == 302
    return fields


def test_a_taken_name_is_refused(operator, box):
    assert b"already has the provider box" in operator.post(f"{PROVIDERS}add/", box).content
    assert Registry(box["org"]).providers["box"].stored_key() == "sk-first"
    model = {"org": box["org"], "label": "box/big", "parameters": '{"seed": 1}'}
    assert operator.post(f"{MODELS}add/", model).status_code == 302
    again = operator.post(f"{MODELS}add/", model | {"label": "BOX/big", "parameters": "{}"})
    assert b"already has the model box/big" in again.content and StoredModel.objects.get().parameters == {
        "seed": 1
    }


@pytest.mark.lengthy
def test_edits_are_recorded_without_keys(operator, box):
    path = f"{PROVIDERS}{StoredProvider.objects.get().pk}/change/"
    for fields in ({}, {"key": "sk-first"}, {"key": "sk-second", "concurrency": 2}):
        assert operator.post(path, form_of(operator, path) | fields).status_code == 302
    assert b"The concurrency went from unset to 2. The key was changed." in operator.get(path).content
    operator.post(path.replace("change", "delete"), {"post": "yes"})
    edits = RegistryEdit.objects.order_by("pk")
    assert [edit.action for edit in edits] == ["added", "changed", "removed"]
    assert {edit.author for edit in edits} == {"operator"}
    assert "sk-" not in str(list(edits.values())) and "gAAAA" not in str(list(edits.values()))


def test_deleting_shows_the_dependants_first(operator, box):
    path = f"{PROVIDERS}{StoredProvider.objects.get().pk}/delete/"
    seen = operator.get(path).context["seen"]
    with_token("editor").create("/harnesses", name="shop", system_prompt="x", default_model_id="box/big")
    asked_again = operator.post(path, {"post": "yes", "seen": seen})
    assert b"The harness shop" in asked_again.content and StoredProvider.objects.exists()
    operator.post(path, {"post": "yes", "seen": asked_again.context["seen"]})
    assert not StoredProvider.objects.exists()


def test_renaming_a_harness_shows_what_would_break_first(operator, api, files):
    shop = api.create("/harnesses", name="shop", system_prompt="x")
    files.agent(harness_name="shop")
    files.scenario()
    api.sync()
    path = f"/admin/harnesses_app/harness/{shop['id']}/change/"
    form = form_of(operator, path) | {"name": "store"}
    asked = operator.post(path, form)
    assert b"The pack clerk" in asked.content and Harness.objects.get(pk=shop["id"]).name == "shop"
    seen = asked.context["adminform"].form["seen"].value()
    assert operator.post(path, form | {"seen": seen}).status_code == 302
