"""A comparison's result as JSON. The terminal, JUnit, Markdown and the page are all made from it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from evals_app.models import Study
from evals_app.models.runs import trial_id
from evals_app.statistics.exact import is_significant
from evals_app.statistics.gate import LEVEL, Decision, Gate
from evals_app.statistics.intervals import PassCount, pack_interval
from evals_app.statistics.policy import failures_allowed
from evals_app.studies.sides import LIMITS, Attempt, CaseKey, Tested
from harnesses_app.lib.text import Json, counted

Sides = tuple[dict[str, Tested], dict[str, Tested]]
# Each state of a case, most pressing first, with the list that it is reported under.
LISTS = {
    "regressed": "regressed",
    "fixed": "fixed",
    "drifted": "suspect",
    "unconfirmed": "suspect",
    "ungraded": "ungraded",
    "still_failing": "still_failing",
    "new": "new",
    "checks_changed": "checks_changed",
    "removed": "removed",
    "cleared": "cleared",
    "lower": "lower",
    "same": None,
}
EXIT_CODES = {"worse": 1, "incomplete": 3}
_SIDES = ("baseline", "candidate")


@dataclass
class Conclusion:
    study: Study
    sides: Sides
    rechecks: Sides
    gate: Gate[CaseKey]
    decision: Decision[CaseKey]

    def as_json(self) -> Json:
        gaps = self._gaps()
        verdict = self.gate.verdict(self.decision, has_gaps=bool(gaps))
        reasons = [*gaps, *self._doubts()]
        names = {
            title: [case["name"] for case in self._cases if LISTS[case["state"]] == title]
            for title in LISTS.values()
            if title
        }
        baseline, candidate = (self._side(index) for index in (0, 1))
        missable = self.gate.missable_drop() if self.gate.pairs else None
        return {
            "comparison_id": self.study.pk,
            "verdict": verdict,
            "summary": self._summary(
                verdict, names, reasons, (baseline["pass_rate"], candidate["pass_rate"]), missable
            ),
            "exit_code": EXIT_CODES.get(verdict, 0),
            "p_worse": self.gate.p_worse,
            "p_better": self.gate.p_better,
            "missable_drop": missable,
            "compared": len(self.gate.pairs),
            **names,
            "baseline_run_id": self.study.baseline_run_id,
            "candidate_run_id": self.study.candidate_run_id,
            "recheck_run_ids": [run_id for ids in self.study.rounds for run_id in ids],
            "can_explain": all(tested.can_run_again for side in self.sides for tested in side.values()),
            "reasons": reasons,
            "notes": self._notes(),
            "baseline": baseline,
            "candidate": candidate,
            "cases": self._cases,
        }

    @cached_property
    def _cases(self) -> list[Json]:
        keys = list(
            dict.fromkeys(
                (agent, name) for side in self.sides[::-1] for agent in side for name in side[agent].attempts
            )
        )
        uses = Counter(name for _, name in keys)
        cases = [self._case(key) | {"name": key[1] if uses[key[1]] == 1 else "/".join(key)} for key in keys]
        return sorted(cases, key=lambda case: (list(LISTS).index(case["state"]), not case["is_blocking"]))

    def _case(self, key: CaseKey) -> Json:
        before, after = (_attempts(side, key) for side in self.sides)
        state = self.decision.states.get(key) or self._why_left_out(key, before, after)
        # The trials that show the difference best.
        wanted = ("fail", "pass") if state == "fixed" else ("pass", "fail")
        examples = [_example(found, outcome) for found, outcome in zip((before, after), wanted, strict=True)]
        evidence = self.decision.evidence.get(key)
        return {
            "pack": key[0],
            "case": key[1],
            "state": state,
            "is_blocking": state in ("regressed", "drifted", "unconfirmed")
            or self._fails_unseen(key, state, after),
            **{side: _tally(found) for side, found in zip(_SIDES, (before, after), strict=True)},
            **{
                f"{side}_recheck": _tally(_attempts(fresh, key))
                for side, fresh in zip(_SIDES, self.rechecks, strict=True)
            },
            **{
                f"{side}_trial_id": each and trial_id(each.pk)
                for side, each in zip(_SIDES, examples, strict=True)
            },
            "p_value": evidence[1] if evidence else None,
            "reason": next((each.reason for each in examples[::-1] if each and each.reason), None),
        }

    def _why_left_out(self, key: CaseKey, before: list[Attempt], after: list[Attempt]) -> str:
        if not (before and after):
            return "new" if after else "removed"
        baseline, candidate = (side[key[0]] for side in self.sides)
        return "checks_changed" if key[1] in baseline.scores and key[1] in candidate.scores else "ungraded"

    def _fails_unseen(self, key: CaseKey, state: str, after: list[Attempt]) -> bool:
        if state not in ("new", "checks_changed", "ungraded"):
            return False
        needed = self.sides[1][key[0]].pack_run.min_pass_rates.get(key[1], 1)
        return sum(attempt.outcome == "fail" for attempt in after) > failures_allowed(len(after), needed)

    def _gaps(self) -> list[str]:
        """What was not found out."""
        gaps = []
        for name, side, fresh in zip(_SIDES, self.sides, self.rechecks, strict=True):
            keys = [(agent, case) for agent, tested in self.sides[1].items() for case in tested.attempts]
            found = [attempt for key in keys for attempt in _attempts(side, key) + _attempts(fresh, key)]
            codes = Counter(
                each.error_code or "not_run" for each in found if each.outcome not in ("pass", "fail")
            )
            if self.study.options["allow_skips"]:
                del codes["no_credentials"]
            for code, count in codes.most_common(5):
                cause = f"because of {LIMITS[code]}" if code in LIMITS else f"({code})"
                gaps.append(f"{counted(count, 'trial')} of the {name} could not be graded {cause}")
        if unseen := [
            case["name"]
            for case in self._cases
            if case["is_blocking"] and case["state"] in ("new", "checks_changed", "ungraded")
        ]:
            gaps.append(f"{_some(unseen)} failed and could not be compared with the baseline")
        return (
            gaps
            if self.gate.pairs or gaps
            else ["the checks or the judge of every shared case differ between the sides"]
        )

    def _doubts(self) -> list[str]:
        drifted, unconfirmed = (
            [c["name"] for c in self._cases if c["state"] == state] for state in ("drifted", "unconfirmed")
        )
        doubts = (
            [f"the baseline now fails {_some(drifted)} too, so the provider has drifted"] if drifted else []
        )
        doubts += (
            [f"{_some(unconfirmed)} fell, and could be neither confirmed nor cleared"] if unconfirmed else []
        )
        return doubts + (
            ["the candidate passed no trial at all"] if self.decision.is_collapsed and self.gate.pairs else []
        )

    def _notes(self) -> list[str]:
        notes = [
            f"The {name} cannot be run again, so its stored trials stand in for fresh ones and the evidence is weaker."
            for name, side in zip(_SIDES, self.sides, strict=True)
            if not all(tested.can_recheck for tested in side.values())
        ]
        baseline, candidate = self.sides
        reworded = [
            name
            for agent, name in self.gate.pairs
            if baseline[agent].pack_run.version_id != candidate[agent].pack_run.version_id
            and all(side[agent].snapshot.check_digests is None for side in self.sides)
            and baseline[agent].cases[name][1].task() != candidate[agent].cases[name][1].task()
        ]
        notes += [f"The task or fixtures of {_some(reworded)} differ between the sides."] if reworded else []
        if not all(tested.options.use_judge or not tested.snapshot.judges for tested in candidate.values()):
            notes.append("Relaxed: the judge was off, so no rubric was applied.")
        if any(
            attempt.error_code == "no_credentials"
            for t in candidate.values()
            for found in t.attempts.values()
            for attempt in found
        ):
            notes += (
                ["Relaxed: --allow-skips forgave trials that had no credentials."]
                if self.study.options["allow_skips"]
                else []
            )
        return notes

    def _side(self, index: int) -> Json:
        """Over the cases that were compared, so that both sides' figures mean the same."""
        side = self.sides[index]
        graded = [
            each
            for key in self.gate.pairs
            for each in _attempts(side, key)
            if each.outcome in ("pass", "fail")
        ]
        costs = [each.cost_usd for each in graded if each.cost_usd is not None]
        interval = pack_interval([pair[index] for pair in self.gate.pairs.values()])
        return {
            "label": self.study.sides[_SIDES[index]]["label"],
            "models": sorted({tested.pack_run.model for tested in side.values()}),
            "harnesses": sorted({tested.pack_run.harness for tested in side.values()}),
            "pass_rate": interval and interval.rate,
            "interval": interval and [interval.low, interval.high],
            "median_ms": median(each.duration_ms for each in graded) if graded else None,
            "cost_per_trial_usd": sum(costs) / len(costs) if graded and len(costs) == len(graded) else None,
        }

    def _summary(
        self,
        verdict: str,
        names: Json,
        reasons: list[str],
        rates: tuple[float, float],
        missable: float | None,
    ) -> str:
        if verdict == "incomplete":
            return f"No verdict could be reached: {reasons[0]}."
        moved = f"from {rates[0]:.0%} to {rates[1]:.0%}"
        if verdict == "no_difference_found":
            caveat = f"a general drop of under {100 * (missable or 0):.0f} points could have been missed"
            return f"No difference was found: the pass rate went {moved}, and {caveat}."
        p_value, cases, did, fell = (
            (self.gate.p_worse, names["regressed"], "regressed", "fell")
            if verdict == "worse"
            else (self.gate.p_better, names["fixed"], "got fixed", "rose")
        )
        found = [f"{_some(cases)} {did}"] if cases else []
        found += (
            [f"the pass rate {fell} {moved} ({p_in_words(p_value)})"]
            if is_significant(p_value, LEVEL)
            else []
        )
        drift = (
            ", though the provider has drifted under both sides"
            if "drifted" in self.decision.states.values()
            else ""
        )
        return f"The candidate is {verdict}: {', and '.join(found)}{drift}."


def p_in_words(p_value: float) -> str:
    return "p < 0.0001" if p_value < 0.0001 else f"p = {p_value:.2g}"


def _some(names: list[str]) -> str:
    return " and ".join(names) if len(names) <= 2 else counted(len(names), "case")


def _attempts(side: dict[str, Tested], key: CaseKey) -> list[Attempt]:
    return side[key[0]].attempts.get(key[1], []) if key[0] in side else []


def _tally(attempts: list[Attempt]) -> Json | None:
    outcomes = Counter(attempt.outcome for attempt in attempts)
    score = PassCount(outcomes["pass"], outcomes["pass"] + outcomes["fail"])
    return score._asdict() | {"ungraded": len(attempts) - score.trials} if attempts else None


def _example(attempts: list[Attempt], outcome: str) -> Attempt | None:
    return next((each for each in attempts if each.outcome == outcome), attempts[0] if attempts else None)
