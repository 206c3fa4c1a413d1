"""The figures for a sample of labels, and for each criterion, pack and rubric within a run."""

from collections import Counter, defaultdict

from evals_app.agreement.judged_run import Grade, JudgedRun
from evals_app.agreement.samples import Sample
from evals_app.agreement.standing import Standings
from evals_app.agreement.standing_labels import judge_identity
from evals_app.grading.findings import Judgement
from evals_app.grading.outcomes import Outcome
from evals_app.statistics.agreement import Agreement, corrected_pass_rate, measure_agreement
from harnesses_app.lib.text import Json


def figures(sample: Sample, failed_unjudged: int = 0) -> Json:
    """`failed_unjudged` counts the trials that failed before the judge could score them. They stay fails."""
    judged, groups, needed = sample.judged, list(sample.groups().values()), sample.labels_needed
    passes, graded = 0, failed_unjudged
    for (_, grade), count in sample.population.items():
        if sample.criterion:
            graded += count
            passes += count if judged.verdict(grade, sample.criterion) else 0
        elif grade.outcome != Outcome.ERROR:
            graded += count
            passes += count if grade.outcome == Outcome.PASS else 0
    pairs = Counter((each.judge_passed, each.person_passed) for group in groups for each in group.sample)
    measured = None if needed else measure_agreement(groups)
    corrected = corrected_pass_rate(groups, graded) if measured and graded else None
    return {
        "judged": sample.population.total(),
        "labelled": len(sample.trials),
        "labels_needed": needed,
        "agreed": pairs[True, True] + pairs[False, False],
        "counts": {
            "both_pass": pairs[True, True],
            "false_passes": pairs[True, False],
            "false_fails": pairs[False, True],
            "both_fail": pairs[False, False],
        },
        **(measured._asdict() if measured else dict.fromkeys(Agreement._fields)),
        "judge_pass_rate": passes / graded if graded else None,
        "corrected_pass_rate": corrected and corrected.rate,
        "interval": corrected and [corrected.low, corrected.high],
        "can_fail": any(
            _can_fail(judged.judgements[grade], sample.criterion) for _, grade in sample.population
        ),
    }


def _can_fail(judgement: Judgement, criterion: str) -> bool:
    criteria = judgement.criteria or {}
    deciding = [criteria[criterion]] if criterion else [judgement, *criteria.values()]
    return any(each.min_score for each in deciding)


def criterion_names(judged: JudgedRun) -> list[str]:
    return sorted({name for grade in judged.judged for name in judged.criteria(grade)})


def pack_figures(sample: Sample) -> list[Json]:
    judged = sample.judged
    agent_ids = {pk: pack_run.pack.agent_id for pk, pack_run in judged.pack_runs.items()}
    failed: Counter[str] = Counter()
    for (pack_run, _), count in judged.failed_unjudged.items():
        failed[agent_ids[pack_run]] += count
    parts = sample.split(lambda grade: agent_ids[grade.pack_run])
    return [{"pack": name} | figures(parts[name], failed[name]) for name in sorted(parts)]


def rubric_figures(sample: Sample, standings: Standings) -> list[Json]:
    """Those with the most disagreements come first. Scenarios that share a rubric and a judge are counted together."""
    judged = sample.judged
    failed: Counter[str] = Counter()
    for (_, judge_key), count in judged.failed_unjudged.items():
        failed[judge_key] += count
    scenarios = _scenarios_by_judge(judged)
    entries = []
    for identity, part in sample.split(_identity).items():
        _, example = next(iter(part.population))
        entries.append(
            {
                "scenarios": scenarios[identity],
                "judge_model": judged.judgements[example].model,
                "judge_standing": standings.of_judges([identity]).as_json(),
                **figures(part, failed[identity]),
            }
        )
    return sorted(entries, key=lambda entry: (entry["agreed"] - entry["labelled"], str(entry["scenarios"])))


def _identity(grade: Grade) -> str:
    return judge_identity(grade.judge_key, grade.pack_run)


def _scenarios_by_judge(judged: JudgedRun) -> dict[str, list[Json]]:
    scenarios: dict[str, list[Json]] = defaultdict(list)
    for frozen in judged.frozen_packs.values():
        for scenario in frozen.pack.scenarios:
            if judge_key := frozen.snapshot.judge_key(scenario):
                scenarios[judge_key].append({"pack": frozen.pack.agent_id, "id": scenario.id})
    return scenarios
