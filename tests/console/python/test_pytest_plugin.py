"""Real pytest sessions with --tackroom."""

import os
import re
import signal
from xml.etree import ElementTree

import pytest

from tests.support.model_server import Says, fails, hangs
from tests.support.project import finish
from tests.support.waiting import wait_for

WITH_PACKS = ("--tackroom", "harnesses")
ASK = "harnesses/clerk/scenarios/ask.yaml"
XDIST = ("-p", "xdist", "-n2")


def outcomes(ran):
    """By each test's name, the word that pytest's summary gives it."""
    found = re.findall(r"^(PASSED|FAILED|ERROR|XFAIL) \S+?::(.+?)(?: - .*)?$", ran.out, re.MULTILINE)
    return {name: word for word, name in found}


def collected(ran):
    return [line for line in ran.out.splitlines() if "::" in line]


def reports(project):
    return list(project.folder.glob("harness_runs/*.json"))


def test_the_selected_cases_are_one_run_and_lf_pays_only_for_the_failures(processes, python, model):
    labels = ["a*", "ab", "b::c é?", "left_out"]
    processes.scenario(description="Task {n}.", inputs={"matrix": [{"label": n, "n": n} for n in labels]})
    processes.scenario(
        agent="porter", description="Task {n}.", inputs={"matrix": [{"label": "a*", "n": "b"}]}
    )
    processes.write("test_own.py", "def test_own(): pass")
    model.agent = lambda request: Says("No.\x1b[2J" if "Task a*" in request.last else "yes", delay_s=0.3)

    ran = python.pytest(*WITH_PACKS, "-k", "not left_out", "--junitxml=out.xml")
    assert ran.code == 1 and "1 failed, 4 passed, 1 deselected" in ran.out
    assert (len(model.asked), model.most_in_flight, len(reports(processes))) == (4, 4, 1)
    for shown in ("Task:\n    Task a*.", "Answer:\n    No.\\x1b[2J", 'no  contains_any: wanted any of "yes"'):
        assert shown in ran.out
    failed = ElementTree.parse(processes.folder / "out.xml").find(".//testcase[failure]")
    assert failed.get("name") == "ask[a*]" and float(failed.get("time")) >= 0.3
    assert failed.find(".//property[@name='run_id']").get("value") in ran.out

    model.reset()
    ran = python.pytest(*WITH_PACKS, "--lf")
    assert (ran.code, outcomes(ran), len(model.asked)) == (0, {"ask[a*]": "PASSED"}, 1)


def test_what_was_not_graded_is_an_error_and_what_is_skipped_costs_nothing(processes, python, model):
    processes.scenario("broken", tags=["known"])
    processes.scenario("costly", tags=["costly"])
    processes.scenario("flaky", min_pass_rate=0.5, description="Flaky")
    processes.agent("keyless", type="anthropic")
    processes.scenario("no_key", agent="keyless")
    del os.environ["ANTHROPIC_API_KEY"], os.environ["ANTHROPIC_BASE_URL"]
    conftest = """
        import pytest

        def pytest_collection_modifyitems(items):
            for item in items:
                if item.get_closest_marker("known"):
                    item.add_marker(pytest.mark.xfail)
                if item.get_closest_marker("costly"):
                    item.add_marker(pytest.mark.skipif(True, reason="costly"))
    """
    processes.write("conftest.py", conftest)
    processes.write("pytest.ini", "[pytest]\ntackroom_repeat = 2\ntackroom_model =\ntackroom_param = seed=1")
    answers = ["yes", "no"]
    model.agent = lambda request: answers.pop() if "Flaky" in request.last else fails(400)
    ran = python.pytest(*WITH_PACKS, "--tackroom-param", "seed=2")
    assert outcomes(ran) == {"broken": "ERROR", "flaky": "PASSED", "no_key": "ERROR"}
    assert ran.code == 1 and "Relaxed: min_pass_rate forgave" in ran.out and "ANTHROPIC_API_KEY" in ran.out
    assert [request.body["seed"] for request in model.asked] == [2] * 4


