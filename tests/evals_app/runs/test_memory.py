"""Reading a stored run keeps only a few of its answers in memory at a time."""

import gc
import tracemalloc

import pytest

from evals_app.history.export import trial_records
from evals_app.models import Run

TRIALS, ANSWER_BYTES = 300, 50_000


def regrade(project):
    assert project.tackroom("runs", "regrade", "last").code == 0


def export(project):
    assert sum(len(record["answer"]) for record in trial_records(Run.objects.get())) == TRIALS * ANSWER_BYTES


@pytest.mark.slow
@pytest.mark.parametrize("read", [regrade, export])
@pytest.mark.lengthy
def test_the_peak_is_less_than_the_answers_take(project, model, read):
    project.matrix(TRIALS)
    model.agent = "yes".ljust(ANSWER_BYTES, "!")
    assert project.tackroom("run").code == 0
    # A command collects garbage so rarely that it must not count on that.
    gc.disable()
    tracemalloc.start()
    try:
        read(project)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert peak < TRIALS * ANSWER_BYTES
