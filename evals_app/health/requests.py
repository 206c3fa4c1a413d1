"""Asking the workers for a health check: what it would cost, starting it, and cancelling it."""

from collections.abc import Callable
from dataclasses import dataclass

from django.db import transaction
from django.db.models.functions import Now

from evals_app.health.checkup import Checkup
from evals_app.health.console_targets import freeze_targets, selection_of
from evals_app.health.tiers import Tier, TierResult
from evals_app.models import HealthCheck
from evals_app.packs.pack import digest_of
from evals_app.preflight.estimate import trial_cost_from_sizes
from evals_app.preflight.plan import with_environment
from evals_app.trials.snapshot import RunOptions
from harnesses_app.core.activity_log import log_activity
from harnesses_app.core.actor import Actor
from harnesses_app.definitions.save import lock_definitions
from harnesses_app.lib.errors import Conflict
from harnesses_app.lib.text import Json
from harnesses_app.registry.lookup import Registry

Status = HealthCheck.Status
ACTIVE = (Status.QUEUED, Status.RUNNING)
WORKER_STOPPED = "Its worker stopped before every agent was checked."


@dataclass(frozen=True)
class Proposal:
    """A check that has not been started, and what it would take."""

    tier: Tier
    targets: list[Json]
    names: list[str]
    # The rest is for L2 and L3: each trial's model, each judge, and the agents that would get no trial.
    models: list[str]
    judges: list[str]
    left_out: list[TierResult]
    # None if a model has no known price.
    cost_usd: float | None

    @property
    def digest(self) -> str:
        """Changes if the check would call anything other than what a person was shown."""
        agent_ids = [target["agent_id"] for target in self.targets]
        return digest_of(repr((self.tier, agent_ids, self.models, self.judges)))


def checkup_of(org_id: str, tier: Tier, targets: list[Json], tell: Callable[[TierResult], None]) -> Checkup:
    selection = selection_of(org_id, tier, targets)
    return Checkup(Registry(org_id), selection, with_environment(RunOptions()), tell, is_in_server=True)


def propose_check(org_id: str, tier: Tier, agent: str | None) -> Proposal:
    targets = freeze_targets(org_id, agent)
    left_out: list[TierResult] = []
    checkup = checkup_of(org_id, tier, targets, left_out.append)
    plans = checkup.plans() if tier in (Tier.SMOKE, Tier.CAPABILITY) else []
    snapshots = [plan.packs[0].snapshot for plan in plans]
    costs = [trial_cost_from_sizes(plan, plan.packs[0]) for plan in plans]
    judges = [judge.label for snapshot in snapshots for judge in snapshot.judges.values()]
    return Proposal(
        tier,
        targets,
        names=[target.member.id for target in checkup.selection.targets],
        models=[snapshot.model.label for snapshot in snapshots],
        judges=judges if checkup.options.use_judge else [],
        left_out=left_out,
        cost_usd=None if None in costs else sum(filter(None, costs)),
    )


@transaction.atomic
def start_check(actor: Actor, proposal: Proposal) -> HealthCheck:
    # Two requests at once would otherwise both find that none is under way.
    lock_definitions(actor.org_id)
    if (latest := latest_check(actor.org_id)) and latest.is_active:
        raise Conflict(f"A check that {latest.created_by} started is under way. Wait for it, or cancel it.")
    # Only the latest is ever shown. What the others found is in the agents' results.
    HealthCheck.objects.filter(org=actor.org_id).delete()
    check = HealthCheck.objects.create(
        org_id=actor.org_id, tier=proposal.tier.value, targets=proposal.targets, created_by=actor.name
    )
    log_activity(
        "%s was started by %s: %d agents at %s", check.pk, actor.name, len(check.targets), check.tier
    )
    return check


def latest_check(org_id: str) -> HealthCheck | None:
    """One whose worker has died is ended here. It is not taken up again, which would pay for its calls twice."""
    checks = HealthCheck.objects.filter(org=org_id)
    if (lapsed := checks.filter(status=Status.RUNNING, expires_at__lt=Now())).exists():
        lapsed.update(status=Status.INTERRUPTED, note=WORKER_STOPPED)
    return checks.order_by("created_at").last()


def cancel_check(org_id: str, check_id: str) -> bool:
    """Returns whether it was still under way. Its worker notices within a second."""
    active = HealthCheck.objects.filter(org=org_id, pk=check_id, status__in=ACTIVE)
    return bool(active.update(status=Status.CANCELLED, note=""))
