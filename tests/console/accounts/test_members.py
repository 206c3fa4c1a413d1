"""What is said, and what is true, when people join, lose a role, leave and return."""

import io
import json
import logging
from importlib import import_module
from types import SimpleNamespace

import pytest
from bs4 import BeautifulSoup
from django.apps import apps
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client

from console.accounts.access import LINK_COOKIE
from console.accounts.changes import log_waiting_changes
from console.accounts.members import role_of
from console.accounts.models import FormerMember, Membership, Token
from console.accounts.organisations import find_organisation
from tests.console.accounts.test_access import member, with_token
from tests.support.api import Api

MEMBERS, PASSWORD = "/settings/members", "correct horse"


def logged_in(user):
    client = Client()
    client.force_login(user)
    return client


@pytest.fixture
def owner(db):
    return logged_in(member("owner", "admin"))


@pytest.fixture
def users(project, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr("sys.stdin", io.StringIO("battery staple\n"))
        return project.tackroom("users", *arguments)

    return run


def text_of(response):
    return " ".join(BeautifulSoup(response.content, "html.parser").main.text.split())


def role(user):
    return role_of(find_organisation(None).pk, user)


def change(client, user, new_role=None, **fields):
    form = {"action": "role" if new_role else "remove", "member": user.pk, "shown_role": role(user) or ""}
    return client.post(MEMBERS, form | {"new_role": new_role or ""} | fields, follow=True)


def answer(client, question, **changes):
    """Send the form of a question as it was shown."""
    form = BeautifulSoup(question.content, "html.parser").main.form
    fields = {}
    for control in form.select("[name]:not([type=checkbox]), [checked]"):
        fields.setdefault(control["name"], []).append(control["value"])
    return client.post(MEMBERS, fields | changes, follow=True)


def token_of(user, name, role="admin"):
    made = logged_in(user).post("/api/v1/tokens", {"name": name, "role": role}, "application/json")
    return Api(Authorization=made.json()["token"])


@pytest.mark.lengthy
def test_an_operator_is_marked_and_said_to_keep_access(owner):
    first = member("first", "admin")
    User.objects.filter(pk=first.pk).update(is_superuser=True)
    assert "first operator Has full access" in text_of(owner.get(MEMBERS))
    assert "keeps full access" in text_of(change(owner, first, "viewer"))
    question = change(owner, first)
    assert "will keep full access" in text_of(question) and role(first) == "viewer"
    after = text_of(answer(owner, question))
    assert "keeps full access" in after and "Not a member" in after and role(first) is None


def test_removing_someone_asks_about_their_tokens_and_those_that_their_tokens_made(owner):
    ann = member("ann", "admin")
    laptop, _ = token_of(ann, "laptop"), token_of(User.objects.get(username="owner"), "other")
    ci = laptop.create("/tokens", name="ci")
    question = change(owner, ann)
    assert "Revoke laptop" in text_of(question) and "Revoke ci" in text_of(question)
    assert "Revoke other" not in text_of(question)
    token_of(ann, "late")
    question = answer(owner, question)
    assert "Revoke late" in text_of(question) and role(ann) == "admin" and Token.objects.count() == 4
    revoked = list(Token.objects.exclude(name="ci").values_list("pk", flat=True))
    said = text_of(answer(owner, question, revoke=revoked))
    assert "You revoked 2 tokens. Still working, and made by ann: 1 token (ci)." in said
    laptop.expect(401, "GET", "/me")
    assert Api(Authorization=ci["token"]).get("/me")["role"] == "editor"
    tokens = text_of(owner.get("/settings/tokens"))
    assert tokens.count("ann is no longer a member, but this token still works") == 1
    assert "Made by laptop (token)" in tokens and "Made by owner" in tokens


def test_a_lower_role_asks_only_about_tokens_above_it_and_spares_those_of_no_known_maker(owner):
    ann = member("ann", "admin")
    for name, token_role in (("high", "admin"), ("low", "editor"), ("old", "admin")):
        token_of(ann, name, token_role)
    Token.objects.filter(name="old").update(created_by="", maker=None)
    question = change(owner, ann, "editor")
    assert "Revoke low" not in text_of(question) and "Revoke old" in text_of(question)
    assert "with no known maker: 1 token (old)" in text_of(answer(owner, question))
    assert role(ann) == "editor" and {token.name for token in Token.objects.all()} == {"low", "old"}
    assert "Not recorded" in text_of(owner.get("/settings/tokens"))


def test_rest_revokes_nothing_and_says_what_remains(owner):
    ann, admin = member("ann", "admin"), with_token("admin")
    ci = token_of(ann, "cï")
    remains = ["Still working, and made by ann: 1 token (cï)."]
    assert admin.expect(200, "PATCH", "/members/ann", {"role": "viewer"})["warnings"] == remains
    assert "now has the viewer role" in admin.get("/tokens")["data"][1]["warning"]
    removed = owner.delete("/api/v1/members/ann")
    assert (removed.status_code, json.loads(removed["X-Warnings"])) == (204, remains)
    assert ci.get("/me")["role"] == "admin"


def test_an_older_page_does_not_undo_a_teammates_change(owner):
    ann = member("ann", "admin")
    assert "was given the admin role" in text_of(change(owner, ann, "editor", shown_role="viewer"))
    assert role(ann) == "admin"
    Membership.objects.filter(user=ann).delete()
    assert "was removed after" in text_of(change(owner, ann, "editor", shown_role="admin"))
    assert role(ann) is None


def test_a_removed_member_can_log_out_and_return_with_their_own_password(owner):
    ann = member("ann", "editor")
    hers = logged_in(ann)
    answer(owner, change(owner, ann))
    outside = hers.get("/runs")
    assert outside.status_code == 403 and "Log out" in text_of(outside)
    assert hers.get("/runs", headers={"HX-Request": "true"})["HX-Redirect"] == "/"
    add = {"action": "add", "username": "ann", "password": "taken over", "role": "viewer"}
    assert "was a member before" in text_of(owner.post(MEMBERS, add)) and role(ann) is None
    owner.post(MEMBERS, {"action": "add_again", "member": ann.pk, "new_role": "viewer"})
    assert hers.get("/runs").status_code == 200 and role(ann) == "viewer"
    assert User.objects.get(pk=ann.pk).check_password(PASSWORD) and not FormerMember.objects.exists()


def test_an_admin_cannot_add_an_account_that_was_never_their_member(owner):
    stranger, admin = member("stranger", "editor", "other"), with_token("admin")
    with_token("admin", "other").expect(204, "DELETE", "/members/stranger")
    owner.post(MEMBERS, {"action": "add_again", "member": stranger.pk, "new_role": "viewer"})
    admin.expect(400, "POST", "/members", {"username": "stranger", "role": "viewer"})
    admin.expect(
        409, "POST", "/members", {"username": "stranger", "role": "viewer", "password": "taken over"}
    )
    assert role(stranger) is None and User.objects.get(pk=stranger.pk).check_password(PASSWORD)
    with_token("admin", "other").create("/members", username="stranger", role="viewer")


@pytest.mark.parametrize(("other_orgs", "former"), [([], ["left"]), (["other"], [])])
def test_people_removed_before_an_upgrade_are_former_members_if_there_is_one_organisation(
    owner, other_orgs, former
):
    User.objects.create_user("left", password=PASSWORD)
    User.objects.create_user("solo operator")
    for name in other_orgs:
        find_organisation(name, create=True)
    migration = import_module("console.accounts.migrations.0003_earlier_former_members")
    migration.find_former_members(apps, SimpleNamespace(connection=connection))
    assert [row.user.username for row in FormerMember.objects.all()] == former


def test_a_bad_name_is_refused_in_words(owner):
    form = {"action": "add", "username": "Ann Lee", "password": PASSWORD, "role": "viewer"}
    said = text_of(owner.post(MEMBERS, form))
    assert "with no spaces" in said and "pattern" not in said


def test_a_link_opens_in_the_organisation_of_its_page(owner):
    default, other, foreign = (find_organisation(name, create=True) for name in (None, "other", "foreign"))
    User.objects.get().memberships.create(org=other, role="viewer")
    owner.post("/settings/account", {"action": "switch", "org": other.pk})
    for linked, expected in ((foreign, other), (default, default)):
        owner.cookies[LINK_COOKIE] = linked.pk
        assert owner.get("/runs").context["actor"].org_id == expected.pk
        assert owner.cookies[LINK_COOKIE].value == ""


def test_commands_make_and_unmake_an_operator_and_say_what_remains(owner, users):
    ann = member("ann", "viewer")
    assert "ann is viewer of default, and an operator" in users("add", "ann", "--superuser").out
    assert logged_in(ann).get("/admin/").status_code == 200 and role(ann) == "viewer"
    ci = token_of(ann, "ci")
    assert "tackroom users demote ann" in users("remove", "ann").err
    assert "not a member" in users("list").out
    assert f"tackroom tokens revoke {Token.objects.get().pk}" in users("demote", "ann").err
    assert logged_in(ann).get("/runs").status_code == 403 and ci.get("/me")


@pytest.mark.lengthy
def test_a_new_password_lifts_the_lockout_of_that_name_alone(owner, users):
    def log_in(name):
        return Client().post("/login", {"username": name, "password": "battery staple"})

    ann = member("Ann", "viewer")
    for name in ("Ann", "owner") * 5:
        log_in(name)
    ann.save()
    assert "been given a new password" in text_of(log_in("Ann"))
    users("password", "Ann")
    assert [log_in(name).status_code for name in ("Ann", "owner")] == [302, 429]


def test_a_worker_logs_once_what_commands_changed(db, project, users, caplog, monkeypatch):
    users("add", "ann")
    users("password", "ann")
    users("remove", "ann")
    token = project.tackroom("tokens", "create", "ci", "--json").json
    project.tackroom("tokens", "revoke", token["id"])
    # Each command has set up logging afresh, without the test's handler.
    monkeypatch.setattr(logging.getLogger("tackroom"), "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, "tackroom"):
        log_waiting_changes()
        log_waiting_changes()
    assert [line.partition("(command line) ")[2].partition(", in org_")[0] for line in caplog.messages] == [
        "made the account ann",
        "gave ann the editor role",
        "set the password of ann",
        "removed ann",
        f"made the editor token ci ({token['id']})",
        f"revoked the token ci ({token['id']})",
    ]
