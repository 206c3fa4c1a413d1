"""Where a run came from: the commit, the branch and the CI job."""

import subprocess
from contextlib import suppress
from pathlib import Path

from pydantic import Field, ValidationError

from harnesses_app.lib.environment import variable
from harnesses_app.lib.frozen import Frozen


class Provenance(Frozen):
    git_commit: str = Field("", pattern="^[0-9a-fA-F]{0,64}$")
    git_branch: str = Field("", pattern=r"^[^\x00-\x1f]*$", max_length=255)
    # Pages link to it, so it must be a web address, and one with no password in it.
    ci_url: str = Field("", pattern=r"^(https?://[^\s\x00/@]+(/[^\s\x00]*)?)?$", max_length=2048)


def local_provenance() -> Provenance:
    commit, branch = _from_git()
    # CI checks out a bare commit, so only its variables know the branch.
    named = variable(
        *("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "BUILDKITE_BRANCH", "CIRCLE_BRANCH"),
        *("CHANGE_BRANCH", "BRANCH_NAME"),
    )
    found = {
        "git_commit": commit
        or variable("GITHUB_SHA", "CI_COMMIT_SHA", "BUILDKITE_COMMIT", "CIRCLE_SHA1", "GIT_COMMIT"),
        "git_branch": named or branch,
        "ci_url": _github_job()
        or variable("CI_JOB_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL", "BUILD_URL"),
    }
    return Provenance(**{name: value for name, value in found.items() if value and _is_valid(name, value)})


def _is_valid(name: str, value: str) -> bool:
    with suppress(ValidationError):
        return bool(Provenance(**{name: value}))
    return False


def _from_git() -> tuple[str, str]:
    if any((folder / ".git").exists() for folder in (Path.cwd(), *Path.cwd().parents)):
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            command = ["git", "rev-parse", "HEAD", "--abbrev-ref", "HEAD"]
            commit, branch = subprocess.run(
                command, capture_output=True, check=True, timeout=5
            ).stdout.split()
            return commit.decode(), "" if branch == b"HEAD" else branch.decode(errors="replace")
    return "", ""


def _github_job() -> str | None:
    repository, number = variable("GITHUB_REPOSITORY"), variable("GITHUB_RUN_ID")
    server = variable("GITHUB_SERVER_URL") or "https://github.com"
    return repository and number and f"{server}/{repository}/actions/runs/{number}"
