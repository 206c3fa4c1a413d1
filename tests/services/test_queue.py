"""Which broker a process connects to, and whether it checks its certificate."""

import socket
import subprocess

import pytest

from console.redis_url import checked_redis_url
from harnesses_app.lib.errors import UserError
from tests.support.redis import Redis


def test_celery_variables_are_ignored_and_left_for_the_users_own_programs(serve, processes):
    with socket.create_server(("127.0.0.1", 0)) as users_broker:
        url = f"redis://127.0.0.1:{users_broker.getsockname()[1]}/0"
        names = ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND")
        variables = {f"CELERY_{name}": url for name in names} | {
            "CELERY_LOADER": "shop.loaders:Loader",
            "CELERY_CONFIG_MODULE": "shop.celeryconfig",
            "CELERY_WORKER_REVOKES_MAX": "many",
        }
        processes.write(".env", "".join(f"{name}={value}\n" for name, value in variables.items()))
        server = serve()
        server.send(session := server.session())
        assert server.turn_ends(session)[0]["type"] == "turn.completed"
        users_broker.setblocking(False)
        with pytest.raises(BlockingIOError):
            users_broker.accept()
    code = "import os, console.worker; print(os.environ['CELERY_BROKER_URL'], os.environ['CELERY_LOADER'])"
    assert processes.process("shell", "--no-imports", "-c", code).out.split() == [url, "shop.loaders:Loader"]


@pytest.fixture(scope="module")
def tls_redis(tmp_path_factory):
    """Its certificate is its own authority, and is for 127.0.0.1 only."""
    folder = tmp_path_factory.mktemp("tls")
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with Redis(certificate, key) as redis:
        yield redis.port, certificate


@pytest.mark.parametrize(
    ("host", "query", "problem"),
    [
        ("127.0.0.1", "", "certificate verify failed"),
        ("localhost", "?ssl_ca_certs={certificate}", "Hostname mismatch"),
        ("127.0.0.1", "?ssl_ca_certs={certificate}", None),
        ("localhost", "?ssl_ca_certs={certificate}&ssl_check_hostname=false", None),
        ("127.0.0.1", "?ssl_cert_reqs=none", None),
    ],
)
def test_the_certificate_is_checked_unless_the_url_says_otherwise(processes, tls_redis, host, query, problem):
    port, certificate = tls_redis
    url = f"rediss://{host}:{port}/0{query.format(certificate=certificate)}"
    code = "from console.celery_app import celery_app; celery_app().connection_for_write().channel()"
    outcome = processes.process("shell", "--no-imports", "-c", code, TACKROOM_REDIS_URL=url)
    if problem:
        assert problem in outcome.err
    else:
        assert outcome.code == 0, outcome.err


def test_an_unknown_rule_for_certificates_is_refused():
    with pytest.raises(UserError, match='ssl_cert_reqs in TACKROOM_REDIS_URL is "yes"'):
        checked_redis_url("rediss://127.0.0.1/0?ssl_cert_reqs=yes")