def test_tags_are_markers_and_collecting_calls_no_model(processes, python, model):
    processes.matrix(2, tags=["smoke", "skip", "parametrize", "needs review", "v1.2-beta", "not", "_x"])
    processes.scenario("other", agent="build")
    processes.scenario("third")
    chosen = "smoke and tag_skip and tag_parametrize and needs_review and v1.2-beta and tag_not and tag__x"
    ran = python.pytest(*WITH_PACKS, "--strict-markers", "--co", "-q", "-m", f"tackroom and ({chosen})")
    assert collected(ran) == [f"{ASK}::ask[v0]", f"{ASK}::ask[v1]"]
    assert "2/4 tests collected" in ran.out
    assert not model.requests and not reports(processes)


def test_invalid_files_end_the_session(processes, python):
    processes.scenario(text="description: Hello\nasertions: []")
    processes.write("test_own.py", "def test_own(): pass")
    ran = python.pytest(*WITH_PACKS)
    assert ran.code == pytest.ExitCode.USAGE_ERROR and f"{ASK}:2:" in ran.err


def test_without_the_flag_it_imports_nothing_more(processes, python):
    processes.scenario()
    test = """
        import sys

        def test_imports():
            ours = {"tackroom", "pytest_tackroom", "console", "evals_app", "harnesses_app", "django", "pydantic"}
            found = {name for name in sys.modules if name.partition(".")[0] in ours}
            assert found == {"pytest_tackroom", "pytest_tackroom.options"}
    """
    processes.write("test_own.py", test)
    assert outcomes(python.pytest()) == {"test_imports": "PASSED"}
    stray = python.pytest("--tackroom-model", "openai/a")
    assert stray.code == pytest.ExitCode.USAGE_ERROR and "does nothing without --tackroom" in stray.err


@pytest.mark.parametrize(
    "mode",
    ["load", *(pytest.param(mode, marks=pytest.mark.slow) for mode in ("each", "loadgroup", "worksteal"))],
)
def test_xdist_pays_for_each_case_once_even_if_a_worker_crashes(processes, python, model, mode):
    processes.matrix(6, tags=["smoke"])
    if mode == "load":
        processes.write("a_test.py", "import os\ndef test_crash(): os._exit(1)")
    ran = python.pytest(
        *WITH_PACKS, *XDIST, f"--dist={mode}", "--strict-markers", "--deselect", f"{ASK}::ask[v5]"
    )
    cases = {name: word for name, word in outcomes(ran).items() if name != "test_crash"}
    assert cases == {f"ask[v{n}]": "PASSED" for n in range(5)}, ran.out
    assert (len(model.asked), len(reports(processes))) == (5, 1)


@pytest.mark.slow
def test_paths_and_settings_choose_what_is_collected(processes, python):
    processes.matrix(2)
    processes.write("tests/test_own.py", "def test_own(): pass")
    processes.write("pytest.ini", "[pytest]\ntestpaths = tests")
    (processes.folder / "linked").symlink_to("harnesses")
    own, cases = ["tests/test_own.py::test_own"], [f"{ASK}::ask[v0]", f"{ASK}::ask[v1]"]

    def listed(*arguments):
        return collected(python.pytest("--co", "-q", *arguments))

    assert listed(*WITH_PACKS) == listed("tests", *WITH_PACKS) == own + cases
    assert listed(*WITH_PACKS, "harnesses") == listed("--tackroom=harnesses/clerk", "-m", "tackroom") == cases
    assert listed(*WITH_PACKS, cases[1]) == cases[1:]
    assert listed("--tackroom=linked", "-m", "tackroom") == [
        each.replace("harnesses", "linked") for each in cases
    ]
    processes.write("pytest.ini", "[pytest]\ntestpaths = tests\naddopts = --tackroom harnesses")
    assert listed() == own + cases
    assert listed("tests") == own
    assert "tackroom: no case is collected" in python.pytest("tests").out
    assert listed(ASK) == cases


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--tackroom=gone"], "gone, which does not exist"),
        (["--tackroom=tests"], "There are no packs in"),
        ([*WITH_PACKS, "--tackroom-repeat=0"], "give a whole number"),
        ([*WITH_PACKS, *XDIST, "--tackroom-harness=gone"], "gone"),
    ],
)
def test_a_mistake_is_never_green(processes, python, model, arguments, message):
    processes.scenario()
    processes.write("tests/test_own.py", "def test_own(): pass")
    ran = python.pytest(*arguments)
    assert ran.code == pytest.ExitCode.USAGE_ERROR and message in ran.err and not model.requests


