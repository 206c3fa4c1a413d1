"""Making an uploaded table, and a person's choices about its columns, into a scenario."""

import re
from dataclasses import dataclass
from pathlib import PurePath

from django.utils.functional import cached_property

from evals_app.authoring.spreadsheets.cases import HEADINGS_KEY, UNUSED, CaseRows, free_column, unused_column
from evals_app.authoring.spreadsheets.checks import CHECKS, check_fields, guess_check
from evals_app.authoring.spreadsheets.headings import guess_roles
from evals_app.authoring.spreadsheets.tables import Table, at_row, row_numbers
from evals_app.packs import schema
from evals_app.packs.pack import Case, Pack, Scenario, Variant
from evals_app.packs.recordings.new_scenarios import Literals, NewScenario
from evals_app.packs.recordings.written_packs import WrittenPack, plain_name
from evals_app.packs.scenarios.assertions import assertion_errors
from evals_app.packs.scenarios.written import placeholders_of
from evals_app.packs.tables.rows import Row
from evals_app.packs.tables.writing import cell_text, table_bytes
from evals_app.packs.validation import HOMES
from harnesses_app.lib.errors import plain_form
from harnesses_app.lib.text import Json, quoted

# A column with one of these names would have a meaning of its own.
_RESERVED = ("question", "answer", "open_brace", *schema.Variant.model_fields, *HOMES)
# The heading of the names, where the upload had none.
_MADE_UP_NAMES = "Case name"
_COMMENTS = {
    "description": "What the agent is sent. A name in braces is a column of the table.",
    "inputs": "Each row of the table is one case.",
    HEADINGS_KEY: "What each column was called in the spreadsheet. This matches the columns of a newer upload.",
}


@dataclass(frozen=True)
class Choices:
    """The first four are headings of the upload."""

    question: str
    answer: str = ""
    label: str = ""
    # Further columns that the agent is sent.
    context: tuple[str, ...] = ()
    check: str = "contains"
    rubric: str = ""
    name: str = ""
    skip_incomplete: bool = False


def guess_choices(table: Table) -> Choices:
    roles = guess_roles({heading: table.texts(heading) for heading in table.columns})
    check = guess_check(table.texts(roles.answer))
    # A browser saves the second download of a file as "name (1).csv".
    stem = re.sub(r" ?\(\d+\)$", "", PurePath(table.file_name).stem)
    return Choices(roles.question, roles.answer, roles.label, check=check, name=plain_name(stem) or "cases")


