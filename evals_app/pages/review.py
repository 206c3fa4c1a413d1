"""Labelling a run's answers one at a time, without seeing what the judge said."""

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.cache import add_never_cache_headers
from django.utils.functional import cached_property

from evals_app.agreement.run_agreement import labels_needed
from evals_app.labels.criteria import check_criterion, criteria_of_run
from evals_app.labels.giving import MAX_NOTE
from evals_app.labels.lookup import labels_on
from evals_app.labels.queue import (
    HOLD_S,
    draw_next,
    label_draw,
    last_step,
    progress_of,
    put_back_skipped,
    reviewer_key,
    skip_draw,
    undo_step,
)
from evals_app.labels.review_item import ReviewItem, review_item
from evals_app.labels.sample import reviewable_trials
from evals_app.models import ReviewDraw, Trial
from evals_app.pages.label_files import LabelFiles
from evals_app.pages.trial_labels import TrialLabels, typed_label
from evals_app.runs.lifecycle import find_run
from evals_app.runs.queries import find_trial
from evals_app.runs.results import read_findings
from evals_app.trials.opening import history_events
from harnesses_app.lib.errors import NotFound
from harnesses_app.lib.ids import is_id, new_id
from harnesses_app.lib.text import Json
from harnesses_app.pages.base import Page
from harnesses_app.pages.transcript import transcript
from harnesses_app.runtime.chat_format import read_chat

# It tells browsers apart, so that a reload keeps its answer and a second person in solo mode gets another.
REVIEWER_COOKIE = "tackroom_reviewer"


class Review(Page):
    section = "runs"

    @cached_property
    def _browser(self) -> str:
        sent = self.request.COOKIES.get(REVIEWER_COOKIE, "")
        return sent if is_id(sent, "reviewer") else new_id("reviewer")

    @property
    def _reviewer(self) -> str:
        return reviewer_key(self.actor, self._browser)

    @property
    def _criterion(self) -> str:
        return self.request.GET.get("criterion", "")

    def get(self, request: HttpRequest, run_id: str) -> HttpResponse:
        run, criterion = find_run(self.org_id, run_id), self._criterion
        criteria = criteria_of_run(run)
        check_criterion(criterion, criteria)
        can_draw = self.actor.can("editor") and not run.is_active
        trial = draw_next(run, criterion, self._reviewer) if can_draw else None
        item = review_item(trial, criterion) if trial else None
        progress, last = progress_of(run, criterion), last_step(run, criterion, self._reviewer)
        is_judged = reviewable_trials(run, criterion).filter(judge_passed__isnull=False).exists()
        needed = labels_needed(run, criterion) if is_judged else 0
        response = self.show(
            "labels/review.html",
            run=run,
            criterion=criterion,
            criteria=criteria,
            values={"criterion": criterion, "note": self._undone_note(trial) if trial else ""},
            item=item,
            conversation=_conversation(item) if item else None,
            last=last,
            judge_verdict=_judge_verdict(last) if last else "",
            progress=progress,
            is_judged=is_judged,
            needed=needed,
            goal=progress.labelled + needed if needed else progress.answers,
            hold_minutes=HOLD_S // 60,
            max_note=MAX_NOTE,
        )
        is_secure = request.is_secure()
        response.set_cookie(REVIEWER_COOKIE, self._browser, httponly=True, samesite="Lax", secure=is_secure)
        # Back must not show an answer that has been labelled since.
        add_never_cache_headers(response)
        return response

    def _undone_note(self, trial: Trial) -> str:
        """Someone who undoes a wrong key should not have to write their note again."""
        own = Q(criterion=self._criterion, created_by=self.actor.name)
        notes = [label.note for label in labels_on(self.org_id, [trial.answer_key], own)]
        return notes[-1] if notes else ""

    def _sent_trial(self, run_id: str) -> Trial:
        trial = find_trial(self.org_id, self.typed.get("trial", ""))
        if trial.run_id != find_run(self.org_id, run_id).pk:
            raise NotFound("That trial belongs to another run.")
        return trial

    def do_label(self, run_id: str) -> HttpResponse:
        fields = typed_label(self.typed | {"criterion": self._criterion})
        label_draw(self.actor, self._sent_trial(run_id), fields, self._reviewer)
        return self.done()

    def do_skip(self, run_id: str) -> HttpResponse:
        skip_draw(self._sent_trial(run_id), self._criterion, self._reviewer)
        return self.done()

    def do_undo(self, run_id: str) -> HttpResponse:
        undo_step(self.actor, self._sent_trial(run_id), self._criterion, self._reviewer)
        return self.done()

    def do_put_back(self, run_id: str) -> HttpResponse:
        put_back_skipped(find_run(self.org_id, run_id), self._criterion)
        return self.done()


def _conversation(item: ReviewItem) -> dict[str, list[Json]]:
    """What the agent was given, and its steps before the answer. For a pruned run, the pack gives the messages."""
    task = item.task
    events = [(event["type"], event["data"]) for event in item.answer.events]
    items = transcript(events or history_events(read_chat(list(task.history))))
    opening = next((each for each in items if each["kind"] == "user" and not each["is_history"]), None)
    if opening is None:
        opening = {"kind": "user"}
        items.insert(sum(bool(each["is_history"]) for each in items), opening)
    opening["text"] = task.description
    opening["image_addresses"] = [f"/trials/{item.trial.public_id}/images/{key}" for key in task.image_keys]
    if not events:
        items += [{"kind": "user", "text": turn} for turn in task.turns]
    replies = [
        index for index, each in enumerate(items) if each["kind"] == "agent" and not each["is_history"]
    ]
    if replies and items[replies[-1]]["text"].strip() == item.answer.text.strip():
        del items[replies[-1]]
    first_step = items.index(opening) + 1
    return {"given": items[:first_step], "steps": items[first_step:]}


def _judge_verdict(draw: ReviewDraw) -> str:
    """Blank for a skipped answer, which someone may yet have to label blind."""
    judgement = read_findings(draw.trial.detail).judgement
    if judgement and draw.criterion:
        judgement = judgement.by_name.get(draw.criterion)
    if draw.label is None or judgement is None or judgement.has_passed is None:
        return ""
    return "pass" if judgement.has_passed else "fail"


urlpatterns = [
    path("runs/<str:run_id>/review", Review.as_view()),
    path("runs/<str:run_id>/labels", LabelFiles.as_view()),
    path("trials/<str:trial_id>/labels", TrialLabels.as_view()),
]
