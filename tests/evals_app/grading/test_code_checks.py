"""`python` and `command` checks, read from files and run in real processes."""

import asyncio
import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from evals_app.grading.assertions import build_assertions
from evals_app.grading.evidence import Evidence, Services
from evals_app.grading.grader import run_checks
from evals_app.grading.user_code import functions
from evals_app.packs.loader import load_pack
from harnesses_app.runtime.providers.base import CallLog
from harnesses_app.runtime.providers.client import ClientPool
from tests.support.waiting import wait_for

PYTHON = {"type": "python", "entrypoint": "checks:check"}
COMMAND = {"type": "command", "run": ["sh", "check.sh"], "reads": ["answer"]}


def read(files, *checks):
    files.scenario(assertions=list(checks))
    source = load_pack(files.folder / "harnesses/clerk")
    assert source.problems.errors == []
    return source.pack


def grade(pack, *answers, **evidence):
    """The results of the pack's checks on each answer in turn, as one list."""

    async def run():
        assertions, checks = build_assertions(pack.scenarios[0].assertions), []
        async with ClientPool({}) as pool:
            blank = Evidence("", services=Services(pool, CallLog(), pack.texts), **evidence)
            for answer in answers or ["yes"]:
                checks += await run_checks(assertions, replace(blank, answer=answer))
        return checks

    return asyncio.run(run())


def python(files, code, *answers, settings=None, **evidence):
    files.write("harnesses/clerk/checks.py", code)
    return grade(read(files, PYTHON | (settings or {})), *answers, **evidence)


def command(files, script, **settings):
    files.write("harnesses/clerk/check.sh", script)
    (check,) = grade(read(files, COMMAND | settings))
    return check


def is_running(pid):
    """A process that has ended stays listed until its parent asks about it."""
    try:
        os.kill(pid, 0)
        stat = Path(f"/proc/{pid}/stat")
        return not stat.exists() or stat.read_text().split()[2] != "Z"
    except (ProcessLookupError, FileNotFoundError):
        return False


EVALUATES = "def check(answer):\n    return eval(answer)\n"


def test_each_form_of_reply(files):
    replies = ["True", "False", "{'pass': True, 'score': 0.2}", "{'pass': False, 'reason': 'too long'}"]
    assert [(c.passed, c.score, c.found, c.error_code) for c in python(files, EVALUATES, *replies)] == [
        (True, None, "a pass", None),
        (False, None, "a fail", None),
        (True, 0.2, "0.2", None),
        (False, None, "too long", None),
    ]


def test_min_score_and_pass_must_both_be_met(files):
    replies = [
        "0.5",
        "1",
        "0.49",
        "{'score': 0.7}",
        "{'pass': True, 'score': 0.1}",
        "{'pass': False, 'score': 1}",
    ]
    checks = python(files, EVALUATES, *replies, settings={"min_score": 0.5})
    assert [check.passed for check in checks] == [True, True, False, True, False, False]
    assert not any(check.error_code for check in checks)


@pytest.mark.parametrize("settings", [{}, {"not": True}, {"min_score": 0.5}])
def test_an_ambiguous_reply_is_an_error(files, settings):
    replies = ["None", "'true'", "[True]", "{}", "{'pass': 'false'}", "{'pass': 1}", "{'passed': True}"]
    replies += ["float('nan')", "1.5", "-1", "{'pass': True, 'score': 7}", "{'pass': True, 'score': True}"]
    replies += ["{'pass': True, 'error': 'x'}", "{'pass': True, 'reason': 3}", "(c for c in answer)", "{1}"]
    replies += ["{'pass': True, 'reason': 'x' * 2**21}"]
    replies += [] if "min_score" in settings else ["1", "0.9", "{'score': 1}"]
    for reply, check in zip(replies, python(files, EVALUATES, *replies, settings=settings), strict=True):
        assert (check.passed, check.error_code) == (False, "check_bad_reply"), reply
        assert "(checks.py:1)" in check.found


