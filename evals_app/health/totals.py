"""`harness_stats`. It is kept per tier, so that passing a low one never hides a failure at a higher one."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from django.db import transaction

from evals_app.grading.outcomes import Outcome, original_status
from evals_app.health.tiers import Tier, TierResult
from evals_app.models import TierStats
from evals_app.models.runs import trial_number
from evals_app.models.stats import COUNTER_BY_OUTCOME
from harnesses_app.definitions.queries import listed
from harnesses_app.lib.errors import Conflict
from harnesses_app.lib.text import Json
from harnesses_app.models import Agent


@transaction.atomic
def record(org_id: str, results: Sequence[TierResult]) -> None:
    # In one order, so that two checks at once cannot deadlock.
    for result in sorted(results, key=lambda result: result.agent_id):
        _record(org_id, result)


def _record(org_id: str, result: TierResult) -> None:
    own = TierStats.objects.filter(org=org_id, agent_id=result.agent_id)
    row, _ = own.select_for_update().get_or_create(
        org_id=org_id,
        agent_id=result.agent_id,
        tier=result.tier.value,
        defaults={"last_at": result.started_at},
    )
    counter = COUNTER_BY_OUTCOME[result.outcome]
    setattr(row, counter, getattr(row, counter) + 1)
    if (score := result.findings.judge_score) is not None:
        row.eval_count, row.eval_sum = row.eval_count + 1, row.eval_sum + score
    row.last_outcome, row.last_at = result.outcome, result.started_at
    row.last_profile, row.last_reason = result.profile, result.reason
    row.last_relaxed = result.findings.relaxed if result.outcome == Outcome.PASS else []
    row.last_trial_id = trial_number(result.trial_id) if result.trial_id else None
    row.is_failing |= result.is_bad
    row.save()
    if result.outcome == Outcome.PASS:
        # A pass that left out its tier's own step proves only the tiers below.
        is_own_step_left_out = not {"judge_off", "not_opened"}.isdisjoint(result.findings.relaxed)
        proved_level = result.tier.level - 1 if is_own_step_left_out else result.tier.level
        own.filter(tier__in=[tier for tier in Tier if tier.level <= proved_level]).update(is_failing=False)


def clear_results(org_id: str, agent_id: str) -> None:
    """Only those of an agent that is not in use: otherwise a failure could be hidden without passing."""
    if listed(Agent, org_id).filter(name=agent_id).exists():
        raise Conflict(f"{agent_id} is an active agent, so its results stay. Check it again instead.")
    TierStats.objects.filter(org=org_id, agent_id=agent_id).delete()


def by_agent(org_id: str, agent_ids: Collection[str] | None = None) -> dict[str, list[TierStats]]:
    rows = TierStats.objects.filter(org=org_id)
    found: dict[str, list[TierStats]] = defaultdict(list)
    chosen = rows if agent_ids is None else rows.filter(agent_id__in=agent_ids)
    for row in sorted(chosen, key=lambda row: (row.agent_id, Tier(row.tier).level)):
        found[row.agent_id].append(row)
    return dict(found)


def standing(rows: Sequence[TierStats]) -> TierStats:
    """The row that speaks for an agent: its lowest tier that is failing, else its highest that was checked."""
    failing = [row for row in rows if row.is_failing]
    return failing[0] if failing else rows[-1]


def harness_stats(org_id: str, agent_id: str | None = None) -> dict[str, Json]:
    """By agent id. Each entry covers all tiers, and has each tier's own under `tiers`."""
    return {
        name: _summary(rows) | {"tiers": {row.tier: _summary([row]) for row in rows}}
        for name, rows in by_agent(org_id, [agent_id] if agent_id else None).items()
    }


def _summary(rows: Sequence[TierStats]) -> Json:
    last = max(rows, key=lambda row: row.last_at)
    totals = {
        name: sum(getattr(row, name) for row in rows)
        for name in (*COUNTER_BY_OUTCOME.values(), "eval_count", "eval_sum")
    }
    return {
        "last_tier": last.tier,
        "last_status": original_status(last.last_outcome),
        "last_ts": last.last_at.isoformat(),
        "last_profile": last.last_profile,
        "runs": totals["passes"] + totals["failures"],
        **totals,
        "last_outcome": last.last_outcome,
        "last_error": last.last_reason or None,
        "last_relaxed": last.last_relaxed,
        "failing_tier": next((row.tier for row in rows if row.is_failing), None),
    }
