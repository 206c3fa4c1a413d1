from datetime import UTC, datetime, timedelta

import pytest

from evals_app.models import Lease, Run, Trial
from evals_app.packs.discovery import Sources, discover
from evals_app.preflight.plan import plan_run
from evals_app.preflight.selection import select_packs
from evals_app.runs.create import create_run
from evals_app.runs.leases import RunLease
from evals_app.runs.lifecycle import sweep
from evals_app.trials.results import Result
from evals_app.trials.snapshot import RunOptions
from harnesses_app.registry.lookup import Registry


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
