"""Results that finish while PostgreSQL is away are stored afterwards, and are not paid for again."""

import time

import pytest

from tests.support.model_server import Says
from tests.support.project import finish
from tests.support.waiting import wait_for


@pytest.mark.slow
@pytest.mark.parametrize("outage_s", [0, pytest.param(55, marks=pytest.mark.slow)])
def test_an_outage_that_outlasts_the_leases_costs_no_extra_call(team, processes, model, outage_s):
    processes.matrix(100)
    model.agent = Says("yes", delay_s=0.3)
    server, *_ = team.serve(), team.worker(), team.worker()
    command = processes.start("run", "--json", "--concurrency", 4, **team.variables)
    wait_for(lambda: model.in_flight)
    run = server.run(concurrency=4)
    with team.connect() as database:
        wait_for(lambda: database.execute("SELECT count(*) FROM evals_app_lease").fetchone() == (3,))
    team.postgres.stop()
    time.sleep(outage_s)
    # Where no process finds it, so that the leases have expired by the time that they can reconnect.
    with team.postgres.on_another_port(), team.connect(port=team.postgres.port) as database:
        assert database.execute("UPDATE evals_app_lease SET expires_at = now()").rowcount == 3
    team.postgres.start()
    assert server.ended(run)["passed"] == 100 and finish(command).json["passed"] == 100
    assert len(model.requests) == 200
