import os
import re

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.urls import URLResolver, get_resolver

from console.accounts.models import Membership, Token
from console.accounts.organisations import find_organisation
from console.accounts.tokens import create_token
from evals_app.health.tiers import Tier, TierResult
from evals_app.health.totals import record
from evals_app.models import Label, PackRun, RubricDraft, StoredPack, StoredPlan
from harnesses_app.core.actor import Actor
from tests.support.api import Api, zipped
from tests.support.database import made_once

READ, WRITE = {"GET": "viewer"}, {"POST": "editor"}
LIST, ITEM = READ | WRITE, READ | {"PATCH": "editor", "DELETE": "editor"}
STUDIES = ("comparison", "explanation", "experiment")
_DEFINITION = {
    "": LIST,
    "/check-name": READ,
    "/<ref>": READ | dict.fromkeys(["PATCH", "PUT", "DELETE"], "editor"),
    "/<ref>/copy": WRITE,
    "/<ref>/delete": WRITE,
    "/<ref>/revisions": READ,
    "/<ref>/revisions/<number>": READ,
    "/<ref>/revisions/<number>/diff": READ,
    "/<ref>/revisions/<number>/restore": WRITE,
}
_FILES = {
    "/fs": READ,
    "/fs/_/move": WRITE,
    "/fs/_/copy": WRITE,
    "/fs/_/grep": {"POST": "viewer"},
    "/fs/_/stat": {"POST": "viewer"},
    "/fs/<path>": LIST | {"PUT": "editor", "DELETE": "editor"},
}
_SESSION = _FILES | {
    "": READ | {"PATCH": "editor", "DELETE": "editor"},
    "/messages": LIST,
    "/cancel": WRITE,
    "/tool-results": WRITE,
    "/storage/secrets": READ | {"PUT": "editor"},
    "/storage/keys": READ,
    "/events": READ,
    "/sse": READ,
}
# The least role that each method of each route needs.
ROUTES = {
    **{f"/{kind}{rest}": roles for kind in ("harnesses", "agents") for rest, roles in _DEFINITION.items()},
    **{f"/sessions/<session_id>{rest}": roles for rest, roles in _SESSION.items()},
    **{f"/workspaces/<session_id>{rest}": roles for rest, roles in _FILES.items()},
    "/harnesses/preview": {"POST": "viewer"},
    **dict.fromkeys(["/sessions", "/packs", "/runs", "/schedules", "/webhooks"], LIST),
    **dict.fromkeys(["/packs/<agent_id>", "/packs/<agent_id>/versions", "/user-harness-stats"], READ),
    "/packs/<agent_id>/files": READ,
    "/packs/<agent_id>/files/<path>": {"GET": "viewer", "PUT": "editor", "DELETE": "editor"},
    **{
        f"/packs/<agent_id>/{rest}": READ
        for rest in ("revisions", "revisions/<number>", "zip", "contents/<etag>", "folder")
    },
    **dict.fromkeys(["/packs/<agent_id>/revisions/<number>/restore", "/pack-pushes"], WRITE),
    "/packs/<agent_id>/conflicts": LIST,
    **{f"/runs/<run_id>{rest}": READ for rest in ("", "/trials", "/report", "/agreement", "/rubrics")},
    **{f"/runs/<run_id>{rest}": WRITE for rest in ("/cancel", "/retry", "/pin", "/unpin", "/regrade")},
    "/runs/<run_id>/rubric-drafts": LIST,
    "/rubric-drafts/<draft_id>": READ,
    **dict.fromkeys(["/rubric-drafts/<draft_id>/cancel", "/rubric-drafts/<draft_id>/save"], WRITE),
    **dict.fromkeys(["/comparisons", "/explanations", "/experiments"], LIST),
    **{
        f"/{kind}s/<{kind}_id>{rest}": roles
        for kind in STUDIES
        for rest, roles in (("", READ), ("/cancel", WRITE))
    },
    **dict.fromkeys(["/trials/<trial_id>/labels", "/runs/<run_id>/labels"], LIST),
    **dict.fromkeys(["/labels/<label_id>/undo", "/runs/<run_id>/review/next"], WRITE),
    "/runs/<run_id>/review/skips": WRITE | {"DELETE": "editor"},
    "/comparisons/<comparison_id>/report": READ,
    "/comparisons/<comparison_id>/resume": WRITE,
    "/experiments/<experiment_id>/report": READ,
    "/experiments/<experiment_id>/resume": WRITE,
    **dict.fromkeys(["/published-runs", "/published-runs/<run_id>/trials"], WRITE),
    **dict.fromkeys(["/trials/<trial_id>", "/webhooks/<webhook_id>/deliveries"], READ),
    **dict.fromkeys(["/schedules/<schedule_id>", "/webhooks/<webhook_id>"], ITEM),
    "/webhooks/<webhook_id>/test": WRITE,
    "/plans": LIST,
    **dict.fromkeys(["/plans/<plan_id>", "/planner-hints", "/harness-stats"], READ),
    "/capabilities": LIST,
    "/capabilities/<ref>": READ | {"PATCH": "editor", "DELETE": "editor"},
    **dict.fromkeys(["/models", "/providers", "/me", "/schema", "/docs"], READ),
    "/tokens": {"GET": "admin", "POST": "admin"},
    "/tokens/<token_id>": {"DELETE": "admin"},
    "/members": {"GET": "admin", "POST": "admin"},
    "/members/<username>": {"PATCH": "admin", "DELETE": "admin"},
}
_VIEW, _EDIT, _ADMIN = ({"GET": "viewer", "POST": role} for role in ("viewer", "editor", "admin"))
_EDITORS_ONLY = {"GET": "editor", "POST": "editor"}
_OF_A_PACK = [
    "/spreadsheet",
    *(f"/pack-{name}" for name in ("files", "new-file", "download", "versions", "zip", "conflicts")),
]
# Every page takes a POST, which needs its role even where there is no action for it.
PAGES = {
    **{f"/{kind}{rest}": _EDIT for kind in ("harnesses", "agents") for rest in ("", "/<ref>")},
    **{
        f"/{kind}/<ref>/{tab}": _EDIT
        for kind in ("harnesses", "agents")
        for tab in ("check-name", "revisions", "usage")
    },
    **{
        f"/{kind}/<ref>/{change}": _EDITORS_ONLY
        for kind in ("harnesses", "agents")
        for change in ("archive", "delete")
    },
    **{f"/{kind}/<ref>/preview": {"POST": "viewer"} for kind in ("harnesses", "agents")},
    **dict.fromkeys(
        ["/capabilities", "/capabilities/<ref>", "/playground", "/playground/<session_id>"], _EDIT
    ),
    **dict.fromkeys(["/", "/packs", "/packs/<agent_id>", "/history", "/answers", "/stats"], _EDIT),
    **dict.fromkeys(["/runs", "/runs/<run_id>", "/runs/<run_id>/report", "/trials/<trial_id>"], _EDIT),
    "/trials/<trial_id>/images/<key>": _EDIT,
    **dict.fromkeys(["/runs/<run_id>/review", "/runs/<run_id>/labels", "/trials/<trial_id>/labels"], _EDIT),
    "/changes": _EDIT,
    **dict.fromkeys(["/comparisons", "/experiments", *(f"/{kind}s/<{kind}_id>" for kind in STUDIES)], _EDIT),
    **{f"/{kind}/<ref>/test": {"POST": "editor"} for kind in ("harnesses", "agents")},
    "/playground/<session_id>/scenario": _EDIT,
    **dict.fromkeys(["/health", "/models", "/plans", "/plans/<plan_id>"], _EDIT),
    **dict.fromkeys(["/runs/<run_id>/agreement", "/runs/<run_id>/rubric", "/scenario/tried/<run_id>"], _EDIT),
    **dict.fromkeys(["/runs/new", "/runs/<run_id>/regrade", "/new-pack", "/scenario"], _EDITORS_ONLY),
    **dict.fromkeys([*_OF_A_PACK, "/new-case"], _EDIT),
    "/settings/account": _VIEW,
    "/settings/webhooks": _EDIT,
    **dict.fromkeys(["/settings/members", "/settings/tokens"], _ADMIN | {"GET": "admin"}),
}
# These have tests of their own.
WAYS_IN = ("/login", "/logout", "/setup", "/enter", "/admin")
ROLES = ("viewer", "editor", "admin")


