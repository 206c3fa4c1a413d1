"""Packs with code checks: validating them, running them everywhere, and who may send them."""

import json
import os
import shutil

import pytest

from evals_app.packs.discovery import Sources
from evals_app.packs.loader import load_pack
from evals_app.stored_packs.watcher import FileWatcher
from evals_app.trials.snapshot import Snapshot
from harnesses_app.runtime.providers.choice import ModelChoice
from tests.support.api import zipped
from tests.support.model_server import calls

PYTHON = {"type": "python", "entrypoint": "checks:check"}
COMMAND = {"type": "command", "run": ["sh", "check.sh"]}
SAYS_YES = "def check(answer):\n    return answer == 'yes'\n"
CHECKS = "harnesses/clerk/checks.py"


def with_check(project, code=SAYS_YES, check=PYTHON, **fields):
    project.write(CHECKS, code)
    project.scenario(**{"assertions": [check]} | fields)


@pytest.mark.parametrize(
    ("code", "check", "complaint"),
    [
        (SAYS_YES, PYTHON | {"entrypoint": "cheks:check"}, 'ask.yaml:4: there is no module "cheks"'),
        (SAYS_YES, PYTHON | {"entrypoint": "checks:chek"}, 'has no function "chek". Did you mean "check"?'),
        (SAYS_YES, PYTHON | {"entrypoint": "checks.py:check"}, "must be module:function"),
        ("\ndef check(answer):\n    pass\nreturn 1\n", PYTHON, "checks.py:3: invalid Python"),
        ("import broken\n" + SAYS_YES, PYTHON, "broken.py:1: invalid Python"),
        ("def check(output): ...", PYTHON, 'checks.py:1: check needs an argument "output"'),
        ("def check(): ...", PYTHON, "checks.py:1: check names nothing"),
        ("def check(answer, **rest): ...", PYTHON, "**rest stays empty"),
        (SAYS_YES, PYTHON | {"include": ["data"]}, '"data" was not found'),
        (SAYS_YES, PYTHON | {"include": [".env"]}, "runs cannot store it"),
        (SAYS_YES, PYTHON | {"min_score": 80}, "at most 1"),
        (SAYS_YES, PYTHON | {"min_score": 0}, "no score can fail it"),
        ("", COMMAND, 'ask.yaml:4: "check.sh" was not found'),
        ("", COMMAND | {"run": ["sh", "../check.sh"]}, "runs cannot store it"),
        ("", COMMAND | {"run": ["sh", "broken.py"]}, "broken.py:1: invalid Python"),
        ("", COMMAND | {"run": ["checks.py"]}, 'Write "./checks.py"'),
        ("", COMMAND | {"run": ["node check.js"]}, "no shell splits"),
        ("", COMMAND | {"run": [""]}, "the program is blank"),
        ("", COMMAND | {"run": ["no-such-program"]}, "Install it"),
    ],
)
def test_validate_finds_mistakes(files, code, check, complaint):
    files.write("harnesses/clerk/broken.py", "def (")
    with_check(files, code, check)
    outcome = files.tackroom("validate", "--strict")
    assert outcome.code == 2 and complaint in outcome.err


def test_validate_runs_no_code(files, tmp_path):
    files.write("harnesses/clerk/check.sh", f"touch {tmp_path}/ran; echo true")
    code = f"open({str(tmp_path / 'ran')!r}, 'w')\ndef check(answer):\n    return True\n"
    with_check(files, code, {"type": "any_of", "assertions": [PYTHON, COMMAND]})
    assert files.tackroom("validate", "--strict").code == 0 and not (tmp_path / "ran").exists()


@pytest.mark.lengthy
def test_inputs_that_only_code_reads(project):
    project.write(
        "harnesses/clerk/rows.jsonl", '{"words": ["yes"], "note": "a"}\n{"words": ["no"], "note": "b"}\n'
    )
    project.write("harnesses/clerk/rows.csv", "word;note\nyes;a\nno;b\n")
    project.scenario("table", assertions=[PYTHON], inputs={"matrix_file": "../rows.csv", "topic": "Bikes"})
    code = "def check(answer, inputs):\n    return [answer] == inputs.get('words', [inputs.get('word')])\n"
    with_check(project, code, inputs={"matrix_file": "../rows.jsonl"})
    assert [outcome for outcome, _ in project.run("--strict").endings] == ["pass", "fail"] * 2
    project.write(CHECKS, SAYS_YES)
    assert '"note" never reaches the model' in project.tackroom("validate", "--strict").err


