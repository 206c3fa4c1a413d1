"""The judges of pack runs. Finding them means reading all their trials, so those of finished ones are cached."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from typing import TypeVar

from django.db.models import Exists, OuterRef

from evals_app.agreement.standing_labels import JudgedAnswer, Pair, StandingLabels, judge_identity
from evals_app.models import Label, PackRun, Trial
from evals_app.runs.sized_cache import SizedCache

Found = TypeVar("Found", set[str], dict[JudgedAnswer, Pair])
# An entry's size is the number of keys that it holds, and this much more.
_ENTRY_SIZE = 50
_JUDGES = SizedCache[set[str]](50_000)
_EARLIER = SizedCache[dict[JudgedAnswer, Pair]](50_000)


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
    judges = _cached(_JUDGES, pack_runs, None, _read_judges)
    unchecked = [each for each in pack_runs if judges[each.pk] and not judges[each.pk] & labels.pairs.keys()]
    earlier = {}
    if labels.verdicts:
        earlier = _cached(_EARLIER, unchecked, labels.state, lambda ids: _read_earlier_labels(ids, labels))
    return {pk: PackRunJudges(found, earlier.get(pk, {})) for pk, found in judges.items()}


def _cached(
    cache: SizedCache[Found],
    pack_runs: Collection[PackRun],
    state: Hashable,
    read: Callable[[list[int]], dict[int, Found]],
) -> dict[int, Found]:
    """Take what the cache has, and read the rest together. `state` is whatever else the answer depends on."""
    # A retry that grades more trials changes these totals.
    keys = {each.pk: (each.run_id, each.pk, each.passed, each.failed, state) for each in pack_runs}
    cached = {pk: found for pk, key in keys.items() if (found := cache.get(key)) is not None}
    fresh = read([pk for pk in keys if pk not in cached])
    for each in pack_runs:
        if each.pk in fresh and _has_figures(each):
            cache.put(keys[each.pk], fresh[each.pk], _ENTRY_SIZE + len(fresh[each.pk]))
    return cached | fresh


def _read_judges(pack_runs: list[int]) -> dict[int, set[str]]:
    found: dict[int, set[str]] = {pk: set() for pk in pack_runs}
    judged = Trial.objects.filter(pack_run__in=pack_runs, judge_passed__isnull=False)
    for pack_run, judge_key in judged.values_list("pack_run", "judge_key").distinct():
        found[pack_run].add(judge_identity(judge_key, pack_run))
    return found


def _read_earlier_labels(pack_runs: list[int], labels: StandingLabels) -> dict[int, dict[JudgedAnswer, Pair]]:
    found: dict[int, dict[JudgedAnswer, Pair]] = {pk: {} for pk in pack_runs}
    has_label = Exists(Label.objects.filter(org=labels.org_id, answer_key=OuterRef("answer_key")))
    trials = Trial.objects.filter(has_label, pack_run__in=pack_runs, judge_passed__isnull=False)
    rows = trials.values_list("pack_run", "judge_key", "answer_key", "judge_passed").distinct()
    for pack_run, judge_key, answer_key, judge_passed in sorted(rows):
        key = (judge_identity(judge_key, pack_run), answer_key)
        if answer_key in labels.verdicts and key not in labels.given:
            found[pack_run][key] = Pair(bool(judge_passed), labels.verdicts[answer_key])
    return found
