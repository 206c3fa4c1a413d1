"""The pull request's steps of the workflow in docs/ci.md: the gate, in a real repository, and the comment."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.model_server import fails
from tests.support.project import ROOT
from tests.test_docs import blocks

REPORT = Path("tackroom-gate.md")


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    ended = subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True)
    return ended.stdout.strip()


def commit(project, backstory):
    project.agent(backstory=backstory)
    git("add", "agent_providers", "harnesses")
    git("commit", "--message", backstory)
    return git("rev-parse", "HEAD")


def step_with(command):
    (workflow,) = map(yaml.safe_load, blocks(ROOT / "docs/ci.md", "yaml"))
    (step,) = (step for step in workflow if command in step.get("run", ""))
    return step


def run_step(command, definitions):
    # GitHub runs a step with `bash -e`.
    script = f"{definitions}\n{step_with(command)['run']}"
    return subprocess.run(["bash", "-e", "-c", script], capture_output=True, text=True, timeout=120)


def run_pull_request_step():
    manage = shlex.join([sys.executable, str(ROOT / "manage.py")])
    return run_step("tackroom compare", f'tackroom() {{ {manage} "$@"; }}')


@pytest.mark.parametrize(
    ("on_base", "on_branch", "code", "is_compared"),
    [("yes", "yes", 0, True), ("yes", "no", 1, True), (fails(400), "yes", 1, False)],
    ids=["unchanged", "worse", "no-baseline"],
)
def test_a_lost_baseline_is_made_again_from_the_base_commit(
    processes, model, monkeypatch, on_base, on_branch, code, is_compared
):
    model.agent = lambda request: on_branch if "From the branch" in request.system else on_base
    processes.matrix(2)
    git("init")
    base, head = commit(processes, "From the base."), commit(processes, "From the branch.")
    # As on GitHub, the checkout has only the newest commit.
    git("clone", "--depth", "1", processes.folder.as_uri(), "../checkout")
    monkeypatch.chdir("../checkout")
    os.environ.update(BASE_SHA=base, GITHUB_SHA=head)
    ended = run_pull_request_step()
    assert ended.returncode == code, ended.stdout + ended.stderr
    assert "From the base" in model.requests[0].system
    assert REPORT.exists() == is_compared


@pytest.fixture
def comment(tmp_path, monkeypatch):
    """Runs the step with a `gh` that lists the given comment ids. Returns the requests that would write."""
    monkeypatch.chdir(tmp_path)
    variables = {"GITHUB_REPOSITORY": "team/agent", "NUMBER": "7", "GITHUB_STEP_SUMMARY": "summary.md"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    def run(listing, head="team/agent"):
        monkeypatch.setenv("HEAD_REPOSITORY", head)
        gh = f'gh() {{ if [ "$2" = --paginate ]; then {listing}; else echo "$*"; fi; }}'
        return run_step("gh api", gh).stdout.splitlines()

    return run


@pytest.mark.parametrize(
    ("listing", "request_line"),
    [
        ("true", "POST repos/team/agent/issues/7/comments"),
        ("echo 41; echo 52", "PATCH repos/team/agent/issues/comments/41"),
    ],
    ids=["first-push", "later-push"],
)
def test_one_comment_is_made_and_then_updated(comment, listing, request_line):
    REPORT.write_text("## Tackroom: worse\n")
    assert comment(listing) == [f"api --silent --method {request_line} --field body=@{REPORT}"]
    assert Path("summary.md").read_text() == "## Tackroom: worse\n"


def test_a_gate_that_left_no_report_replaces_the_old_verdict(comment):
    assert "!cancelled()" in step_with("gh api")["if"]
    assert "PATCH" in comment("echo 41")[0] and REPORT.read_text().startswith("## Tackroom: no verdict")


def test_a_fork_gets_only_the_summary_and_a_failed_listing_adds_no_second_comment(comment):
    assert comment("true", head="someone/agent") == [] and Path("summary.md").exists()
    assert comment("return 1") == []
