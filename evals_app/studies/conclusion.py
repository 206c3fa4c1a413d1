"""A comparison's result as JSON. The terminal, JUnit, Markdown and the page are all made from it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from django.utils.functional import cached_property

from evals_app.grading.outcomes import GRADED, Outcome
from evals_app.models import Study
from evals_app.models.runs import trial_id
from evals_app.statistics.gate import Pair
from evals_app.statistics.intervals import PassCount, pack_interval
from evals_app.statistics.policy import FORGIVABLE_SKIP
from evals_app.studies.changes import Changes
from evals_app.studies.measures import measure
from evals_app.studies.rules import GateRules
from evals_app.studies.sides import LIMITS, SIDE_NAMES, CaseKey, Packs, shortest_names
from evals_app.trials import figures
from evals_app.trials.results import TrialSummary
from harnesses_app.lib.text import Json, counted, percent_in_words, upper_first
from harnesses_app.runtime.providers.throttle import NOT_SENT

Sides = tuple[Packs, Packs]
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
NOT_COMPARED = ("new", "checks_changed", "ungraded")
JUDGE_OFF_NOTE = "Relaxed: the judge was off, so no rubric was applied."
FORGIVEN_SKIPS_NOTE = "Relaxed: --allow-skips forgave trials that had no credentials."


@dataclass
class Conclusion(ABC):
    """What the two gates report alike. A subclass gives its gate's verdict and words."""

    study: Study
    sides: Sides
    rechecks: Sides
    # The passes of each case that was compared.
    pairs: Mapping[CaseKey, Pair]
    # Each of those cases' state, which is a key of LISTS.
    states: Mapping[CaseKey, str]
    # For the cases that were tested on their own.
    p_values: Mapping[CaseKey, float]

    @abstractmethod
    def _verdict(self, *, has_gaps: bool) -> str:
        """The gate's verdict on the passes alone."""

    @abstractmethod
    def _doubts(self) -> list[str]:
        """Sentences about what the gate found and could not settle."""

    @abstractmethod
    def _summary(self, verdict: str, names: Json, reasons: list[str], rates: tuple[float, float]) -> str:
        """The headline for the gate's verdict. `names` has the names of the cases in each list."""

    @abstractmethod
    def _gate_figures(self) -> Json:
        """The gate's own keys. They include p_worse, p_better and missable_drop, which may be None."""

    def as_json(self) -> Json:
        gaps = self._gaps()
        limit_gaps = self._changes.gaps()
        gate_verdict = self._verdict(has_gaps=bool(gaps))
        verdict = gate_verdict
        if self._changes.breaches():
            verdict = "worse"
        elif limit_gaps and gate_verdict != "worse":
            verdict = "incomplete"
        gate_reasons = [*gaps, *self._doubts()]
        names = {
            title: [case["name"] for case in self._cases if LISTS[case["state"]] == title]
            for title in LISTS.values()
            if title
        }
        baseline, candidate = (self._side(index) for index in (0, 1))
        rates = baseline["pass_rate"], candidate["pass_rate"]
        return {
            "comparison_id": self.study.pk,
            "verdict": verdict,
            "summary": self._headline(
                verdict, gate_verdict, self._summary(gate_verdict, names, gate_reasons, rates)
            ),
            "exit_code": EXIT_CODES.get(verdict, 0),
            **self._gate_figures(),
            "compared": len(self.pairs),
            **names,
            "baseline_run_id": self.study.baseline_run_id,
            "candidate_run_id": self.study.candidate_run_id,
            "recheck_run_ids": [run_id for ids in self.study.rounds for run_id in ids],
            "can_explain": all(pack.can_run_again for side in self.sides for pack in side.values()),
            "reasons": [*gate_reasons, *limit_gaps],
            "notes": self._notes(),
            "baseline": baseline,
            "candidate": candidate,
            "measures": self._changes.as_json(),
            "cases": self._cases,
        }

    @cached_property
    def _changes(self) -> Changes:
        return Changes(measure(self.sides, self.pairs), GateRules(**self.study.rules))

    def _headline(self, verdict: str, gate_verdict: str, gate_summary: str) -> str:
        """The gate's sentence on the passes, with what the scores, cost and time add to it."""
        breaches, news = self._changes.breaches(), self._changes.news()
        sentences = [gate_summary]
        if gate_verdict != verdict:
            # The gate's own sentence would name another verdict.
            if breaches:
                sentences = [f"The candidate is worse: {breaches}."]
            else:
                sentences = [as_sentence(f"No verdict could be reached: {self._changes.gaps()[0]}")]
        elif breaches:
            sentences.append(f"Also, {breaches}.")
        if news and verdict in EXIT_CODES:
            sentences.append(f"Also, {news}.")
        elif news:
            # Nothing blocks, so this comes first, where it cannot be overlooked.
            sentences.insert(0, as_sentence(news))
        return " ".join(sentences)

    def _blocks(self, key: CaseKey, state: str) -> bool:
        """Whether a compared case in this state keeps the comparison from passing."""
        return state in ("regressed", "drifted", "unconfirmed")

    @cached_property
    def _cases(self) -> list[Json]:
        keys = [
            (agent, name) for side in reversed(self.sides) for agent in side for name in side[agent].by_case
        ]
        cases = [self._case(key) | {"name": name} for key, name in shortest_names(keys).items()]
        return sorted(cases, key=lambda case: (list(LISTS).index(case["state"]), not case["is_blocking"]))

    def _case(self, key: CaseKey) -> Json:
        before, after = (_trials(side, key) for side in self.sides)
        state = self.states.get(key) or self._why_left_out(key, before, after)
        # The trials that show the difference best.
        wanted = (Outcome.FAIL, Outcome.PASS) if state == "fixed" else (Outcome.PASS, Outcome.FAIL)
        examples = [_example(found, outcome) for found, outcome in zip((before, after), wanted, strict=True)]
        return {
            "pack": key[0],
            "case": key[1],
            "state": state,
            "is_blocking": self._blocks(key, state) or self._fails_uncompared(key, state, after),
            **{side: _tally(found) for side, found in zip(SIDE_NAMES, (before, after), strict=True)},
            **{
                f"{side}_recheck": _tally(_trials(fresh, key))
                for side, fresh in zip(SIDE_NAMES, self.rechecks, strict=True)
            },
            **{
                f"{side}_trial_id": each and trial_id(each.id)
                for side, each in zip(SIDE_NAMES, examples, strict=True)
            },
            "p_value": self.p_values.get(key),
            "reason": next((each.reason for each in examples[::-1] if each and each.reason), None),
        }

    def _why_left_out(self, key: CaseKey, before: list[TrialSummary], after: list[TrialSummary]) -> str:
        if not (before and after):
            return "new" if after else "removed"
        baseline, candidate = (side[key[0]] for side in self.sides)
        return "checks_changed" if key[1] in baseline.passes and key[1] in candidate.passes else "ungraded"

    def _fails_uncompared(self, key: CaseKey, state: str, after: list[TrialSummary]) -> bool:
        if state not in NOT_COMPARED:
            return False
        has_failed = any(trial.outcome == Outcome.FAIL for trial in after)
        return has_failed and key[1] not in self.sides[1][key[0]].forgiven

    def _forgiven_by_floor(self) -> list[str]:
        """The failing cases that could not be compared, and that only min_pack_pass_rate keeps from blocking."""
        names = []
        for case in self._cases:
            if case["state"] in NOT_COMPARED:
                pack = self.sides[1][case["pack"]]
                if case["case"] in pack.forgiven and case["case"] not in pack.pack_run.min_pass_rates:
                    names.append(case["name"])
        return names

    def _gaps(self) -> list[str]:
        """Sentences about what the comparison could not find out."""
        gaps = []
        keys = [(agent, case) for agent, pack in self.sides[1].items() for case in pack.by_case]
        by_side = {
            name: [trial for key in keys for trial in _trials(side, key) + _trials(fresh, key)]
            for name, side, fresh in zip(SIDE_NAMES, self.sides, self.rechecks, strict=True)
        }
        at_fault, held_back = sides_with_errors(by_side), []
        for name, trials in by_side.items():
            codes = Counter(trial.error_code or "not_run" for trial in trials if trial.outcome not in GRADED)
            if self.study.options["allow_skips"]:
                del codes[FORGIVABLE_SKIP]
            for code, count in codes.most_common(5):
                cause = f"because of {LIMITS[code]}" if code in LIMITS else f"({code})"
                subject = f"{counted(count, 'trial')} of the {name}"
                if name in at_fault.get(code, SIDE_NAMES):
                    gaps.append(f"{subject} could not be graded {cause}")
                else:
                    held_back.append(f"the other side's error {cause} stopped the calls of {subject}")
        gaps += held_back + self._uncompared_failures()
        if not self.pairs and not gaps:
            gaps.append("the checks or the judge of every shared case differ between the sides")
        return gaps

    def _uncompared_failures(self) -> list[str]:
        """A sentence about the cases that fail and have nothing to be compared with, if there are any."""
        failing = [
            case["name"] for case in self._cases if case["is_blocking"] and case["state"] in NOT_COMPARED
        ]
        return (
            [f"{some_names(failing)} failed and could not be compared with the baseline"] if failing else []
        )

    def _names_in_state(self, state: str) -> list[str]:
        return [case["name"] for case in self._cases if case["state"] == state]

    def _notes(self) -> list[str]:
        notes = [
            f"The {name} cannot be run again, so its stored trials stand in for fresh ones and the evidence is weaker."
            for name, side in zip(SIDE_NAMES, self.sides, strict=True)
            if not all(pack.can_recheck for pack in side.values())
        ]
        if reworded := [name for agent, name in self.pairs if self._has_other_task(agent, name)]:
            notes.append(f"The task or fixtures of {some_names(reworded)} differ between the sides.")
        candidate = self.sides[1].values()
        if any(pack.frozen.snapshot.judges and not pack.frozen.options.use_judge for pack in candidate):
            notes.append(JUDGE_OFF_NOTE)
        codes = {trial.error_code for pack in candidate for trial in pack.trials}
        if self.study.options["allow_skips"] and FORGIVABLE_SKIP in codes:
            notes.append(FORGIVEN_SKIPS_NOTE)
        if forgiven := self._forgiven_by_floor():
            notes.append(
                f"Relaxed: min_pack_pass_rate forgave {some_names(forgiven)}, which failed and could not be compared."
            )
        return notes + self._changes.notes() + self._notes_on_stored_measures()

    def _notes_on_stored_measures(self) -> list[str]:
        notes, rules = [], GateRules(**self.study.rules)
        packs = [pack for side in self.sides for pack in side.values()]
        if rules.max_latency_increase is not None and not all(pack.is_live for pack in packs):
            notes.append(
                "The sides were timed at different moments, so the provider's load counts as a change."
            )
        is_judged = any(pack.frozen.snapshot.judges for pack in packs)
        if rules.max_score_drop and is_judged and any(pack.frozen.is_imported for pack in packs):
            notes.append("A report holds no rubrics, so one that has no min_score is taken to be unchanged.")
        return notes

    def _has_other_task(self, agent: str, name: str) -> bool:
        before, after = (side[agent] for side in self.sides)
        if before.pack_run.version_id == after.pack_run.version_id:
            return False
        # A side that came from a report holds no tasks.
        if before.frozen.is_imported or after.frozen.is_imported:
            return False
        return before.frozen.case(name).task() != after.frozen.case(name).task()

    def _side(self, index: int) -> Json:
        """Over the cases that were compared, so that both sides' figures mean the same."""
        side = self.sides[index]
        graded = figures.graded(trial for key in self.pairs for trial in _trials(side, key))
        cost = figures.total_cost(trial.cost_usd for trial in graded)
        interval = pack_interval([pair[index] for pair in self.pairs.values()])
        return {
            "label": self.study.sides[SIDE_NAMES[index]]["label"],
            "models": sorted({pack.pack_run.model for pack in side.values()}),
            "harnesses": sorted({pack.pack_run.harness for pack in side.values()}),
            "pass_rate": interval and interval.rate,
            "interval": interval and [interval.low, interval.high],
            "median_ms": figures.median_ms(graded),
            "cost_per_trial_usd": cost / len(graded) if graded and cost is not None else None,
        }


