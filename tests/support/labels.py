"""Runs to label. All labels in the tests are model-labelled."""

import json
import re

from django.conf import settings

from evals_app.labels.giving import LabelFields, give_label
from evals_app.labels.queue import draw_next
from evals_app.models import Run
from harnesses_app.core.actor import Actor

LABELLER = Actor(settings.DEFAULT_ORGANISATION_ID, "model-labelled")
RUBRIC = {"rubric": "It is polite.", "min_score": 0.5}
CRITERIA = {"criteria": {name: {"rubric": f"It is {name}.", "min_score": 0.5} for name in ("kind", "right")}}
REASON = "The judge's own reason."


def number_in(text):
    return int(re.search(r"Task (\d+)", text)[1])


def script(model, judge_fails=()):
    """The agent answers "Task N" with "yes N", and the judge fails the answers with these numbers."""

    def judge(request):
        has_failed = number_in(request.last) in judge_fails
        return json.dumps({"score": 0.125 if has_failed else 0.875, "verdict": REASON})

    model.agent, model.judge = lambda request: f"yes {number_in(request.last)}", judge


def run_of(project, *flags):
    ended = project.run(*flags)
    assert ended.out, ended.err
    return Run.objects.get(pk=ended.json["run_id"])


def judged_run(project, model, size, *flags, judge_fails=(), rubric=RUBRIC):
    script(model, judge_fails)
    project.matrix(size, optional_eval=rubric)
    return run_of(project, *flags)


def label(trial, verdict="pass", actor=LABELLER, **fields):
    return give_label(actor, trial, LabelFields(verdict=verdict, **fields))


def review(run, count=None, criterion=""):
    """Draws and labels that many answers, or all. Returns their trials."""
    trials = []
    while len(trials) != count and (trial := draw_next(run, criterion)):
        label(trial, criterion=criterion)
        trials.append(trial)
    return trials
