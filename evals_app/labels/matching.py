"""Finding the trial that a row in a file of labels is about."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple
from unicodedata import normalize

from evals_app.labels.columns import MAX_CELL, input_heading, input_names, written_inputs
from evals_app.labels.criteria import frozen_packs
from evals_app.models import Run, TrialDetail
from evals_app.models.runs import trial_id
from evals_app.packs.pack import Case
from evals_app.packs.tables.rows import Row
from harnesses_app.lib.errors import UserError, plain_form
from harnesses_app.lib.spreadsheet_cells import as_text_cell, from_text_cell
from harnesses_app.lib.text import clip, quoted
from harnesses_app.management.terminal import escape_controls

_CHANGED = "this row's answer is not the one that the run has. Export the run again, and label its answer."
# A spreadsheet may save a short answer such as 3.50, 1/2 or true in a form of its own.
_REFORMATTED_UP_TO = 24


class Match(NamedTuple):
    trial: int
    answer_key: str
    repeat: int
    case: Case


class TrialMatcher:
    """Takes rows whose cells are named by `own_column`, or else by the plain form of their heading."""

    def __init__(self, run: Run, rows: Sequence[Row]) -> None:
        self._run, packs = run, frozen_packs(run)
        self.inputs = {plain_form(input_heading(name)): name for name in input_names(packs.values())}
        self._by_id: dict[str, Match] = {}
        self._by_key: dict[str, Match] = {}
        self._by_case: dict[str, list[Match]] = defaultdict(list)
        self._by_inputs: dict[tuple[str, ...], list[Match]] = defaultdict(list)
        self._given_inputs = [heading for heading in self.inputs if rows and heading in rows[0].cells]
        trials = run.trials.order_by("pk").values_list("pk", "answer_key", "repeat", "pack_run", "case")
        for number, key, repeat, pack_run, name in trials:
            match = self._by_id[trial_id(number)] = Match(number, key, repeat, packs[pack_run].case(name))
            self._by_key.setdefault(key, match)
            self._by_case[_plain(name)].append(match)
            inputs = written_inputs(match.case)
            values = tuple(_plain(inputs.get(self.inputs[each], "")) for each in self._given_inputs)
            self._by_inputs[values].append(match)
        # In a file from another run, the trials' ids mean nothing here, but the answers' keys do.
        self._is_from_another_run = not any(map(self._names_own_trial, rows))

    def _names_own_trial(self, row: Row) -> bool:
        match = self._by_id.get(_cell(row, "trial_id"))
        return match is not None and match.answer_key == _cell(row, "answer_key")

    def find(self, row: Row) -> tuple[Match, str]:
        """The row's trial, and that trial's answer. Raises UserError."""
        key = _cell(row, "answer_key")
        candidates = [match for match in self._candidates(row) if match.answer_key]
        if not candidates:
            raise UserError("this row's trial has no answer to label. Leave its verdict blank.")
        one_of_each = {
            match.answer_key: match for match in reversed(candidates) if key in ("", match.answer_key)
        }
        found = [(match, self._answer(match)) for match in one_of_each.values()]
        if written := _cell(row, "answer"):
            found = [each for each in found if _is_same_answer(written, each[1], has_key=bool(key))]
        if not found:
            raise UserError(_CHANGED)
        if len(found) > 1:
            raise UserError(
                f"this row fits {len(found):,} different answers. Add a column trial_id, repeat or pack to say which."
            )
        return found[0]

    def _candidates(self, row: Row) -> list[Match]:
        named, case, key = _cell(row, "trial_id"), _cell(row, "case"), _cell(row, "answer_key")
        if self._is_from_another_run and key and key in self._by_key:
            return [self._by_key[key]]
        if named:
            matches = [self._by_id[named]] if named in self._by_id else []
            described = f"trial {quoted(named)}"
        elif case:
            matches, described = self._by_case.get(_plain(case), []), f"case {quoted(case)}"
        elif self._given_inputs:
            values = tuple(_plain(row.cells[each]) for each in self._given_inputs)
            matches, described = self._by_inputs.get(values, []), "case with this row's inputs"
        else:
            raise UserError("this row does not say which answer it is about. Give its trial_id or its case.")
        if not matches:
            raise UserError(f"{self._run.pk} has no {described}.")
        for column in ("case", "pack", "repeat"):
            if wanted := _cell(row, column):
                matches = [match for match in matches if _plain(_value(match, column)) == _plain(wanted)]
                if not matches:
                    raise UserError(f"the {column} {quoted(wanted)} does not fit the {described}.")
        return matches

    def _answer(self, match: Match) -> str:
        return TrialDetail.objects.filter(pk=match.trial).values_list("answer", flat=True).first() or ""


def _cell(row: Row, column: str) -> str:
    cell = str(row.cells.get(column, "")).strip()
    if column == "repeat":
        # Data frames and spreadsheets may write a whole number as 2.0, 2.00 or 2E+00.
        with suppress(ValueError):
            return f"{float(cell):.15g}"
    return cell


def _value(match: Match, column: str) -> str:
    return {"case": match.case.name, "pack": match.case.pack.agent_id, "repeat": str(match.repeat)}[column]


def _plain(text: str) -> str:
    """Editors and spreadsheets change line ends, the spaces around a cell, and how accents are encoded."""
    return " ".join(normalize("NFC", text).split())


def _is_same_answer(written: str, answer: str, *, has_key: bool) -> bool:
    # An export cuts a long answer. One to stdout also escapes control characters, after the cell's opening quote.
    cut = clip(answer, MAX_CELL)
    printed = from_text_cell(escape_controls(f'"{as_text_cell(cut)}')[1:])
    if _plain(written) in map(_plain, (answer, cut, printed)):
        return True
    if not has_key or max(len(written), len(answer)) > _REFORMATTED_UP_TO:
        return False
    is_figure = not any(map(str.isalpha, answer)) and any(map(str.isdigit, written))
    return is_figure or written.casefold() == answer.strip().casefold()
