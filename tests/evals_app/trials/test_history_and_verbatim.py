"""Scenarios that start in the middle of a conversation, and those that are sent exactly as written."""

import json

import pytest

from evals_app.models import StoredPack
from evals_app.packs.discovery import Sources
from evals_app.stored_packs.watcher import FileWatcher
from tests.support.model_server import calls

CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"order": 7}'}}
HISTORY = [
    {"role": "user", "content": "Where is order 7?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "Parcel PX-12 is late."},
    {"role": "assistant", "content": "It is late."},
]
FIND = {"name": "find", "returns": "Nothing new."}
KIND = {"rubric": "Kind.", "min_score": 0.5}


def test_verbatim_adds_nothing_and_a_scenario_can_opt_out(project, model):
    project.write("harnesses/clerk/harness.yaml", {"verbatim": True})
    project.write("harnesses/clerk/note.txt", "A note.")
    project.scenario("a", description="  Say {word}.\n", inputs={"word": "yes"})
    project.scenario("b", description="Read.", fixtures=["../note.txt"])
    project.scenario("c", description="Usual.", verbatim=False)
    assert project.run("--strict", "--concurrency", 1).code == 0
    assert [each.last for each in model.asked] == [
        "  Say yes.\n",
        "Read.\n\nA note.",
        "Usual.\n\nExpected output: Useful output.",
    ]


def test_an_expected_output_that_nobody_would_see_is_reported(project):
    project.scenario(verbatim=True, expected_output="A list.")
    assert "only a judge is shown this" in project.tackroom("validate").err


@pytest.mark.parametrize("backend", ["inprocess", pytest.param("subprocess", marks=pytest.mark.system)])
def test_the_history_is_sent_before_the_description(project, model, backend):
    project.scenario(history=HISTORY, description="And now?", verbatim=True, tools=[FIND])
    assert project.run("--harness-backend", backend).code == 0
    _, *sent = model.asked[0].messages
    assert [each["role"] for each in sent] == ["user", "assistant", "tool", "assistant", "user"]
    assert json.loads(sent[1]["tool_calls"][0]["function"]["arguments"]) == {"order": 7}
    assert (sent[2]["tool_call_id"], sent[2]["content"], sent[4]["content"]) == (
        "c1",
        "Parcel PX-12 is late.",
        "And now?",
    )


def test_calls_in_the_history_are_not_the_agents_but_their_results_are_sources(project, model):
    checks = [
        {"type": "tool_called", "name": "find"},
        {"type": "max_tool_calls", "value": 0},
        {"type": "grounded", "pattern": r"PX-\d+"},
    ]
    project.scenario(history=HISTORY, tools=[FIND], assertions=checks, optional_eval=KIND)
    model.agent = "PX-12 is late."
    for outcome in (project.run(), project.tackroom("runs", "regrade", "last", "--harness-json")):
        assert [check["pass"] for check in outcome.result["assertion_results"]] == [False, True, True]
    (judged,) = model.judged
    assert "Parcel PX-12 is late." in judged.last and "## Tool calls" not in judged.last
    model.script = [calls("find")]
    assert [check["pass"] for check in project.run().result["assertion_results"]] == [True, False, True]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("h.json", "\ufeff" + json.dumps(HISTORY, indent="\t").replace("\n", "\r\n")),
        ("h.json", json.dumps({"model": "m", "messages": [{"role": "system", "content": "Old."}, *HISTORY]})),
        ("h.jsonl", "\n".join(map(json.dumps, HISTORY)) + "\n\n"),
        ("h.yaml", HISTORY),
    ],
)
def test_a_file_gives_the_same_request_as_a_list(project, model, name, content):
    project.scenario(history=HISTORY)
    project.run()
    project.write(f"harnesses/clerk/data/{name}", content.encode() if isinstance(content, str) else content)
    project.scenario(history=f"../data/{name}")
    outcome = project.run()
    assert model.asked[0].body == model.asked[1].body
    assert ("system messages are left out" in outcome.err) == ("Old." in str(content))


def test_a_changed_history_is_a_changed_task(project, model):
    project.scenario(history=HISTORY)
    project.run()
    project.scenario(history=[HISTORY[0], HISTORY[3]])
    assert project.tackroom("runs", "regrade", "last", "--harness-json").endings == [("skip", "task_changed")]


@pytest.mark.parametrize(
    ("messages", "said"),
    [
        (
            "  - {role: user, content: Hi}\n  - {role: robot, content: Hi}",
            "ask.yaml:4: in the history, message 2 has the role",
        ),
        ("  - {role: user, contnet: Hi}", 'message 1 has no "content"'),
        ("  - {role: tool, tool_call_id: x, content: Hi}", "the id of an earlier call"),
        (
            "  - {role: assistant, tool_calls: [{id: a, function: {name: find}}]}",
            'exactly one "tool" message',
        ),
        (
            "  - {role: user, content: [{type: image_url, image_url: {url: x}}]}",
            'only "fixtures" can hold one',
        ),
        ("  - Hello", 'is not a mapping with a "role"'),
        ("  user: Hello", "the messages are not a list"),
        ("  gone.json", '"gone.json" was not found'),
    ],
)
def test_a_history_that_could_not_be_sent_whole_is_refused(project, messages, said):
    project.scenario(
        text=f"description: Hi\nhistory:\n{messages}\nassertions: [{{type: equals, value: x}}]\n"
    )
    outcome = project.tackroom("validate")
    assert outcome.code == 2 and said in outcome.err


def test_a_server_follows_a_history_file_outside_its_folders(project, settings):
    project.scenario(history="../../../logs/chat.json")
    watcher = FileWatcher(settings.DEFAULT_ORGANISATION_ID, Sources())
    for messages in (HISTORY[:1], HISTORY):
        project.write("logs/chat.json", json.dumps(messages))
        watcher.sync_files()
        (scenario,) = StoredPack.objects.get().current.content["scenarios"]
        assert len(scenario["history"]) == len(messages)


def test_a_server_notices_when_a_missing_file_outside_its_folders_comes_back(project, settings):
    project.scenario(history="../../../logs/chat.json")
    file = project.write("logs/chat.json", json.dumps(HISTORY))
    watcher, states = FileWatcher(settings.DEFAULT_ORGANISATION_ID, Sources()), []
    for change in (lambda: None, file.unlink, lambda: file.write_text(json.dumps(HISTORY))):
        change()
        watcher.sync_files()
        watcher.sync_files()
        states.append(StoredPack.objects.get().is_broken)
    assert states == [False, True, False]
