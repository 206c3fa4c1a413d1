"""A comparison with a tolerance on real workers, which count its evidence under PostgreSQL's row locks."""

import pytest

from tests.support.model_server import Says
from tests.support.project import finish


@pytest.mark.slow
def test_two_workers_share_a_comparison_and_it_is_resumed_over_the_server(team, processes, model):
    processes.matrix(100)
    model.agent = Says("yes", delay_s=0.15)
    server, workers = team.serve(), [team.worker(), team.worker()]
    flags = ("compare", "--json", "--server", server.url)
    sides = ("--baseline", "current", "--candidate", "model=openai/tested,param.seed=1")
    command = processes.start(*flags, *sides, "--tolerance", "10%", "--concurrency", 4, "--max-trials", 160)
    outcome = finish(command)
    assert (outcome.code, len(model.requests), model.most_in_flight > 4) == (3, 160, True), outcome.err
    assert f"--resume {outcome.json['comparison_id']} --server {server.url}" in outcome.err

    found = processes.process(*flags, "--resume", "last").json
    assert (found["verdict"], found["evidence"]["pairs"]) == ("no_worse", 100)
    runs = [server.get(f"/runs/{found[f'{side}_run_id']}") for side in ("baseline", "candidate")]
    assert all(run["status"] == "finished" and run["passed"] == run["trial_count"] for run in runs)
    assert not [line for worker in workers for line in worker.log]
