"""Reading a `user_batch_*.json` report, ours or the original runner's, as the records of a run."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from evals_app.grading.findings import MAX_SCORE_NAME, Check, Whole
from evals_app.grading.outcomes import Outcome
from evals_app.history.records import Record, RunRecord, TrialRecord, UsageRecord
from evals_app.packs.fields import Moment, Name, Rate
from evals_app.packs.files import read_text
from evals_app.packs.limits import MIB
from evals_app.packs.problems import Problems, shown
from evals_app.runs.changes.between import UNKNOWN_HARNESS, UNKNOWN_MODEL
from evals_app.runs.fresh_evidence import reuse_refusal
from evals_app.statistics.floor import FloorState
from evals_app.statistics.policy import FAILURE_RELAXATIONS
from evals_app.trials.digests import json_digest
from evals_app.trials.snapshot import MAX_TRIALS, names_digest
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.ids import is_id
from harnesses_app.lib.text import Json, map_strings, well_formed
from harnesses_app.lib.validation import parse

MAX_REPORT_BYTES = 256 * MIB
# All that the original says of a wrong answer. Any other text is an exception's.
_GRADED_FAILURE = "assertion or eval failed"


class _Entry(Record):
    agent_provider_id: Name
    harness_pack: str | None = None
    scenario_id: str
    variant_id: str | None = None
    status: Literal["pass", "fail", "skip"]
    timestamp: Moment | None = None
    duration_ms: Whole | None = None
    error: str | None = None
    output_excerpt: str | None = None
    assertion_results: list[Check] | None = None
    eval: Any = None
    # The rest is in our own reports only.
    outcome: Outcome | None = None
    error_code: str | None = None
    model: str | None = None
    usage: UsageRecord = UsageRecord()
    judge_usage: UsageRecord = UsageRecord()
    # Left out where there was no simulated user, which is no unknown cost.
    user_usage: UsageRecord = UsageRecord(cost_usd=0)
    warnings: list[str] = []
    relaxed: list[str] = []
    reused_from: str | None = None
    checks_digest: str | None = None


class _Floor(Record):
    min_pack_pass_rate: Rate
    state: FloorState


class _PackSummary(Record):
    agent_provider_id: Name
    harness: str = Field(UNKNOWN_HARNESS, pattern="^[^@]+@([0-9]{1,9}|draft)$")
    floor: _Floor | None = None

    @property
    def applied_floor(self) -> float | None:
        """An imported pack has only the cases that were run, so a run of some would seem to be of all."""
        if self.floor is None or self.floor.state is FloorState.NOT_APPLIED:
            return None
        return self.floor.min_pack_pass_rate


class _CaseSummary(Record):
    agent_provider_id: Name
    scenario_id: str
    min_pass_rate: float | None = None


class _Relaxation(Record):
    kind: str = ""


class _Report(Record):
    timestamp: Moment | None = None
    run_id: str = ""
    purpose: str = "ordinary"
    reuse: str | None = None
    only_failed: str | None = None
    packs: list[_PackSummary] = []
    cases: list[_CaseSummary] = []
    relaxations: list[_Relaxation] = []
    results: list[_Entry] = Field(min_length=1, max_length=MAX_TRIALS)


@dataclass(frozen=True)
class ReportFile:
    run: RunRecord
    trials: list[TrialRecord]

    def as_side(self) -> "ReportFile":
        """As a run of its own that feeds no statistics, so that comparing with a file imports nothing."""
        if reused := sum(bool(trial.reused_from) for trial in self.trials):
            raise reuse_refusal(f"The report of {self.run.id}", reused, "compared")
        own = {"id": f"run_{json_digest([self.run, self.trials])}", "purpose": "comparison"}
        return ReportFile(self.run.model_copy(update=own), self.trials)

    def trials_json(self) -> Iterator[Json]:
        return (trial.model_dump(by_alias=True) for trial in self.trials)


def read_report(path: Path, model: str | None = None) -> ReportFile:
    """`model` is for the entries that name none."""
    problems = Problems()
    if not path.exists():
        raise UserError(f"{shown(path)} does not exist.")
    if (text := read_text(path, MAX_REPORT_BYTES, problems)) is None:
        raise UserError(str(problems.errors[0]))
    try:
        return parse_report(_decoded(text), model)
    except (ValueError, UserError) as error:
        raise UserError(f"{shown(path)} is not a user_batch report that can be read: {error}") from None


def _decoded(text: str) -> Any:
    """The original writes NaN where its judge said so, which strict JSON has no word for."""
    try:
        return map_strings(json.loads(text, parse_constant=lambda name: None), well_formed)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON at line {error.lineno}, column {error.colno}.") from None
    except RecursionError:
        raise ValueError("it is nested too deeply.") from None


def parse_report(written: Any, model: str | None = None) -> ReportFile:
    report = parse(_Report, written)
    times = [entry.timestamp for entry in report.results if entry.timestamp]
    if (began := min(times, default=report.timestamp)) is None:
        raise UserError("it has no timestamp.")
    repeats: Counter[tuple[str, str]] = Counter()
    by_agent: dict[str, list[_Entry]] = {}
    trials = []
    for index, entry in enumerate(report.results):
        key = (entry.agent_provider_id, entry.scenario_id)
        repeats[key] += 1
        by_agent.setdefault(entry.agent_provider_id, []).append(entry)
        fields = _trial(entry) | {"repeat": repeats[key], "started_at": entry.timestamp or began}
        trials.append(parse(TrialRecord, fields, within=f"results[{index}]"))
    # From the results alone, so that a copy saved with other spacing or another wrapper is the same run.
    endings = [(trial.pack, trial.case, trial.outcome, trial.started_at) for trial in trials]
    own_id = f"run_{json_digest([began, endings])}"
    rates: dict[str, dict[str, float]] = defaultdict(dict)
    for case in report.cases:
        if case.min_pass_rate:
            rates[case.agent_provider_id][case.scenario_id] = case.min_pass_rate
    summaries = {agent: _PackSummary(agent_provider_id=agent) for agent in by_agent}
    summaries |= {pack.agent_provider_id: pack for pack in report.packs}
    run = {
        "id": report.run_id if is_id(report.run_id, "run") else own_id,
        "created_at": began,
        "finished_at": max(trial.started_at + timedelta(milliseconds=trial.duration_ms) for trial in trials),
        "purpose": report.purpose,
        "options": {
            "repeat": max(repeats.values()),
            "allow_skips": any(relaxation.kind == "allow_skips" for relaxation in report.relaxations),
            "reuse": report.reuse or next((trial.reused_from for trial in trials if trial.reused_from), None),
            "only_failed": report.only_failed,
        },
        "warnings": [
            "Imported from a report, which holds no tasks or transcripts, and only the start of each answer."
        ],
        "packs": [
            _pack(entries, model, summaries[agent], rates[agent]) for agent, entries in by_agent.items()
        ],
    }
    return ReportFile(parse(RunRecord, run), trials)


def _trial(entry: _Entry) -> Json:
    checks, judgement = entry.assertion_results or [], _judgement(entry.eval)
    if entry.outcome:
        outcome, code, reason = entry.outcome, entry.error_code or "", entry.error or ""
    else:
        outcome, code, reason = _original_ending(entry, judgement)
    return {
        "pack": entry.agent_provider_id,
        "case": entry.scenario_id,
        "outcome": outcome,
        "error_code": code,
        "reason": reason,
        "duration_ms": entry.duration_ms or 0,
        "answer": entry.output_excerpt or "",
        "checks": checks,
        "eval": judgement,
        **{name: getattr(entry, name) for name in ("usage", "judge_usage", "user_usage", "warnings")},
        "relaxed": [kind for kind in entry.relaxed if kind not in FAILURE_RELAXATIONS],
        "reused_from": entry.reused_from,
    }


def _original_ending(entry: _Entry, judgement: Json | None) -> tuple[Outcome, str, str]:
    """The outcome, error code and reason of an entry from the original runner, which calls an error a failure."""
    failed_checks = [check for check in entry.assertion_results or () if not check.passed]
    reason = "; ".join(f"{check.name}: {check.detail}" for check in failed_checks) or entry.error or ""
    outcome = Outcome(entry.status)
    if outcome is Outcome.SKIP:
        return outcome, "no_credentials", reason
    judge_error = (judgement or {}).get("error")
    has_error = judge_error or reason not in ("", _GRADED_FAILURE)
    if outcome is Outcome.FAIL and has_error and not failed_checks:
        return Outcome.ERROR, "imported_error", judge_error or reason
    return outcome, "", reason


def _judgement(written: Any) -> Json | None:
    """The original stored whatever its judge said, so only what makes sense is kept."""
    if not isinstance(written, dict):
        return None
    kept = _judges_reply(written)
    if isinstance(written.get("criteria"), dict):
        criteria = {
            name: _judges_reply(reply)
            for name, reply in written["criteria"].items()
            if isinstance(reply, dict) and 0 < len(name) <= MAX_SCORE_NAME
        }
        kept["criteria"] = criteria or None
    return kept


def _judges_reply(written: Json) -> Json:
    kept: Json = {name: _fraction(written.get(name)) for name in ("score", "min_score")}
    kept |= {"skipped": True} if written.get("skipped") is True else {}
    kept |= {
        name: str(written[name])
        for name in ("verdict", "model", "error", "raw_reply", "reused_from")
        if written.get(name)
    }
    lists = (name for name in ("strengths", "weaknesses", "missing") if isinstance(written.get(name), list))
    return kept | {name: list(map(str, written[name])) for name in lists}


def _fraction(written: object) -> float | None:
    """Judges often put a score in quotes."""
    with suppress(ValueError):
        if 0 <= (number := float(str(written))) <= 1:
            return number
    return None


def _pack(entries: list[_Entry], model: str | None, summary: _PackSummary, rates: dict[str, float]) -> Json:
    first = entries[0]
    judges = ((_judgement(entry.eval) or {}).get("model", "") for entry in entries)
    judge = next((label for label in judges if "/" in label), None)
    harness_name, _, revision = summary.harness.partition("@")
    layers = [
        {"kind": "harness", "name": harness_name, "revision": None if revision == "draft" else int(revision)},
        {"kind": "agent", "name": first.agent_provider_id},
    ]
    return {
        "pack": {
            "name": first.harness_pack or first.agent_provider_id,
            "agent_id": first.agent_provider_id,
            "min_pack_pass_rate": summary.applied_floor,
            "scenarios": _scenarios(entries, rates),
        },
        "snapshot": {
            "layers": layers,
            "model": _choice(first.model or model or UNKNOWN_MODEL),
            "judges": {"": _choice(judge)} if judge else {},
            "default_backend": "",
            "check_digests": {
                entry.scenario_id: _checks_digest(entry) for entry in sorted(entries, key=_has_checks)
            },
        },
        "repeats": Counter(entry.scenario_id for entry in entries),
    }


def _scenarios(entries: list[_Entry], rates: dict[str, float]) -> list[Json]:
    """Scenarios with no task, whose cases have the entries' names. `rates` has each case's min_pass_rate."""
    labels_by_scenario: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        suffix = f"[{entry.variant_id}]"
        if entry.variant_id and entry.scenario_id.endswith(suffix):
            labels_by_scenario[entry.scenario_id.removesuffix(suffix)].append(entry.variant_id)
        else:
            labels_by_scenario[entry.scenario_id].append("")

    def settings(case: str) -> Json:
        return {"min_pass_rate": rates[case]} if case in rates else {}

    scenarios = []
    for name, labels in labels_by_scenario.items():
        variants = []
        if any(labels):
            variants = [
                {"label": label, "inputs": {}, "settings": settings(f"{name}[{label}]")}
                for label in dict.fromkeys(labels)
            ]
        scenarios.append(
            {"id": name, "file": "", "description": "", "settings": settings(name), "variants": variants}
        )
    return scenarios


def _choice(label: str) -> Json:
    provider, _, name = label.partition("/")
    return {"provider": provider, "name": name}


def _has_checks(entry: _Entry) -> bool:
    return bool(entry.assertion_results)


def _checks_digest(entry: _Entry) -> str:
    return entry.checks_digest or names_digest(check.name for check in entry.assertion_results or ())