class NewTable:
    """What saving would write, and what stands in its way."""

    def __init__(self, table: Table, choices: Choices, pack: WrittenPack) -> None:
        self.table, self.choices, self._pack = table, choices, pack
        self.cases = CaseRows()
        self._check_choices()
        if self.cases.faults:
            return
        needed = ["question", "answer"] if choices.answer else ["question"]
        self.cases.take(table, self._sources, needed, skip_incomplete=choices.skip_incomplete)
        self.cases.name_rows("label", ["question"])
        self.cases.note_repeats(["question", *self._context])
        self._check_answers()
        if choices.check == "rubric" and not choices.rubric.strip():
            self.cases.refuse("Write the rubric: what must a good answer do?", "rubric")

    @property
    def can_fail(self) -> bool:
        return self.choices.check != "none" or self._pack.has_shared_checks

    @property
    def first_message(self) -> str:
        """What the agent is sent for the first row."""
        fields = self._scenario_fields("")
        pack = Pack(name="", agent_id="", inputs=self._pack.defaults)
        scenario = Scenario(
            id="", file="", description=fields["description"], is_verbatim=True, inputs=fields["inputs"]
        )
        inputs = {column: cell_text(cell) for column, cell in self.cases.rows[0].cells.items()}
        return Case(pack, scenario, Variant("", inputs, {})).task().message

    @property
    def content(self) -> bytes:
        """The table as JSON Lines, which keeps every cell exactly and has one line for each row."""
        return table_bytes("table.jsonl", [], [row.cells for row in self.cases.rows])

    def scenario(self, table_path: str) -> NewScenario:
        return NewScenario(self._scenario_fields(table_path), comments=_COMMENTS)

    def _check_choices(self) -> None:
        choices, refuse = self.choices, self.cases.refuse
        if choices.question not in self.table.columns:
            refuse("Choose the column that holds the question.", "question")
        optional = {"answer": [choices.answer], "label": [choices.label], "context": choices.context}
        for field, headings in optional.items():
            for heading in set(headings) - {"", *self.table.columns}:
                refuse(f"The table has no column {quoted(heading)}. Choose another.", field)
        if choices.answer and choices.answer in (choices.question, *choices.context):
            message = (
                f"{quoted(choices.answer)} holds the right answer, so it cannot also be sent to the agent."
            )
            refuse(f"{message} Choose another column for one of the two.", "answer")
        if choices.check not in CHECKS:
            refuse("Choose how answers are checked.", "check")
        elif CHECKS[choices.check].needs_answer and not choices.answer:
            refuse("This check needs the right answer. Choose its column, or check by a rubric.", "answer")

    @cached_property
    def _context(self) -> dict[str, str]:
        """The heading of each further column that the agent is sent, by the name that it is stored under."""
        context: dict[str, str] = {}
        for heading in self.table.columns:
            if heading in self.choices.context and heading != self.choices.question:
                context[free_column(plain_name(heading) or "context", (*_RESERVED, *context))] = heading
        return context

    @cached_property
    def _sources(self) -> dict[str, str]:
        choices = self.choices
        roles = {
            "label": choices.label,
            "question": choices.question,
            **self._context,
            "answer": choices.answer,
        }
        sources = {column: heading for column, heading in roles.items() if heading}
        # The manifest's checks may need a column. Its defaults could send one to the agent.
        needed = (
            placeholders_of(self._pack.manifest)
            - placeholders_of(self._pack.defaults)
            - {*_RESERVED, *sources}
        )
        needed_by_plain_form = {plain_form(name): name for name in needed}
        for heading in self.table.columns:
            if name := needed_by_plain_form.pop(plain_form(heading), None):
                sources[name] = heading
            elif heading not in roles.values():
                sources[unused_column(heading, sources)] = heading
        return sources

    def _scenario_fields(self, table_path: str) -> Json:
        literal = Literals()
        paragraphs = [f"{literal(heading)}: {{{column}}}" for column, heading in self._context.items()]
        # The manifest's defaults must neither replace the question nor add the right answer to it.
        defaults = self._pack.defaults
        blanked = [
            key for key in ("description", "description_append") if "{answer}" in defaults.get(key, "")
        ]
        blanked += defaults.keys() & {"description"}
        return {
            "description": "\n\n".join(["{question}", *paragraphs]),
            "verbatim": True,
            "inputs": {"matrix_file": table_path, **dict.fromkeys(blanked, ""), **literal.inputs},
            **check_fields(
                self.choices.check, self.choices.rubric.strip(), has_answer=bool(self.choices.answer)
            ),
            HEADINGS_KEY: {"label": _MADE_UP_NAMES}
            | {column: heading for column, heading in self._sources.items() if not column.startswith(UNUSED)},
        }

    def _check_answers(self) -> None:
        cases, assertion = self.cases, CHECKS[self.choices.check].assertion
        if not self.choices.answer:
            return
        if assertion.get("type") == "number":
            answers = {cell_text(row.cells["answer"]) for row in cases.rows}
            bad = {answer for answer in answers if assertion_errors(assertion | {"value": answer})}
            if rows := [row for row in cases.rows if cell_text(row.cells["answer"]) in bad]:
                first = at_row(
                    rows[0].line,
                    f"{quoted(cell_text(rows[0].cells['answer']), 40)} is not clearly one number.",
                )
                more = f" The same goes for {row_numbers(row.line for row in rows[1:])}." if rows[1:] else ""
                cases.refuse(f"{first}{more} Choose another check, or correct the file.", "check")
        elif given_away := [row.line for row in cases.rows if self._gives_answer_away(row)]:
            effect = ", so an agent passes by repeating it" if self.choices.check == "contains" else ""
            cases.notes.append(
                f"In {row_numbers(given_away)}, what the agent is sent holds the right answer{effect}."
            )

    def _gives_answer_away(self, row: Row) -> bool:
        answer = cell_text(row.cells["answer"]).casefold()
        sent = "\n".join(cell_text(row.cells[column]) for column in ("question", *self._context)).casefold()
        return answer in sent and bool(re.search(rf"(?<!\w){re.escape(answer)}(?!\w)", sent))
