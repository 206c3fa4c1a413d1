import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from urllib.parse import unquote

import pytest

from harnesses_app.runtime import address_guard
from harnesses_app.runtime.capabilities import web_fetch
from harnesses_app.runtime.network import NetworkAccess

PAGES = {
    "/page": (
        "text/html; charset=iso-8859-1",
        "<h1>Café</h1><script>evil()</script><p>See <a href='/a'>this</a>.</p>".encode("latin-1"),
    ),
    "/file.bin": ("application/octet-stream", b"\x00\xff"),
    "/a.toml": ("application/octet-stream", b"a = 1"),
    "/long": ("text/plain", b"x" * 5000),
}


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.hits.append(self.path)
        path, _, target = unquote(self.path).partition("?to=")
        kind, body = PAGES.get(path, ("text/plain", b"gone"))
        self.send_response(302 if path == "/go" else 200 if path in PAGES else 404)
        self.send_header("Location", target or "/go")
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(monkeypatch):
    """A loopback site. Every name resolves to it, and the operator has allowed only site.test."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Site)
    server.hits, server.lookups, server.url = [], [], f"http://site.test:{server.server_port}"

    async def resolve(host):
        server.lookups.append(host)
        return ["127.0.0.1"]

    monkeypatch.setattr(address_guard, "resolve", resolve)
    os.environ["TACKROOM_FETCH_ALLOW"] = "site.test"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def fetch(api, model):
    session = api.session()
    return lambda url, **arguments: api.use(model, session, "web_fetch", url=url, **arguments)


def test_pages_are_converted_and_the_checked_address_is_the_one_used(site, fetch):
    assert fetch(f"{site.url}/page", as_markdown=True)["content"] == f"# Café\n\nSee [this]({site.url}/a)."
    assert site.lookups == ["site.test"]
    assert fetch(f"{site.url}/go?to=/page", as_text=True)["content"] == "Café\nSee this."
    assert fetch(f"{site.url}/missing")["status_code"] == 404


def test_text_that_the_server_did_not_recognise_is_shown(site, fetch):
    assert fetch(f"{site.url}/a.toml")["content"] == "a = 1"


@pytest.mark.lengthy
def test_downloads_and_size_limits(site, api, model, fetch, monkeypatch):
    assert "binary" in fetch(f"{site.url}/file.bin")["error"]
    api.use(model, session := api.session(), "web_fetch", url=f"{site.url}/file.bin", save_to_file="/f")
    assert api.get(f"{session}/fs/f")["content"] == "AP8="
    without = api.session(capabilities=["web_fetch"])
    assert "save_to_file: is not a known field" in api.use(
        model, without, "web_fetch", url=site.url, save_to_file="/f"
    )
    monkeypatch.setattr(web_fetch, "MAX_BODY_BYTES", 1000)
    assert fetch(f"{site.url}/long").items() >= {"size": 1000, "truncated": True}.items()


@pytest.mark.parametrize("host", ["inner.test", "127.0.0.1", "[::ffff:127.0.0.1]", "2130706433"])
def test_a_private_address_is_refused_also_behind_a_redirect(site, fetch, host):
    private = f"http://{host}:{site.server_port}/page"
    assert "not a public address" in fetch(private) and "not a public address" in fetch(
        f"{site.url}/go?to={private}"
    )
    assert "/page" not in site.hits


def test_other_schemes_and_endless_redirects_are_refused(site, fetch):
    assert "not an http or https URL" in fetch(f"{site.url}/go?to=file:///etc/hostname")
    assert "more than 10 times" in fetch(f"{site.url}/go")


@pytest.mark.lengthy
def test_every_layers_network_access_applies_to_every_hop(site, api, model):
    api.create(
        "/harnesses", name="h", capabilities=["web_fetch"], network_access={"blocked": [f"{site.url}/long"]}
    )
    session = api.session(harness_name="h", network_access={"allowed": ["*.test"]})
    assert api.use(model, session, "web_fetch", url=f"{site.url}/page")["status_code"] == 200
    for url in (
        f"{site.url}/go?to=/long",
        f"{site.url}/x/../%6cong",
        f"http://site.example:{site.server_port}/page",
    ):
        assert "network_access does not allow" in api.use(model, session, "web_fetch", url=url)


def test_which_addresses_are_public():
    """The classification alone: nothing is contacted."""
    private = """0.0.0.0 127.1.2.3 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 192.0.2.1 198.18.0.1 224.0.0.1
    255.255.255.255 :: ::1 fe80::1 fc00::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 2002:a00:1:: 64:ff9b::a00:1"""
    assert not any(address_guard.is_public(ip_address(text)) for text in private.split())
    assert all(
        address_guard.is_public(ip_address(text)) for text in ("8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8")
    )


def test_patterns_do_not_match_lookalike_hosts():
    rules = NetworkAccess(allowed=["*.a.test", "https://b.test/docs/"])
    assert all(map(rules.permits, ["http://a.test", "http://X.A.test./p", "https://b.test:443/docs/x"]))
    assert not any(
        map(
            rules.permits,
            ["http://evila.test", "https://b.test.evil.test/docs/", "https://b.test@evil.test/docs/"],
        )
    )
