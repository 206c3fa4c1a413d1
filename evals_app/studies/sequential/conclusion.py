"""The verdict and the words of the gate with a tolerance."""

from collections import Counter
from dataclasses import dataclass
from math import exp, log

from django.utils.functional import cached_property

from evals_app.grading.outcomes import GRADED
from evals_app.models import Study
from evals_app.statistics.policy import FORGIVABLE_SKIP
from evals_app.statistics.tolerance import MOST_RECHECKS, OUTAGE_PAIRS, WORSE_AT, Pause, ToleranceTest
from evals_app.statistics.tolerance_forecast import trials_to_go
from evals_app.studies.conclusion import (
    FORGIVEN_SKIPS_NOTE,
    Conclusion,
    p_in_words,
    rates_in_words,
    sides_with_errors,
    some_names,
)
from evals_app.studies.sequential.cases import Cases, cases_of
from evals_app.studies.sequential.counted import CountedTrials, case_states, counted_trials, paired_passes
from evals_app.studies.sequential.evidence import Evidence
from evals_app.studies.sequential.progress import evidence_in_words, points, progress_json
from evals_app.studies.sides import SIDE_NAMES
from harnesses_app.lib.text import Json, clip, counted


def conclude(study: Study, evidence: Evidence) -> Json:
    cases, test = cases_of(study.pk), evidence.test
    trials = counted_trials(study, evidence, cases)
    pairs = paired_passes(trials.sides, cases.keys[: test.cases])
    p_values = {
        cases.keys[case]: _p_value(recheck.log_evidence)
        for case, recheck in test.rechecks.items()
        if recheck.state == "regressed"
    }
    states = case_states(test, cases, pairs)
    result = SequentialConclusion(
        study, trials.sides, trials.rechecks, pairs, states, p_values, evidence, cases, trials
    ).as_json()
    return result | {"can_resume": result["verdict"] == "incomplete" and evidence.can_go_on}