def test_assertions_fail_and_exceptions_are_errors_with_their_place(files):
    os.environ.update(PYTHONOPTIMIZE="1", SHOP_API_KEY="sk-0123456789")
    files.write("harnesses/clerk/lib/words.py", "def count(text):\n    return 1 / len(text)\n")
    code = """
        import os, sys
        from lib.words import count

        def check(answer):
            assert answer != "long", "it is too long"
            assert answer != "bare"
            if answer == "exit":
                sys.exit(0)
            if answer == "key":
                raise ValueError(os.environ["SHOP_API_KEY"])
            return count(answer) > 0
        """
    checks = python(files, code, "long", "bare", "exit", "key", "", "fine")
    assert [(check.error_code, check.found) for check in checks] == [
        (None, "it is too long (checks.py:5)"),
        (None, 'a failure of: assert answer != "bare" (checks.py:6)'),
        ("check_error", "checks:check raised SystemExit: 0 (checks.py:8)"),
        ("check_error", "checks:check raised ValueError: [secret] (checks.py:10)"),
        ("check_error", "checks:check raised ZeroDivisionError: division by zero (lib/words.py:2)"),
        (None, "a pass"),
    ]
    assert [check.passed for check in checks] == [False] * 5 + [True]


def test_an_assertion_during_the_import_is_an_error(files):
    (check,) = python(files, "assert False\n" + EVALUATES, settings={"not": True})
    assert check.error_code == "check_error" and "imported: AssertionError (checks.py:1)" in check.found


@pytest.mark.system
def test_a_loop_or_a_crash_costs_one_answer(files):
    code = """
        import ctypes, os, re

        def check(answer):
            if answer == "loop":
                re.match("(a+)+$", "a" * 100 + "b")
            if answer == "crash":
                ctypes.string_at(0)
            if answer == "exit":
                os._exit(0)
            return True
        """
    loop, crash, exited, fine = python(
        files, code, "loop", "crash", "exit", "fine", settings={"timeout_s": 1}
    )
    assert (loop.error_code, loop.found) == (
        "check_timeout",
        "checks:check did not finish within 1 s (checks.py:5)",
    )
    assert crash.error_code == "check_error" and "signal 11" in crash.found and "(checks.py:7)" in crash.found
    assert exited.error_code == "check_error" and "exited with code 0 (checks.py:3)" in exited.found
    assert fine.passed


@pytest.mark.system
def test_an_endless_import_is_tried_once(files, monkeypatch, tmp_path):
    monkeypatch.setattr(functions, "IMPORT_LIMIT_S", 1)
    code = (
        f"print(1, file=open({str(tmp_path / 'imports')!r}, 'a'), flush=True)\nwhile True: pass\n{EVALUATES}"
    )
    first, second = python(files, code, "True", "True")
    assert first.error_code == second.error_code == "check_timeout" and "(checks.py:2)" in first.found
    assert (tmp_path / "imports").read_text() == "1\n"


def test_one_interpreter_serves_many_answers_and_is_then_cleared_away(files):
    code = """
        import asyncio, os

        async def check(answer, /):
            print("noise")
            await asyncio.sleep(0)
            return {"pass": True, "reason": f"{os.getpid()} {id(asyncio.get_running_loop())} {os.getcwd()}"}
        """
    (found,) = {check.found for check in python(files, code, *["yes"] * 20)}
    pid, _, folder = found.split()
    assert not is_running(int(pid)) and not Path(folder).exists()


def test_a_decorated_function_gets_what_its_real_signature_names(files):
    files.write(
        "harnesses/clerk/rules.py",
        "def same(answer, reference, inputs):\n    return answer == reference + inputs['end']\n",
    )
    code = (
        "import functools, rules\ncheck = functools.wraps(rules.same)(lambda **named: rules.same(**named))\n"
    )
    checks = python(files, code, "4!", "5!", reference="4", inputs={"end": "!"})
    assert [(check.passed, check.error_code) for check in checks] == [(True, None), (False, None)]


@pytest.mark.parametrize(
    ("parameters", "evidence", "error_code", "complaint"),
    [
        ("output", {}, "check_error", 'needs an argument "output"'),
        ("**named", {}, "check_error", "names nothing to check"),
        ("reference", {}, "check_error", "this case has none"),
        ("tool_calls=()", {"is_own_agent": True}, "check_error", "sees only the answers"),
        ("files", {"is_own_agent": True}, "check_error", "sees only the answers"),
        ("messages", {}, "not_recorded", "no record"),
        ("tool_calls", {}, "not_recorded", "no record"),
        ("files", {}, "not_recorded", "no record"),
        ("answer, reference=None, limit=3", {}, None, "a pass"),
    ],
)
def test_an_argument_without_a_true_value_is_an_error(files, parameters, evidence, error_code, complaint):
    (check,) = python(files, f"check = lambda {parameters}: True\n", **evidence)
    assert check.error_code == error_code and complaint in check.found