@pytest.mark.slow
def test_a_session_that_runs_no_test_calls_no_model(processes, python, model):
    processes.scenario()
    assert python.pytest(*WITH_PACKS, "--setup-plan").code == 0
    processes.write("test_own.py", "import gone")
    assert python.pytest(*WITH_PACKS).code == pytest.ExitCode.INTERRUPTED
    assert not model.requests


@pytest.mark.slow
def test_a_floor_forgives_only_in_a_whole_pack(processes, python, model):
    processes.matrix(4)
    processes.write("harnesses/clerk/harness.yaml", "min_pack_pass_rate: 0.5")
    model.agent = lambda request: "no" if "Task 0" in request.last else "yes"
    assert python.pytest(*WITH_PACKS).code == 0
    assert outcomes(python.pytest(*WITH_PACKS, "-k", "not v3"))["ask[v0]"] == "FAILED"


@pytest.mark.slow
def test_a_run_that_dies_is_an_error_of_each_case(processes, python):
    processes.agent(type="deterministic", model=None, entrypoint="desk:answer")
    processes.matrix(2)
    processes.write("src/desk.py", "import os\ndef answer(text): os._exit(0)")
    ran = python.pytest(*WITH_PACKS, "-o", "pythonpath=src")
    assert outcomes(ran) == {"ask[v0]": "ERROR", "ask[v1]": "ERROR"} and "gave no result" in ran.out


@pytest.mark.slow
def test_ctrl_c_leaves_a_run_that_can_be_resumed(processes, python, model):
    processes.scenario()
    processes.write("conftest.py", "import signal; signal.signal(2, signal.default_int_handler)")
    model.script = [hangs()]
    session = python.start("-m", "pytest", "-p", "pytest_tackroom", *WITH_PACKS)
    wait_for(lambda: model.in_flight)
    session.send_signal(signal.SIGINT)
    ended = finish(session)
    assert ended.code == pytest.ExitCode.INTERRUPTED and "tackroom runs resume" in ended.err
    assert processes.process("runs", "resume", "last").code == 0


@pytest.mark.slow
def test_it_runs_beside_pytest_django(processes, python):
    processes.scenario(tags=["django_db", "urls"])
    assert python.run("-m", "django", "startproject", "shop", ".").code == 0
    processes.write(
        "test_own.py", "def test_own(admin_user, settings): assert settings.ROOT_URLCONF == 'shop.urls'"
    )
    ran = python.pytest(*WITH_PACKS, "-p", "pytest_django.plugin", DJANGO_SETTINGS_MODULE="shop.settings")
    assert outcomes(ran) == {"ask": "PASSED", "test_own": "PASSED"}, ran.out + ran.err


@pytest.mark.slow
def test_thousands_of_cases_can_be_selected(processes, python, model):
    processes.matrix(3000)
    ran = python.pytest(
        *WITH_PACKS, "-q", "-rN", "--deselect", f"{ASK}::ask[v7]", "--tackroom-concurrency=64"
    )
    assert "2999 passed, 1 deselected" in ran.out and len(model.asked) == 2999


@pytest.mark.slow
def test_a_team_server_runs_only_the_selected_cases(processes, python, model, serve):
    processes.matrix(3)
    server = serve()
    ran = python.pytest(*WITH_PACKS, "-k", "v1", "--tackroom-server", server.url)
    assert outcomes(ran) == {"ask[v1]": "PASSED"} and f"{server.url}/runs/" in ran.out
    assert len(model.asked) == 1
