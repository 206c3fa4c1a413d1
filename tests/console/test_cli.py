import os
import pty
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from django.core.management import call_command

from console.cli import COMMANDS
from tests.support.project import ROOT
from tests.support.waiting import free_port


@pytest.mark.parametrize("command", COMMANDS)
def test_every_listed_command_has_help(files, command):
    assert f"  {command} " in files.tackroom("--help").out
    outcome = files.tackroom(command, "--help")
    assert outcome.code == 0 and "--pythonpath" not in outcome.out


def test_a_misspelt_command_is_bad_usage(files):
    outcome = files.tackroom("valdate")
    assert outcome.code == 2 and 'Did you mean "validate"' in outcome.err


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", "--check", "--dry-run")


def test_a_crash_exits_3_with_its_traceback_in_a_file(project, monkeypatch, capsys, settings):
    from console.cli import main

    monkeypatch.setattr("evals_app.management.local.discover", lambda sources: 1 / 0)
    assert main(["run"]) == 3 and "Traceback" not in capsys.readouterr().err
    assert "ZeroDivisionError" in (settings.TACKROOM_HOME / "crash.log").read_text()


def test_the_env_file_is_read_and_other_projects_variables_are_not(processes, model):
    processes.agent(model=None)
    processes.scenario()
    processes.write(".env", "TACKROOM_MODEL=openai/from-file\r\nOPENAI_API_KEY=loses\r\n".encode("utf-16"))
    outcome = processes.process("--json", DATABASE_URL="mysql://x", DJANGO_SETTINGS_MODULE="theirs.settings")
    assert (
        outcome.result["model"] == "openai/from-file"
        and model.key in model.requests[0].headers["Authorization"]
    )


def test_the_data_folder_is_in_the_git_root_and_ignores_itself(processes):
    del os.environ["TACKROOM_HOME"]
    subprocess.run(["git", "init", "-q"], check=True)
    root, processes.folder = processes.folder, processes.folder / "deeper"
    processes.folder.mkdir()
    assert processes.process("stats").code == 0
    assert (root / ".tackroom/tackroom.sqlite3").exists() and not subprocess.check_output(
        ["git", "status", "--short"]
    )


@pytest.mark.parametrize("back_to", ["0016", pytest.param("zero", marks=pytest.mark.slow)])
def test_an_upgrade_makes_a_backup_and_a_downgrade_is_refused(processes, back_to):
    home = Path(os.environ["TACKROOM_HOME"])
    assert processes.process("migrate", "evals_app", back_to).code == 0
    assert processes.process("stats").code == 0 and len(list(home.glob("before-upgrade-*"))) == 1
    with closing(sqlite3.connect(home / "tackroom.sqlite3")) as database, database:
        database.execute(
            "INSERT INTO django_migrations VALUES (999, 'evals_app', '9999_future', '2030-01-01')"
        )
    assert "newer release" in processes.process("stats").err


def test_a_broken_database_is_explained_and_left_as_it_is(processes):
    (path := Path(os.environ["TACKROOM_HOME"], "tackroom.sqlite3")).write_text("not a database" * 100)
    unreachable = {"TACKROOM_DATABASE_URL": f"postgres://me:hunter2@127.0.0.1:{free_port()}/x"}
    for outcome in (processes.process("stats"), processes.process("stats", **unreachable)):
        assert outcome.code == 3 and "the database failed" in outcome.err and "hunter2" not in outcome.err
    assert path.read_text() == "not a database" * 100


def test_a_terminal_gets_a_progress_bar_and_a_pipe_plain_lines(processes):
    processes.matrix(3)
    assert "\x1b" not in "".join(vars(processes.process("run"))[name] for name in ("out", "err"))
    screen, terminal = pty.openpty()
    command = [sys.executable, ROOT / "manage.py", "run"]
    subprocess.run(command, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    shown = os.read(screen, 65536).decode()
    assert "0/3" in shown and "clerk/ask[v2]" in shown


def test_the_shell_wrapper(processes):
    def wrapper(*arguments):
        environment = os.environ | {"AGENTIC_PYTHON": sys.executable}
        return subprocess.run(
            ["bash", ROOT / "scripts/run-user-harness.sh", *arguments], env=environment, capture_output=True
        ).returncode

    processes.scenario()
    processes.scenario(agent="failing", assertions=[{"type": "json_parse"}])
    Path("harnesses").rename("my packs")
    assert wrapper("--harness-dir", "my packs", "--user-harness-run-all", "--harness-json") == 1
    assert wrapper("--user-harness-run-all", "--harness-agent", "clerk", "--harness-dir", "my packs") == 0
    assert wrapper("--harness-dir", "my packs") == wrapper("--harness-agent") == wrapper("--repeat", "2") == 2
