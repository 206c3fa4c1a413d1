"""The statistics of cases, packs, agents and models that are gone, and clearing them."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Count, F, Max, Q, QuerySet, Sum

from evals_app.models import CaseStats, StoredPack
from evals_app.trends.removals import lock_stats
from harnesses_app.core.activity_log import log_activity
from harnesses_app.core.actor import Actor
from harnesses_app.models import Agent, Status

# A model is no longer in use once its pack has been run for this long without it.
UNUSED_AFTER = timedelta(days=14)
# For each kind: the mark on its rows, and what to say about it.
_WORDING = {
    "agent": ("agent gone", "The agent {} was archived, deleted or renamed."),
    "pack": ("pack removed", "The pack {} was removed."),
    "case": ("case removed", "The pack {} no longer has some cases."),
    "ungraded": ("model never worked", "No trial on {} was ever graded. Its name may be mistyped."),
    "unused": ("model not in use", f"Packs have been run without {{}} for over {UNUSED_AFTER.days} days."),
}


class _Share(NamedTuple):
    """The totals of the rows that have the same pack, model and mark."""

    pack: int
    agent_id: str
    source: str
    model: str
    removed: str
    rows: int
    troubled: int
    graded: int
    frozen_at: float


@dataclass
class Gone:
    """One thing that is gone, and the rows that it leaves behind."""

    kind: str
    name: str
    packs: set[int] = field(default_factory=set)
    rows: int = 0
    troubled: int = 0
    # A model that never worked is what some pack was last run on, so its errors are still news.
    is_latest: bool = False

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def mark(self) -> str:
        return _WORDING[self.kind][0]

    @property
    def reason(self) -> str:
        return _WORDING[self.kind][1].format(self.name)

    @property
    def condition(self) -> Q:
        in_packs = Q(pack__in=self.packs)
        if self.kind == "agent":
            return in_packs
        if self.kind in CaseStats.Removed.values:
            return in_packs & Q(removed=self.kind)
        return in_packs & Q(model=self.name, removed="")

    def covers(self, row: CaseStats) -> bool:
        """Whether the row meets `condition`."""
        if row.pack_id not in self.packs:
            return False
        return self.kind in ("agent", row.removed) or (row.model == self.name and not row.removed)


def shown_stats(org_id: str) -> QuerySet[CaseStats]:
    return CaseStats.objects.filter(pack__org=org_id, is_cleared=False)


def find_gone(org_id: str) -> list[Gone]:
    """No row belongs to two of them."""
    totals = shown_stats(org_id).values_list("pack", "pack__agent_id", "pack__source", "model", "removed")
    totals = totals.annotate(
        rows=Count("pk"),
        troubled=Count("pk", filter=~Q(trouble="")),
        graded=Sum(F("passes") + F("failures")),
        newest=Max("frozen_at"),
    )
    shares = [_Share._make(row) for row in totals]
    last_runs: dict[int, float] = defaultdict(float)
    for share in shares:
        last_runs[share.pack] = max(last_runs[share.pack], share.frozen_at)
    working = {share.model for share in shares if share.graded}
    without_agent = _packs_without_agent(org_id, shares, last_runs)
    found: dict[tuple[str, str], Gone] = {}
    for share in shares:
        seconds_behind = last_runs[share.pack] - share.frozen_at
        if share.pack in without_agent:
            key = ("agent", share.agent_id)
        elif share.removed:
            key = (share.removed, share.agent_id)
        elif share.model not in working:
            key = ("ungraded", share.model)
        elif seconds_behind > UNUSED_AFTER.total_seconds():
            key = ("unused", share.model)
        else:
            continue
        gone = found.setdefault(key, Gone(*key))
        gone.packs.add(share.pack)
        gone.rows += share.rows
        gone.troubled += share.troubled
        gone.is_latest |= gone.kind == "ungraded" and not seconds_behind
    return [found[key] for key in sorted(found)]


def _packs_without_agent(org_id: str, shares: list[_Share], last_runs: dict[int, float]) -> set[int]:
    active: set[str] = set()
    retired_at: dict[str, float] = {}
    agents = Agent.objects.filter(org=org_id).order_by("updated_at")
    for pk, name, status, updated_at in agents.values_list("pk", "name", "status", "updated_at"):
        if status == Status.ACTIVE:
            active |= {pk, name}
        else:
            retired_at[name] = updated_at.timestamp()
    # A pack that is run from a command line may have an agent that the console has never seen.
    return {
        share.pack
        for share in shares
        if share.agent_id not in active
        and (
            share.source in (StoredPack.Source.UPLOAD, StoredPack.Source.CONSOLE)
            or retired_at.get(share.agent_id, 0) > last_runs[share.pack]
        )
    }


def any_of(found: list[Gone]) -> Q:
    """Matches the rows of all of them. Its depth grows only with the number of models, which SQLite limits."""
    merged: dict[tuple[str, str], Gone] = {}
    for gone in found:
        key = (gone.kind, gone.name if gone.kind in ("ungraded", "unused") else "")
        merged.setdefault(key, Gone(*key)).packs |= gone.packs
    return Q(Q(pk__in=[]), *(gone.condition for gone in merged.values()), _connector=Q.OR)


@transaction.atomic
def clear_gone(actor: Actor, key: str) -> int:
    """Hide the rows of one thing that is still gone, until a later run counts them. Returns how many there were."""
    gone = next((each for each in find_gone(actor.org_id) if each.key == key), None)
    if gone is None:
        return 0
    for pack in sorted(gone.packs):
        lock_stats(pack)
    count = shown_stats(actor.org_id).filter(gone.condition).update(is_cleared=True)
    log_activity("%s cleared %d rows of statistics (%s: %s)", actor.name, count, gone.mark, gone.name)
    return count
