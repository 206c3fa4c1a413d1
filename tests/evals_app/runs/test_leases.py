import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from evals_app.models import Lease, Run, Trial
from evals_app.packs.discovery import Sources, discover
from evals_app.preflight.plan import plan_run
from evals_app.preflight.selection import select_packs
from evals_app.runs.create import create_run
from evals_app.runs.executor import StopFlags, work_runs
from evals_app.runs.leases import RunLease
from evals_app.runs.lifecycle import sweep
from evals_app.trials.results import Result
from evals_app.trials.runner import TrialRunner
from evals_app.trials.snapshot import RunOptions
from evals_app.worker.sweeper import GRACE_SWEEPS, Sweeper
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.providers.client import ClientPool


@pytest.fixture
def run(project, settings):
    project.matrix(3)
    registry = Registry(settings.DEFAULT_ORGANISATION_ID)
    subjects, _ = select_packs(discover(Sources()), [], registry)
    return create_run(plan_run(registry, subjects, RunOptions()), Run.WorkedBy.WORKERS)


def opened(run):
    lease = RunLease(run.pk)
    lease.open()
    return lease


def lapse(run):
    Lease.objects.update(expires_at=datetime.now(UTC) - timedelta(seconds=1))
    sweep(run.pk)


def ended(claims, outcome="pass"):
    return [Result(claim, datetime.now(UTC)).end(outcome) for claim in claims]


def test_two_holders_never_share_a_trial(run):
    holders = [opened(run), opened(run)]
    first, second = (holder.exchange([], 2).claims for holder in holders)
    assert (len(first), len(second)) == (2, 1) and second[0] not in first


def test_a_late_result_from_a_lapsed_lease_is_dropped(run):
    claims = (late := opened(run)).exchange([], 3).claims
    lapse(run)
    heir = opened(run)
    heir.exchange(ended(heir.exchange([], 3).claims), 0)
    assert late.exchange(ended(claims, "fail"), 3).stop_reason == "lost"
    late.close()
    run.refresh_from_db()
    assert (run.status, run.passed, run.failed) == ("finished", 3, 0)


def test_a_trial_that_kills_its_worker_even_alone_ends_as_an_error(run):
    sizes = []
    for _ in range(3):
        sizes.append(len(opened(run).exchange([], 3).claims))
        lapse(run)
    survivor = opened(run)
    claims = survivor.exchange([], 3).claims
    assert survivor.exchange([], 3).claims == []
    survivor.exchange(ended(survivor.exchange(ended(claims), 3).claims), 3)
    assert sizes == [3, 3, 1]
    assert list(Trial.objects.order_by("pk").values_list("outcome", "error_code")) == [
        ("error", "worker_lost"),
        ("pass", ""),
        ("pass", ""),
    ]


def test_late_results_are_stored_and_the_work_goes_on_if_nobody_took_the_trials(run):
    claims = (late := opened(run)).exchange([], 3).claims
    lapse(run)
    exchange = late.exchange(ended(claims[:2]), 3)
    assert (len(exchange.stored), exchange.stop_reason, exchange.claims) == (2, "", [])
    assert opened(run).exchange([], 3).claims == []
    late.exchange(ended(claims[2:]), 0)
    assert list(Trial.objects.values_list("outcome", "losses")) == [("pass", 0)] * 3


def test_only_the_trials_that_another_holder_took_are_lost(run):
    claims = (late := opened(run)).exchange([], 3).claims
    lapse(run)
    taken = (heir := opened(run)).exchange([], 2).claims
    heir.exchange(ended(taken[:1]), 0)
    exchange = late.exchange(ended([claims[0], claims[2]], "fail"), 0)
    assert exchange.lost_trials == {claims[1].trial}
    late.exchange(ended([claims[1]], "fail"), 0)
    heir.exchange(ended(taken[1:]), 0)
    run.refresh_from_db()
    assert (run.passed, run.failed) == (2, 1)


@pytest.mark.parametrize(("is_resumed", "stop_reason", "passed"), [(False, "", 1), (True, "lost", 0)])
def test_a_command_takes_its_run_back_unless_another_has_resumed_it(run, is_resumed, stop_reason, passed):
    Run.objects.update(worked_by=Run.WorkedBy.CLI)
    claims = (late := opened(run)).exchange([], 3).claims
    lapse(run)
    if is_resumed:
        opened(run)
    assert late.exchange(ended(claims[:1]), 0).stop_reason == stop_reason
    run.refresh_from_db()
    assert (run.status, run.passed) == ("running", passed)


def test_after_an_outage_a_holder_has_a_few_sweeps_in_which_to_reconnect(run):
    (away := opened(run)).exchange([], 3)
    Lease.objects.update(expires_at=datetime.now(UTC) - timedelta(seconds=30))
    sweeper, heir = Sweeper(), opened(run)
    for _ in range(GRACE_SWEEPS):
        sweeper.sweep_runs()
    assert heir.exchange([], 3).claims == []
    sweeper.sweep_runs()
    assert len(heir.exchange([], 3).claims) == 3 and len(away.exchange([], 0).lost_trials) == 3


class ImpatientWatcher:
    """Interrupts work that goes on exchanging with the database, so that a hang fails the test."""

    def __init__(self):
        self.stop, self.exchanges = StopFlags(), 0

    def started(self):
        pass

    def waiting(self, reason):
        pass

    def stored(self, results):
        self.exchanges += 1
        self.stop.is_interrupted = self.exchanges > 20


def test_work_ends_if_the_run_stops_while_a_model_is_still_loading(run, monkeypatch):
    monkeypatch.setattr("evals_app.runs.executor.HEARTBEAT_S", 0.01)
    monkeypatch.setattr(ClientPool, "client", lambda pool, choice: asyncio.Event().wait())
    Run.objects.update(stop_reason="max_cost")
    watcher = ImpatientWatcher()
    work_runs([run], watcher.stop, watcher)
    run.refresh_from_db()
    assert not watcher.stop.is_interrupted and (run.status, run.skipped) == ("finished", 3)


def test_a_fault_outside_a_trials_own_guard_is_raised_and_its_trials_are_handed_back(run, model, monkeypatch):
    monkeypatch.setattr("evals_app.runs.executor.HEARTBEAT_S", 0.01)
    monkeypatch.setattr(TrialRunner, "run", lambda runner, claim: 1 / 0)
    watcher = ImpatientWatcher()
    with pytest.raises(ZeroDivisionError):
        work_runs([run], watcher.stop, watcher)
    assert Trial.objects.filter(outcome="", lease=None).count() == 3
