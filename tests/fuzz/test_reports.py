"""A report is refused, or else is stored and can be reported in every format."""

from xml.etree import ElementTree

import pytest
from django.conf import settings
from django.db import transaction
from pydantic_core import to_json

from evals_app.history.receive import receive_whole
from evals_app.history.report_files import read_report
from evals_app.models import Run
from evals_app.reports.document import build_report
from evals_app.reports.junit import junit
from evals_app.reports.markdown import markdown
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import UserError
from tests.evals_app.history.test_history import OLD
from tests.fuzz.mutations import as_file, as_json, mutated
from tests.support.model_server import fails

pytestmark = pytest.mark.slow
WORDS = (
    "pass",
    "fail",
    "skip",
    "error",
    "cancelled",
    "regrade",
    "min_pass_rate",
    "judge_off",
    "spans",
    "turn",
)


def test_imported_reports(fuzz, project, model):
    project.matrix(3, optional_eval={"rubric": "Polite.", "min_score": 0.5})
    model.script = ["no", model.judge, fails(400)]
    ours = project.run("--concurrency", 1).json | {"run_id": "run_" + "0" * 32}

    def attempt(chance):
        path = project.write(
            "user_batch.json", as_file(chance, as_json(mutated(chance, chance.choice([OLD, ours]), WORDS)))
        )
        try:
            report = read_report(path)
        except UserError:
            return False
        with transaction.atomic():
            run_id, _ = receive_whole(
                Actor.operator(settings.DEFAULT_ORGANISATION_ID), report.run, report.trials
            )
            shown = build_report(Run.objects.get(pk=run_id))
            assert len(shown["results"]) == len(report.trials) and to_json(shown) and markdown(shown).encode()
            ElementTree.fromstring(junit(shown))
            transaction.set_rollback(True)
        return True

    fuzz(attempt)
