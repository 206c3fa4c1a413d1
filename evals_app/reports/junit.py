"""JUnit XML: one suite per pack, one test case per trial."""

import re
from collections import Counter
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evals_app.grading.outcomes import Outcome
from evals_app.reports.wording import trial_name
from harnesses_app.lib.text import Json
from harnesses_app.runtime.remedies import Place, remedy_for

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TAGS = {Outcome.FAIL: "failure", Outcome.ERROR: "error", Outcome.SKIP: "skipped"}


def junit(report: Json) -> str:
    root = Element("testsuites", {"name": "tackroom", **_counts(report["results"])})
    for agent_id, group in groupby(report["results"], lambda entry: entry["agent_provider_id"]):
        entries = list(group)
        suite = SubElement(
            root, "testsuite", {"name": agent_id, "timestamp": report["timestamp"][:19], **_counts(entries)}
        )
        properties = SubElement(suite, "properties")
        facts = [("run_id", report["run_id"]), ("model", entries[0]["model"])]
        for name, value in facts + [
            ("relaxation", relaxation["detail"]) for relaxation in report["relaxations"]
        ]:
            SubElement(properties, "property", name=name, value=value)
        for entry in entries:
            _add_case(suite, entry, report["repeat"])
    return as_xml(root)


def as_xml(root: Element) -> str:
    indent(root)
    text = _NOT_XML.sub(lambda match: f"\\u{ord(match[0]):04x}", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _add_case(suite: Element, entry: Json, repeats: int) -> None:
    seconds = f"{entry['duration_ms'] / 1000:.3f}"
    case = SubElement(
        suite, "testcase", classname=entry["agent_provider_id"], name=trial_name(entry, repeats), time=seconds
    )
    if "min_pass_rate" in entry["relaxed"]:
        # A failure element would turn red a job that the exit code leaves green.
        SubElement(case, "system-out").text = f"Failed, within min_pass_rate: {entry['error']}"
    elif entry["outcome"] != Outcome.PASS:
        problem = SubElement(
            case,
            _TAGS[entry["outcome"]],
            message=entry["error"] or "",
            type=entry["error_code"] or "check",
        )
        remedy = remedy_for(entry["error_code"], Place.TERMINAL)
        problem.text = f"{entry['error']}\n{remedy}" if remedy else entry["error"]
        if entry["output_excerpt"]:
            SubElement(case, "system-out").text = entry["output_excerpt"]


def _counts(entries: list[Json]) -> dict[str, str]:
    outcomes = Counter(entry["outcome"] for entry in entries if "min_pass_rate" not in entry["relaxed"])
    return {
        "tests": str(len(entries)),
        "failures": str(outcomes[Outcome.FAIL]),
        "errors": str(outcomes[Outcome.ERROR]),
        "skipped": str(outcomes[Outcome.SKIP]),
        "time": f"{sum(entry['duration_ms'] for entry in entries) / 1000:.3f}",
    }
