"""Which of a run's labelled trials are a random sample of it.

Each run puts its trials in a fixed random order. Review goes down that order within each group, and asks about every
answer that has no label. The sample is the labelled trials as far down as review has come. So a label that someone
chose to give counts only once chance has picked its trial, and so does each repeat of a labelled answer.
"""

import hashlib
from functools import lru_cache
from typing import TypeVar

from django.db.models import Exists, F, Max, Min, OuterRef, Q, QuerySet
from django.db.models.expressions import Combinable

from evals_app.labels.criteria import has_criterion
from evals_app.labels.lookup import has_label
from evals_app.models import ReviewDraw, Run, Trial

# The values of `Trial.judge_passed`: the judge's passes, its fails, and the answers that it did not score.
GROUPS = (True, False, None)
# A square of any smaller number fits in the databases' integers.
_PRIME = 2**31 - 1

Place = TypeVar("Place", int, Combinable)


def reviewable_trials(run: Run, criterion: str = "") -> QuerySet[Trial]:
    trials = run.trials.exclude(answer_key="")
    return trials.filter(has_criterion(run, criterion)) if criterion else trials


def place_in_order(run: Run, trial_id: str = "pk") -> Combinable:
    """A trial's place in the run's random order, worked out by the database from the field that holds its id."""
    field: Combinable = F(trial_id)
    return place_of(run.pk, field)


def place_of(run_id: str, trial_id: Place) -> Place:
    """Stored draws rely on this order, so any change to it would empty the samples of old runs."""
    factor, first, second = _seeds(run_id)
    spread = (trial_id % _PRIME * factor + first) % _PRIME
    # Without the square, trials that follow each other would be evenly spaced in the order.
    return (spread * spread + second) % _PRIME


@lru_cache(maxsize=256)
def _seeds(run_id: str) -> tuple[int, ...]:
    digest = hashlib.sha256(run_id.encode()).digest()
    return tuple(int.from_bytes(digest[at : at + 4]) % (_PRIME - 1) + 1 for at in (0, 4, 8))


def never_drawn(run: Run, criterion: str) -> QuerySet[Trial]:
    """The trials whose answer has no label, and has not been shown to a reviewer."""
    draws = ReviewDraw.objects.filter(run=run, criterion=criterion, answer_key=OuterRef("answer_key"))
    return reviewable_trials(run, criterion).filter(~has_label(run.org_id, criterion), ~Exists(draws))


def drawn_trials(run: Run, criterion: str = "") -> QuerySet[Trial]:
    """The random sample so far. Each of its trials has a label in force."""
    is_labelled = has_label(run.org_id, criterion)
    labelled = reviewable_trials(run, criterion).filter(is_labelled)
    remaining = never_drawn(run, criterion)
    draws = run.review_draws.filter(criterion=criterion)
    if not draws.exists():
        judged = Q(judge_passed__isnull=False)
        return labelled.none() if remaining.filter(judged).exists() else labelled.filter(judged)

    answered = draws.filter(is_labelled, answer_key=F("trial__answer_key"))
    last_place = Max(place_in_order(run, "trial_id"))
    reached = dict(answered.values_list("trial__judge_passed").annotate(place=last_place))
    # These lie before the place that was reached only if a retry added them, or their label was undone.
    first_gaps = dict(remaining.values_list("judge_passed").annotate(place=Min(place_in_order(run))))
    open_draws = draws.filter(~is_labelled, is_skipped=False)
    with_open_draws = set(open_draws.values_list("trial__judge_passed", flat=True))
    in_sample = Q(pk__in=[])
    for group in GROUPS:
        if group not in first_gaps and group not in with_open_draws:
            in_sample |= Q(judge_passed=group)
        elif group in reached:
            in_sample |= Q(judge_passed=group, place__lte=min(reached[group], first_gaps.get(group, _PRIME)))
    return labelled.alias(place=place_in_order(run)).filter(in_sample)