def all_routes(patterns, prefix="/"):
    for pattern in patterns:
        route = prefix + re.sub(r"<\w+:", "<", str(pattern.pattern))
        if route.startswith(WAYS_IN):
            continue
        if isinstance(pattern, URLResolver):
            yield from all_routes(pattern.url_patterns, route)
        else:
            view = pattern.callback.view_class
            yield (
                route,
                {name.upper() for name in ("get", "post", "put", "patch", "delete") if hasattr(view, name)},
            )


def test_the_table_covers_every_route():
    listed = {f"/api/v1{route}": roles for route, roles in ROUTES.items()} | PAGES
    assert dict(all_routes(get_resolver().url_patterns)) == {
        route: set(roles) for route, roles in listed.items()
    }


def with_token(role, org=None):
    return Api(
        Authorization=create_token(Actor.operator(find_organisation(org, create=True).pk), role, role)[1]
    )


def member(name, role, org=None):
    user = User.objects.create_user(name, password="correct horse")
    Membership.objects.create(org=find_organisation(org, create=True), user=user, role=role)
    return user


def things(owner):
    """Something of the default organisation for each placeholder."""
    for kind in ("harnesses", "agents"):
        owner.create(f"/{kind}", name="private", system_prompt="x")
    owner.create("/capabilities", id="private", system_prompt="x")
    owner.create(f"{(session := owner.session(title='private'))}/fs/file")
    member("private", "viewer")
    token = owner.create("/tokens", name="private")["id"]
    os.environ["TACKROOM_FETCH_ALLOW"] = "127.0.0.1"
    scenario = "description: Go.\nfixtures: [../private.gif]\noptional_eval: {rubric: private}"
    pack = zipped(
        {
            "private/harness.yaml": "",
            "private/scenarios/private.yaml": scenario,
            "private/private.gif": "GIF89a",
        }
    )
    owner.expect(201, "POST", "/packs", pack)
    wanted = {"pack": "private", "model": "openai/tested"}
    run = owner.run(**wanted)
    owner.expect(200, "POST", f"{run}/cancel")
    org_id = find_organisation(None).pk
    record(org_id, [TierResult("private", Tier.SMOKE, "general", "fail")])
    plan = StoredPlan.objects.create(org_id=org_id, goal="private", steps=[], usage={"cost_usd": None})
    # Only its author or an admin may undo a label.
    label = Label.objects.create(
        org_id=org_id, answer_key="private", verdict="pass", created_by="editor (token)"
    )
    draft = RubricDraft.objects.create(
        org_id=org_id,
        source=PackRun.objects.get(run=run.rpartition("/")[2]),
        scenario="private",
        rubric={"rubric": "private"},
    )
    return {
        "draft_id": draft.pk,
        "etag": owner.get("/packs/private/files")["data"][0]["etag"],
        "label_id": label.public_id,
        "plan_id": plan.pk,
        "comparison_id": owner.create("/comparisons", baseline="last", **wanted)["id"],
        "explanation_id": owner.create("/explanations", good_run_id=run[6:], bad_run_id=run[6:])["id"],
        "experiment_id": owner.create("/experiments", arms=["current", "param.seed=1"], **wanted)["id"],
        "agent_id": "private",
        "run_id": run.rpartition("/")[2],
        "trial_id": owner.get(f"{run}/trials")["data"][0]["id"],
        "schedule_id": owner.create("/schedules", cron="@daily", **wanted)["id"],
        "webhook_id": owner.create("/webhooks", name="private", url="http://127.0.0.1/")["id"],
        "ref": "private",
        "username": "private",
        "session_id": session.rpartition("/")[2],
        "token_id": token,
        "key": next(iter(StoredPack.objects.get(agent_id="private").current.content["texts"])),
        "path": "file",
        "number": "1",
    }


