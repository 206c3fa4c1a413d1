"""The JSON report. Every other format is made from it, so they cannot disagree."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import cache
from typing import Any

from django.db.models.functions import Substr
from pydantic_core import to_json

from evals_app.models import PackRun, Run
from evals_app.models.runs import trial_id
from evals_app.packs.pack import Case, Pack
from evals_app.statistics.intervals import PassCount, all_pass_chance, pack_interval, pass_counts, wilson
from evals_app.statistics.policy import forgiven_failures
from evals_app.trials.results import Result
from evals_app.trials.snapshot import RunOptions, Snapshot
from harnesses_app.lib.text import Json, counted
from harnesses_app.runtime.usage import Usage

EXCERPT_CHARACTERS = 2000
PASSED, FAILED, INCOMPLETE = 0, 1, 3
_NO_USAGE = Usage().as_json()
_NO_FINDINGS: Json = {
    "checks": [],
    "eval": None,
    "usage": _NO_USAGE,
    "judge_usage": _NO_USAGE,
    "warnings": [],
    "relaxed": [],
}
_RELAXATIONS = {
    "allow_skips": "--allow-skips forgave {} that had no credentials",
    "judge_off": "the judge was off, so the rubric was not applied to {}",
    "no_checks": "{} passed with no check that could fail",
    "min_pass_rate": "min_pass_rate forgave the failure of {}",
    "allow_truncated": "allow_truncated accepted a cut-off answer in {}",
}


class PackReporter:
    """Writes the report entries of one pack's trials."""

    def __init__(self, run: Run, pack_run: PackRun) -> None:
        self.run, self.pack_run = run, pack_run
        self.pack = Pack.model_validate(pack_run.version.content)
        self.snapshot = Snapshot.model_validate(pack_run.snapshot)
        self._options = RunOptions.model_validate(run.options)
        self._cases: list[Case] = self.pack.cases()
        self._checks_digest = cache(
            lambda at: self.snapshot.checks_digest(self._cases[at], use_judge=self._options.use_judge)
        )

    def of_result(self, result: Result) -> Json:
        claim = result.claim
        ending = (result.outcome, result.error_code, result.reason, result.started_at, result.duration_ms)
        excerpt = result.answer.text[:EXCERPT_CHARACTERS]
        return self._entry(claim.trial, claim.position, claim.repeat, *ending, result.findings(), excerpt)

    def stored(self) -> Iterator[Json]:
        rows = self.pack_run.trials.order_by("position", "repeat").values_list(
            *("pk", "position", "repeat", "outcome", "error_code", "reason", "started_at", "duration_ms"),
            "detail__findings",
            Substr("detail__answer", 1, EXCERPT_CHARACTERS),
        )
        return (self._entry(*row) for row in rows.iterator())

    def _entry(
        self,
        trial: int,
        position: int,
        repeat: int,
        outcome: str,
        error_code: str,
        reason: str,
        started_at: datetime | None,
        duration_ms: int,
        findings: Json | None,
        excerpt: str | None,
    ) -> Json:
        case, findings = self._cases[position], findings or _NO_FINDINGS
        if not outcome:
            outcome, error_code, reason = "skip", "not_run", "the run stopped before this trial finished"
        return {
            "harness_pack": self.pack.name,
            "agent_provider_id": self.pack.agent_id,
            "scenario_id": case.name,
            "status": "fail" if outcome == "error" else outcome,
            "duration_ms": duration_ms,
            "error": reason or None,
            "output_excerpt": excerpt or None,
            "assertion_results": findings["checks"],
            "eval": findings["eval"],
            "timestamp": (started_at or self.run.created_at).isoformat(),
            "kind": "user",
            "variant_id": case.variant.label,
            "backend": "" if outcome == "skip" else self.snapshot.backend(self._options, case.settings),
            "outcome": outcome,
            "error_code": error_code or None,
            "repeat": repeat,
            "run_id": self.run.pk,
            "trial_id": trial_id(trial),
            "model": self.pack_run.model,
            "usage": findings["usage"],
            "judge_usage": findings["judge_usage"],
            "warnings": findings["warnings"],
            "relaxed": findings["relaxed"],
            "checks_digest": self._checks_digest(position),
        }

    def summary(self, scores: list[PassCount]) -> Json:
        interval, most = pack_interval(scores), max((score.trials for score in scores), default=0)
        return {
            "harness_pack": self.pack.name,
            "agent_provider_id": self.pack.agent_id,
            "version": self.pack_run.version.digest,
            "harness": self.pack_run.harness,
            "agent_revision": self.snapshot.layers[-1].revision,
            "model": self.pack_run.model,
            "parameters": self.snapshot.model.parameters,
            "judges": sorted({judge.label for judge in self.snapshot.judges.values()}),
            "pass_rate": interval and interval.rate,
            "interval": interval and [interval.low, interval.high],
            "pass_hat_k": {str(k): all_pass_chance(scores, k) for k in [*range(1, min(most, 10)), most] if k},
        }

    def case_summary(self, case: str, score: PassCount) -> Json:
        return {
            "agent_provider_id": self.pack.agent_id,
            "scenario_id": case,
            **score._asdict(),
            "interval": list(wilson(score.rate, score.trials)[1:]),
            "min_pass_rate": self.pack_run.min_pass_rates.get(case),
        }


