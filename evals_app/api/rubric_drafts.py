from django.urls import path
from rest_framework.response import Response

from evals_app.api.idempotency import idempotency_key, replay_headers
from evals_app.api.rubric_shapes import (
    DraftPaging,
    RubricDraftDetailOut,
    RubricDraftOut,
    RunRubricOut,
    SavedDraftOut,
    SaveDraftFields,
    Verdict,
)
from evals_app.models.rubric_drafts import RubricDraft
from evals_app.packs.pack import Rubric
from evals_app.rubric_drafts.answers import labelled_answers
from evals_app.rubric_drafts.comparison import Change, agreements, fresh_pairs, pairs_in_try
from evals_app.rubric_drafts.evidence import Evidence, Reasons, evidence_of
from evals_app.rubric_drafts.fields import DraftFields
from evals_app.rubric_drafts.queries import drafts_of, find_draft, rubric_of, tuned_at
from evals_app.rubric_drafts.run_rubrics import RunRubric, find_rubric, pack_runs_of, rubrics_of
from evals_app.rubric_drafts.saving import RubricChanged, RubricShared, save_rubric
from evals_app.rubric_drafts.tries import cancel_try, start_try
from evals_app.runs.lifecycle import find_run
from evals_app.worker.waiting import WaitingReasons
from harnesses_app.api.base import Paging, View, endpoint, list_of, page, page_of
from harnesses_app.lib.errors import Conflict
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse


def _rubric_json(rubric: Rubric) -> Json:
    criteria = [
        {"name": each.name, "rubric": each.text, "min_score": each.min_score} for each in rubric.criteria
    ]
    return {
        "rubric": rubric.text,
        "min_score": rubric.min_score,
        "criteria": criteria,
        "judge_model": rubric.model,
    }


def _run_rubric_json(rubric: RunRubric) -> Json:
    return {
        "pack": rubric.pack_run.pack.agent_id,
        "scenarios": rubric.scenario_ids,
        "in_run": _rubric_json(rubric.rubric) | {"judge_model": rubric.judge or None},
        "in_pack": _rubric_json(rubric.start) if rubric.in_pack.rubric else None,
    }


def _draft_json(draft: RubricDraft) -> Json:
    return {
        "id": draft.pk,
        "run_id": draft.source.run_id,
        "pack": draft.source.pack.agent_id,
        "scenario": draft.scenario,
        **_rubric_json(Rubric.model_validate(draft.rubric)),
        "status": draft.run.status if draft.run else None,
        "answers": draft.run.trial_count if draft.run else 0,
        "done": draft.run.done if draft.run else 0,
        "saved_revision": draft.saved_revision,
        "created_by": draft.created_by,
        "created_at": draft.created_at,
    }


def _verdict(has_passed: bool | None) -> Verdict | None:
    if has_passed is None:
        return None
    return "pass" if has_passed else "fail"


def _change_json(evidence: Evidence) -> Json:
    def side(has_passed: bool | None, said: Reasons) -> Json:
        reasons = {name: reply.verdict for name, reply in said.replies.items()}
        return {"verdict": _verdict(has_passed), "reasons": reasons, "error": said.problem or None}

    pair = evidence.pair
    return {
        "change": pair.change,
        "trial_id": pair.answer.trial_id,
        "case": pair.answer.case.name,
        "criterion": pair.criterion or None,
        "label": _verdict(pair.label.passed),
        "before": side(pair.before, evidence.before),
        "after": evidence.after and side(pair.after, evidence.after),
    }