@made_once
def callers_and_things():
    callers = {role: with_token(role) for role in ROLES}
    return callers, with_token("admin", "other"), things(callers["admin"])


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_for_every_kind_of_caller(db, route):
    callers, stranger, names = callers_and_things()
    path = re.sub(r"<(\w+)>", lambda match: names[match[1]], route)
    for method, needed in ROUTES[route].items():
        assert (
            Api().call(method, path, {})[0] == Api(Authorization="tkr_wrong").call(method, path, {})[0] == 401
        )
        status, answer = stranger.call(method, path, {})
        if method == "PUT" and "<ref>" in route:
            # By name, that makes one of the stranger's own.
            assert status == 400 or answer["revision"] == 1
            stranger.call("PATCH", path, {"name": "renamed"})
        else:
            assert status == 404 if "<" in route else "private" not in str(answer)
        for role, caller in callers.items():
            status = caller.call(method, path, {})[0]
            assert (
                (status == 403) == (ROLES.index(role) < ROLES.index(needed))
                and status != 401
                and status < 500
            )


@pytest.mark.lengthy
def test_every_page_for_every_kind_of_caller(db):
    callers = {role: Client() for role in (*ROLES, "stranger")}
    for role, client in callers.items():
        client.force_login(member(role, *(["admin", "other"] if role == "stranger" else [role])))
    stranger, names = callers.pop("stranger"), things(with_token("admin"))
    queries = {"/history": "?pack=private&case=private", "/answers": "?trial=<trial_id>&trial=<trial_id>"}
    queries["/changes"] = "?pack=private&before=<run_id>&after=<run_id>"
    queries |= dict.fromkeys([*_OF_A_PACK, "/scenario"], "?pack=private")
    queries["/new-case"] = "?trial=<trial_id>"
    queries["/pack-download"] += "&path=private.gif"
    for route, roles in PAGES.items():
        template = route + queries.get(route, "")
        path = re.sub(r"<(\w+)>", lambda match: names[match[1]], template)
        for method, needed in roles.items():
            assert Client().generic(method, path).url.startswith("/login")
            seen = stranger.generic(method, path)
            is_named = "<" in template or route in queries
            if method == "GET" and "check-name" not in route:
                assert seen.status_code == 404 if is_named else b"private" not in seen.content, route
            for role, client in callers.items():
                is_allowed = ROLES.index(role) >= ROLES.index(needed)
                expected = (200,) if method == "GET" else (200, 400)
                assert client.generic(method, path).status_code in (expected if is_allowed else (403,)), (
                    route,
                    role,
                )


