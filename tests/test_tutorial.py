"""The tutorial, followed from an empty folder."""

import re
from pathlib import Path

import pytest

from evals_app.models import Run
from tests.support import tutorial


@pytest.mark.lengthy
def test_every_step_works_and_prints_what_the_page_shows(project, model, api):
    visited = []

    def open_the_newest_run():
        api.sync()
        visited.append(api.client.get(f"/runs/{Run.objects.latest('created_at').pk}").content.decode())

    tutorial.follow(project.tackroom, model, serve=open_the_newest_run)

    (run_page,) = visited
    assert "Review answers" in run_page
    assert Path("gate.xml").exists() and Path("gate.md").exists()
    promised_calls = int(re.search(r"about\s+(\d+)\s+short\s+model\s+calls", tutorial.PAGE.read_text())[1])
    assert len(model.requests) == pytest.approx(promised_calls, rel=0.1)


@pytest.mark.parametrize(
    ("shown", "is_right"),
    [
        ("[OK] a (1,200ms)\n2 passed", True),
        ("…\n2 passed", True),
        ("…\n3 passed", False),
        ("[OK] b (5ms)\n2 passed", False),
        ("2 passed", False),
    ],
)
def test_only_times_and_marked_gaps_may_differ(shown, is_right):
    assert (tutorial.lines_not_printed(shown, "[OK] a (5ms)\n\n2 passed\n") == []) == is_right
