"""Errors in the shapes that particular providers give them."""

import asyncio
import json
import os
import time
from datetime import UTC, datetime

import pytest

from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.providers.base import CallLog, ModelRequest, ProviderError
from harnesses_app.runtime.providers.client import ClientPool
from harnesses_app.runtime.providers.table import PROVIDERS, locate
from tests.support.model_server import Raw, fails, replies, streams
from tests.support.turns import CHOICES, take_turn


def error_of(model, reply, protocol="chat"):
    """The error of one try, before the client decides what to do about it."""

    async def send():
        async with ClientPool(PROVIDERS) as pool:
            client = await pool.client(CHOICES[protocol])
            await client.wire.send(ModelRequest("", [Message("user", "Hello")]), CallLog())

    model.agent = reply
    with pytest.raises(ProviderError) as raised:
        asyncio.run(send())
    return raised.value


def through_openrouter(status, upstream, **metadata):
    metadata |= {"provider_name": "Maker", "raw": json.dumps({"error": upstream})}
    return fails(status, code=status, message="Provider returned error", metadata=metadata)


@pytest.mark.parametrize("protocol", CHOICES)
@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (fails(403, type="invalid_request_error", code="misalignment_policy_violation"), "content_filtered"),
        (fails(200, code="bio_policy"), "content_filtered"),
        (fails(400, code="cyber_policy"), "content_filtered"),
        (fails(400, code="invalid_prompt", message="Your prompt was flagged."), "content_filtered"),
        (fails(403, message="Request blocked: prompt injection patterns detected"), "content_filtered"),
        (fails(403, metadata={"error_type": "refusal"}), "content_filtered"),
        (fails(403, code="model_not_found"), "bad_request"),
        (fails(200, code="invalid_image_url"), "bad_request"),
        (fails(400, metadata={"error_type": "context_length_exceeded"}), "context_too_large"),
        (through_openrouter(400, {"message": "prompt is too long: 9 tokens > 8"}), "context_too_large"),
        (through_openrouter(400, {"code": "content_filter"}), "content_filtered"),
    ],
)
def test_an_error_of_one_request_neither_stops_the_provider_nor_is_retried(model, protocol, reply, code):
    error = error_of(model, reply, protocol)
    assert (error.code, error.retryable) == (code, False)


@pytest.mark.parametrize(
    "reply",
    [
        replies({"status": "failed", "output": [], "error": {"code": "bio_policy", "message": "No."}}),
        streams([{"type": "error", "code": "misalignment_policy_violation", "message": "No."}]),
        replies(
            {"status": "failed", "output": [], "error": {"code": "server_error"}, "error_type": "refusal"}
        ),
    ],
)
def test_a_policy_error_inside_a_stream_is_not_retried(model, reply):
    model.agent = reply
    assert take_turn("responses", retries=3, streamed=True).error.code == "content_filtered"
    assert len(model.requests) == 1


def test_a_402_with_a_wait_is_a_rate_limit(model):
    error = error_of(model, fails(402, {"Retry-After": "2"}, code=402))
    assert (error.code, error.retryable, error.wait_s) == ("rate_limited", True, 2)


def test_a_gateways_error_gives_the_cause_but_not_the_upstream_providers_quota(model):
    error = error_of(
        model, through_openrouter(429, {"code": "insufficient_quota", "message": "Out of funds."})
    )
    assert error.code == "rate_limited" and "(Maker: Out of funds.)" in str(error)
    assert "Maker: busy" in str(
        error_of(model, fails(502, metadata={"provider_name": "Maker", "raw": "busy"}))
    )


def test_an_overload_inside_a_200_reply_means_unavailable(model):
    assert error_of(model, fails(200, type="overloaded_error"), "anthropic").is_unavailable


RETRY_INFO = [
    {"@type": "google.rpc.Help"},
    {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "6s"},
]
OPENAI_LIMITS = {
    "x-ratelimit-remaining-requests": "12",
    "x-ratelimit-reset-requests": "6m0s",
    "x-ratelimit-remaining-tokens": "0",
    "x-ratelimit-reset-tokens": "7.5s",
}


@pytest.mark.parametrize(
    ("reply", "wait_s"),
    [
        (fails(429, details=RETRY_INFO), 6),
        (Raw([{"error": {"code": 429, "details": RETRY_INFO}}], 429), 6),
        (fails(503, details=RETRY_INFO), 6),
        (fails(429, details=RETRY_INFO, message="Please retry in 6.5s."), 6.5),
        (fails(429, {"Retry-After": "2"}, details=RETRY_INFO), 2),
        (through_openrouter(429, {"details": RETRY_INFO}), 6),
        (fails(429, OPENAI_LIMITS, message="Please try again in 250ms. Visit the docs."), 0.25),
        (fails(429, message="Please try again in 1m30.5s."), 90.5),
        (fails(429, message="Please retry after 20 seconds."), 20),
        (fails(429, OPENAI_LIMITS), 7.5),
        (fails(429, {"x-ratelimit-reset": "3"}), 3),
        (fails(500, OPENAI_LIMITS), None),
        (fails(429, message="Try again in 5 more ways."), None),
        (fails(429, {"x-ratelimit-reset": "soon"}, details=[7, {"retryDelay": "-1s"}]), None),
    ],
)
def test_a_wait_is_read_wherever_the_provider_gives_it(model, reply, wait_s):
    error = error_of(model, reply)
    assert (error.retryable, error.wait_s) == (True, wait_s)


def test_a_wait_is_read_from_the_moment_at_which_a_limit_resets(model):
    moment = time.time() + 86_400
    anthropic = {"anthropic-ratelimit-tokens-reset": datetime.fromtimestamp(moment, UTC).isoformat()}
    openrouter = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(moment * 1000))}
    for reply in (fails(429, anthropic), fails(429, metadata={"headers": openrouter})):
        assert error_of(model, reply).wait_s == pytest.approx(86_400, rel=0.05)


@pytest.mark.parametrize(
    ("provider", "address", "protocol"),
    [
        ("azure", "https://box", "responses"),
        ("azure", "https://box/openai/v1/", "responses"),
        ("azure", "https://box/openai/deployments/a?api-version=1", "chat"),
        ("openai", "https://box.openai.azure.com/openai/v1", "responses"),
        ("openai", "https://box/openai/v1", "chat"),
    ],
)
def test_azures_v1_api_gets_responses(provider, address, protocol):
    assert locate(PROVIDERS[provider], address).protocol == protocol


def test_an_azure_model_with_a_parameter_that_responses_lacks_stays_on_chat():
    assert locate(PROVIDERS["azure"], "https://box", parameters={"seed": 1}).protocol == "chat"


def test_an_error_that_the_other_protocol_cures_names_the_setting(model):
    model.agent = fails(
        400, message="Function tools with reasoning_effort are not supported in /v1/chat/completions."
    )
    assert "set TACKROOM_OPENAI_API=responses" in str(take_turn().error)
    assert '"api: responses" in the agent\'s catalog entry' in str(take_turn(api="chat").error)

    os.environ |= {"AZURE_OPENAI_ENDPOINT": model.url, "AZURE_OPENAI_API_KEY": model.key}
    model.agent = fails(400, message="This model is not supported by Responses API.")
    assert "set TACKROOM_AZURE_API=chat" in str(take_turn(provider="azure").error)
    assert model.requests[-1].path == "/openai/v1/responses"

    model.agent = fails(400)
    assert "TACKROOM" not in str(take_turn().error)
