from django.http import HttpRequest, HttpResponse

from evals_app.health.tiers import Tier
from evals_app.health.totals import by_agent, standing
from evals_app.models import TierStats
from evals_app.models.runs import trial_id
from evals_app.stored_packs.versions import all_packs
from harnesses_app.definitions.queries import listed
from harnesses_app.lib.text import Json
from harnesses_app.models import Agent
from harnesses_app.pages.base import Page
from harnesses_app.pages.paging import Offset, page_at


class Health(Page):
    section = "health"

    def get(self, request: HttpRequest) -> HttpResponse:
        view, checked = self.query(Offset), by_agent(self.org_id)
        known = {*checked, *listed(Agent, self.org_id).values_list("name", flat=True)}
        failing = {name for name, rows in checked.items() if standing(rows).is_failing}
        names = [name for name in known if view.search.lower() in name.lower()]
        page = page_at(sorted(names, key=lambda name: (name not in failing, name)), view.offset)
        packs = {pack.agent_id: pack for pack in all_packs(self.org_id).filter(agent_id__in=page.rows)}
        rows = [
            {"name": name, "pack": packs.get(name), **_checks(checked.get(name, []))} for name in page.rows
        ]
        return self.show(
            "health.html", page=page, rows=rows, tiers=[t.label for t in Tier], values=request.GET
        )


def _checks(rows: list[TierStats]) -> Json:
    by_tier = {row.tier: (row, row.last_trial_id and trial_id(row.last_trial_id)) for row in rows}
    return {"cells": [by_tier.get(tier, (None, None)) for tier in Tier], "standing": rows and standing(rows)}
