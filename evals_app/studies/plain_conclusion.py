"""The verdict and the words of the plain gate, which runs a fixed number of trials."""

from dataclasses import dataclass

from django.utils.functional import cached_property

from evals_app.statistics.exact import is_significant
from evals_app.statistics.gate import FRESH_TRIALS, LEVEL, Decision, Gate, can_block
from evals_app.studies.conclusion import Conclusion, p_in_words, rates_in_words, some_names
from evals_app.studies.sides import CaseKey
from harnesses_app.lib.text import Json, counted


@dataclass
class PlainConclusion(Conclusion):
    gate: Gate[CaseKey]
    decision: Decision[CaseKey]

    def _verdict(self, *, has_gaps: bool) -> str:
        return self.gate.verdict(self.decision, has_gaps=has_gaps)

    def _gate_figures(self) -> Json:
        return {
            "p_worse": self.gate.p_worse,
            "p_better": self.gate.p_better,
            "missable_drop": self._missable_drop,
        }

    @cached_property
    def _missable_drop(self) -> float | None:
        return self.gate.missable_drop() if self.pairs else None

    def _blocks(self, key: CaseKey, state: str) -> bool:
        return super()._blocks(key, state) and key not in self.decision.within_noise

    def _unconfirmed(self, *, is_blocking: bool) -> list[str]:
        cases = (case for case in self._cases if case["state"] == "unconfirmed")
        return [case["name"] for case in cases if case["is_blocking"] == is_blocking]

    def _notes(self) -> list[str]:
        notes = super()._notes()
        flaky = counted(self.decision.flaky_count, "flaky case")
        if shortfall := self._too_few_repeats():
            count, needed = shortfall
            notes.append(
                f"The stored trials are too few for a pack with {flaky}: {count:,} of the {len(self.pairs):,} cases "
                f"could go from always passing to always failing, and not block alone. "
                f"Store runs with --repeat {needed} or more."
            )
        return notes

    def _too_few_repeats(self) -> tuple[int, int] | None:
        """How many cases have too few stored trials to block if they broke outright, and how many would do."""
        count = needed = 0
        for (agent, _), pair in self.pairs.items():
            # The trials that each side would have in all, or None if it has only its stored ones.
            reruns = [
                first.trials + FRESH_TRIALS if side[agent].can_recheck else None
                for side, first in zip(self.sides, pair, strict=True)
            ]
            if all(reruns):
                continue
            repeat = 0
            while not can_block(
                *(rerun or max(first.trials, repeat) for rerun, first in zip(reruns, pair, strict=True)),
                flaky_count=self.decision.flaky_count,
            ):
                repeat += 1
            count, needed = count + bool(repeat), max(needed, repeat)
        return (count, needed) if count else None

    def _doubts(self) -> list[str]:
        doubts = []
        if drifted := self._names_in_state("drifted"):
            doubts.append(f"the baseline now fails {some_names(drifted)} too, so the provider has drifted")
        if unconfirmed := self._unconfirmed(is_blocking=True):
            doubts.append(f"{some_names(unconfirmed)} fell, and could be neither confirmed nor cleared")
        if self.decision.is_collapsed and self.pairs:
            doubts.append("the candidate passed no trial at all")
        return doubts

    def _summary(
        self,
        verdict: str,
        names: Json,
        reasons: list[str],
        rates: tuple[float, float],
    ) -> str:
        if verdict == "incomplete":
            return f"No verdict could be reached: {reasons[0]}."
        moved = rates_in_words(rates, len(self.pairs), len(self._cases))
        if verdict == "no_difference_found":
            caveat = f"a general drop of under {100 * (self._missable_drop or 0):.0f} points could have been missed"
            subject = "No difference in passes" if self._changes.news() else "No difference"
            return f"{subject} was found: the pass rate went {moved}, and {caveat}.{self._unproven_falls()}"
        if verdict == "worse":
            p_value, cases, cases_did, rate_did = self.gate.p_worse, names["regressed"], "regressed", "fell"
        else:
            p_value, cases, cases_did, rate_did = self.gate.p_better, names["fixed"], "got fixed", "rose"
        found, drift = [], ""
        if cases:
            found.append(f"{some_names(cases)} {cases_did}")
        if is_significant(p_value, LEVEL):
            found.append(f"the pass rate {rate_did} {moved} ({p_in_words(p_value)})")
        if "drifted" in self.decision.states.values():
            drift = ", though the provider has drifted under both sides"
        return f"The candidate is {verdict}: {', and '.join(found)}{drift}."

    def _unproven_falls(self) -> str:
        names = self._unconfirmed(is_blocking=False)
        return f" Unconfirmed: {some_names(names)} fell, which may be chance." if names else ""
