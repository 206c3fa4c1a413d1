import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from evals_app.reports.wording import rate_in_words
from evals_app.studies.conclusion import rates_in_words
from tests.support.model_server import fails

ORIGINAL_KEYS = """harness_pack agent_provider_id scenario_id status duration_ms error output_excerpt
assertion_results eval timestamp kind variant_id backend"""
HOSTILE = "\x1b[2J\x00 ]]><b>&\ud83d | `x` \\| ![a](http://x/i.png) @all\n::error::x ##[error]"


def test_the_json_report_keeps_the_original_keys(project, model):
    project.matrix(3)
    model.script = ["yes" + "x" * 3000, "no", fails(400)]
    outcome = project.run("--concurrency", 1)
    report = json.loads(Path(outcome.json["report_path"]).read_bytes())
    assert outcome.json == report | {"report_path": outcome.json["report_path"]}
    assert (
        report.items()
        >= {"kind": "user", "count": 3, "passed": 1, "failed": 2, "skipped": 0, "errors": 1}.items()
    )
    first = report["results"][0]
    assert list(first)[:13] == ORIGINAL_KEYS.split()
    assert (first["variant_id"], first["backend"], first["error"], len(first["output_excerpt"])) == (
        "v0",
        "inprocess",
        None,
        2000,
    )
    assert first["timestamp"].endswith("+00:00")


@pytest.mark.lengthy
def test_reports_are_never_overwritten_and_git_ignores_them(project):
    subprocess.run(["git", "init", "-q"], check=True)
    project.scenario()
    assert len({project.run().json["report_path"] for _ in range(4)}) == 4
    assert (
        "harness_runs"
        not in subprocess.run(["git", "status", "--short"], capture_output=True, text=True).stdout
    )


def test_junit_tells_the_four_outcomes_apart(project, model):
    project.matrix(3)
    project.agent("keyless", type="huggingface")
    project.scenario(agent="keyless")
    model.script = ["yes", "no", fails(400)]
    project.run("--concurrency", 1, "--junit", "out/junit.xml")
    root = ElementTree.parse("out/junit.xml").getroot()
    assert [root.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert 'wanted any of "yes"' in root.find(".//failure").get("message")
    assert root.find(".//error").get("type") == "bad_request"


def test_a_models_text_stays_text_in_every_format(project, model):
    project.scenario(assertions=[{"type": "forbids_regex", "pattern": "(?s).+"}])
    model.agent = HOSTILE
    outcome = project.tackroom("run", "--harness-verbose", "--junit", "j.xml", "--markdown", "m.md")
    printed = outcome.out + outcome.err
    assert outcome.code == 1 and not any(part in printed for part in ("\x1b", "\x00", "\n::", "##["))
    assert "]]><b>&" in ElementTree.parse("j.xml").find(".//system-out").text
    html = MarkdownIt("commonmark").enable("table").render(Path("m.md").read_text())
    assert "<img" not in html and "<b>" not in html and "@all" in html.split("<code>")[-2]


@pytest.mark.lengthy
def test_markdown_puts_failures_first_and_fits_a_comment(project, model):
    project.matrix(1500)
    model.agent = lambda request: "no" if "Task 1499." in request.last else "yes"
    project.run("--markdown", "m.md", "--concurrency", 32)
    text = Path("m.md").read_text()
    assert len(text) < 65_536 and text.index("ask[v1499]") < text.index("ask[v0]") and "more trials" in text


def test_a_pass_rate_is_not_rounded_up_to_all_or_down_to_none():
    assert rate_in_words(0.999, 0.994, 0.9998) == "99% (95% interval 99% to 99%)"
    assert rate_in_words(1, 0.996, 1) == "100% (95% interval 99% to 100%)"
    assert rates_in_words((0.998, 0.001), 5, 5) == "from 99% to 1%"
