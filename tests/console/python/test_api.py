"""The Python API, with its real child process."""

import asyncio
import gc
import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import tackroom
from tests.support.model_server import hangs
from tests.support.project import ROOT, finish
from tests.support.waiting import wait_for

OWN_AGENT = {"type": "deterministic", "model": None, "entrypoint": "desk:answer"}


def process_state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return dict(os.environ), list(sys.path), gc.get_threshold(), handlers, sys.stdout, sys.modules["console"]


def test_it_works_in_a_running_loop_and_changes_nothing_in_the_process(processes, model, capsys):
    processes.scenario()
    processes.write(".env", "TACKROOM_MODEL=openai/other\nSET_BY_FILE=1")

    async def notebook_cell():
        before = process_state()
        result = tackroom.run("harnesses", model="openai/chosen", repeat=2)
        assert process_state() == before
        return result

    result = asyncio.run(notebook_cell())
    assert (result.exit_code, result.passed, len(result.results)) == (0, 2, 2)
    assert [request.body["model"] for request in model.asked] == ["chosen"] * 2
    printed = capsys.readouterr()
    assert printed.out == "" and "PASSED: 2 passed" in printed.err


def test_bad_files_raise_with_the_commands_message(processes, model, capsys):
    processes.scenario(text="description: Hello\nasertions: []")
    with pytest.raises(
        tackroom.UsageError, match=r"^the files have 1 error.*\nharnesses/clerk/scenarios/ask.yaml:2:"
    ):
        tackroom.run(quiet=True)
    assert not model.requests and capsys.readouterr().err == ""


def test_the_callers_agent_is_found_and_its_files_hide_nothing_of_ours(processes, python):
    processes.agent(**OWN_AGENT)
    processes.scenario()
    for name in ("src/console/__init__.py", "yaml.py", "django.py"):
        processes.write(name, "raise SystemExit('the wrong module')")
    agent = """
        import os, threading, time

        def chatter():
            while True:
                print("{ chatter")
                time.sleep(0.001)

        def answer(text):
            os.write(1, b"x" * 200_000)
            threading.Thread(target=chatter, daemon=True).start()
            return "yes"
    """
    processes.write("src/desk.py", agent)
    processes.write(
        "check.py", "import sys, tackroom\nsys.path.insert(0, 'src')\nprint(tackroom.run().summary)"
    )
    ran = python.run("check.py")
    assert ran.out.startswith("PASSED: 1 pass"), ran.err[-2000:]
    assert ran.err.count("x") >= 200_000


@pytest.mark.parametrize(
    "number", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)], ids=["ctrl-c", "killed"]
)
def test_the_run_stops_with_its_caller_and_can_be_resumed(processes, python, model, tmp_path, number):
    processes.matrix(3)
    model.script = ["yes", hangs()]
    (temporary := tmp_path / "temporary").mkdir()
    # A shell starts background jobs with SIGINT ignored, and their children inherit that.
    script = "import signal, tackroom; signal.signal(2, signal.default_int_handler)"
    caller = python.start("-c", f"{script}; tackroom.run(concurrency=1, quiet=True)", TMPDIR=str(temporary))
    wait_for(lambda: len(model.asked) == 2)
    caller.send_signal(number)
    ended = finish(caller)
    if number == signal.SIGINT:
        assert "To go on: tackroom runs resume" in ended.err and ended.err.endswith("KeyboardInterrupt\n")
    wait_for(lambda: list(processes.folder.glob("harness_runs/*.json")) and not model.in_flight)
    assert list(temporary.iterdir()) == []
    assert processes.process("runs", "resume", "last").code == 0
    assert len(model.asked) == 4


@pytest.mark.slow
def test_cancelling_a_task_stops_its_comparison(processes, model):
    processes.scenario()
    model.agent = hangs()

    async def cancel_it():
        task = asyncio.create_task(tackroom.compare_async(baseline="model=openai/a"))
        await asyncio.to_thread(wait_for, lambda: model.in_flight)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        wait_for(lambda: not model.in_flight)
        model.agent = "yes"
        return await tackroom.compare_async(resume="last")

    assert asyncio.run(cancel_it()).verdict == "no_difference_found"


@pytest.mark.slow
def test_calls_from_threads_are_separate_runs(processes, model):
    processes.scenario()
    model.agent = lambda request: request.body["model"]
    with ThreadPoolExecutor() as pool:
        good, bad = pool.map(lambda name: tackroom.run(model=name, repeat=3), ["openai/yes", "openai/no"])
    assert (good.exit_code, bad.exit_code) == (0, 1)
    assert tackroom.compare(baseline=good, candidate=bad).regressed == ["ask"]


@pytest.mark.slow
def test_a_process_that_dies_is_an_exception_and_not_a_result(processes):
    processes.agent(**OWN_AGENT)
    processes.scenario()
    processes.write("desk.py", "import os\ndef answer(text): os._exit(0)")
    with pytest.raises(tackroom.Error, match="exited with code 0, and gave no result"):
        tackroom.run()


@pytest.mark.slow
def test_another_django_project_keeps_its_settings(processes, python):
    processes.scenario()
    assert python.run("-m", "django", "startproject", "shop", ".").code == 0
    script = (
        "import tackroom; from django.conf import settings; from django.apps import apps; "
        "print(tackroom.run().exit_code, settings.ROOT_URLCONF, apps.is_installed('evals_app'))"
    )
    assert python.run("manage.py", "shell", "-v0", "-c", script).out == "0 shop.urls False\n"


def test_the_module_is_the_command(processes, python):
    processes.write("console/__init__.py", "raise SystemExit('the wrong module')")
    assert python.run("-m", "tackroom", "--help").out.startswith("usage: tackroom COMMAND")


@pytest.mark.slow
def test_the_examples_in_the_manual_work(processes, python, model):
    processes.scenario()
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    processes.write("examples.txt", "\n".join(blocks))
    script = (
        "import ast, asyncio; text = open('examples.txt').read(); "
        "asyncio.run(eval(compile(text, 'manual', 'exec', ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)))"
    )
    ran = python.run("-c", script)
    assert ran.code == 0, ran.err
