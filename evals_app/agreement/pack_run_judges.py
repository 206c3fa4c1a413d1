"""The judges of pack runs. Finding them means reading all their trials, so those of finished ones are cached."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache

from django.db.models import Exists, OuterRef

from evals_app.agreement.standing_labels import (
    ORGANISATIONS_CACHED,
    JudgedAnswer,
    Pair,
    StandingLabels,
    judge_identity,
)
from evals_app.models import Label, PackRun, Trial

MOST_CACHED = 1000


@dataclass
class PackRunJudges:
    judges: set[str] = field(default_factory=set)
    # Only if none of them has a standing: the labels that its answers were given under another judge.
    earlier: dict[JudgedAnswer, Pair] = field(default_factory=dict)


def with_judge(pack_runs: Collection[PackRun]) -> list[PackRun]:
    """Those that have a judge. A finished one's figures tell, so only the others cost a query."""
    unknown = [each.pk for each in pack_runs if each.mean_score is None and not _has_figures(each)]
    snapshots = PackRun.objects.filter(pk__in=unknown).values_list("pk", "snapshot")
    planned = {pk for pk, snapshot in snapshots if snapshot.get("judges")}
    return [each for each in pack_runs if each.mean_score is not None or each.pk in planned]


def _has_figures(pack_run: PackRun) -> bool:
    return pack_run.pass_rate is not None and pack_run.done == pack_run.trial_count


def judges_of(pack_runs: Collection[PackRun], labels: StandingLabels) -> dict[int, PackRunJudges]:
    """By each pack run's id, in two queries at most."""
    cache = _cache_for(labels)
    if len(cache) > MOST_CACHED:
        cache.clear()
    # A retry that grades more trials changes these totals.
    keys = {each.pk: (each.run_id, each.pk, each.passed, each.failed) for each in pack_runs}
    cached = {pk: judges for pk, key in keys.items() if (judges := cache.get(key))}
    read = _read([pk for pk in keys if pk not in cached], labels)
    cache.update(
        {keys[each.pk]: read[each.pk] for each in pack_runs if each.pk in read and _has_figures(each)}
    )
    return cached | read


@lru_cache(maxsize=ORGANISATIONS_CACHED)
def _cache_for(labels: StandingLabels) -> dict[tuple[str, int, int, int], PackRunJudges]:
    """An empty one whenever the labels have changed."""
    return {}


def _read(pack_runs: list[int], labels: StandingLabels) -> dict[int, PackRunJudges]:
    found = {pk: PackRunJudges() for pk in pack_runs}
    judged = Trial.objects.filter(judge_passed__isnull=False)
    for pack_run, judge_key in (
        judged.filter(pack_run__in=pack_runs).values_list("pack_run", "judge_key").distinct()
    ):
        found[pack_run].judges.add(judge_identity(judge_key, pack_run))
    if not labels.verdicts:
        return found
    unchecked = [pk for pk, each in found.items() if each.judges and not each.judges & labels.pairs.keys()]
    has_label = Exists(Label.objects.filter(org=labels.org_id, answer_key=OuterRef("answer_key")))
    rows = judged.filter(has_label, pack_run__in=unchecked)
    for pack_run, judge_key, answer_key, judge_passed in sorted(
        rows.values_list("pack_run", "judge_key", "answer_key", "judge_passed").distinct()
    ):
        key = (judge_identity(judge_key, pack_run), answer_key)
        if answer_key in labels.verdicts and key not in labels.given:
            found[pack_run].earlier[key] = Pair(bool(judge_passed), labels.verdicts[answer_key])
    return found
