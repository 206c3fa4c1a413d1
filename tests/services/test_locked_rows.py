"""A row that another process has locked holds up none of a worker's chores."""

import psycopg
import pytest

from tests.support.waiting import wait_for


@pytest.mark.slow
def test_other_runs_studies_schedules_and_turns_go_on(team, processes, model):
    processes.matrix(2)
    server = team.serve()
    sides = {"packs": ["clerk"], "baseline": "model=openai/old", "candidate": "model=openai/new"}
    server.run()
    server.create("/comparisons", **sides)
    server.create("/schedules", pack="clerk", cron="0 6 * * *")
    server.send(server.session())
    tables = ("evals_app_study", "evals_app_run", "evals_app_schedule", "harnesses_app_session")
    with team.connect() as database, psycopg.connect(team.variables["TACKROOM_DATABASE_URL"]) as locker:
        schedule = server.create("/schedules", pack="clerk", cron="0 7 * * *")["id"]
        database.execute("UPDATE evals_app_schedule SET next_at = now()")
        database.execute("UPDATE harnesses_app_sessionturn SET due_at = now()")
        for table in tables:
            locker.execute(f"SELECT 1 FROM {table} WHERE id <> %s FOR UPDATE", [schedule])
        study = server.create("/comparisons", **sides)["id"]
        server.send(session := server.session())
        # With their wake-ups lost, only the worker's chores can find them.
        team.redis.stop()
        team.redis.start()
        team.worker()
        assert server.turn_ends(session)[0]["type"] == "turn.completed"
        assert server.ended(f"/comparisons/{study}", timeout_s=30)["status"] == "finished"
        fired = "SELECT count(*) FROM evals_app_run WHERE schedule_id = %s AND status = 'finished'"
        wait_for(lambda: database.execute(fired, [schedule]).fetchone() == (1,))
