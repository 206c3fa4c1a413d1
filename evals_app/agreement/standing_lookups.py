"""Which judge stands behind a scenario, a case's statistics or a study."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from evals_app.agreement.standing import Standing, Standings
from evals_app.agreement.standing_labels import judge_identity
from evals_app.models import CaseStats, PackRun, Run, StoredPack, Study, Trial
from evals_app.trials.snapshot import Snapshot
from harnesses_app.lib.batches import batches
from harnesses_app.lib.text import Json

# A run of only some scenarios may lack the judge of another.
RECENT_RUNS = 5
# Few enough that the trials in their windows stay within SQLite's limit on the values in one query.
_CASES_AT_ONCE = 500


class JudgeInRun(NamedTuple):
    identity: str
    run_id: str


def recent_snapshots(pack: StoredPack) -> list[tuple[Snapshot, str]]:
    """Newest first, those of the pack's judged runs, each with its run's id and the pack's current context."""
    judged = pack.pack_runs.exclude(mean_score=None).exclude(run__purpose=Run.Purpose.RUBRIC)
    rows = judged.order_by("-created_at").values_list("snapshot", "run")
    current = {"domain_context": pack.domain_context}
    return [(Snapshot.model_validate(snapshot | current), run_id) for snapshot, run_id in rows[:RECENT_RUNS]]


def latest_judges(rows: Iterable[CaseStats]) -> dict[int, JudgeInRun]:
    """By each row's id, the judge of its newest judged trial. Rows that have none are left out."""
    windows = {row.pk: [trial for _, trial, _ in row.window] for row in rows}
    ids = [trial for trials in windows.values() for trial in trials]
    judged = Trial.objects.filter(pk__in=ids, judge_passed__isnull=False)
    judges = {
        pk: JudgeInRun(judge_identity(judge_key, pack_run), run_id)
        for pk, judge_key, pack_run, run_id in judged.values_list("pk", "judge_key", "pack_run", "run")
    }
    # A window is oldest first, so the newest trial is the one that stays.
    return {pk: judges[trial] for pk, trials in windows.items() for trial in trials if trial in judges}


def standings_by_pack(org_id: str, rows: Sequence[CaseStats]) -> dict[str, Standing]:
    """By agent id, the standing of the judges that last scored these cases."""
    judges: dict[str, set[str]] = defaultdict(set)
    for batch in batches(rows, _CASES_AT_ONCE):
        latest = latest_judges(batch)
        for row in batch:
            if row.pk in latest:
                judges[row.pack.agent_id].add(latest[row.pk].identity)
    standings = Standings(org_id)
    return {agent_id: standings.of_judges(found) for agent_id, found in judges.items()}


def pack_runs_by_study(studies: Collection[Study]) -> dict[str, list[PackRun]]:
    ids = {study.pk: [pk for side in study.sides.values() for pk in side["pack_runs"]] for study in studies}
    rows = PackRun.objects.defer("snapshot", "sealed_servers", "min_pass_rates")
    found = rows.in_bulk([pk for each in ids.values() for pk in each])
    return {study: [found[pk] for pk in each if pk in found] for study, each in ids.items()}


def pack_runs_of(study: Study) -> list[PackRun]:
    return pack_runs_by_study([study])[study.pk]


def result_with_standing(study: Study) -> Json | None:
    """The study's result, with `judge_standing` if it was judged. That is not stored, since labels change it."""
    if study.result is None:
        return None
    result: Json = study.result
    standing = Standings(study.org_id).json_of(pack_runs_of(study))
    return result | {"judge_standing": standing} if standing else result
