"""The limit on failed logins from one address, behind uvicorn's handling of a proxy's headers."""

import asyncio
import os
import re
from ipaddress import ip_address, ip_network

import pytest
import yaml
from django.contrib.auth.models import User
from django.test import Client
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from tests.support.project import ROOT

PROXY, PASSWORD, LIMIT = "192.0.2.1", "correct horse", 3
LOGGED_IN, WRONG, THROTTLED = 302, 200, 429


@pytest.fixture(autouse=True)
def _users_and_a_low_limit(db, monkeypatch):
    monkeypatch.setattr("console.accounts.login.PER_ADDRESS", LIMIT)
    monkeypatch.delenv("FORWARDED_ALLOW_IPS", raising=False)
    for name in ("ann", "bob"):
        User.objects.create_user(name, password=PASSWORD)


def remote_address(peer, forwarded):
    scope = {"type": "http", "client": (peer, 1), "headers": [(b"x-forwarded-for", forwarded.encode())]}

    async def application(*unused):
        pass

    trusted = os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1")
    asyncio.run(ProxyHeadersMiddleware(application, trusted)(scope, None, None))
    return scope["client"][0]


def log_in(name, forwarded, *, password=PASSWORD, peer=PROXY, browser=None):
    return (
        (browser or Client())
        .post(
            "/login",
            {"username": name, "password": password},
            headers={"X-Forwarded-For": forwarded},
            REMOTE_ADDR=remote_address(peer, forwarded),
        )
        .status_code
    )


def reach_the_limit(forwarded, peer=PROXY):
    """`{n}` in the header differs for each guess."""
    statuses = [log_in(f"guess{n}", forwarded.format(n=n + 1), peer=peer) for n in range(LIMIT + 1)]
    assert statuses == [WRONG] * LIMIT + [THROTTLED]


def test_compose_trusts_the_bridge_so_one_callers_failures_do_not_stop_another():
    text = (ROOT / "deploy/compose.yaml").read_text()
    for _ in range(2):
        text = re.sub(r"\$\{\w+:-([^${}]*)\}", r"\1", text)
    compose = yaml.safe_load(text)
    (bridge,) = compose["networks"]["default"]["ipam"]["config"]
    assert ip_address(bridge["gateway"]) in ip_network(bridge["subnet"])
    os.environ["FORWARDED_ALLOW_IPS"] = compose["services"]["server"]["environment"]["FORWARDED_ALLOW_IPS"]
    reach_the_limit("203.0.113.{n}, 198.51.100.1", peer=bridge["gateway"])
    assert log_in("ann", "198.51.100.2", peer=bridge["gateway"]) == LOGGED_IN


@pytest.mark.parametrize("trusted", [PROXY, "*"])
@pytest.mark.parametrize(
    "forwarded",
    [
        "203.0.113.{n}, 198.51.100.1",
        "203.0.113.{n}, 198.51.100.1:400{n}",
        "2001:db8::{n}",
        "[2001:db8::{n}]:4000",
        "nonsense{n}",
    ],
)
def test_a_caller_cannot_choose_the_address_that_is_counted(trusted, forwarded):
    os.environ["FORWARDED_ALLOW_IPS"] = trusted
    reach_the_limit(forwarded)
    assert [log_in("ann", other) for other in ("198.51.100.2", "2001:db8:1::1")] == [LOGGED_IN] * 2


def test_ipv4_callers_of_an_ipv6_socket_are_counted_apart():
    os.environ["FORWARDED_ALLOW_IPS"] = PROXY
    reach_the_limit("::ffff:198.51.100.1")
    assert log_in("ann", "::ffff:198.51.100.2") == LOGGED_IN


def test_the_header_of_an_untrusted_proxy_is_ignored_with_a_warning(caplog):
    reach_the_limit("198.51.100.{n}")
    assert f"A login from {PROXY} has an X-Forwarded-For header, which was ignored" in caplog.text


def test_a_browser_that_logged_in_before_is_not_locked_out_by_others_at_its_address():
    known, forged = Client(), Client()
    assert log_in("ann", "198.51.100.9", browser=known) == LOGGED_IN
    known.post("/logout")
    reach_the_limit("198.51.100.{n}")
    assert log_in("ann", "198.51.100.9") == THROTTLED
    assert log_in("bob", "198.51.100.9", browser=known) == THROTTLED
    assert log_in("ann", "198.51.100.9", browser=known) == LOGGED_IN
    forged.cookies["tackroom_browser"] = known.cookies["tackroom_browser"].value + "x"
    assert log_in("ann", "198.51.100.9", browser=forged) == THROTTLED
    guesses = [log_in("ann", "198.51.100.9", password="wrong", browser=known) for _ in range(6)]
    assert guesses == [WRONG] * 5 + [THROTTLED]
