"""Marking the statistics of cases and packs that are no longer there. Their numbers stay."""

from collections.abc import Collection

from django.db import connection, transaction

from evals_app.models import CaseStats, PackRun, PackVersion, StoredPack
from evals_app.models.bulk import update_rows
from evals_app.models.runs import STATS_PURPOSES
from evals_app.packs.pack import Pack


def lock_stats(pack_id: int) -> None:
    """Call this in a transaction before changing a pack's statistics, since a run may be storing results too."""
    if connection.features.has_select_for_update:
        StoredPack.objects.select_for_update(no_key=True).values("pk").get(pk=pack_id)


@transaction.atomic
def mark_removed_cases(pack: StoredPack, cases: Collection[str]) -> None:
    """`cases` are all that the pack has now. One that has come back loses its mark."""
    lock_stats(pack.pk)
    changes = []
    for pk, case, removed in pack.stats.values_list("pk", "case", "removed"):
        wanted = "" if case in cases else CaseStats.Removed.CASE
        if removed != wanted:
            changes.append((wanted, pk))
    update_rows(CaseStats, ("removed",), changes)


@transaction.atomic
def mark_removed_pack(pack: StoredPack) -> None:
    lock_stats(pack.pk)
    pack.stats.update(removed=CaseStats.Removed.PACK)


def mark_removed_after(pack_run: PackRun, cases_run: Collection[str]) -> None:
    """Bring the marks up to date when a run has stopped."""
    packs = StoredPack.objects.select_related("current").defer(
        "current__content", "problems", "domain_context"
    )
    pack = packs.get(pk=pack_run.pack_id)
    if pack.current:
        # The pack was edited after this run froze it, so the run may have counted a case that is gone.
        if pack.current.created_at > pack_run.created_at:
            mark_removed_cases(pack, case_names(pack.current))
        return
    # The console has no files for this pack, so its newest run says which cases it has.
    if not pack.stats.exclude(removed=CaseStats.Removed.PACK).exists():
        return
    counted = pack.pack_runs.filter(run__purpose__in=STATS_PURPOSES)
    newest = counted.order_by("-created_at").only("pack", "version", "snapshot").first() or pack_run
    if newest.snapshot.get("check_digests") is not None:
        # It was imported from a report, which names only the cases that were run.
        return
    if newest.version_id == pack_run.version_id and not pack_run.is_partial:
        mark_removed_cases(pack, cases_run)
    else:
        mark_removed_cases(pack, case_names(newest.version))


def case_names(version: PackVersion) -> set[str]:
    return {case.name for case in Pack.model_validate(version.content).cases()}
