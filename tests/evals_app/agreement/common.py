"""A pack of numbered tasks, with a scripted judge. Every label here is model-labelled."""

import json
import re

from django.conf import settings

from evals_app.labels.giving import LabelFields, give_label
from evals_app.labels.queue import draw_next
from evals_app.models import Run
from harnesses_app.core.actor import Actor

RUBRIC = {"rubric": "Is it right?", "min_score": 0.5}
LABELLER = Actor(settings.DEFAULT_ORGANISATION_ID, "model-labelled", "editor")


def number_in(text):
    return int(re.search(r"Task (\d+)", text)[1])


def judging(passes):
    """A judge that passes the tasks whose number `passes` accepts."""

    def reply(request):
        number = number_in(request.last)
        return json.dumps({"score": int(passes(number)), "verdict": f"About {number}."})

    return reply


def run_of(project, *arguments):
    return Run.objects.get(pk=project.run(*arguments).json["run_id"])


def regrade_of(project, run, *arguments):
    return Run.objects.get(
        pk=project.tackroom("runs", "regrade", run.pk, "--json", *arguments).json["run_id"]
    )


def number_of(trial):
    return int(re.search(r"\[v(\d+)\]", trial.case)[1])


def label(trial, is_good, **fields):
    return give_label(LABELLER, trial, LabelFields(verdict="pass" if is_good else "fail", **fields))


def label_all(run, is_good, **fields):
    for trial in run.trials.exclude(answer_key=""):
        label(trial, is_good(number_of(trial)), **fields)


def review(run, count, is_good, criterion=""):
    """Labels the next answers that review draws, and gives their trials."""
    trials = []
    for _ in range(count):
        trials.append(draw_next(run, criterion))
        label(trials[-1], is_good(number_of(trials[-1])), criterion=criterion)
    return trials
