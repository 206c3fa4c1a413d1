"""The pull request's step of the workflow in docs/gate.md, in a real repository whose cache is gone."""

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


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    ended = subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True)
    return ended.stdout.strip()


def commit(project, backstory):
    project.agent(backstory=backstory)
    git("add", "agent_providers", "harnesses")
    git("commit", "--message", backstory)
    return git("rev-parse", "HEAD")


def run_pull_request_step():
    (workflow,) = map(yaml.safe_load, blocks(ROOT / "docs/gate.md", "yaml"))
    (step,) = (step for step in workflow if "pull_request" in step.get("if", ""))
    define = f'tackroom() {{ {shlex.join([sys.executable, str(ROOT / "manage.py")])} "$@"; }}'
    # GitHub runs a step with `bash -e`.
    command = ["bash", "-e", "-c", f"{define}\n{step['run']}"]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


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
    os.environ.update(BASE_SHA=base, GITHUB_SHA=head, GITHUB_STEP_SUMMARY="summary.md")
    ended = run_pull_request_step()
    assert ended.returncode == code, ended.stdout + ended.stderr
    assert "From the base" in model.requests[0].system
    assert Path("summary.md").exists() == is_compared