def sides_with_errors(by_side: Mapping[str, list[TrialSummary]]) -> dict[str, list[str]]:
    """The sides that had each error code themselves. A refused key also stops the other side's calls."""
    found: dict[str, list[str]] = {}
    for name, trials in by_side.items():
        for code in {trial.error_code for trial in trials if NOT_SENT not in trial.reason}:
            found.setdefault(code, []).append(name)
    return found


def rates_in_words(rates: tuple[float, float], compared: int, total: int) -> str:
    """The baseline's pass rate and the candidate's, with their coverage if some cases were not compared."""
    words = f"from {percent_in_words(rates[0])} to {percent_in_words(rates[1])}"
    return f"{words} {coverage_in_words(compared, total)}" if compared < total else words


def coverage_in_words(compared: int, total: int) -> str:
    """How many of a comparison's cases its figures cover, such as "over 1 of 21 cases"."""
    if compared == total:
        return f"over {counted(total, 'case')}"
    return f"over {compared:,} of {counted(total, 'case')}"


def as_sentence(clause: str) -> str:
    """The clause may already end in a question, such as "Did you mean ...?"."""
    return upper_first(clause) + ("" if clause.endswith("?") else ".")


def p_in_words(p_value: float) -> str:
    return "p < 0.0001" if p_value < 0.0001 else f"p = {p_value:.2g}"


def some_names(names: list[str]) -> str:
    return " and ".join(names) if len(names) <= 2 else counted(len(names), "case")


def _trials(side: Packs, key: CaseKey) -> list[TrialSummary]:
    return side[key[0]].by_case.get(key[1], []) if key[0] in side else []


def _tally(trials: list[TrialSummary]) -> Json | None:
    outcomes = Counter(trial.outcome for trial in trials)
    score = PassCount(outcomes[Outcome.PASS], outcomes[Outcome.PASS] + outcomes[Outcome.FAIL])
    return score._asdict() | {"ungraded": len(trials) - score.trials} if trials else None


def _example(trials: list[TrialSummary], outcome: str) -> TrialSummary | None:
    return next((each for each in trials if each.outcome == outcome), trials[0] if trials else None)