def test_another_organisations_rows_cannot_be_named_in_a_body(db):
    owner, stranger = with_token("editor"), with_token("editor", "other")
    harness, agent = (
        owner.create(f"/{kind}", name="private", system_prompt="x")["id"] for kind in ("harnesses", "agents")
    )
    for path, body in [
        ("/sessions", {"harness_id": harness}),
        ("/sessions", {"agent_id": agent}),
        ("/harnesses/preview", {"agent_id": agent}),
    ]:
        stranger.expect(404, "POST", path, body)
    stranger.expect(409, "POST", "/agents", {"id": agent, "name": "mine", "system_prompt": "x"})
    stranger.expect(403, "GET", "/me", **{"X-Org-Id": find_organisation(None).pk})
    assert stranger.get("/harnesses/generic")["id"] != owner.get("/harnesses/generic")["id"]


def test_tokens_are_stored_hashed_and_can_be_revoked(db):
    admin = with_token("admin")
    made = admin.create("/tokens", name="ci", role="viewer")
    assert made["token"] not in str(list(Token.objects.values())) + str(admin.get("/tokens"))
    assert Api(Authorization=f"Bearer {made['token']}").get("/me")["role"] == "viewer"
    admin.expect(204, "DELETE", f"/tokens/{made['id']}")
    Api(Authorization=made["token"]).expect(401, "GET", "/me")


def test_the_last_admin_stays(db):
    admin = with_token("admin")
    admin.expect(400, "POST", "/members", {"username": "ann", "password": "short", "role": "admin"})
    admin.create("/members", username="ann", password="correct horse", role="admin")
    admin.expect(409, "DELETE", "/members/ann")


def test_a_login_works_for_the_api_but_only_with_a_csrf_token(db):
    member("ann", "editor")
    api = Api()
    api.client = Client(enforce_csrf_checks=True)
    assert api.client.get("/").url == "/login?next=/"
    token = api.client.get("/login").cookies["tackroom_csrf"].value
    assert (
        api.client.post(
            "/login", {"username": "ann", "password": "correct horse", "csrfmiddlewaretoken": token}
        ).status_code
        == 302
    )
    api.expect(403, "POST", "/sessions", {})
    api.expect(201, "POST", "/sessions", {}, **{"X-CSRFToken": api.client.cookies["tackroom_csrf"].value})


def test_logins_are_throttled_even_with_the_right_password(db, client):
    member("ann", "editor")
    tries = [("ann", "wrong")] * 4 + [(" ANN", "wrong"), ("ann", "correct horse"), ("bob", "wrong")]
    statuses = [
        client.post("/login", {"username": name, "password": password}).status_code
        for name, password in tries
    ]
    assert statuses == [200] * 5 + [429, 200]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": "ignored"}, 200),
        ({"Origin": "http://testserver", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "evil.example"}, 400),
        ({"Origin": "http://evil.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"X-Forwarded-For": "127.0.0.1"}, 403),
    ],
)
def test_solo_mode_serves_only_this_machine(api, headers, status):
    api.expect(status, "GET", "/me", **headers)
