"""JUnit XML: one suite per pack, one test case per trial."""

import re
from collections import Counter
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evals_app.grading.outcomes import Outcome
from evals_app.reports.floors import floor_in_words
from evals_app.reports.wording import trial_name
from evals_app.statistics.policy import FAILURE_RELAXATIONS
from harnesses_app.lib.text import Json
from harnesses_app.runtime.remedies import Place, remedy_for

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TAGS = {Outcome.FAIL: "failure", Outcome.ERROR: "error", Outcome.SKIP: "skipped"}


def junit(report: Json) -> str:
    root = Element("testsuites", {"name": "tackroom", **_counts(report["results"])})
    packs = {pack["agent_provider_id"]: pack for pack in report["packs"]}
    for agent_id, group in groupby(report["results"], lambda entry: entry["agent_provider_id"]):
        entries = list(group)
        suite = SubElement(
            root, "testsuite", {"name": agent_id, "timestamp": report["timestamp"][:19], **_counts(entries)}
        )
        facts = [("run_id", report["run_id"]), ("model", entries[0]["model"])]
        facts += [("relaxation", relaxation["detail"]) for relaxation in report["relaxations"]]
        _add_properties(suite, facts + _pack_facts(packs[agent_id]))
        for entry in entries:
            _add_case(suite, entry, report["repeat"])
    return as_xml(root)


def as_xml(root: Element) -> str:
    indent(root)
    text = _NOT_XML.sub(lambda match: f"\\u{ord(match[0]):04x}", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _pack_facts(pack: Json) -> list[tuple[str, str]]:
    facts = []
    if pack.get("floor"):
        facts.append(("min_pack_pass_rate", floor_in_words(pack["agent_provider_id"], pack["floor"])))
    for name, mean in pack.get("scores", {}).items():
        facts.append((f"score.{name}", f"{mean:g}"))
        facts.append((f"score_trials.{name}", str(pack["score_trials"][name])))
    if pack.get("judge_standing"):
        facts.append(("judge_standing", pack["judge_standing"]["text"]))
    return facts


def _add_properties(parent: Element, facts: list[tuple[str, str]]) -> None:
    properties = SubElement(parent, "properties")
    for name, value in facts:
        SubElement(properties, "property", name=name, value=value)


def _forgiven_by(entry: Json) -> str | None:
    """The relaxation that forgave this trial's failure, if one did."""
    return next((kind for kind in entry["relaxed"] if kind in FAILURE_RELAXATIONS), None)


def _add_case(suite: Element, entry: Json, repeats: int) -> None:
    seconds = f"{entry['duration_ms'] / 1000:.3f}"
    case = SubElement(
        suite, "testcase", classname=entry["agent_provider_id"], name=trial_name(entry, repeats), time=seconds
    )
    facts = [(f"score.{name}", f"{score:g}") for name, score in entry.get("scores", {}).items()]
    if entry.get("reused_from"):
        facts.append(("reused_from", entry["reused_from"]))
    if facts:
        _add_properties(case, facts)
    if relaxation := _forgiven_by(entry):
        # A failure element would turn red a job that the exit code leaves green.
        SubElement(case, "system-out").text = f"Failed, within {relaxation}: {entry['error']}"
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
    outcomes = Counter(entry["outcome"] for entry in entries if not _forgiven_by(entry))
    return {
        "tests": str(len(entries)),
        "failures": str(outcomes[Outcome.FAIL]),
        "errors": str(outcomes[Outcome.ERROR]),
        "skipped": str(outcomes[Outcome.SKIP]),
        "time": f"{sum(entry['duration_ms'] for entry in entries) / 1000:.3f}",
    }
