"""The answers that review hands out, and which labels count as a random sample."""

from collections import Counter
from datetime import timedelta
from random import Random

import pytest
from django.utils import timezone

from evals_app.labels.giving import undo_label
from evals_app.labels.groups import choose_group
from evals_app.labels.queue import Progress, draw_next, progress_of, put_back_skipped, skip_draw
from evals_app.labels.sample import drawn_trials, place_in_order
from evals_app.models import Run
from harnesses_app.lib.errors import Conflict, UserError
from tests.support.labels import CRITERIA, LABELLER, RUBRIC, judged_run, label, review, run_of, script


def in_order(run):
    return list(run.trials.order_by(place_in_order(run)))


def groups_drawn(passes, failures, count, rng):
    order = []
    for _ in range(count):
        order.append(choose_group({True: passes, False: failures}, Counter(order), rng))
    return order


@pytest.mark.parametrize(
    ("passes", "failures", "share"), [(990, 10, 0.36), (100, 900, 0.64), (550, 450, 0.45)]
)
def test_groups_are_drawn_in_proportion_with_a_third_for_each(passes, failures, share):
    rng = Random(1)
    orders = [groups_drawn(passes, failures, 60, rng) for _ in range(100)]
    for order in orders:
        assert all(min(order[:n].count(True), order[:n].count(False)) >= n // 3 for n in range(61))
    assert sum(order.count(False) for order in orders) / 6000 == pytest.approx(share, abs=0.015)


def test_no_place_in_the_queue_gives_the_judges_verdict_away():
    rng = Random(2)
    orders = [groups_drawn(900, 100, 30, rng) for _ in range(300)]
    assert all(0.2 < place.count(False) / 300 < 0.6 for place in zip(*orders, strict=True))


@pytest.mark.lengthy
def test_every_trial_is_as_likely_to_come_first(project, model):
    run, firsts = judged_run(project, model, 6), Counter()
    for number in range(300):
        order = place_in_order(Run(pk=f"run_{number}"))
        firsts[run.trials.order_by(order).values_list("case", flat=True).first()] += 1
    assert len(firsts) == 6 and all(30 <= count <= 70 for count in firsts.values())


def test_a_chosen_label_counts_only_once_chance_has_reached_its_trial(project, model):
    run = judged_run(project, model, 6)
    first, second, third, fourth, _, last = in_order(run)
    for trial in (first, third, last):
        label(trial, "fail")
    assert not drawn_trials(run)
    assert [draw_next(run), draw_next(run)] == [second, fourth] and not drawn_trials(run)
    label(fourth)
    assert set(drawn_trials(run)) == {first, third, fourth}
    label(second)
    review(run)
    assert drawn_trials(run).count() == 6


def test_a_run_that_is_labelled_whole_is_its_own_sample(project, model):
    run = judged_run(project, model, 3, judge_fails=[0])
    *others, last = run.trials.order_by("pk")
    for trial in others:
        label(trial)
    assert not drawn_trials(run)
    given = label(last)
    assert drawn_trials(run).count() == 3 and draw_next(run) is None
    undo_label(LABELLER, given)
    assert not drawn_trials(run) and draw_next(run) == last


def test_repeats_with_one_answer_are_asked_about_once_and_all_count(project, model):
    run = judged_run(project, model, 3, "--repeat", 3, judge_fails=[1])
    shown = [draw_next(run) for _ in range(3)]
    assert len({trial.case for trial in shown}) == 3 and draw_next(run) is None
    for trial in shown:
        label(trial)
    assert drawn_trials(run).count() == 9
    assert progress_of(run) == Progress(answers=3, labelled=3, skipped=0, open=0)


def test_a_reviewer_keeps_an_answer_until_it_is_abandoned(project, model):
    run = judged_run(project, model, 2)
    mine, theirs = draw_next(run, reviewer="a"), draw_next(run, reviewer="b")
    assert mine != theirs and draw_next(run, reviewer="a") == mine and draw_next(run, reviewer="c") is None
    run.review_draws.filter(trial=mine).update(held_until=timezone.now() - timedelta(seconds=1))
    assert draw_next(run, reviewer="c") == mine and draw_next(run, reviewer="a") is None


def test_a_skipped_answer_is_left_out_until_it_is_put_back(project, model):
    run = judged_run(project, model, 3)
    with pytest.raises(Conflict, match="not drawn"):
        skip_draw(run.trials.first())
    skip_draw(skipped := draw_next(run))
    assert len(review(run)) == drawn_trials(run).count() == 2 and progress_of(run).skipped == 1
    put_back_skipped(run)
    assert review(run) == [skipped] and drawn_trials(run).count() == 3


def test_a_trial_that_finishes_late_is_caught_up_with_before_later_labels_count(project, model):
    run = judged_run(project, model, 5)
    first, second, third, fourth, _ = in_order(run)
    run.trials.filter(pk=second.pk).update(answer_key="", judge_passed=None)
    assert review(run, 3) == [first, third, fourth]
    second.save()
    assert list(drawn_trials(run)) == [first]
    assert review(run, 1) == [second] and drawn_trials(run).count() == 4


def test_nothing_is_drawn_from_a_run_that_is_still_going(project, model):
    run = judged_run(project, model, 1)
    Run.objects.update(status=Run.Status.RUNNING)
    with pytest.raises(Conflict, match="still going"):
        draw_next(run)


def test_answers_that_no_judge_scored_come_last(project, model):
    script(model, judge_fails=[1])
    project.scenario("a-plain", description="Task 9")
    project.matrix(2, optional_eval=RUBRIC)
    assert [trial.judge_passed is None for trial in review(run_of(project))] == [False, False, True]


def test_a_criterion_has_its_own_queue_of_the_trials_that_have_it(project, model):
    project.scenario("a-plain", description="Task 9", optional_eval=RUBRIC)
    run = judged_run(project, model, 2, rubric=CRITERIA)
    assert {trial.case for trial in review(run, criterion="kind")} == {"ask[v0]", "ask[v1]"}
    assert (drawn_trials(run, "kind").count(), drawn_trials(run).count()) == (2, 0)
    with pytest.raises(UserError, match='Did you mean "kind"'):
        draw_next(run, "knd")
