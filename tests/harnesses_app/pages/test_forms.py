"""What every form shares: it acts once, in the organisation that it was shown for."""

import re
import threading
from pathlib import Path

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connections
from django.test import Client

from console.accounts.models import Membership, Organisation, Token
from evals_app.models import Schedule, Webhook
from harnesses_app.core.actor import Actor
from harnesses_app.models import FormReceipt, Harness
from harnesses_app.pages import receipts
from tests.support.forms import read_form
from tests.support.webhooks import receiver

__all__ = ["receiver"]


def test_every_form_that_changes_something_has_the_shared_fields():
    before_login = {"login.html", "setup.html"}
    forms = [
        form
        for template in (Path(__file__).parents[3] / "templates").rglob("*.html")
        if template.name not in before_login and template.parent.name != "admin"
        for form in re.findall(r'(?s)<form[^>]* method="post".*?</form>', template.read_text())
        if 'action="/logout"' not in form
    ]
    assert len(forms) > 20
    # Without autocomplete="off", Back puts old text beside new hidden fields.
    assert [
        form for form in forms if "{% form_fields %}" not in form or 'autocomplete="off"' not in form
    ] == []


@pytest.mark.lengthy
def test_a_form_that_is_sent_at_once_from_several_threads_acts_once(api):
    address, fields = read_form(api.client, "/harnesses/base", "copy")
    locations = []

    def send():
        locations.append(Client().post(address, fields).url)
        connections.close_all()

    senders = [threading.Thread(target=send) for _ in range(4)]
    for act in (threading.Thread.start, threading.Thread.join):
        for sender in senders:
            act(sender)
    assert locations == ["/harnesses/base-copy"] * 4
    assert api.client.post(*read_form(api.client, "/harnesses/base", "copy")).url == "/harnesses/base-copy-2"


def test_a_refused_form_and_an_edited_form_can_be_sent_again(api, files):
    files.scenario()
    api.sync()
    address, fields = read_form(api.client, "/packs/clerk?tab=schedules", "schedule")
    fields["harness"] = "shop"
    assert api.client.post(address, fields).context["errors"].keys() == {"harness"}
    api.create("/harnesses", name="shop")
    for cron in ("@daily", "@daily", "@weekly"):
        assert api.client.post(address, fields | {"cron": cron}).status_code == 303
    assert Schedule.objects.count() == 2


def test_a_form_whose_first_sending_never_ended_is_not_acted_on(api, monkeypatch):
    monkeypatch.setattr(receipts, "WAIT_S", 0.05)
    address, fields = read_form(api.client, "/harnesses/base", "copy")
    api.client.post(address, fields)
    FormReceipt.objects.update(location="")
    assert "already sent" in api.client.post(address, fields).text
    assert Harness.objects.filter(name__startswith="base-copy").count() == 1


def test_a_form_with_a_corrected_file_of_the_same_name_and_size_acts_again(db, rf):
    def receipt(content):
        request = rf.post(
            "/packs", {receipts.KEY_FIELD: "key", "file": SimpleUploadedFile("cases.csv", content)}
        )
        made = receipts.Receipt(request, Actor.operator(settings.DEFAULT_ORGANISATION_ID))
        assert request.FILES["file"].read() == content
        return made

    first, outcome = receipt(b"days\n21"), receipts.Outcome("/packs", "Saved.")
    assert first.claim() is None
    first.close(outcome)
    assert receipt(b"days\n21").claim() == outcome
    assert receipt(b"days\n28").claim() is None


def test_reloading_a_new_token_makes_no_second_one(api):
    address, fields = read_form(api.client, "/settings/tokens", "create")
    first, second = (api.client.post(address, fields | {"name": "ci"}, follow=True) for _ in range(2))
    secret = first.context["secret"]
    assert secret in first.text and secret not in second.text + str(list(FormReceipt.objects.values()))
    assert "already made" in second.text and Token.objects.count() == 1


def test_pause_on_an_older_page_never_resumes(api, files, receiver):
    files.scenario()
    api.sync()
    api.create("/schedules", pack="clerk", cron="@daily")
    api.create("/webhooks", url=receiver.url)
    for path, kind in (("/packs/clerk?tab=schedules", Schedule), ("/settings/webhooks", Webhook)):
        for tab in [read_form(api.client, path, "pause") for _ in range(2)]:
            api.client.post(*tab)
            assert not kind.objects.get().is_enabled
        api.client.post(*read_form(api.client, path, "resume"))
        assert kind.objects.get().is_enabled


@pytest.fixture
def member_of_two(db, settings):
    settings.TACKROOM_SOLO = False
    user, other = User.objects.create_user("ada"), Organisation.objects.create(name="other")
    for org_id in (settings.DEFAULT_ORGANISATION_ID, other.pk):
        Membership.objects.create(user=user, org_id=org_id, role="admin")
    client = Client()
    client.force_login(user)
    return client, other


def test_a_form_acts_in_the_organisation_that_it_was_shown_for(member_of_two, receiver):
    client, other = member_of_two
    members, member = read_form(client, "/settings/members", "add")
    webhooks, webhook = read_form(client, "/settings/webhooks", "create")
    for address, fields in (
        (members, member | {"username": "guest", "password": "battery staple"}),
        (webhooks, webhook | {"url": receiver.url}),
    ):
        client.post("/settings/account", {"action": "switch", "org": other.pk})
        assert (
            client.post(address, fields, follow=True).context["actor"].org_id
            == settings.DEFAULT_ORGANISATION_ID
        )
    assert Membership.objects.get(user__username="guest").org_id == settings.DEFAULT_ORGANISATION_ID
    assert Webhook.objects.get().org_id == settings.DEFAULT_ORGANISATION_ID


def test_a_form_of_an_organisation_that_one_has_left_acts_nowhere(member_of_two):
    client, _ = member_of_two
    address, fields = read_form(client, "/settings/tokens", "create")
    Membership.objects.filter(org=settings.DEFAULT_ORGANISATION_ID).delete()
    assert client.post(address, fields | {"name": "ci"}).status_code == 403
    assert not Token.objects.exists()
