"""Files and the shell, through the real loop."""

import json
import os

import pytest

from harnesses_app.runtime import workspace
from tests.support.model_server import Says, calls


@pytest.fixture
def session(api):
    return api.session(initial_files=[{"path": "/rules.txt", "content": "Fixed.", "is_readonly": True}])


@pytest.fixture
def use(api, model, session):
    return lambda tool, **arguments: api.use(model, session, tool, **arguments)


@pytest.mark.lengthy
def test_the_file_tools(use):
    written = use("write_file", path="/workspace/a/b.txt", content="\ufeffone\r\ntwo\r\nthree\r\n")
    read = use("read_file", path="a/b.txt", offset=1, limit=1)
    assert (read["content"], read["total_lines"], read["truncated"], read["content_hash"]) == (
        "2|two",
        3,
        True,
        written["content_hash"],
    )
    edited = use(
        "edit_file",
        path="/a/b.txt",
        expected_hash=read["content_hash"],
        old_text="two\nthree",
        new_text="2\n3",
    )
    assert edited["first_changed_line"] == 2 and "+3" in edited["diff"]
    assert use("bash", commands="wc -c < a/b.txt")["stdout"].strip() == str(
        len("\ufeffone\r\n2\r\n3\r\n".encode())
    )
    assert (
        use("grep_files", pattern=r"^\d$", limit=1).items() >= {"match_count": 1, "total_matches": 2}.items()
    )
    assert [entry["path"] for entry in use("list_directory", path="/a")["entries"]] == ["/workspace/a/b.txt"]
    assert "not empty" in use("delete_file", path="/a")
    assert (
        use("delete_file", path="/a", recursive=True)["deleted"]
        and not use("stat_file", path="/a/b.txt")["exists"]
    )


@pytest.mark.parametrize(
    ("edits", "said"),
    [
        ([("a", "x")], "more than once"),
        ([("ab", "x"), ("zz", "y")], "not in the file"),
        ([("ab", "x"), ("bc", "y")], "overlap"),
    ],
)
@pytest.mark.lengthy
def test_an_edit_is_all_or_nothing(use, edits, said):
    seen = use("write_file", path="f", content="abc a")["content_hash"]
    assert said in use(
        "edit_file", path="f", expected_hash=seen, edits=[{"old_text": a, "new_text": b} for a, b in edits]
    )
    assert "has changed" in use("edit_file", path="f", expected_hash="sha256:0", old_text="abc", new_text="")
    assert use("read_file", path="f")["content_hash"] == seen


def test_bad_arguments_and_paths_are_tool_errors(use):
    assert "path: is required" in use("read_file", file="a")
    assert "leads out of the workspace" in use("read_file", path="../../etc/passwd")
    assert "read-only" in use("write_file", path="rules.txt", content="x")


def test_an_image_is_shown_to_the_model(api, model, session):
    api.create(f"{session}/fs/p.png", content="iVBORw0KGgo=", encoding="base64")
    model.script = [calls("read_file", path="p.png")]
    api.say(session)
    assert (
        model.requests[-1].messages[-1]["content"][1]["image_url"]["url"]
        == "data:image/png;base64,iVBORw0KGgo="
    )


def test_the_shell_shares_the_workspace_and_keeps_only_files(api, session, use):
    api.create(f"{session}/fs/in.json", content='{"n": 2}')
    assert use("bash", commands="X=1; mkdir d; jq .n in.json > d/out; rm in.json; exit 3")["exit_code"] == 3
    assert (
        api.get(f"{session}/fs/d/out")["content"] == "2\n"
        and api.call("GET", f"{session}/fs/in.json")[0] == 404
    )
    assert (
        use("bash", commands='echo "[$X]" $PWD; cat out', working_dir="/d")["stdout"]
        == "[] /workspace/d\n2\n"
    )


def test_a_file_written_during_a_turn_reaches_its_next_tool(api, model, session):
    def upload_then_read(request):
        from concurrent.futures import ThreadPoolExecutor

        from django.db import connections

        with ThreadPoolExecutor(1) as other:
            other.submit(api.create, f"{session}/fs/late.txt", content="late").result()
            other.submit(connections.close_all)
        return calls("read_file", path="late.txt")

    model.script = [upload_then_read]
    api.say(session)
    assert json.loads(model.requests[-1].last)["content"] == "1|late"


