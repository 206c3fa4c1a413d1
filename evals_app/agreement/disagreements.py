"""The answers on which the judge and a person differ."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db.models.functions import Substr

from evals_app.agreement.judged_run import JudgedRun, LabelledTrial
from evals_app.agreement.samples import Sample
from evals_app.grading.findings import Judgement
from evals_app.models import Label, TrialDetail
from evals_app.models.runs import trial_id
from harnesses_app.lib.text import Json, clip

TEXT_CHARACTERS = 2000


@dataclass
class Disagreement:
    # The first of the trials that have this answer and verdict, and how many they are.
    trial: LabelledTrial
    criterion: str
    judge_passed: bool
    trials: int = 0
    is_in_sample: bool = False


def find_disagreements(samples: Iterable[Sample]) -> list[Disagreement]:
    """Chosen labels are among them. The bad answers that the judge passed come first."""
    found: dict[tuple[str, str, str], Disagreement] = {}
    for sample in samples:
        judged, criterion = sample.judged, sample.criterion
        in_sample = {trial.pk for _, trial in sample.trials}
        for trial in judged.labelled(criterion):
            verdict = bool(judged.verdict(trial.grade, criterion))
            if verdict != judged.labels[criterion][trial.answer_key].has_passed:
                key = (trial.answer_key, trial.grade.judge_key, criterion)
                each = found.setdefault(key, Disagreement(trial, criterion, verdict))
                each.trials += 1
                each.is_in_sample |= trial.pk in in_sample
    return sorted(found.values(), key=lambda each: (not each.judge_passed, each.trial.pk, each.criterion))


def disagreements_json(judged: JudgedRun, shown: Sequence[Disagreement]) -> list[Json]:
    """With their tasks, answers, reasons and notes, which are read only for these."""
    label_ids = [judged.labels[each.criterion][each.trial.answer_key].pk for each in shown]
    labels = Label.objects.only("verdict", "note", "created_by").in_bulk(label_ids)
    details = TrialDetail.objects.filter(pk__in=[each.trial.pk for each in shown])
    rows = details.values_list("pk", "findings", Substr("answer", 1, TEXT_CHARACTERS + 1))
    texts = {pk: (findings["eval"] or {}, answer) for pk, findings, answer in rows}
    entries = []
    for each, label_id in zip(shown, label_ids, strict=True):
        trial, label = each.trial, labels[label_id]
        written, answer = texts[trial.pk]
        judgement = Judgement.from_json(written)
        judgement = (judgement.criteria or {}).get(each.criterion, judgement)
        case = judged.frozen_packs[trial.grade.pack_run].case(trial.case)
        entries.append(
            {
                "trial_id": trial_id(trial.pk),
                "pack": judged.pack_runs[trial.grade.pack_run].pack.agent_id,
                "scenario": case.scenario.id,
                "case": trial.case,
                "trials": each.trials,
                "criterion": each.criterion or None,
                "task": clip(case.task().description, TEXT_CHARACTERS),
                "answer": clip(answer, TEXT_CHARACTERS),
                "judge_verdict": "pass" if each.judge_passed else "fail",
                "judge_score": judgement.score,
                "min_score": judgement.min_score,
                "judge_reason": clip(judgement.verdict, TEXT_CHARACTERS),
                "label": label.verdict,
                "note": label.note,
                "labelled_by": label.created_by,
                "is_in_sample": each.is_in_sample,
                "can_pass": judged.can_pass(trial.grade),
            }
        )
    return entries