def test_the_stored_files_are_used_and_not_those_on_disk(files):
    files.write("harnesses/clerk/data/words.txt", "a")
    files.write("harnesses/clerk/lists/more.lst", "b")
    files.write("harnesses/clerk/table.bin", b"\0\xffc")
    files.write("shop/__init__.py", "from .names import LETTER\n")
    files.write("shop/names.py", "LETTER = 'd'\n")
    code = """
        from pathlib import Path
        import shop

        HERE = Path(__file__).parent

        def check(answer):
            texts = [(HERE / "data" / "words.txt").read_text()]
            texts += [path.read_text() for path in HERE.glob("lists/*.lst")]
            texts += [Path("table" + ".bin").read_bytes()[2:].decode(), shop.LETTER]
            return answer == "".join(texts)
        """
    files.write("harnesses/clerk/checks.py", code)
    pack, incomplete = read(files, PYTHON | {"include": ["table.bin"]}), read(files, PYTHON)
    for name in ("shop/names.py", "harnesses/clerk/checks.py", "harnesses/clerk/data/words.txt"):
        (files.folder / name).unlink()
    assert grade(pack, "abcd")[0].passed
    assert 'list it under "include"' in grade(incomplete, "abcd")[0].found


def test_an_installed_module_must_be_the_one_that_was_read(files, tmp_path, monkeypatch):
    (module := tmp_path / "site/shop_rules/tone.py").parent.mkdir(parents=True)
    module.write_text(EVALUATES)
    monkeypatch.syspath_prepend(tmp_path / "site")
    os.environ["PYTHONPATH"] = str(tmp_path / "site")
    pack = read(files, PYTHON | {"entrypoint": "shop_rules.tone:check"})
    assert grade(pack, "True")[0].passed and "shop_rules" not in sys.modules
    module.write_text("def check(answer):\n    return True\n")
    assert "is not the installed code" in grade(pack, "True")[0].found


@pytest.mark.parametrize(
    ("script", "error_code", "found"),
    [
        ("echo true; echo noise >&2", None, "a pass"),
        ("""echo '{"pass": false, "score": 0.25, "reason": "rude"}'""", None, "0.25: rude"),
        ("echo true; echo broken >&2; exit 1", "check_error", "exited with code 1. It said: broken"),
        ("kill -9 $$", "check_error", "signal 9"),
        ("", "check_bad_reply", "wrote nothing"),
        ("echo starting; echo true", "check_bad_reply", '"starting true"'),
        ("""echo '{"pass": false, "pass": true}'""", "check_bad_reply", "Write one JSON value"),
        ("echo NaN", "check_bad_reply", "from 0 to 1"),
        ("echo 1", "check_bad_reply", "min_score"),
        ("yes", "check_bad_reply", "more than 1 MiB"),
    ],
)
def test_a_commands_reply(files, script, error_code, found):
    check = command(files, script)
    assert check.error_code == error_code and found in check.found
    assert check.passed == (found == "a pass")


@pytest.mark.parametrize(
    ("ending", "settings", "error_code"),
    [
        ("echo true", {}, None),
        pytest.param("wait", {"timeout_s": 1}, "check_timeout", marks=pytest.mark.system),
    ],
)
def test_a_commands_children_are_ended(files, tmp_path, ending, settings, error_code):
    check = command(files, f"sleep 600 &\necho $! > {tmp_path}/pid\n{ending}\n", **settings)
    assert check.error_code == error_code
    assert wait_for(lambda: not is_running(int((tmp_path / "pid").read_text())))


def test_a_command_gets_its_arguments_as_written_and_only_the_values_that_exist(files):
    script = f"""
        #!{sys.executable}
        import json, sys
        print(json.dumps({{"pass": True, "reason": json.dumps([sys.argv[1:], sorted(json.load(sys.stdin))])}}))
        """
    files.write("harnesses/clerk/check", script)
    pack = read(files, {"type": "command", "run": ["./check", "$HOME; a"]})
    events = [{"type": "input.message", "data": {"message": {"role": "user", "content": []}}}]
    (check,) = grade(pack, is_own_agent=True, events=events)
    assert json.loads(check.found) == [["$HOME; a"], ["answer", "inputs", "messages"]]


def test_a_command_need_not_read_a_long_answer(files):
    files.write("harnesses/clerk/check.sh", "echo true")
    assert grade(read(files, COMMAND), "long " * 500_000)[0].passed


def test_a_command_does_not_see_what_it_wrote_for_another_answer(files):
    files.write("harnesses/clerk/check.sh", "if [ -e mark ]; then echo false; else echo true; fi; touch mark")
    assert [check.passed for check in grade(read(files, COMMAND), "a", "b")] == [True, True]
