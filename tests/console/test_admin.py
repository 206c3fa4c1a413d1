import http.cookiejar
import re
import urllib.request

import pytest
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import User

from console.accounts.organisations import find_organisation
from console.accounts.tokens import create_token
from evals_app.models import StoredPack
from harnesses_app.core.actor import Actor
from harnesses_app.models import FormReceipt, StoredModel, StoredProvider
from harnesses_app.registry.lookup import Registry
from tests.console.accounts.test_access import member, things, with_token


@pytest.fixture
def operator(db, client):
    client.force_login(User.objects.create_superuser("operator"))
    return client


def form_of(client, path):
    form = client.get(path).context["adminform"].form
    return {field.name: "" if field.value() is None else field.value() for field in form}


@pytest.mark.lengthy
def test_every_model_can_be_listed_searched_and_opened(operator):
    things(with_token("admin"))
    for model in apps.get_models():
        if model._meta.app_label in ("accounts", "harnesses_app", "evals_app") and model is not FormReceipt:
            page, path = (
                admin.site.get_model_admin(model),
                f"/admin/{model._meta.app_label}/{model._meta.model_name}/",
            )
            assert page.search_fields and page.list_filter and operator.get(f"{path}?q=a").status_code == 200
            if row := model.objects.first():
                opened = operator.get(f"{path}{admin.utils.quote(row.pk)}/change/")
                assert opened.status_code == 200 and b"gAAAA" not in opened.content


@pytest.mark.lengthy
def test_history_is_read_only(operator):
    run = things(with_token("admin"))["run_id"]
    for path in (f"{run}/change/", f"{run}/delete/", "add/"):
        assert operator.post(f"/admin/evals_app/run/{path}", {"passed": 1, "post": "yes"}).status_code == 403


@pytest.mark.lengthy
def test_an_edit_makes_a_revision_and_keeps_the_rules(operator):
    api = with_token("editor")
    path = f"/admin/harnesses_app/harness/{api.create('/harnesses', name='mine', system_prompt='One.')['id']}/change/"
    form = form_of(operator, path)
    assert b"There is no capability" in operator.post(path, form | {"capabilities": '["nothing"]'}).content
    assert operator.post(path, form | {"system_prompt": "Two.\r\nLines."}).status_code == 302
    assert b"is now at revision 2" in operator.post(path, form | {"system_prompt": "Stale."}).content
    assert api.get("/harnesses/mine")["system_prompt"] == "Two.\nLines."
    assert api.get("/harnesses/mine/revisions")["data"][0]["author"] == "operator"
    new = {
        "org": find_organisation(None).pk,
        "name": "added",
        "system_prompt": "x",
        "harness": api.get("/harnesses/base")["id"],
    }
    path = "/admin/harnesses_app/agent/add/"
    assert operator.post(path, form_of(operator, path) | new).status_code == 302
    assert api.get("/agents/added")["revision"] == 1


def test_a_providers_key_is_stored_encrypted_and_kept(operator):
    org_id, path = find_organisation(None).pk, "/admin/harnesses_app/storedprovider/"
    fields = {
        "org": org_id,
        "name": "own",
        "kind": "chat",
        "base_url": "http://127.0.0.1:1",
        "key": "sk-private",
    }
    assert operator.post(f"{path}add/", fields).status_code == 302
    path += f"{StoredProvider.objects.get().pk}/change/"
    assert operator.post(path, form_of(operator, path) | {"concurrency": 3}).status_code == 302
    provider = Registry(org_id).providers["own"]
    assert (provider.stored_key(), provider.concurrency) == ("sk-private", 3)
    assert "sk-private" not in str(StoredProvider.objects.values())


def test_the_admin_is_for_superusers_and_organisations_can_be_switched(db, client):
    client.force_login(user := member("member", "admin"))
    assert client.get("/admin/", follow=True).status_code == 403
    other, foreign = (find_organisation(name, create=True) for name in ("other", "foreign"))
    user.memberships.create(org=other, role="viewer")
    for org in (other, foreign):
        client.post("/settings/account", {"action": "switch", "org": org.pk})
    assert client.get("/api/v1/me").json() == {"org_id": other.pk, "name": "member", "role": "viewer"}


def test_solo_mode_prints_a_link_to_the_admin_that_works_once(serve):
    server = serve()
    link = re.search(r"http://\S+", server.process.stderr.readline())[0]
    assert "/login" in server.open("GET", "/admin/").url
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar()))
    assert b"Tackroom admin" in browser.open(link).read()
    assert server.open("GET", link.removeprefix(server.url)).status == 403


@pytest.mark.lengthy
def test_a_refused_schedule_is_shown_again_with_the_reason(operator):
    path = f"/admin/evals_app/schedule/{things(with_token('admin'))['schedule_id']}/change/"
    refused = operator.post(path, form_of(operator, path) | {"request": '{"repeat": 2}'})
    assert "`pack`" in str(refused.context["errors"])


def test_a_provider_cannot_be_deleted_while_a_model_needs_it(operator):
    org = find_organisation(None)
    provider = StoredProvider.objects.create(org=org, name="own", kind="chat", base_url="http://127.0.0.1:1")
    model = StoredModel.objects.create(org=org, label="own/big")
    path = f"/admin/harnesses_app/storedprovider/{provider.pk}/delete/"
    assert b"own/big uses this provider" in operator.post(path, {"post": "yes"}).content
    model.delete()
    assert operator.post(path, {"post": "yes"}).status_code == 302


@pytest.mark.lengthy
def test_a_webhook_is_deleted_with_its_deliveries(operator):
    api = with_token("admin")
    webhook = things(api)["webhook_id"]
    api.expect(202, "POST", f"/webhooks/{webhook}/test")
    assert operator.post(f"/admin/evals_app/webhook/{webhook}/delete/", {"post": "yes"}).status_code == 302
    assert api.get("/webhooks")["data"] == []


@pytest.mark.lengthy
def test_selects_filters_and_lists_name_the_organisation(operator):
    things(with_token("admin"))
    with_token("admin", "other").get("/harnesses/base")
    form = operator.get("/admin/harnesses_app/agent/add/").text
    assert "base (default)" in form and "base (other)" in form
    StoredPack.objects.create(org=find_organisation("other"), agent_id="private")
    assert "private (other)" in operator.get("/admin/evals_app/packrun/").text
    for listing in ("evals_app/trial", "harnesses_app/harnessrevision"):
        assert 'class="field-organisation">default<' in operator.get(f"/admin/{listing}/").text


def test_deleting_a_membership_says_what_remains_and_lets_the_member_return(operator):
    ann = member("ann", "admin")
    create_token(Actor(find_organisation(None).pk, "ann", user_id=ann.pk), "ci", "editor")
    path = f"/admin/accounts/membership/{ann.memberships.get().pk}/delete/"
    assert "made by ann: 1 token (ci)" in operator.post(path, {"post": "yes"}, follow=True).text
    with_token("admin").create("/members", username="ann", role="viewer")


def test_a_custom_capability_refuses_a_stale_edit_and_can_be_deleted(operator):
    api = with_token("editor")
    api.create("/capabilities", id="tone", system_prompt="One.")
    row = apps.get_model("harnesses_app.StoredCapability").objects.get(ref="tone")
    path = f"/admin/harnesses_app/storedcapability/{row.pk}"
    form = form_of(operator, f"{path}/change/")
    assert operator.post(f"{path}/change/", form | {"system_prompt": "Two."}).status_code == 302
    assert b"is now at revision 2" in operator.post(f"{path}/change/", form).content
    assert operator.post(f"{path}/delete/", {"post": "yes"}).status_code == 302