@pytest.mark.parametrize("backend", ["inprocess", pytest.param("subprocess", marks=pytest.mark.system)])
def test_a_check_sees_the_conversation_its_calls_and_its_files(project, model, tmp_path, backend):
    project.agent(harness_name="generic")
    code = f"""
        import json

        def check(answer, messages, tool_calls, files):
            print(json.dumps([answer, messages, tool_calls, files]), file=open({str(tmp_path / "seen")!r}, "a"))
            return True
        """
    with_check(project, code, turns=[{"say": "Again.", "assertions": [PYTHON]}])
    model.script = [calls("write_file", path="notes/a.txt", content="hi"), "one", "two"]
    assert project.run("--harness-backend", backend).code == 0
    of_turn, (answer, messages, tool_calls, files) = map(
        json.loads, (tmp_path / "seen").read_text().splitlines()
    )
    assert (answer, files) == ("two", {"notes/a.txt": "hi"})
    assert messages[:-1] == model.requests[-1].body["messages"][1:]
    assert messages[-1] == {"role": "assistant", "content": "two"}
    arguments = {"path": "notes/a.txt", "content": "hi"}
    assert tool_calls == [
        {"name": "write_file", "arguments": arguments, "result": messages[2]["content"], "is_error": False}
    ]
    assert of_turn == [answer, messages, [], files]


def test_two_packs_each_have_their_own_module_and_prints_go_nowhere(project):
    for agent, verdict in (("clerk", True), ("cook", False)):
        project.write(
            f"harnesses/{agent}/checks.py", f"def check(answer):\n    print(1)\n    return {verdict}\n"
        )
        project.scenario(agent=agent, assertions=[PYTHON | {"name": "tone"}])
    assert [result["scores"] for result in project.run().results] == [{"tone": 1}, {"tone": 0}]


@pytest.mark.system
def test_retry_uses_the_stored_code_and_regrade_the_current(project, model):
    with_check(project, "import os\ndef check(answer):\n    return os.environ['VERDICT'] == answer\n")
    first = project.run()
    assert (first.code, first.endings) == (3, [("error", "check_error")])
    project.write(CHECKS, "def check(answer):\n    return False\n")
    os.environ["VERDICT"] = "yes"
    assert project.tackroom("runs", "retry", "last").code == 0
    assert project.tackroom("runs", "regrade", "last").code == 1 and len(model.requests) == 1
    project.write(CHECKS, "def check(files):\n    return not files\n")
    regraded = project.tackroom("runs", "regrade", first.json["run_id"], "--json")
    assert regraded.endings == [("error", "not_recorded")]


def test_an_own_agent_has_no_tool_calls_to_check(project):
    project.write("shop_agent.py", "def reply(text):\n    return 'yes'\n")
    project.agent(type="deterministic", model=None, entrypoint="shop_agent:reply")
    with_check(project, "def check(tool_calls):\n    return not tool_calls\n")
    refused = project.tackroom("run")
    assert refused.code == 2 and '"tool_calls" cannot work here' in refused.err
    project.write(CHECKS, "check = lambda tool_calls: not tool_calls\n")
    assert project.run().endings == [("error", "check_error")]


def digest(files, reference=None):
    (case,) = load_pack(files.folder / "harnesses/clerk").pack.cases()
    scenario = case.scenario.model_copy(update={"reference": reference})
    snapshot = Snapshot.model_construct(layers=[], model=ModelChoice.model_construct())
    return snapshot.checks_digest(case.pack.cases_of(scenario)[0], use_judge=False)


def test_the_digest_follows_what_the_check_is_given_and_nothing_else(files):
    code = "import words\n\ndef check(answer):\n    return answer in open('words.txt').read()\n"
    files.write("harnesses/clerk/words.py", "")
    files.write("harnesses/clerk/words.txt", "yes")
    with_check(files, code)
    seen = [digest(files)]
    files.write("harnesses/clerk/other.py", "")
    files.write("harnesses/clerk/README.md", "Notes")
    with_check(files, code.replace("\n", "\r\n").encode(), inputs={"size": "1"})
    assert digest(files, "4") == seen[0]
    for name, content in [
        ("words.py", "A = 1"),
        ("words.txt", "no"),
        ("checks.py", "def check(inputs, reference): ..."),
    ]:
        files.write(f"harnesses/clerk/{name}", content)
        seen.append(digest(files))
    files.scenario(assertions=[PYTHON], inputs={"size": "2"})
    seen += [digest(files), digest(files, "4")]
    assert len(set(seen)) == 6


