import os
import ssl
import subprocess
import time
from email.utils import formatdate

import pytest

from harnesses_app.runtime.providers import retries, transport
from harnesses_app.runtime.providers.base import CallLog, ProviderError
from harnesses_app.runtime.providers.waits import wait_hint
from tests.support.model_server import ModelServer, Raw, chat, fails
from tests.support.turns import ask, take_turn
from tests.support.waiting import free_port


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT_S", 0.001)


@pytest.mark.parametrize(
    ("reply", "code", "tries"),
    [
        (fails(500), "provider_error", 3),
        (fails(529, type="overloaded_error"), "provider_error", 3),
        (fails(408), "provider_error", 3),
        (fails(429), "rate_limited", 3),
        (fails(500, {"x-should-retry": "false"}), "provider_error", 1),
        (fails(400, {"x-should-retry": "true"}), "provider_error", 3),
        (fails(400), "bad_request", 1),
        (fails(404), "bad_request", 1),
        (fails(401), "auth_refused", 1),
        (fails(402), "quota_exhausted", 1),
        (fails(429, type="insufficient_quota"), "quota_exhausted", 1),
        (fails(429, code="project_spend_limit_exceeded"), "quota_exhausted", 1),
        (fails(429, details={"error_code": "enforced_spend_limit_reached"}), "quota_exhausted", 1),
        (fails(429, {"Retry-After": "86400"}), "rate_limited", 1),
        (fails(400, code="content_filter"), "content_filtered", 1),
        (chat("content_filter", content=None), "content_filtered", 1),
        (fails(400, code="context_length_exceeded"), "context_too_large", 1),
        (fails(200, code=502), "provider_error", 3),
        (fails(200, code=402), "quota_exhausted", 1),
        (Raw({"choices": None}), "bad_reply", 3),
        (Raw('{"choices": [{"message": {"content": "a", "x": 1e999}}]}'), "bad_reply", 3),
        (
            Raw('{"choices": [{"message": {"content": "a", "x": ' + "[" * 300 + "]" * 300 + "}}]}"),
            "bad_reply",
            3,
        ),
        (fails(400, code="unsupported_parameter", param=["max_tokens"]), "bad_request", 1),
        (chat("insufficient_system_resource", content="The answer is"), "bad_reply", 3),
        (chat("SAFETY", content="The answer is"), "content_filtered", 1),
        (Raw({"choices": [{"finish_reason": "error", "message": {"content": "half"}}]}), "provider_error", 3),
        (Raw([{"error": {"code": 400, "message": "API key not valid."}}], 400), "auth_refused", 1),
        (Raw("", 307, {"Location": "/elsewhere"}), "bad_request", 1),
    ],
)
def test_only_what_can_heal_is_retried(model, reply, code, tries):
    model.agent = reply
    assert take_turn(retries=2).error.code == code
    assert len(model.requests) == tries


def test_a_stream_with_a_misshapen_event_is_a_bad_reply(model):
    event = 'data: {"type": "message_delta", "delta": "end_turn"}\n\n'
    model.agent = Raw(event, headers={"Content-Type": "text/event-stream"})
    assert ask("anthropic", on_text=print).error.code == "bad_reply"


def test_a_retry_can_succeed_and_none_is_made_when_told_so(model):
    model.script = [fails(503), "ok", fails(503)]
    assert take_turn(retries=1).result.text == "ok"
    assert take_turn(retries=0).error.code == "provider_error"
    assert len(model.requests) == 3


def test_wait_hints_are_read_in_order_and_used():
    assert wait_hint({"retry-after-ms": "1500", "retry-after": "9"}) == 1.5
    assert wait_hint({"retry-after": "0.25"}) == 0.25
    assert wait_hint({"retry-after": formatdate(time.time() + 60, usegmt=True)}) == pytest.approx(60, abs=10)
    assert wait_hint({"retry-after": "nan"}) is wait_hint({"retry-after": "soon"}) is None
    asked = ProviderError("rate_limited", "", retryable=True, wait_s=7)
    assert retries.wait_before_retry(asked, 0, 3, CallLog()) == 7


def test_the_key_never_reaches_a_message(model):
    model.script = [fails(401, message=f"Bad key {model.key}"), f"Your key is {model.key}"]
    assert str(take_turn().error).endswith("Bad key [key]. The key came from OPENAI_API_KEY.")
    assert take_turn().result.text == "Your key is [key]"


def test_an_unreachable_server_is_named_without_its_password(model):
    os.environ["OPENAI_BASE_URL"] = f"http://me:hunter2@127.0.0.1:{free_port()}/v1?token=hunter2"
    error = take_turn().error
    assert error.code == "unreachable" and "127.0.0.1" in str(error) and "hunter2" not in str(error)


def test_an_oversized_reply_is_refused(model, monkeypatch):
    monkeypatch.setattr(transport, "MAX_REPLY_BYTES", 1000)
    model.agent = "x" * 2000
    assert take_turn(retries=2).error.code == "bad_reply" and len(model.requests) == 1


def test_proxy_variables_are_honoured(model):
    os.environ |= {"OPENAI_BASE_URL": f"http://127.0.0.1:{(port := free_port())}", "HTTP_PROXY": model.url}
    assert take_turn().result.text == "yes" and model.requests[0].headers["Host"] == f"127.0.0.1:{port}"
    os.environ["NO_PROXY"] = "127.0.0.1"
    assert take_turn().error.code == "unreachable"


@pytest.mark.lengthy
def test_a_private_authority_is_trusted_only_when_named(tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ModelServer(context) as server:
        os.environ |= server.environment
        assert "SSL_CERT_FILE" in str(take_turn().error)
        os.environ["REQUESTS_CA_BUNDLE"] = str(certificate)
        assert take_turn().result.text == "yes"
