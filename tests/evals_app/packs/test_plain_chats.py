import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evals_app.packs.recordings.from_trace import import_trace
from evals_app.packs.recordings.trace_files import read_record


def said(text):
    return [(message.role, message.text) for message in read_record(text, "Text").messages]


@pytest.mark.parametrize(
    "text",
    [
        "User: Hi\nthere\nAssistant: Hello",
        "**User:** Hi\nthere\n\n**Assistant**: Hello\n",
        "[10:31] Customer: Hi\nthere\n[10:32 PM] Agent: Hello",
        "You said:\nHi\nthere\nChatGPT said:\nHello",
        "### HUMAN (12:01): Hi\nthere\n### AI:Hello",
        "```text\nuser: Hi\nthere\nassistant: Hello\n```",
        '```json\n[{"role": "user", "content": "Hi\\nthere"}, {"role": "assistant", "content": "Hello"}]\n```',
    ],
)
def test_a_conversation_is_read_as_people_copy_it(text):
    assert said(text) == [("user", "Hi\nthere"), ("agent", "Hello")]


def test_a_name_in_a_code_block_or_a_form_starts_no_message():
    text = "Fix this:\n```\nAssistant: x\n```\nCustomer: Ann\nSystem: Linux"
    assert said(f"User: {text}") == [("user", text)]


def test_what_is_left_out_or_may_be_the_answer_is_noted():
    first, second = read_record("Chat of Monday\nUser: Where?\nSam: In Oslo.", "Text").notes
    assert "1 line before" in first and '"Sam:" on line 3' in second


def test_the_command_reads_plain_text_too(tmp_path):
    (path := tmp_path / "chat.txt").write_text("System: Be brief.\nUser: A\nBot: B\nUser: C\nBot: D")
    fields = import_trace(path).fields
    assert [each["content"] for each in fields["history"]] == ["A", "B"] and fields["description"] == "C"


@settings(derandomize=True, max_examples=100)
@given(st.lists(st.text(st.sampled_from("xy:* \n{"), max_size=12).map(str.strip), min_size=1, max_size=4))
def test_every_message_is_read_back(texts):
    lines = [f"{('User', 'Assistant')[index % 2]}: {text}" for index, text in enumerate(texts)]
    assert [text for _, text in said("\n".join(lines))] == texts
