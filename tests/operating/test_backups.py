"""The steps of docs/operating.md, with real processes."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.model_server import Says
from tests.support.project import ROOT
from tests.support.waiting import wait_for


def add_provider(model, **variables):
    """With a stored key, so that a run works only if the secret key came along."""
    command = [
        sys.executable,
        ROOT / "manage.py",
        "providers",
        "add",
        "box",
        "--base-url",
        model.url,
        "--ask-key",
    ]
    subprocess.run(command, input=b"stored-key\n", env=os.environ | variables, check=True)


def test_a_backup_of_a_busy_sqlite_is_consistent_and_its_run_goes_on(processes, model, tmp_path):
    home, restored, backup = Path(os.environ["TACKROOM_HOME"]), tmp_path / "restored", tmp_path / "backup"
    processes.matrix(100)
    add_provider(model)
    model.agent = Says("yes", delay_s=0.02)
    running = processes.start("run", "--model", "box/tested", "--repeat", 100, "--concurrency", 2)
    wait_for(lambda: len(model.requests) > 20)
    assert processes.process("backup", backup).code == 0 and running.poll() is None
    running.kill()
    assert backup.stat().st_mode & 0o777 == 0o600 and not list(tmp_path.glob("*backup-*"))

    restored.mkdir()
    shutil.copy(backup, restored / "tackroom.sqlite3")
    shutil.copy(home / "secret_key", restored)
    with closing(sqlite3.connect(restored / "tackroom.sqlite3")) as database, database:
        counts = database.execute(
            "SELECT passed, (SELECT count(*) FROM evals_app_trial WHERE outcome = 'pass'),"
            " (SELECT count(*) FROM evals_app_trialdetail) FROM evals_app_run"
        ).fetchone()
        assert len(set(counts)) == 1 and counts[0] > 0
        assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        # What twenty seconds would do.
        database.execute("UPDATE evals_app_lease SET expires_at = '2000-01-01'")
    resumed = processes.process(
        "runs", "resume", "last", "--max-trials", 5, "--json", TACKROOM_HOME=str(restored)
    )
    assert resumed.json["passed"] == counts[0] + 5
    assert model.requests[-1].headers["Authorization"] == "Bearer stored-key"


@pytest.mark.slow
def test_postgresql_is_dumped_restored_and_given_a_new_key(processes, model, postgres, tmp_path):
    url, fresh, dump = postgres.new_database(), postgres.new_database(), tmp_path / "dump"
    before = {"TACKROOM_DATABASE_URL": url, "TACKROOM_SECRET_KEY": "old"}
    after = {"TACKROOM_DATABASE_URL": fresh, "TACKROOM_SECRET_KEY": "new"}
    processes.scenario()
    add_provider(model, **before)
    assert processes.process("run", "--model", "box/tested", **before).code == 0
    postgres.client("pg_dump", "--format=custom", f"--file={dump}", url)
    postgres.client("pg_restore", "--no-owner", "--single-transaction", f"--dbname={fresh}", dump)
    assert processes.process("reencrypt", **after, TACKROOM_OLD_SECRET_KEYS="old").code == 0
    assert processes.process("run", "--model", "box/tested", **after).code == 0
    assert model.requests[-1].headers["Authorization"] == "Bearer stored-key"
    assert processes.process("stats", "--json", **after).json["clerk::ask"]["runs"] == 2


def test_a_backup_overwrites_nothing_and_keeps_no_copy_of_a_damaged_database(processes):
    kept = processes.write("kept", "mine")
    assert processes.process("backup", kept).code == 2 and kept.read_text() == "mine"
    path = Path(os.environ["TACKROOM_HOME"], "tackroom.sqlite3")
    with closing(sqlite3.connect(path)) as database:
        (page,) = database.execute(
            "SELECT rootpage FROM sqlite_master WHERE name = 'evals_app_run'"
        ).fetchone()
        (size,) = database.execute("PRAGMA page_size").fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    outcome = processes.process("backup", "copy")
    assert outcome.code == 3 and "damaged" in outcome.err and os.listdir() == ["kept"]
