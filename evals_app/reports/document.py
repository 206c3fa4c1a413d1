"""The JSON report. Every other format is made from it, so they cannot disagree."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic_core import to_json

from evals_app.grading.findings import REUSED_ANSWER, REUSED_VERDICT, user_usage_json
from evals_app.grading.outcomes import PENDING, Outcome, original_status
from evals_app.models import PackRun, Run
from evals_app.models.runs import trial_id
from evals_app.reports.floors import floor_json
from evals_app.runs.frozen import read_frozen_pack
from evals_app.runs.results import read_brief_results
from evals_app.statistics.intervals import PassCount, all_pass_chance, pack_interval, pass_counts, wilson
from evals_app.statistics.policy import CASE_RATE, FORGIVABLE_SKIP, PACK_RATE, forgiven_failures
from evals_app.statistics.run_verdict import run_verdict
from evals_app.statistics.score_means import ScoreMeans
from evals_app.trials.results import Result
from harnesses_app.lib.text import Json, counted
from harnesses_app.runtime.usage import Usage

EXCERPT_CHARACTERS = 2000
_RELAXATIONS = {
    "allow_skips": "--allow-skips forgave {} that had no credentials",
    "judge_off": "the judge was off, so the rubric was not applied to {}",
    "no_checks": "{} passed with no check that could fail",
    CASE_RATE: "min_pass_rate forgave the failure of {}",
    PACK_RATE: "min_pack_pass_rate forgave the failure of {}",
    "allow_truncated": "allow_truncated accepted a cut-off answer in {}",
    REUSED_ANSWER: "--reuse took the answer of {} from {reused_run}, and did not ask the agent",
    REUSED_VERDICT: "--reuse took the judge's verdicts on {} from {reused_run}",
}


class PackReporter:
    """Writes the report's entries for one pack and its trials."""

    def __init__(self, run: Run, pack_run: PackRun) -> None:
        self.pack_run = pack_run
        self.allows_skips: bool = run.options["allow_skips"]
        self._frozen = read_frozen_pack(pack_run, run.options)

    def stored_results(self) -> Iterator[Result]:
        """The pack's trials as the report counts them: one that has not finished is a skip."""
        for result in read_brief_results(self.pack_run, EXCERPT_CHARACTERS):
            if result.outcome == PENDING:
                result.end(Outcome.SKIP, "the run stopped before this trial finished", "not_run")
            yield result

    @property
    def agent_id(self) -> str:
        return self._frozen.pack.agent_id

    @property
    def has_judge(self) -> bool:
        # An imported run has its judge's verdicts, but no judge in its snapshot.
        return bool(self._frozen.snapshot.judges) or self.pack_run.mean_score is not None

    def brief_entry(self, result: Result) -> Json:
        """The part of `entry` that says how a trial ended, without its grades."""
        return self._opening(result) | {
            "outcome": result.outcome,
            "error_code": result.error_code or None,
            "repeat": result.claim.repeat,
            **result.findings.reuse_json(),
        }

    def _opening(self, result: Result) -> Json:
        return {
            "harness_pack": self._frozen.pack.name,
            "agent_provider_id": self.agent_id,
            "scenario_id": self._frozen.cases[result.claim.position].name,
            "status": original_status(result.outcome),
            "duration_ms": result.duration_ms,
            "error": result.reason or None,
            "output_excerpt": result.answer.text[:EXCERPT_CHARACTERS] or None,
        }

    def entry(self, result: Result) -> Json:
        case, findings = self._frozen.cases[result.claim.position], result.findings
        return {
            **self._opening(result),
            **findings.grades_json(),
            "timestamp": result.started_at.isoformat(),
            "kind": "user",
            "variant_id": case.variant.label,
            "backend": "" if result.outcome == Outcome.SKIP else self._frozen.backend(case),
            "outcome": result.outcome,
            "error_code": result.error_code or None,
            "scores": findings.scores,
            "repeat": result.claim.repeat,
            "run_id": self.pack_run.run_id,
            "trial_id": trial_id(result.claim.trial),
            "model": self.pack_run.model,
            "usage": findings.usage.as_json(),
            "judge_usage": findings.judge_usage.as_json(),
            "warnings": findings.warnings,
            "relaxed": findings.relaxed,
            "checks_digest": self._frozen.checks_digest(case),
            **user_usage_json(findings.user_usage),
            **findings.reuse_json(),
        }

    def summary(self, counts: list[PassCount]) -> Json:
        snapshot, interval = self._frozen.snapshot, pack_interval(counts)
        most_trials = max((count.trials for count in counts), default=0)
        tries = [*range(1, min(most_trials, 10)), most_trials] if most_trials else []
        return {
            "harness_pack": self._frozen.pack.name,
            "agent_provider_id": self.agent_id,
            "version": self.pack_run.version.digest,
            "harness": self.pack_run.harness,
            "agent_revision": snapshot.layers[-1].revision,
            "model": self.pack_run.model,
            "parameters": snapshot.model.parameters,
            "judges": sorted({judge.label for judge in snapshot.judges.values()}),
            "user_models": sorted({model.label for model in snapshot.user_models.values()}),
            "pass_rate": interval and interval.rate,
            "interval": interval and [interval.low, interval.high],
            "pass_hat_k": {str(k): all_pass_chance(counts, k) for k in tries},
            "graded_trials": sum(count.trials for count in counts),
        }

    def case_summary(self, case: str, count: PassCount) -> Json:
        interval = wilson(count.rate, count.trials)
        return {
            "agent_provider_id": self.agent_id,
            "scenario_id": case,
            **count._asdict(),
            "interval": [interval.low, interval.high],
            "min_pass_rate": self.pack_run.min_pass_rates.get(case),
        }


