"""A check's warnings reach the trial, the summary and the report."""

from datetime import UTC, datetime

from evals_app.grading.findings import Findings
from evals_app.trials.results import Result

WARNING = (
    'ask[sum], contains_all: "18" matched only inside a longer number, "180". '
    'Set "whole_words: true", or use a "number" check.'
)


def test_a_number_inside_a_longer_one_passes_with_a_warning(project, model):
    project.scenario(
        inputs={"matrix": [{"label": "sum", "answer": 18}]},
        assertions=[{"type": "contains_all", "values": ["{answer}"]}],
    )
    model.script = ["There are 180."]
    ran = project.tackroom("run", "--markdown", "summary.md")
    assert ran.code == 0 and f"Warning: {WARNING}" in ran.out
    assert WARNING in (project.folder / "summary.md").read_text()

    regraded = project.tackroom("runs", "regrade", "last", "--harness-json")
    assert (regraded.code, regraded.result["warnings"]) == (0, [WARNING])
    assert set(regraded.result["assertion_results"][0]) == {"name", "pass", "detail", "wanted", "found"}


def test_a_warning_that_quotes_a_secret_is_masked():
    result = Result(None, datetime.now(UTC), findings=Findings(warnings=['inside "180055501234"']))
    result.answer.secrets = ["180055501234"]
    result.mask_secrets()
    (warning,) = result.findings.warnings
    assert warning.startswith("inside") and "180055501234" not in warning
