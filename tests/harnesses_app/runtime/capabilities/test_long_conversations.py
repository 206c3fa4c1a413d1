"""infinity_context and compaction."""

import json
import os
import random

import pytest

from harnesses_app.models import StoredModel
from tests.support.model_server import Raw, Says, calls, fails

WINDOW = 8000


@pytest.fixture
def session(api, settings):
    StoredModel.objects.create(
        org_id=settings.DEFAULT_ORGANISATION_ID, label="openai/tested", context_window=WINDOW
    )
    return api.session()


def is_summarising(request):
    return "Summarise this" in (request.system or "")


def strategies(api, session):
    return [event["data"]["strategy_used"] for event in api.events(session, "context.compacted")]


def check_every_request(model):
    for request in model.requests:
        assert len(json.dumps(request.body, ensure_ascii=False).encode()) / 4 <= WINDOW
        called = [call["id"] for message in request.messages for call in message.get("tool_calls", ())]
        assert called == [
            message["tool_call_id"] for message in request.messages if message.get("role") == "tool"
        ]


@pytest.mark.lengthy
def test_infinity_context_hides_old_messages_and_finds_them_again(api, model):
    window = {"ref": "infinity_context", "config": {"context_budget_tokens": 60, "min_recent_messages": 2}}
    session = api.session(harness_name="base", capabilities=[window])
    for text in ("filler " * 200 + "The gate code is 4711.", *["More talk."] * 5):
        api.say(session, text)
    assert (
        "4711" not in json.dumps(model.requests[-1].body)
        and "Not shown here" in model.requests[-1].messages[1]["content"]
    )
    (found,) = api.use(model, session, "query_history", query="GATE code")["messages"]
    assert found["index"] == 0 and found["content"].endswith("4711.")
    assert api.use(model, session, "query_history", message_range={"from": 2, "to": 4})["count"] == 2
    assert len(api.get(f"{session}/messages")["data"]) == 18


def test_masking_comes_first_and_is_enough_when_tool_results_are_the_bulk(api, model, session):
    model.script = [calls("bash", commands="seq 1 1200", output="normal") for _ in range(4)]
    api.say(session, "The request.")
    assert set(strategies(api, session)) == {"observation_masking"}
    assert [
        "no longer shown" in m["content"] for m in model.requests[-1].messages if m["role"] == "tool"
    ] == [True, True, False, False]
    check_every_request(model)


@pytest.mark.lengthy
def test_a_summary_is_made_once_and_kept(api, model, session):
    model.agent = lambda request: "The gist." if is_summarising(request) else "yes"
    for turn in range(16):
        api.say(session, f"Turn {turn}. " + "word " * 250)
    assert strategies(api, session) == [
        "summarization"
    ] and "[CONVERSATION_SUMMARY]\nThe gist." in json.dumps(model.requests[-1].messages).replace("\\n", "\n")
    assert "temperature" not in next(filter(is_summarising, model.requests)).body
    check_every_request(model)


@pytest.mark.parametrize("is_supported", [True, False])
@pytest.mark.lengthy
def test_native_compaction_comes_before_a_summary(api, model, session, is_supported):
    os.environ["TACKROOM_OPENAI_API"] = "responses"
    compacted = Raw(
        {
            "output": [{"type": "compaction", "encrypted_content": "opaque"}],
            "usage": {"input_tokens": 7, "output_tokens": 1},
        }
    )
    model.agent = lambda request: (
        (compacted if is_supported else fails(404)) if request.path.endswith("compact") else "yes"
    )
    for _ in range(16):
        api.say(session, "word " * 250)
    assert strategies(api, session) == ["native" if is_supported else "summarization"]
    assert (
        {"type": "compaction", "encrypted_content": "opaque"} in model.requests[-1].messages
    ) == is_supported
    assert api.get(session)["usage"]["input_tokens"] == 1600 + (7 if is_supported else 100)


def test_a_too_large_error_gets_one_more_compaction_and_one_more_try(api, model):
    session = api.session(harness_name="base", capabilities=["compaction"])
    for _ in range(3):
        api.say(session, "word " * 500)
    too_large = fails(400, code="context_length_exceeded")
    model.script = [too_large]
    assert api.say(session, "The request.")["type"] == "turn.completed"
    assert api.events(session, "context.compacting")[0]["data"]["reason"] == "request_too_large"
    model.script = [too_large, too_large, "unreached"]
    assert api.say(session, "The request.")["data"]["error_code"] == "context_too_large" and model.script == [
        "unreached"
    ]


def test_a_request_that_cannot_fit_is_not_sent_or_dropped(api, model, session):
    assert (
        api.say(session, "word " * 8000)["data"]["error_code"] == "context_too_large" and not model.requests
    )
    assert api.say(session, "A short one.")["type"] == "turn.completed"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.lengthy
def test_whatever_happens_the_request_stays_calls_keep_their_results_and_the_window_holds(
    api, model, session, seed
):
    chance = random.Random(seed)
    api.create(
        f"{session}/fs/.agents/skills/s/SKILL.md",
        content="---\nname: s\ndescription: d\n---\n" + "SKILL-TEXT " * 20,
    )
    numbers = iter(range(10**6))

    def agent(request):
        if is_summarising(request):
            return chance.choice(["gist " * 3000, fails(400)])
        if chance.random() < 0.15:
            return "word " * chance.choice([1, 300])
        sizes = chance.choices([5, 500, 9000], k=chance.randint(1, 3))
        return Says(
            None,
            [
                (f"c{next(numbers)}", "bash", {"commands": f"seq 1 {size}", "output": "full"})
                for size in sizes
            ],
        )

    model.script, model.agent = [calls("activate_skill", name="s")], agent
    for turn in range(6):
        start = len(model.requests)
        assert (
            api.say(session, f"REQUEST-{turn} " + "word " * chance.choice([1, 600]))["type"]
            == "turn.completed"
        )
        assert all(
            f"REQUEST-{turn}" in json.dumps(r.messages)
            for r in model.requests[start:]
            if not is_summarising(r)
        )
    assert "SKILL-TEXT" in json.dumps(model.requests[-1].messages) and "aggressive_trim" in "".join(
        strategies(api, session)
    )
    check_every_request(model)


def test_a_trials_transcript_records_its_compactions(project, model):
    from evals_app.models import TrialDetail

    project.agent(harness_name="generic", context_window=WINDOW)
    project.scenario()
    model.script = [calls("bash", commands="seq 1 9000", output="full")]
    assert project.run().code == 0
    assert "context.compacted" in [event["type"] for event in TrialDetail.objects.get().events]


@pytest.mark.lengthy
def test_a_call_too_long_for_the_window_is_shortened_so_that_it_is_not_made_again(api, model, session):
    model.script = [calls("write_file", path="long.txt", content="word " * 10_000)]
    assert api.say(session)["type"] == "turn.completed"
    assert json.loads(model.requests[-1].last)["size_bytes"] == 50_000
    check_every_request(model)


@pytest.mark.lengthy
def test_a_call_that_cannot_be_shortened_ends_the_turn(api, model, session):
    model.script = [calls("write_todos", todos=[0] * 20_000)]
    assert api.say(session)["data"]["error_code"] == "context_too_large"
    assert api.say(session)["type"] == "turn.completed"


def test_a_config_written_for_everruns_is_accepted(api):
    api.session(capabilities=[{"ref": "compaction", "config": {"memory_tiers": {"hot_messages": 5}}}])
