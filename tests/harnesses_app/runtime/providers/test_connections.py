"""Proxies, root certificates and keepalive."""

import asyncio
import os
import socket
import ssl
import subprocess
import sys

import pytest
import truststore

from evals_app.management.api_client import Server
from harnesses_app.runtime import certificates
from harnesses_app.runtime.address_guard import guarded_request
from harnesses_app.runtime.providers.transport import open_session
from tests.support.model_server import ModelServer, Raw, fails
from tests.support.turns import take_turn


@pytest.fixture
def proxy(model):
    """A second scripted server, which the proxy variables name. It refuses every request, as a proxy would."""
    with ModelServer() as server:
        server.agent = Raw("<html>Access denied</html>", 403)
        server.address = server.url.removeprefix("http://")
        os.environ["HTTP_PROXY"] = os.environ["HTTPS_PROXY"] = f"http://me:hunter2@{server.address}"
        yield server


@pytest.mark.parametrize("no_proxy", ["127.0.0.0/8", "a.test, ::1/128 127.0.0.1/32", "a.test,*"])
def test_no_proxy_takes_networks(model, proxy, no_proxy):
    os.environ["NO_PROXY"] = no_proxy
    assert take_turn().result.text == "yes" and not proxy.requests


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (Raw("<html>Access denied</html>", 403), "unreachable"),
        (Raw("", 407), "unreachable"),
        (fails(403), "auth_refused"),
        (fails(502), "provider_error"),
        (Raw("<html>Log in</html>"), "bad_reply"),
        (Raw({"choices": [7]}), "bad_reply"),
    ],
)
def test_an_error_on_a_proxied_call_names_the_proxy_without_its_password(model, proxy, reply, code):
    os.environ["NO_PROXY"] = "10.0.0.0/8,not/a/network"
    proxy.agent = reply
    error = take_turn().error
    assert error.code == code and not model.requests
    assert str(error).count(f"the proxy at {proxy.address}.") == 1 and "hunter2" not in str(error)


def test_a_refused_tunnel_is_blamed_on_the_proxy(model, proxy):
    error = take_turn(base_url=model.url.replace("http:", "https:"), retries=3).error
    assert error.code == "unreachable" and "the proxy answered HTTP 4" in str(error)
    assert "tries" not in str(error) and "hunter2" not in str(error)


@pytest.mark.lengthy
def test_connections_are_kept_alive(model):
    model.agent = "x" * 2**22  # Too long to arrive at once, so the connection is still held.

    body = {"messages": [{"role": "user", "content": "Hello"}]}

    async def option():
        async with open_session() as session, session.post(f"{model.url}/completions", json=body) as response:
            opened = response.connection.transport.get_extra_info("socket")
            return opened.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)

    assert asyncio.run(option())


def make_certificate(folder):
    folder.mkdir()
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return certificate, key


@pytest.fixture
def trusted_by_the_system(tmp_path, monkeypatch):
    """An HTTPS server whose root only the operating system has, on a Python whose OpenSSL has no roots."""
    certificate, key = make_certificate(tmp_path / "system")

    def system_context(protocol, real=truststore.SSLContext):
        context = real(protocol)
        context.load_verify_locations(certificate)
        return context

    no_paths = ssl.get_default_verify_paths()._replace(cafile=None, capath=None)
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: no_paths)
    monkeypatch.setattr(truststore, "SSLContext", system_context)
    for name in ("_openssl_has_roots", "_system_context"):
        monkeypatch.setattr(certificates, name, getattr(certificates, name).__wrapped__)
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        os.environ.pop(name, None)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ModelServer(context) as server:
        os.environ |= server.environment
        yield server


@pytest.mark.lengthy
def test_the_systems_roots_are_used_when_openssl_has_none(trusted_by_the_system):
    async def fetch():
        async with guarded_request("GET", f"{trusted_by_the_system.url}/v1/models") as response:
            return response.status

    os.environ["TACKROOM_FETCH_ALLOW"] = "127.0.0.1"
    assert take_turn().result.text == "yes"
    assert asyncio.run(fetch()) == 200


@pytest.mark.parametrize("name", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
@pytest.mark.lengthy
def test_a_named_bundle_comes_before_the_systems_roots(trusted_by_the_system, tmp_path, name):
    os.environ[name] = str(make_certificate(tmp_path / "other")[0])
    assert "certificate verify failed" in str(take_turn().error)


@pytest.mark.lengthy
def test_truststore_is_not_imported_until_it_is_needed():
    check = "import sys, harnesses_app.runtime.providers.chat; sys.exit('truststore' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_the_client_of_a_teams_server_reads_no_proxy_in_the_same_way(model, proxy):
    os.environ["NO_PROXY"] = "127.0.0.0/8"
    assert Server(model.url).get("models") == {"data": [{"id": "tested"}]} and not proxy.lookups