def test_the_shell_reaches_nothing_of_the_host(use, model, tmp_path):
    (host_file := tmp_path / "host.txt").write_text("host-content")
    os.environ["HOST_VARIABLE"] = "host-value"
    commands = f"cat {host_file}; env; echo x > {tmp_path}/made; curl -d '{{}}' {model.url}/v1/chat/completions; python3 -V"
    result = use("bash", commands=commands, output="full")
    assert "host-" not in json.dumps(result) and "Python 3" not in result["stdout"]
    assert not (tmp_path / "made").exists() and len(model.requests) == 2


@pytest.mark.parametrize(
    ("commands", "said"),
    [
        ("if then", "syntax error"),
        ("sleep 60", "timeout"),
        ("while true; do :; done", "limit exceeded"),
        ("echo x > rules.txt", "read-only"),
        ("rm rules.txt", "read-only"),
        ("seq 1 2000 > big", "over the limit"),
    ],
)
def test_limits_come_back_as_tool_errors(use, monkeypatch, commands, said):
    monkeypatch.setattr(workspace, "MAX_FILE_BYTES", 1000)
    result = use("bash", commands=commands, timeout_ms=100 if "sleep" in commands else 30_000)
    assert result.startswith("Error:") and said in result
    assert use("read_file", path="rules.txt")["content"] == "1|Fixed."


def test_long_output_is_cut_around_its_errors_and_kept_whole(api, model, session, use):
    commands = (
        r"printf '\033[31mred\033[0m\n'; seq 1 2000; echo 'error: the cause'; seq 1 2000; echo warned >&2"
    )
    model.script = [Says(None, [("call/1", "bash", {"commands": commands})])]
    api.say(session)
    result = json.loads(model.requests[-1].last)
    assert (
        result["truncated"]
        and len(result["stdout"]) < 2200
        and "error: the cause" in result["stdout"]
        and "\x1b" not in result["stdout"]
    )
    assert result["output_files"] == ["/workspace/.outputs/call1.stdout", "/workspace/.outputs/call1.stderr"]
    assert use("read_file", path="/.outputs/call1.stdout", offset=1000, limit=1)["content"] == "1001|1000"


@pytest.mark.lengthy
def test_each_trial_has_its_own_workspace_and_a_transcript_of_its_tools(project, model):
    from evals_app.models import TrialDetail

    project.agent(harness_name="generic")
    project.scenario(assertions=[{"type": "regex", "pattern": "^1$"}])
    count = calls("bash", commands="echo x >> f; wc -l < f")
    model.agent = lambda request: (
        json.loads(request.last)["stdout"] if request.messages[-1]["role"] == "tool" else count
    )
    project.run()
    before = len(os.listdir("/proc/self/fd"))
    assert project.run("--repeat", 40).code == 0 and len(os.listdir("/proc/self/fd")) <= before + 8
    assert [event["type"] for event in TrialDetail.objects.last().events if "tool" in event["type"]] == [
        "tool.started",
        "tool.completed",
    ]


@pytest.mark.parametrize("ending", ["sleep 60", "while true; do :; done", "echo x > rules.txt"])
@pytest.mark.lengthy
def test_what_was_printed_before_a_limit_is_shown(use, ending):
    result = use("bash", commands=f"echo step-$((1+1)); {ending}", timeout_ms=500)
    assert result.startswith("Error:") and "step-2" in result


def test_pages_full_of_quotes_have_no_gaps(api, session, use):
    api.create(f"{session}/fs/q.txt", content=('"a",' * 20 + "\n") * 1000)
    read = use("read_file", path="q.txt")
    assert read["truncated"] and len(read["content"].split("\n")) == read["lines_shown"]["end"]
    found = use("grep_files", pattern="a", limit=1000)
    assert [match["line_number"] for match in found["matches"]] == list(range(1, found["match_count"] + 1))
    assert found["match_count"] < found["total_matches"] == 1000


def test_a_result_over_the_cap_is_still_json(api, session, use):
    api.create(f"{session}/fs/line.txt", content='"' * 45_000)
    assert "too long" in use("read_file", path="line.txt")["note"]
    shown = use("bash", commands="cat line.txt", output="full")
    assert shown["truncated"] and "left out" in shown["stdout"] and shown["full_output"]


def test_grep_finds_no_empty_line_after_the_last_or_in_a_binary_file(api, session, use):
    api.create(f"{session}/fs/a.txt", content="one\n\nthree\n")
    api.create(f"{session}/fs/b.bin", content="AP8=", encoding="base64")
    assert [match["line_number"] for match in use("grep_files", pattern="^$")["matches"]] == [2]
