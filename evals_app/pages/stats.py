"""The rolling `user_harness_stats`, as a page and as CSV."""

import codecs
import csv
from typing import Literal

from django.db.models import Expression, F, FloatField, OrderBy
from django.db.models.functions import Cast, NullIf
from django.http import HttpRequest, HttpResponse
from pydantic import ConfigDict

from evals_app.agreement.standing_lookups import latest_judges
from evals_app.stored_packs.versions import all_packs
from evals_app.stored_packs.zips import attachment
from evals_app.trends.attention import ANY_TROUBLE, CLEARED, GONE, ROLLING_RATE, Attention, Trouble
from evals_app.trends.case_totals import summarise
from evals_app.trends.gone import clear_gone
from harnesses_app.lib.batches import batches
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.spreadsheet_cells import as_text_cell
from harnesses_app.lib.text import counted
from harnesses_app.pages.base import Page
from harnesses_app.pages.paging import Offset, page_at

_ORDERS: dict[str, Expression | F] = {
    "case": F("case"),
    "pack": F("pack__agent_id"),
    "model": F("model"),
    "rolling": ROLLING_RATE,
    "lifetime": Cast("passes", FloatField()) / NullIf(F("passes") + F("failures"), 0),
    "errors": F("errors"),
    "latest": F("last_at"),
}
_HEADINGS = {
    "trouble": ("State", ""),
    "case": ("Case", "case-cell"),
    "pack": ("Pack", "roomy"),
    "model": ("Model", "roomy"),
    "rolling": ("Rolling", "n"),
    "lifetime": ("Lifetime", "n roomy"),
    "errors": ("Errors", "n roomy"),
    "latest": ("Latest", "roomy"),
}
_STATES = [(ANY_TROUBLE, "Any trouble"), *Trouble.choices, (GONE, "Gone"), (CLEARED, "Cleared")]
_GONE_SHOWN = 20
_CSV_BATCH = 500
_CSV_FIGURES = (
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
    state: (
        Literal["any_trouble", "newly_failing", "erroring", "flaky", "failing", "gone", "cleared"] | None
    ) = None
    sort: str = "trouble"
    format: Literal["csv"] | None = None


class ClearingPage(Page):
    """A page that lists what is gone."""

    def do_clear(self) -> HttpResponse:
        count = clear_gone(self.actor, self.typed.get("gone", ""))
        if not count:
            return self.done("Nothing was cleared. Those rows were cleared already, or are in use again.")
        return self.done(f"Cleared {counted(count, 'row')} of statistics. Their runs are kept.")


class Stats(ClearingPage):
    section = "stats"

    def get(self, request: HttpRequest) -> HttpResponse:
        wanted = self.query(Filter)
        attention = Attention(self.org_id)
        ids = _matching_ids(attention, wanted)
        if wanted.format:
            return _csv(attention, ids)
        headings = [
            {
                "label": label,
                "classes": classes,
                "sort": f"-{name}" if wanted.sort == name else name,
                "order": {name: "ascending", f"-{name}": "descending"}.get(wanted.sort),
            }
            for name, (label, classes) in _HEADINGS.items()
        ]
        page = page_at(ids, wanted.offset)
        offered = attention.rows_in(CLEARED if wanted.state == CLEARED else None)
        listed = attention.standings(page.rows)
        return self.show(
            "stats.html",
            page=page,
            rows=[(each, summarise([each.row])) for each in listed],
            judged_cases=latest_judges(each.row for each in listed),
            headings=headings,
            values=request.GET,
            packs=list(all_packs(self.org_id).values_list("agent_id", flat=True)),
            models=list(offered.order_by("model").values_list("model", flat=True).distinct()),
            states=_STATES,
            gone=attention.gone[:_GONE_SHOWN],
            more_gone=len(attention.gone[_GONE_SHOWN:]),
        )


def _matching_ids(attention: Attention, wanted: Filter) -> list[int]:
    column, is_reversed = wanted.sort.removeprefix("-"), wanted.sort.startswith("-")
    if column not in _HEADINGS:
        raise UserError(f"The table can be sorted by {', '.join(_HEADINGS)}.")
    rows = attention.rows_in(wanted.state).filter(case__icontains=wanted.search)
    if wanted.pack:
        rows = rows.filter(pack__agent_id=wanted.pack)
    if wanted.model:
        rows = rows.filter(model=wanted.model)
    if column == "trouble":
        ids = attention.worst_first(rows)
        return ids[::-1] if is_reversed else ids
    order = OrderBy(_ORDERS[column], is_reversed, nulls_last=True)
    return list(rows.order_by(order, "pack__agent_id", "case", "model").values_list("pk", flat=True))


def _csv(attention: Attention, ids: list[int]) -> HttpResponse:
    # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
    response = attachment("user_harness_stats.csv", codecs.BOM_UTF8, "text/csv; charset=utf-8")
    writer = csv.writer(response, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(("agent", "case", "model", "state", *_CSV_FIGURES, "last_outcome", "last_ts"))
    for batch in batches(ids, _CSV_BATCH):
        for row, state, _, _ in attention.standings(batch):
            stats = summarise([row])
            names = map(as_text_cell, (row.pack.agent_id, row.case, row.model))
            writer.writerow(
                (*names, state, *(stats[name] for name in _CSV_FIGURES), row.last_outcome, stats["last_ts"])
            )
    return response
