"""The wheel, built and installed as a user gets it. The scripts name this file, since it needs a package index."""

import json
import os
import re
import subprocess
import sys
import urllib.request
import zipfile
from http.cookiejar import CookieJar

import pytest

from tests.support import tutorial
from tests.support.api import drain
from tests.support.project import ROOT, Outcome
from tests.support.waiting import wait_for

EXAMPLES = ROOT / "evals_app/examples"
SCRIPT = """
from typing import assert_type

import tackroom

result = tackroom.run("harnesses", model="openai/good", repeat=2)
assert_type(result.results[0].scores, dict[str, float])
print(result.exit_code, result.passed)


def only_for_mypy() -> None:
    assert_type(tackroom.compare(baseline=result, dry_run=True), tackroom.Estimate)
    tackroom.run(modle="a")  # type: ignore[call-overload]
    result.pased  # type: ignore[attr-defined]
"""


def output_of(*command):
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def uv(*arguments):
    return output_of(os.environ.get("UV", "uv"), "--quiet", *arguments)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that a file missing there shows too."""
    uv("build", "--out-dir", folder := tmp_path_factory.mktemp("dist"))
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def program(wheel, tmp_path_factory):
    """With no extra and no development tool, so that an undeclared dependency shows."""
    folder = tmp_path_factory.mktemp("installed")
    (locked := folder / "locked.txt").write_text(uv("export", "--frozen", "--no-emit-project", "--no-hashes"))
    uv("venv", "--python", ROOT / ".venv/bin/python", folder / "venv")
    uv(
        "pip",
        "install",
        "--no-compile",
        "--python",
        folder / "venv/bin/python",
        "--constraint",
        locked,
        wheel,
    )
    return folder / "venv/bin/tackroom"


@pytest.fixture
def tackroom(program, model, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    # Compiling only what is imported, and only once, is the quickest way.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    os.environ["TACKROOM_HOME"] = str(tmp_path_factory.getbasetemp() / "installed-home")

    def run(*arguments):
        ended = subprocess.run([program, *arguments], capture_output=True, text=True, timeout=120)
        return Outcome(ended.returncode, ended.stdout, ended.stderr)

    return run


def test_it_holds_the_tracked_source_and_nothing_else(wheel):
    packages = output_of("git", "ls-files", "console", "harnesses_app", "evals_app").splitlines()
    assets = output_of("git", "ls-files", "templates", "static").splitlines()
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    installed = {name.removeprefix("console/python/") for name in packages}
    assert held == {*installed, *(f"console/{name}" for name in assets)}


def test_a_new_project_is_run_and_gated(tackroom, model):
    model.agent = lambda request: "For 21 days." if request.body["model"] == "good" else "For a while."
    assert tackroom("init").code == 0
    assert tackroom("run", "--model", "openai/good", "--harness-backend", "subprocess").code == 0
    compared = tackroom("compare", "--baseline=model=openai/good", "--candidate=model=openai/bad", "--json")
    assert (compared.code, compared.json["regressed"]) == (1, ["loan_period"])
    assert tackroom("health", "--harness-profile", "coding").code == 0


@pytest.mark.slow
def test_the_tutorial_can_be_followed(tackroom, model):
    tutorial.follow(tackroom, model)


def test_the_python_api_runs_and_has_types(tackroom, program, model, tmp_path):
    model.agent = "For 21 days."
    assert tackroom("init").code == 0
    (tmp_path / "script.py").write_text(SCRIPT)
    python = program.with_name("python")
    assert subprocess.check_output([python, "script.py"], text=True) == "0 2\n"
    # Under --strict, an ignore comment with no error to ignore is an error too.
    subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "script.py"], check=True
    )


def test_pytest_finds_the_plugin(tackroom, program, model, tmp_path_factory):
    model.agent = "For a while."
    assert tackroom("init").code == 0
    # Kept out of the environment, where its libraries could hide an undeclared dependency.
    python, tools = program.with_name("python"), tmp_path_factory.mktemp("pytest")
    locked = program.parents[2] / "locked.txt"
    uv(
        "pip",
        "install",
        "--no-compile",
        "--python",
        python,
        "--target",
        tools,
        "--constraint",
        locked,
        "pytest",
    )
    command = [python, "-m", "pytest", "--tackroom", "harnesses", "--tackroom-model", "openai/bad"]
    ended = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(tools)}, capture_output=True, text=True
    )
    assert ended.returncode == 1 and "FAILED harnesses/assistant/scenarios/loan_period.yaml" in ended.stdout


@pytest.mark.slow
def test_every_example_runs(tackroom):
    roots = sorted(path.parent.relative_to(EXAMPLES) for path in EXAMPLES.glob("**/harnesses"))
    assert len(roots) >= 4
    for root in roots:
        ran = tackroom(
            "run", "--example", root, "--model=openai/a", "--judge-model=openai/b", "--harness-json"
        )
        # The scripted answer fails most checks. What counts is that every trial was graded.
        assert ran.code in (0, 1), ran.err
        assert {result["outcome"] for result in ran.results} <= {"pass", "fail"}, ran.err


def test_the_console_serves_its_pages_and_their_files(tackroom, program):
    command = [program, "serve", "--port", "0", "--demo", "--model", "openai/tested"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = drain(server.stderr)
            entry = wait_for(lambda: re.search(r"(http://\S+)/enter\S+", "".join(said)), timeout_s=60)
            browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(CookieJar()))

            def get(path):
                with browser.open(entry[1] + path, timeout=60) as response:
                    return response.read().decode(errors="replace")

            assert "/admin/evals_app/" in get(entry[0].removeprefix(entry[1]))
            run = re.search(r"/runs/\w+", "".join(said))[0]
            wait_for(lambda: json.loads(get(f"/api/v1{run}"))["status"] == "finished", every_s=0.2)
            for page in ("/", run, "/harnesses", "/admin/", "/api/v1/docs"):
                files = re.findall(r'(?:href|src)="(/static/[^"]+)"', get(page))
                assert files and all(get(file) for file in files), page
        finally:
            server.terminate()
