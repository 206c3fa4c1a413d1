"""A run's list of trials: its rows, its filters, and the way from one trial to the next."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import groupby, islice
from urllib.parse import urlencode

from django.db.models import Count
from django.http import QueryDict
from django.utils.functional import cached_property

from evals_app.grading.outcomes import Outcome
from evals_app.labels.lookup import labels_by_answer
from evals_app.models import Label, PackRun, Trial
from evals_app.models.runs import trial_id
from evals_app.pages import scores
from evals_app.pages.task_excerpts import TaskExcerpt, task_excerpt
from evals_app.runs.queries import answer_starts
from evals_app.runs.reading_order import count_choices, reading_order
from evals_app.runs.trial_search import TrialCriteria, TrialSearch
from harnesses_app.lib.text import Json, clip
from harnesses_app.lib.validation import parse
from harnesses_app.pages.paging import page_at

ROWS = 50
ANSWER_CHARACTERS, REASON_CHARACTERS = 240, 300
# The checks that failed most often are always in view. The next are one click away.
CHECKS_IN_VIEW, MOST_CHECKS = 6, 200
MOST_SUGGESTED_VALUES, CASES_READ_FOR_VALUES = 50, 2000
# A name up to this long fits on one line of its column.
SHORT_NAME = 20
LABEL_CHOICES = [
    ("pass", "Labelled pass"),
    ("fail", "Labelled fail"),
    ("unlabelled", "Not labelled"),
    ("disagrees", "Disagrees with the judge"),
]
_ROW_FIELDS = (
    *("run", "pack_run", "case", "position", "repeat", "outcome", "reason", "score", "scores", "started_at"),
    *("duration_ms", "tokens", "reused_from", "answer_key", "judge_passed"),
)


@dataclass
class Row:
    trial: Trial
    answer: str
    reason: str
    scores: list[tuple[str, float]]
    label: Label | None

    @property
    def disagrees(self) -> bool:
        """Whether the label says the opposite of the judge."""
        if self.label is None or self.trial.judge_passed is None:
            return False
        return self.trial.judge_passed != (self.label.verdict == Label.Verdict.PASS)


@dataclass
class CaseRows:
    """The trials of one case that are on this page."""

    pack_run: PackRun
    name: str
    task: TaskExcerpt
    rows: list[Row]
    # Over all the case's trials, whatever the filters and the page.
    outcomes: Counter[str]

    @property
    def name_parts(self) -> list[str]:
        """A long name may wrap after an underscore or before a bracket."""
        return re.split(r"(?<=_)|(?=\[)", self.name) if len(self.name) > SHORT_NAME else [self.name]

    @property
    def passes(self) -> int:
        return self.outcomes[Outcome.PASS]

    @property
    def graded(self) -> int:
        return self.passes + self.outcomes[Outcome.FAIL]


class TrialList:
    def __init__(self, search: TrialSearch, query: QueryDict, opened: Trial | None = None) -> None:
        """Raises UserError if the query holds a filter that cannot be applied."""
        self.search, self.opened = search, opened
        self.wanted = parse(TrialCriteria, {name: value for name, value in query.items() if value})
        self.order = reading_order(search, self.wanted, including=opened)

    @cached_property
    def filters(self) -> str:
        """As a query string, for the links that keep them."""
        return urlencode(self.wanted.given)

    @cached_property
    def _place(self) -> int:
        return self.order.index(self.opened.pk) if self.opened else 0

    @property
    def _offset_of_opened(self) -> int:
        return self._place - self._place % ROWS

    def steps(self) -> Json:
        """For trials/steps.html: where the opened trial is in the list, and the ways on from it."""
        place, order = self._place, self.order
        back = urlencode(self.wanted.given | ({"offset": self._offset_of_opened} if place >= ROWS else {}))
        return {
            "number": place + 1,
            "total": len(order),
            "previous": trial_id(order[place - 1]) if place else None,
            "next": trial_id(order[place + 1]) if place + 1 < len(order) else None,
            "list_address": f"/runs/{self.search.run.pk}" + (f"?{back}" if back else ""),
        }

    def rows_context(self, offset: int | None) -> Json:
        """For runs/trial_rows.html. Without an offset, it is the page that holds the opened trial."""
        page = page_at(self.order, self._offset_of_opened if offset is None else offset, ROWS)
        found = Trial.objects.only(*_ROW_FIELDS).in_bulk(page.rows)
        answers = answer_starts(page.rows, ANSWER_CHARACTERS + 1)
        trials = [found[pk] for pk in page.rows if pk in found]
        names = sorted(scores.names_in(trial.named_scores for trial in trials))
        # The score that the rows are filtered by is always shown.
        shown = sorted(names, key=lambda name: name != self.wanted.score)[: scores.MOST_IN_ROW]
        labels = labels_by_answer(self.search.run.org_id, [trial.answer_key for trial in trials])
        rows = [
            Row(
                trial,
                clip(answers.get(trial.pk, ""), ANSWER_CHARACTERS).strip(),
                clip(trial.reason, REASON_CHARACTERS),
                [(name, trial.named_scores[name]) for name in shown if name in trial.named_scores],
                labels.get(trial.answer_key),
            )
            for trial in trials
        ]
        return {
            "page": page,
            "cases": self._by_case(rows),
            "shown_scores": shown,
            "score_count": len(names),
        }

    def _by_case(self, rows: list[Row]) -> list[CaseRows]:
        outcomes, cases = self._outcomes_by_case(rows), []
        for (pk, position, name), own in groupby(rows, _case_of):
            task = task_excerpt(self.search.indexes[pk], position)
            cases.append(CaseRows(self.search.pack_runs[pk], name, task, list(own), outcomes[pk, name]))
        return cases

    def _outcomes_by_case(self, rows: list[Row]) -> dict[tuple[int, str], Counter[str]]:
        outcomes: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
        if self.search.run.options["repeat"] > 1:
            trials = Trial.objects.filter(
                pack_run__in={row.trial.pack_run_id for row in rows},
                case__in={row.trial.case for row in rows},
            )
            for pk, name, outcome, count in trials.values_list("pack_run", "case", "outcome").annotate(
                Count("pk")
            ):
                outcomes[pk, name][outcome] = count
        return outcomes

    def filters_context(self) -> Json:
        """For runs/trial_filters.html."""
        search, wanted = self.search, self.wanted
        counts = count_choices(search, wanted)
        checks = sorted(counts.checks.items(), key=lambda entry: (-entry[1], entry[0]))[:MOST_CHECKS]
        in_view = checks[:CHECKS_IN_VIEW]
        if wanted.check and wanted.check not in dict(in_view):
            in_view.append((wanted.check, counts.checks[wanted.check]))
        return {
            "counts": counts.outcomes,
            "count_of_all": sum(counts.outcomes.values()),
            "failed_checks": in_view,
            "rarer_checks": [entry for entry in checks if entry not in in_view],
            "score_names": sorted(search.score_names),
            "tags": sorted(search.tags),
            "input_names": sorted(search.input_names),
            "input_values": self._values_of(wanted.input) if wanted.input else [],
            "label_choices": LABEL_CHOICES,
        }

    def _values_of(self, name: str) -> list[str]:
        """Suggestions only: any value can be typed."""
        cases = (case for index in self.search.indexes.values() for case in index.cases)
        values = (case.inputs.get(name, "") for case in islice(cases, CASES_READ_FOR_VALUES))
        short = dict.fromkeys(" ".join(value.split()) for value in values if 0 < len(value) <= 200)
        return list(short)[:MOST_SUGGESTED_VALUES]


def _case_of(row: Row) -> tuple[int, int, str]:
    return row.trial.pack_run_id, row.trial.position, row.trial.case
