import pytest

from harnesses_app.runtime.providers.prices import Price
from tests.support.model_server import replies
from tests.support.turns import take_turn

pytestmark = pytest.mark.parametrize("streamed", [False, True])
ANSWERS = {
    "chat": {"choices": [{"message": {"content": "yes"}, "finish_reason": "stop"}]},
    "responses": {"output": []},
    "anthropic": {"content": [], "stop_reason": "end_turn"},
}
DOLLAR_A_TOKEN = Price.flat(1e6, 1e6)


def usage_of(model, protocol, reported, streamed, price=None):
    model.agent = replies(ANSWERS[protocol] | {"usage": reported})
    return take_turn(protocol, streamed=streamed, price=price).log.usage


@pytest.mark.parametrize(
    ("protocol", "read", "written"),
    [("chat", "prompt_tokens", "completion_tokens"), ("responses", "input_tokens", "output_tokens")],
)
@pytest.mark.parametrize(
    ("output", "reasoning", "total"),
    [
        pytest.param(100, None, 1100, id="only in the total"),
        pytest.param(100, 900, 1100, id="beside the output"),
        pytest.param(100, 900, None, id="with no total"),
        pytest.param(1000, 900, 1100, id="inside the output"),
    ],
)
def test_reasoning_is_billed_once(model, protocol, read, written, output, reasoning, total, streamed):
    reported = {
        read: 100,
        written: output,
        f"{written}_details": {"reasoning_tokens": reasoning},
        "total_tokens": total,
    }
    usage = usage_of(model, protocol, reported, streamed, DOLLAR_A_TOKEN)
    assert (usage.output_tokens, usage.reasoning_tokens, usage.cost_usd) == (1000, 900, 1100)


def test_claudes_thinking_tokens_are_part_of_its_output(model, streamed):
    reported = {"input_tokens": 1, "output_tokens": 50, "output_tokens_details": {"thinking_tokens": 40}}
    usage = usage_of(model, "anthropic", reported, streamed, DOLLAR_A_TOKEN)
    assert (usage.output_tokens, usage.reasoning_tokens, usage.cost_usd) == (50, 40, 51)


@pytest.mark.parametrize("protocol", ANSWERS)
@pytest.mark.parametrize(
    ("stated", "price", "cost"),
    [
        ({"cost": 0.25}, None, 0.25),
        ({"cost": 0.25, "cost_details": {"upstream_inference_cost": 0.25}}, DOLLAR_A_TOKEN, 0.25),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, None, 5.25),
        ({"cost": 0.25, "is_byok": True}, None, None),
        ({"cost": 0}, None, 0),
        ({"cost": 0}, DOLLAR_A_TOKEN, 7),
        ({"cost": -1}, None, None),
        ({"cost": {"total_cost": 1}}, None, None),
    ],
)
def test_a_cost_that_the_provider_states_is_used(model, protocol, stated, price, cost, streamed):
    reported = {"prompt_tokens": 7, "input_tokens": 7} | stated
    assert usage_of(model, protocol, reported, streamed, price).cost_usd == cost