@dataclass
class SequentialConclusion(Conclusion):
    evidence: Evidence
    cases: Cases
    trials: CountedTrials

    @property
    def _test(self) -> ToleranceTest:
        return self.evidence.test

    def _verdict(self, *, has_gaps: bool) -> str:
        verdict = self._test.verdict or "incomplete"
        return "incomplete" if has_gaps and verdict != "worse" else verdict

    def _gate_figures(self) -> Json:
        return {
            "p_worse": _p_value(self._test.log_evidence_worse),
            "p_better": None,
            "missable_drop": self._test.tolerance if self._test.is_within else None,
            "tolerance": self._test.tolerance,
            "trials_used": self.evidence.trials_used,
            "cost_usd": self.trials.cost_usd,
            "evidence": progress_json(self.evidence),
            "still_needed": self._still_needed,
        }

    @cached_property
    def _still_needed(self) -> Json | None:
        """About what a verdict would take from here. After errors, the pairs so far say little about that."""
        if self._test.pause != Pause.BUDGET:
            return None
        trials, cost = trials_to_go(self._test), self.trials.cost_usd
        used = self.evidence.trials_used
        return {"trials": trials, "cost_usd": cost / used * trials if cost is not None and used else None}

    def _gaps(self) -> list[str]:
        """An ungraded trial is no gap by itself here, since it has been counted against the verdict."""
        gaps = []
        if self._test.pause == Pause.OUTAGE and not self._test.is_worse:
            gaps.append(f"{OUTAGE_PAIRS} pairs in a row had a trial that could not be graded{self._causes()}")
        elif given_up := self._names_of(self._test.given_up()):
            gaps.append(f"{some_names(given_up)} could not be graded, even when tried again{self._causes()}")
        elif not self._test.round_size:
            gaps.append(f"no case could be run on both sides{self._causes()}")
        return gaps + self._uncompared_failures()

    def _causes(self) -> str:
        codes = Counter(code for _, code in self.evidence.ungraded.values())
        if not codes:
            return ""
        by_side = {
            name: [trial for pack in side.values() for trial in pack.trials]
            for name, side in zip(SIDE_NAMES, self.sides, strict=True)
        }
        at_fault = sides_with_errors(by_side)
        names = {name for code in codes for name in at_fault.get(code, SIDE_NAMES)}
        whose = f", from errors of the {names.pop()}" if len(names) == 1 else ""
        return f" ({', '.join(code for code, _ in codes.most_common(5))}){whose}"

    def _doubts(self) -> list[str]:
        test, doubts = self._test, []
        if test.pause == Pause.BUDGET:
            doubts.append(self._budget_ran_out)
        unconfirmed = [case for case, recheck in test.rechecks.items() if recheck.state == "unconfirmed"]
        if names := self._names_of(unconfirmed):
            doubts.append(
                f"ungraded trials kept {some_names(names)} from being confirmed or cleared in {MOST_RECHECKS} pairs"
            )
        if test.is_within and not test.has_candidate_passed:
            doubts.append("the candidate passed no trial at all")
        return doubts

    @property
    def _budget_ran_out(self) -> str:
        return f"the budget of {self.evidence.budget} ran out"

    def _summary(self, verdict: str, names: Json, reasons: list[str], rates: tuple[float, float]) -> str:
        if verdict == "incomplete":
            return self._incomplete_in_words(reasons[0])
        took = f"That took {counted(self.evidence.trials_used, 'trial')}."
        if names["regressed"]:
            return f"The candidate is worse: {some_names(names['regressed'])} regressed. {took}"
        moved = rates_in_words(rates, len(self.pairs), len(self.cases.keys))
        if verdict == "worse":
            p_value = p_in_words(_p_value(self._test.log_evidence_worse))
            return f"The candidate is worse: the pass rate fell {moved} ({p_value}). {took}"
        return (
            f"The candidate is no worse: the pass rate went {moved}, any drop is below "
            f"{points(self._test.tolerance)}, and no case was found to have regressed. {took}"
        )

    def _incomplete_in_words(self, reason: str) -> str:
        sentences = [f"No verdict could be reached: {reason}."]
        if self._test.has_candidate_passed or self._test.pause == Pause.BUDGET:
            sentences.append(f"{evidence_in_words(self.evidence)}.")
        if needed := self._still_needed:
            cost = f", or ${_at_least_a_cent(needed['cost_usd'])}" if needed["cost_usd"] else ""
            more = counted(needed["trials"], "more trial")
            sentences.append(f"If it goes on like this, a verdict takes about {more}{cost}.")
        return " ".join(sentences)

    def _notes(self) -> list[str]:
        notes = [
            f"The {name} was run again from the snapshot of {', '.join(run_ids)}."
            for name in SIDE_NAMES
            if (run_ids := self.study.sides[name].get("source_run_ids"))
        ]
        ungraded = self._ungraded_trials()
        if ungraded and self._test.round_size:
            notes.append(
                f"{counted(len(ungraded), 'trial')} could not be graded, and counted against either verdict. "
                f"The first said: {clip(ungraded[0], 300)}"
            )
        if self._test.is_worse and self._test.log_evidence_worse >= log(WORSE_AT):
            notes.append("It stopped once the pack was shown to be worse, so no single case was rechecked.")
        inherited = super()._notes()
        if self._test.left_out and FORGIVEN_SKIPS_NOTE not in inherited:
            notes.append(FORGIVEN_SKIPS_NOTE)
        return notes + inherited

    def _ungraded_trials(self) -> list[str]:
        """The reason of each counted trial that was neither graded nor forgiven."""
        forgiven = FORGIVABLE_SKIP if self._test.left_out else None
        return [
            trial.reason or trial.error_code
            for side in (*self.sides, *self.rechecks)
            for pack in side.values()
            for trial in pack.trials
            if trial.outcome not in GRADED and trial.error_code != forgiven
        ]

    def _names_of(self, numbers: list[int]) -> list[str]:
        keys = {self.cases.keys[number] for number in numbers}
        return [case["name"] for case in self._cases if (case["pack"], case["case"]) in keys]


def _p_value(log_evidence: float) -> float:
    """The inverse of the evidence, which is a valid p-value whenever the test stopped."""
    return exp(-max(log_evidence, 0))


def _at_least_a_cent(dollars: float) -> str:
    return f"{max(dollars, 0.01):,.2f}"
