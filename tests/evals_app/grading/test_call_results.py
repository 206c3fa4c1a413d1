from evals_app.grading.evidence import Evidence
from evals_app.grading.user_code.values import read_values
from evals_app.trials.opening import history_events
from harnesses_app.runtime.messages import Message, ToolCall


def test_a_code_check_gets_each_result_of_calls_that_share_an_id():
    unrun, first, second = (ToolCall("same", name, {}) for name in ("unrun", "find", "refund"))
    messages = [
        Message("agent", tool_calls=(unrun,)),
        Message("agent", tool_calls=(first, second)),
        Message("tool_result", "Found.", answers=first),
        Message("tool_result", "Refused.", answers=second, is_error=True),
    ]
    events = [{"type": kind, "data": data} for kind, data in history_events(messages)]
    calls = read_values(["tool_calls"], Evidence("", events=events))["tool_calls"]
    assert [(call["name"], call["result"], call["is_error"]) for call in calls] == [
        ("unrun", None, False),
        ("find", "Found.", False),
        ("refund", "Refused.", True),
    ]