def pack_reporters(run: Run) -> dict[int, PackReporter]:
    return {pack_run.pk: PackReporter(run, pack_run) for pack_run in run.pack_runs.select_related("version")}


def report_json(run: Run) -> bytes:
    """The report as bytes. Each result is encoded as it is read, since objects take several times the memory."""
    report = build_report(run, keep=to_json)
    results = b",".join(report.pop("results"))
    return b"".join([to_json(report).removesuffix(b"}"), b',"results":[', results, b"]}"])


def _is_forgivable_skip(result: Result) -> bool:
    return result.outcome == Outcome.SKIP and result.error_code == FORGIVABLE_SKIP


@dataclass
class _Totals:
    outcomes: Counter[str] = field(default_factory=Counter)
    relaxed: Counter[str] = field(default_factory=Counter)
    forgivable_skips: int = 0
    usage: Usage = field(default_factory=Usage)
    judge_usage: Usage = field(default_factory=Usage)
    user_usage: Usage = field(default_factory=Usage)

    def add(self, result: Result) -> None:
        self.outcomes[result.outcome] += 1
        self.relaxed.update(result.findings.relaxed)
        if _is_forgivable_skip(result):
            self.forgivable_skips += 1
        self.usage += result.findings.usage
        self.judge_usage += result.findings.judge_usage
        self.user_usage += result.findings.user_usage


class _PackPart(NamedTuple):
    """What one pack adds to the report's `results`, `packs` and `cases`."""

    entries: list[Any]
    summary: Json
    cases: list[Json]


def _pack_part(reporter: PackReporter, totals: _Totals, keep: Callable[[Json], Any]) -> _PackPart:
    """Read one pack's trials, and add them to `totals`."""
    pack_run, means = reporter.pack_run, ScoreMeans()
    has_floor = pack_run.min_pack_pass_rate is not None
    entries: list[Any] = []
    outcomes = []
    forgiven_skips = 0
    # Whether a failure is forgiven is known only once all the pack's trials have been read.
    forgivable: dict[int, Result] = {}
    for place, result in enumerate(reporter.stored_results()):
        outcomes.append((result.claim.case, result.outcome))
        means.add(result.outcome, result.findings.scores)
        if reporter.allows_skips and _is_forgivable_skip(result):
            forgiven_skips += 1
        if result.outcome == Outcome.FAIL and (has_floor or result.claim.case in pack_run.min_pass_rates):
            forgivable[place] = result
            entries.append(None)
        else:
            totals.add(result)
            entries.append(keep(reporter.entry(result)))
    floor = pack_run.floor_given(Counter(outcome for _, outcome in outcomes), forgiven_skips)
    forgiven = forgiven_failures(outcomes, pack_run.min_pass_rates, floor)
    for place, result in forgivable.items():
        if result.claim.case in forgiven:
            has_own_rate = result.claim.case in pack_run.min_pass_rates
            result.findings.relaxed.append(CASE_RATE if has_own_rate else PACK_RATE)
        totals.add(result)
        entries[place] = keep(reporter.entry(result))
    counts = pass_counts(outcomes)
    summary = reporter.summary(list(counts.values())) | means.figures()
    summary["floor"] = floor_json(floor, sum(forgiven.values()))
    return _PackPart(entries, summary, [reporter.case_summary(case, count) for case, count in counts.items()])


