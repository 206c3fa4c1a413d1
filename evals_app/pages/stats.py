"""The rolling `user_harness_stats`, as a page and as CSV."""

import csv
import re
from typing import Literal

from django.db.models import Expression, F, FloatField, OrderBy, QuerySet
from django.db.models.functions import Cast, NullIf
from django.http import HttpRequest, HttpResponse
from pydantic import ConfigDict

from evals_app.models import CaseStats
from evals_app.pages.overview import BY_TROUBLE, case_stats
from evals_app.stored_packs.versions import all_packs
from evals_app.trends.case_totals import summarise
from harnesses_app.lib.errors import UserError
from harnesses_app.pages.base import Page
from harnesses_app.pages.paging import Offset, page_at

_ORDERS: dict[str, Expression | F] = {
    "trouble": BY_TROUBLE,
    "case": F("case"),
    "pack": F("pack__agent_id"),
    "model": F("model"),
    "rolling": Cast("rolling_passes", FloatField()) / NullIf("rolling_runs", 0),
    "lifetime": Cast("passes", FloatField()) / NullIf(F("passes") + F("failures"), 0),
    "errors": F("errors"),
    "latest": F("last_at"),
}
_HEADINGS = {
    "trouble": ("State", ""),
    "case": ("Case", ""),
    "pack": ("Pack", "roomy"),
    "model": ("Model", "fill roomy"),
    "rolling": ("Rolling", "n"),
    "lifetime": ("Lifetime", "n roomy"),
    "errors": ("Errors", "n roomy"),
    "latest": ("Latest", "roomy"),
}
_CSV = (
    "rolling_pass_rate",
    "rolling_passes",
    "rolling_runs",
    "rolling_errors",
    "passes",
    "failures",
    "errors",
    "skips",
)


class Filter(Offset):
    model_config = ConfigDict(protected_namespaces=())

    pack: str | None = None
    model: str | None = None
    state: Literal["any_trouble", "newly_failing", "erroring", "flaky", "failing"] | None = None
    sort: str = "trouble"
    format: Literal["csv"] | None = None


class Stats(Page):
    section = "stats"

    def get(self, request: HttpRequest) -> HttpResponse:
        wanted = self.query(Filter)
        if wanted.format:
            return _csv(self._rows(wanted))
        headings = [
            {
                "label": label,
                "classes": classes,
                "sort": f"-{name}" if wanted.sort == name else name,
                "order": {name: "ascending", f"-{name}": "descending"}.get(wanted.sort),
            }
            for name, (label, classes) in _HEADINGS.items()
        ]
        page = page_at(self._rows(wanted), wanted.offset)
        return self.show(
            "stats.html",
            page=page,
            rows=[(row, summarise([row])) for row in page.rows],
            headings=headings,
            values=request.GET,
            packs=list(all_packs(self.org_id).values_list("agent_id", flat=True)),
            models=list(case_stats(self.org_id).order_by("model").values_list("model", flat=True).distinct()),
            states=[("any_trouble", "Any trouble"), *CaseStats.Trouble.choices],
        )

    def _rows(self, wanted: Filter) -> QuerySet[CaseStats]:
        if (order := _ORDERS.get(wanted.sort.removeprefix("-"))) is None:
            raise UserError(f"The table can be sorted by {', '.join(_ORDERS)}.")
        rows = case_stats(self.org_id).filter(case__icontains=wanted.search)
        rows = rows.filter(
            **{
                key: value
                for key, value in (("pack__agent_id", wanted.pack), ("model", wanted.model))
                if value
            }
        )
        if wanted.state:
            rows = (
                rows.exclude(trouble="")
                if wanted.state == "any_trouble"
                else rows.filter(trouble=wanted.state)
            )
        return rows.order_by(
            OrderBy(order, wanted.sort.startswith("-"), nulls_last=True), "pack__agent_id", "case", "model"
        )


def _csv(rows: QuerySet[CaseStats]) -> HttpResponse:
    disposition = {"Content-Disposition": 'attachment; filename="user_harness_stats.csv"'}
    # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
    response = HttpResponse("\ufeff", "text/csv; charset=utf-8", headers=disposition)
    writer = csv.writer(response, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(("agent", "case", "model", "state", *_CSV, "last_outcome", "last_ts"))
    for row in rows.iterator():
        stats = summarise([row])
        names = map(_inert, (row.pack.agent_id, row.case, row.model))
        writer.writerow(
            (*names, row.trouble, *(stats[name] for name in _CSV), row.last_outcome, stats["last_ts"])
        )
    return response


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. Some split a line at semicolons, even within quotes."""
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[-=+@\uff1d\uff0b\uff0d\uff20])", r"\1'", cell)
