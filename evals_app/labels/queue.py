"""Handing a run's answers to reviewers, one at a time. `sample.py` explains the order that they come in."""

from collections import Counter
from dataclasses import dataclass
from random import SystemRandom

from django.db import transaction
from django.db.models import Count, F, Min, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from evals_app.labels.criteria import check_criterion, criteria_of_run
from evals_app.labels.giving import LabelFields, give_label, undo_label
from evals_app.labels.groups import choose_group
from evals_app.labels.lookup import has_label
from evals_app.labels.sample import never_drawn, place_in_order, reviewable_trials
from evals_app.models import ReviewDraw, Run, Trial
from evals_app.packs.pack import digest_of
from evals_app.runs.store import lock_run
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import Conflict
from harnesses_app.models.base import in_seconds

# How long an answer is kept for the reviewer who drew it.
HOLD_S = 600


@dataclass(frozen=True)
class Progress:
    """Counts of a run's different answers. Repeats with the same answer count once."""

    answers: int
    labelled: int
    skipped: int
    # Drawn, and neither labelled nor skipped.
    open: int


def reviewer_key(actor: Actor, name: str) -> str:
    """`name` tells apart the browsers or scripts of one actor, since in solo mode everybody is the same actor."""
    return digest_of(f"{actor.name}\0{name}") if name else ""


def draw_next(run: Run, criterion: str = "", reviewer: str = "") -> Trial | None:
    """The trial whose answer is to be labelled next, or None if no answer is free.

    A `reviewer` gets the same trial until it is labelled or skipped. Without one, each call gives another.
    """
    if criterion:
        check_criterion(criterion, criteria_of_run(run))
    with transaction.atomic():
        if lock_run(run.pk).is_active:
            raise Conflict(
                "This run is still going, and its first answers are not a random sample. Review it when it ends."
            )
        # A retry has replaced these answers.
        run.review_draws.exclude(answer_key=F("trial__answer_key")).delete()
        draw = _earlier_draw(run, criterion, reviewer) or _new_draw(run, criterion)
        if draw is None:
            return None
        _hold(draw, reviewer)
    return draw.trial


def _unlabelled_draws(run: Run, criterion: str) -> QuerySet[ReviewDraw]:
    draws = run.review_draws.filter(criterion=criterion, answer_key=F("trial__answer_key"))
    return draws.filter(~has_label(run.org_id, criterion))


def _earlier_draw(run: Run, criterion: str, reviewer: str) -> ReviewDraw | None:
    """The reviewer's own open draw, or else the oldest one that was abandoned."""
    draws = _unlabelled_draws(run, criterion).filter(is_skipped=False).order_by("pk")
    own = draws.filter(reviewer=reviewer).first() if reviewer else None
    return own or draws.filter(Q(held_until=None) | Q(held_until__lte=Now())).first()


def _new_draw(run: Run, criterion: str) -> ReviewDraw | None:
    remaining = never_drawn(run, criterion)
    first_places = dict(remaining.values_list("judge_passed").annotate(place=Min(place_in_order(run))))
    if not first_places:
        return None
    group = _next_group(run, criterion, set(first_places))
    placed = remaining.alias(place=place_in_order(run))
    trial = placed.filter(judge_passed=group, place=first_places[group]).first()
    if trial is None:
        # Someone has just labelled this answer in another run, whose lock is not ours.
        return _new_draw(run, criterion)
    return run.review_draws.create(trial=trial, answer_key=trial.answer_key, criterion=criterion)


def _next_group(run: Run, criterion: str, groups_left: set[bool | None]) -> bool | None:
    """Answers that the judge did not score come last, because their labels say nothing about it."""
    judged = [group for group in groups_left if group is not None]
    if len(judged) < 2:
        return judged[0] if judged else None
    sizes = dict(reviewable_trials(run, criterion).values_list("judge_passed").annotate(Count("pk")))
    draws = run.review_draws.filter(criterion=criterion, is_skipped=False)
    drawn = Counter(draws.values_list("trial__judge_passed", flat=True))
    return choose_group(sizes, {group: drawn[group] for group in judged}, SystemRandom())


def _hold(draw: ReviewDraw, reviewer: str) -> None:
    ReviewDraw.objects.filter(pk=draw.pk).update(
        reviewer=reviewer, held_until=in_seconds(HOLD_S), is_skipped=False, ended_at=None, label=None
    )


def _draws_of(trial: Trial, criterion: str) -> QuerySet[ReviewDraw]:
    return ReviewDraw.objects.filter(run=trial.run_id, criterion=criterion, answer_key=trial.answer_key)


def label_draw(actor: Actor, trial: Trial, fields: LabelFields, reviewer: str) -> None:
    """Give a label, and remember it as the reviewer's last step."""
    with transaction.atomic():
        label = give_label(actor, trial, fields)
        _draws_of(trial, fields.criterion).update(
            reviewer=reviewer, held_until=None, is_skipped=False, ended_at=timezone.now(), label=label
        )


def skip_draw(trial: Trial, criterion: str = "", reviewer: str = "") -> None:
    """Nobody is given this answer again, until the run's skipped answers are put back."""
    draws = _draws_of(trial, criterion)
    if not draws.exists():
        raise Conflict("This answer was not drawn for review, so it cannot be skipped.")
    draws.filter(~has_label(trial.run.org_id, criterion)).update(
        reviewer=reviewer, held_until=None, is_skipped=True, ended_at=timezone.now(), label=None
    )


def put_back_skipped(run: Run, criterion: str = "") -> None:
    _unlabelled_draws(run, criterion).filter(is_skipped=True).update(
        reviewer="", is_skipped=False, ended_at=None
    )


def last_step(run: Run, criterion: str, reviewer: str) -> ReviewDraw | None:
    """The draw that the reviewer labelled or skipped last."""
    draws = run.review_draws.filter(criterion=criterion, reviewer=reviewer, answer_key=F("trial__answer_key"))
    ended = draws.filter(Q(is_skipped=True) | Q(label__isnull=False, label__undone_at=None))
    return ended.select_related("label", "trial__detail").order_by("-ended_at").first()


def undo_step(actor: Actor, trial: Trial, criterion: str, reviewer: str) -> None:
    """Take back the reviewer's label or skip of this trial, and make it their open draw again."""
    with transaction.atomic():
        lock_run(trial.run_id)
        draw = _draws_of(trial, criterion).filter(reviewer=reviewer, ended_at__isnull=False).first()
        if draw is None:
            return
        if draw.label:
            undo_label(actor, draw.label)
        shown_now = trial.run.review_draws.filter(criterion=criterion, reviewer=reviewer, ended_at=None)
        shown_now.update(reviewer="", held_until=None)
        _hold(draw, reviewer)


def progress_of(run: Run, criterion: str = "") -> Progress:
    counts = reviewable_trials(run, criterion).aggregate(
        answers=Count("answer_key", distinct=True),
        labelled=Count("answer_key", distinct=True, filter=Q(has_label(run.org_id, criterion))),
    )
    unlabelled = Counter(_unlabelled_draws(run, criterion).values_list("is_skipped", flat=True))
    return Progress(**counts, skipped=unlabelled[True], open=unlabelled[False])