def pack_reporters(run: Run) -> dict[int, PackReporter]:
    return {pack_run.pk: PackReporter(run, pack_run) for pack_run in run.pack_runs.select_related("version")}


def report_json(run: Run) -> bytes:
    """Each result is written as soon as it is read. Held as objects, they would take several times the room."""
    report = build_report(run, keep=to_json)
    results = b",".join(report.pop("results"))
    return b"".join([to_json(report).removesuffix(b"}"), b',"results":[', results, b"]}"])


class _Tally:
    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self.relaxed: Counter[str] = Counter()
        self.without_credentials = 0
        self.spent = {"usage": Usage(), "judge_usage": Usage()}

    def add(self, entry: Json) -> None:
        self.outcomes[entry["outcome"]] += 1
        self.relaxed.update(entry["relaxed"])
        self.without_credentials += entry["error_code"] == "no_credentials"
        for key in self.spent:
            self.spent[key] += Usage(**entry[key])


def _pack_results(
    reporter: PackReporter, tally: _Tally, keep: Callable[[Json], Any]
) -> tuple[list[Any], dict[str, PassCount]]:
    results, endings, failures = [], [], {}
    for place, entry in enumerate(reporter.stored()):
        endings.append((entry["scenario_id"], entry["outcome"]))
        # Whether a failure is forgiven is known only once all its case's trials have been read.
        if entry["outcome"] == "fail" and entry["scenario_id"] in reporter.pack_run.min_pass_rates:
            failures[place] = entry
        else:
            tally.add(entry)
        results.append(keep(entry))
    forgiven = forgiven_failures(endings, reporter.pack_run.min_pass_rates)
    for place, entry in failures.items():
        if entry["scenario_id"] in forgiven:
            entry["relaxed"] = [*entry["relaxed"], "min_pass_rate"]
        tally.add(entry)
        results[place] = keep(entry)
    return results, pass_counts(endings)


def build_report(
    run: Run,
    reporters: dict[int, PackReporter] | None = None,
    keep: Callable[[Json], Any] = lambda entry: entry,
) -> Json:
    """`keep` gives the form in which each result is listed."""
    results, summaries, cases, tally = [], [], [], _Tally()
    for reporter in (reporters or pack_reporters(run)).values():
        entries, scores = _pack_results(reporter, tally, keep)
        results += entries
        summaries.append(reporter.summary(list(scores.values())))
        cases += [reporter.case_summary(case, score) for case, score in scores.items()]
    outcomes, relaxed = tally.outcomes, tally.relaxed
    if run.options["allow_skips"] and outcomes["skip"] < len(results):
        relaxed["allow_skips"] = tally.without_credentials
    return {
        "kind": "user",
        "timestamp": run.created_at.isoformat(),
        **standing(outcomes, relaxed),
        "run_id": run.pk,
        "run_status": run.status,
        "purpose": run.purpose,
        "repeat": run.options["repeat"],
        "packs": summaries,
        **{key: usage.as_json() for key, usage in tally.spent.items()},
        "relaxations": relaxations(relaxed, _RELAXATIONS, "trial"),
        "warnings": run.warnings,
        "cases": cases,
        "results": results,
    }


def standing(outcomes: Counter[str], relaxed: Counter[str]) -> Json:
    """The totals and the exit code. `relaxed` counts what each relaxation forgave."""
    if outcomes["fail"] > relaxed["min_pass_rate"]:
        exit_code = FAILED
    elif outcomes["error"] or outcomes["skip"] > relaxed["allow_skips"] or not outcomes.total():
        exit_code = INCOMPLETE
    else:
        exit_code = PASSED
    return {
        "count": outcomes.total(),
        "passed": outcomes["pass"],
        # As in `status`, an error is a failure here. `outcomes` tells them apart.
        "failed": outcomes["fail"] + outcomes["error"],
        "skipped": outcomes["skip"],
        "errors": outcomes["error"],
        "outcomes": {outcome: outcomes[outcome] for outcome in ("pass", "fail", "error", "skip")},
        "exit_code": exit_code,
    }


def relaxations(relaxed: Counter[str], wording: Mapping[str, str], noun: str) -> list[Json]:
    return [
        {"kind": kind, "count": count, "detail": wording[kind].format(counted(count, noun))}
        for kind, count in relaxed.items()
        if count
    ]