def _judge_standings(run: Run, reporters: dict[int, PackReporter]) -> dict[int, Json | None]:
    """By the id of each pack run that has a judge."""
    judged = {pk: reporter.pack_run for pk, reporter in reporters.items() if reporter.has_judge}
    if not judged:
        return {}
    # Imported here, so that a run without a judge does not load the modules for labels.
    from evals_app.agreement.standing import Standings

    standings = Standings(run.org_id)
    return {pk: standings.json_of([pack_run]) for pk, pack_run in judged.items()}


def build_report(
    run: Run,
    reporters: dict[int, PackReporter] | None = None,
    keep: Callable[[Json], Any] = lambda entry: entry,
) -> Json:
    """The whole report. Each entry of `results` is passed through `keep`, which may turn it into a smaller form."""
    results, summaries, cases, totals = [], [], [], _Totals()
    reporters = reporters or pack_reporters(run)
    standings = _judge_standings(run, reporters)
    for pk, reporter in reporters.items():
        part = _pack_part(reporter, totals, keep)
        results += part.entries
        summaries.append(part.summary | {"judge_standing": standings.get(pk)})
        cases += part.cases
    outcomes, relaxed = totals.outcomes, totals.relaxed
    if run.options["allow_skips"] and outcomes[Outcome.SKIP] < len(results):
        relaxed["allow_skips"] = totals.forgivable_skips
    return {
        "kind": "user",
        "timestamp": run.created_at.isoformat(),
        **totals_json(outcomes, relaxed),
        "run_id": run.pk,
        "run_status": run.status,
        "purpose": run.purpose,
        "repeat": run.options["repeat"],
        "reuse": run.options.get("reuse"),
        "only_failed": run.options.get("only_failed"),
        "packs": summaries,
        "usage": totals.usage.as_json(),
        "judge_usage": totals.judge_usage.as_json(),
        **user_usage_json(totals.user_usage),
        "relaxations": relaxations(relaxed, _RELAXATIONS, "trial", reused_run=run.options.get("reuse")),
        "warnings": run.warnings,
        "cases": cases,
        "results": results,
    }


def totals_json(outcomes: Counter[str], relaxed: Counter[str]) -> Json:
    """A report's totals and exit code. `relaxed` counts the trials that each relaxation forgave."""
    verdict = run_verdict(
        trials=outcomes.total(),
        passed=outcomes[Outcome.PASS],
        failed=outcomes[Outcome.FAIL],
        forgiven_failures=relaxed[CASE_RATE] + relaxed[PACK_RATE],
        forgiven_skips=relaxed["allow_skips"],
    )
    return {
        "count": outcomes.total(),
        "passed": outcomes[Outcome.PASS],
        # As in `status`, an error is a failure here. `outcomes` tells them apart.
        "failed": outcomes[Outcome.FAIL] + outcomes[Outcome.ERROR],
        "skipped": outcomes[Outcome.SKIP],
        "errors": outcomes[Outcome.ERROR],
        "outcomes": {outcome.value: outcomes[outcome] for outcome in Outcome},
        "exit_code": verdict.exit_code,
    }


def relaxations(
    relaxed: Counter[str], wording: Mapping[str, str], noun: str, **names: str | None
) -> list[Json]:
    """Each sentence in `wording` is filled with the count, and with any `names` that it has a place for."""
    return [
        {"kind": kind, "count": count, "detail": wording[kind].format(counted(count, noun), **names)}
        for kind, count in relaxed.items()
        if count
    ]