def _detail_json(draft: RubricDraft) -> Json:
    run, pairs = draft.run, []
    if run and not run.is_active:
        (answers,) = labelled_answers([rubric_of(draft)])
        pairs = pairs_in_try(draft, answers)
    fresh = fresh_pairs(pairs, tuned_at(draft.org_id, draft.judge_key))
    changed = [pair for pair in pairs if pair.change != Change.STILL_RIGHT]
    figures = {
        name: [
            {"criterion": each.criterion or None, "before": vars(each.before), "after": vars(each.after)}
            for each in agreements(found)
        ]
        for name, found in (("agreement", pairs), ("fresh_agreement", fresh))
    }
    return {
        **_draft_json(draft),
        "waiting_reason": run and WaitingReasons(draft.org_id).of(run),
        "warnings": run.warnings if run else [],
        **figures,
        "changes": [_change_json(each) for each in evidence_of(changed)],
    }


class Rubrics(View):
    @endpoint(returns=list_of(RunRubricOut))
    def get(self, run_id: str) -> Json:
        """The rubrics that a run was judged by, each with the scenarios that share it."""
        pack_runs = pack_runs_of(find_run(self.org_id, run_id))
        return {"data": [_run_rubric_json(rubric) for each in pack_runs for rubric in rubrics_of(each)]}


class Drafts(View):
    @endpoint(query=DraftPaging, returns=page_of(RubricDraftOut))
    def get(self, run_id: str, query: DraftPaging) -> Json:
        """List the draft rubrics of a run, newest first."""
        drafts = drafts_of(find_run(self.org_id, run_id)).select_related("source__pack")
        rows = drafts.defer("answer_keys", "source__snapshot")
        return page(self.request, rows, Paging(**query.model_dump()), _draft_json)

    @endpoint(body=DraftFields, returns=RubricDraftDetailOut, status=201)
    def post(self, run_id: str) -> Response:
        """Try a draft rubric, or another judge, on the run's labelled answers. The agent is not called."""
        run, fields = find_run(self.org_id, run_id), parse(DraftFields, self.body)
        rubric = find_rubric(run, fields.pack, fields.scenario)
        key = idempotency_key(self.request)
        draft, is_new = start_try(self.actor, rubric, fields.applied_to(rubric.start), key=key)
        headers = replay_headers(is_new=is_new)
        return Response(_detail_json(find_draft(self.org_id, draft.pk)), 201, headers=headers)


class OneDraft(View):
    @endpoint(returns=RubricDraftDetailOut)
    def get(self, draft_id: str) -> Json:
        """A draft's try: its progress, then its agreement with the labels before and after, and what flipped."""
        return _detail_json(find_draft(self.org_id, draft_id))


class CancelDraft(View):
    @endpoint(returns=RubricDraftDetailOut)
    def post(self, draft_id: str) -> Json:
        """Stop a try. The answers that it has not reached count as not judged."""
        cancel_try(find_draft(self.org_id, draft_id))
        return _detail_json(find_draft(self.org_id, draft_id))


class SaveDraft(View):
    @endpoint(body=SaveDraftFields, returns=SavedDraftOut)
    def post(self, draft_id: str) -> Json:
        """Write the draft into the pack's files, as a new revision."""
        draft, fields = find_draft(self.org_id, draft_id), parse(SaveDraftFields, self.body)
        rubric = rubric_of(draft)
        based_on = rubric.based_on if fields.overwrite else draft.based_on
        wanted = Rubric.model_validate(draft.rubric)
        try:
            saved = save_rubric(self.actor, rubric, wanted, based_on, may_change_others=fields.change_others)
        except RubricChanged as error:
            raise Conflict(f"{error} Send `overwrite` to replace it.") from None
        except RubricShared as error:
            raise Conflict(f"{error} Send `change_others` to go on.") from None
        return {
            "revision": saved.draft.saved_revision,
            "files": saved.files,
            "detached_files": saved.detached_files,
        }


urlpatterns = [
    path("runs/<str:run_id>/rubrics", Rubrics.as_view()),
    path("runs/<str:run_id>/rubric-drafts", Drafts.as_view()),
    path("rubric-drafts/<str:draft_id>", OneDraft.as_view()),
    path("rubric-drafts/<str:draft_id>/cancel", CancelDraft.as_view()),
    path("rubric-drafts/<str:draft_id>/save", SaveDraft.as_view()),
]
