import os

import pytest

from harnesses_app.lib.errors import UserError
from harnesses_app.runtime.providers.choice import parse_model
from harnesses_app.runtime.providers.prices import find_listing
from harnesses_app.runtime.providers.table import PROVIDERS, locate
from harnesses_app.runtime.usage import Usage
from tests.support.turns import take_turn


@pytest.mark.parametrize(
    ("provider", "written", "url"),
    [
        ("openai", "box:8000", "http://box:8000/v1"),
        ("openai", "https://box/v1/", "https://box/v1"),
        ("openai", "https://box/v1beta/openai/", "https://box/v1beta/openai"),
        ("ollama", "box", "http://box:11434/v1"),
        ("azure", "https://box", "https://box/openai/v1"),
        ("anthropic", "https://box", "https://box/v1"),
    ],
)
def test_addresses_are_completed(provider, written, url):
    assert locate(PROVIDERS[provider], written).url == url


def test_openai_itself_gets_responses_and_others_chat_unless_a_setting_says_otherwise():
    assert locate(PROVIDERS["openai"]).protocol == "responses"
    assert locate(PROVIDERS["openai"], "http://box").protocol == "chat"
    os.environ["TACKROOM_OPENAI_API"] = "chat"
    assert locate(PROVIDERS["openai"]).protocol == "chat"


def test_only_hosted_providers_need_a_key():
    assert "OPENAI_API_KEY" in locate(PROVIDERS["openai"]).missing_credentials
    assert "ANTHROPIC_API_KEY" in locate(PROVIDERS["anthropic"], "http://box").missing_credentials
    assert locate(PROVIDERS["openai"], "http://box").missing_credentials is None
    assert locate(PROVIDERS["ollama"]).missing_credentials is None


def test_an_azure_deployment_keeps_its_query_and_gets_its_header(model):
    take_turn(base_url=f"{model.url}/openai/deployments/prod-a?api-version=1")
    assert model.requests[0].path == "/openai/deployments/prod-a/chat/completions?api-version=1"
    assert model.requests[0].headers["api-key"] == model.key


def test_model_names():
    assert parse_model("local/Org/Model", PROVIDERS).name == "Org/Model"
    assert parse_model("small", PROVIDERS, "anthropic").label == "anthropic/small"
    assert parse_model("Qwen/Qwen3", PROVIDERS, "vllm").label == "vllm/Qwen/Qwen3"
    with pytest.raises(UserError, match='Did you mean "anthropic"'):
        parse_model("antropic/small", PROVIDERS)
    with pytest.raises(UserError, match="does not name a model"):
        parse_model("openai/", PROVIDERS)


@pytest.mark.parametrize(("provider", "name"), [("openai", "gpt-4o-mini"), ("google", "gemini-2.5-pro")])
@pytest.mark.parametrize("fresh", [1000, 300_000])
def test_prices_agree_with_the_price_list_also_from_the_cache(tmp_path, provider, name, fresh):
    import genai_prices

    theirs = genai_prices.Usage(input_tokens=fresh + 500, cache_read_tokens=500, output_tokens=70)
    expected = float(genai_prices.calc_price(theirs, name, provider_id=provider).total_price)
    for _ in range(2):
        assert find_listing(provider, name, tmp_path / "prices").price.of(
            Usage(fresh, 500, 0, 70)
        ) == pytest.approx(expected)
    assert find_listing(provider, "no-such-model", tmp_path / "prices").price is None