def test_hidden_files_are_not_stored(files):
    files.write("harnesses/clerk/.env", "KEY=hush")
    with_check(files, "SETTINGS = '.env'\n" + SAYS_YES, PYTHON | {"include": ["."]})
    texts = load_pack(files.folder / "harnesses/clerk").pack.texts.values()
    assert any("SETTINGS" in text for text in texts) and not any("hush" in text for text in texts)


@pytest.mark.lengthy
def test_a_worker_runs_the_synced_code_without_the_files(api, files):
    files.write("rules.py", "WORD = 'yes'\n")
    with_check(files, "import rules\ndef check(answer):\n    return answer == rules.WORD\n")
    api.sync()
    first = api.run()
    files.write("rules.py", "WORD = 'no'\n")
    api.sync()
    second = api.run()
    shutil.rmtree(files.folder / "harnesses")
    (files.folder / "rules.py").unlink()
    assert (api.finish(first)["passed"], api.finish(second)["failed"]) == (1, 1)


def test_the_server_follows_a_module_in_the_working_directory(api, files, settings):
    files.write("checks.py", SAYS_YES)
    files.scenario(assertions=[PYTHON])
    watcher = FileWatcher(settings.DEFAULT_ORGANISATION_ID, Sources())
    watcher.sync_files()
    watcher.sync_files()
    files.write("checks.py", "def check(answer):\n    return False\n")
    watcher.sync_files()
    assert api.finish(api.run())["failed"] == 1


PLACES = {
    "scenario": lambda check: {"assertions": [check]},
    "any_of": lambda check: {
        "assertions": [{"type": "any_of", "assertions": [{"type": "json_parse"}, check]}]
    },
    "turn": lambda check: {"turns": [{"say": "Again.", "assertions": [check]}]},
    "variant": lambda check: {"inputs": {"matrix": [{"assertions": [check]}]}},
    "cell": lambda check: {"inputs": {"matrix_file": "../rows.tsv"}},
}


@pytest.mark.parametrize("check", [PYTHON, COMMAND], ids=["python", "command"])
@pytest.mark.parametrize("place", PLACES)
def test_only_the_operators_files_can_name_code(api, files, place, check):
    folder = files.folder / "harnesses/clerk"
    files.write(CHECKS, SAYS_YES)
    files.write("harnesses/clerk/check.sh", "echo true")
    files.write("harnesses/clerk/rows.tsv", f"label\tassertions\na\t{json.dumps([check])}\n")
    files.scenario(**PLACES[place](check))
    api.sync()
    archive = zipped(
        {str(path.relative_to(folder.parent)): path.read_bytes() for path in folder.rglob("*.*")}
    )
    upload = api.expect(400, "POST", "/packs", archive, **{"Content-Type": "application/zip"})
    assert "an uploaded pack cannot run code" in json.dumps(upload)
    sent = {"submissions": [{"pack": load_pack(folder).pack.model_dump(exclude_defaults=True)}]}
    sides = {"baseline": "current", "candidate": "model=openai/other"}
    for path, body in (("/runs", sent), ("/comparisons", sent | sides)):
        assert "only from its operator's own files" in api.expect(403, "POST", path, body)["error"]["message"]
    assert api.get("/runs")["data"] == []


def test_code_is_not_sent_to_a_server(project, model):
    with_check(project)
    outcome = project.tackroom("run", "--server", model.url)
    assert outcome.code == 2 and "runs publish" in outcome.err and model.requests == []


def test_a_published_run_may_hold_code_and_is_never_run(serve, processes, new_home):
    with_check(processes, "def check(answer):\n    return None\n")
    server, home = serve(), {"TACKROOM_HOME": new_home("other-home")}
    run_id = processes.process("run", "--json", **home).json["run_id"]
    published = processes.process("runs", "publish", "last", "--server", server.url, **home)
    assert published.code == 0, published.err
    assert server.get(f"/runs/{run_id}/report")["results"][0]["error_code"] == "check_bad_reply"
    assert "history only" in server.expect(409, "POST", f"/runs/{run_id}/retry")["error"]["message"]


def test_a_health_profile_cannot_name_code(files):
    files.agent()
    files.write("agent_harnesses/own.yaml", {"smoke": {"description": "Hello"}, "assertions": [PYTHON]})
    outcome = files.tackroom("health", "--harness-profile", "own")
    assert outcome.code == 2 and "a profile cannot run code" in outcome.err
