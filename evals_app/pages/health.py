"""Each agent's health, and the checks that editors start."""

from collections import Counter

from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse
from pydantic import Field

from evals_app.health.requests import cancel_check, latest_check, propose_check, start_check
from evals_app.health.tiers import Tier, read_tier
from evals_app.health.totals import by_agent, clear_results, standing
from evals_app.models import HealthCheck, TierStats, Worker
from evals_app.models.runs import trial_id
from evals_app.stored_packs.versions import all_packs
from harnesses_app.definitions.queries import listed
from harnesses_app.lib.errors import Conflict, UserError
from harnesses_app.lib.text import Json
from harnesses_app.models import Agent, Status
from harnesses_app.pages.base import Page
from harnesses_app.pages.form_errors import page_message
from harnesses_app.pages.paging import Offset, page_at

_PURPOSES = {
    Tier.STATIC: "is it well defined?",
    Tier.CONNECTIVITY: "can its model be reached?",
    Tier.SMOKE: "does it answer a simple task?",
    Tier.CAPABILITY: "is its answer good?",
}


class Listing(Offset):
    # With a tier, the page shows what that check would cost, and offers to start it.
    tier: Tier | None = None
    agent: str | None = Field(None, max_length=255)


class Health(Page):
    section = "health"

    def get(self, request: HttpRequest) -> HttpResponse:
        view, checked = self.query(Listing), by_agent(self.org_id)
        active = dict(listed(Agent, self.org_id).values_list("name", "pk"))
        failing = {name for name, rows in checked.items() if standing(rows).is_failing}
        names = [name for name in {*checked, *active} if view.search.lower() in name.lower()]
        page = page_at(sorted(names, key=lambda name: (name not in failing, name)), view.offset)
        packs = {pack.agent_id: pack for pack in all_packs(self.org_id).filter(agent_id__in=page.rows)}
        states = self._states([name for name in page.rows if name not in active], checked)
        rows = [
            {"name": name, "id": active.get(name), "state": states.get(name), "pack": packs.get(name)}
            | _tier_cells(checked.get(name, []))
            for name in page.rows
        ]
        return self.show(
            "health.html",
            page=page,
            rows=rows,
            tiers=[tier.label for tier in Tier],
            tier_choices=[(tier.value, f"{tier.label}: {_PURPOSES[tier]}") for tier in Tier],
            agent_choices=[(pk, name) for name, pk in active.items()],
            values={
                "search": view.search,
                "tier": view.tier or Tier.SMOKE,
                "agent": view.agent if view.agent in active.values() else "",
            },
            **_check_context(latest_check(self.org_id)),
            **self._proposed(view),
        )

    def do_start(self) -> HttpResponse:
        tier = read_tier(self.typed.get("tier", ""), "The tier")
        proposal = propose_check(self.org_id, tier, self.typed.get("agent"))
        if proposal.digest != self.typed.get("seen"):
            raise Conflict(
                "Nothing was started, because the agents or their models have changed. Read this again."
            )
        start_check(self.actor, proposal)
        return self.done(to="/health")

    def do_cancel(self) -> HttpResponse:
        was_active = cancel_check(self.org_id, self.typed.get("check", ""))
        return self.done("The check is cancelled." if was_active else "That check had already ended.")

    def do_clear(self) -> HttpResponse:
        name = self.typed.get("name", "")
        clear_results(self.org_id, name)
        return self.done(f"The results of {name} are cleared.")

    def _proposed(self, view: Listing) -> Json:
        if not (view.tier and self.actor.can("editor")):
            return {}
        try:
            proposal = propose_check(self.org_id, view.tier, view.agent)
        except UserError as error:
            return {"problem": page_message(error)}
        calls = {
            "models": Counter(proposal.models).most_common(),
            "judges": Counter(proposal.judges).most_common(),
        }
        return {"proposal": proposal, "proposed_agent": view.agent or "", **calls}

    def _states(self, names: list[str], checked: dict[str, list[TierStats]]) -> dict[str, str]:
        """Why each of these is no active agent. Results newer than a deletion are those of a namesake in a file."""
        states = dict.fromkeys(names, "not in the console")
        rows = Agent.objects.filter(org=self.org_id, name__in=names).order_by("updated_at")
        for name, status, changed_at in rows.values_list("name", "status", "updated_at"):
            if status == Status.ARCHIVED or all(row.last_at <= changed_at for row in checked[name]):
                states[name] = status
        return states


def _check_context(check: HealthCheck | None) -> Json:
    if check is None:
        return {}
    is_queued = check.status == HealthCheck.Status.QUEUED
    return {
        "check": check,
        "check_tier": Tier(check.tier).label,
        "has_no_worker": is_queued and not Worker.objects.filter(expires_at__gte=Now()).exists(),
    }


def _tier_cells(rows: list[TierStats]) -> Json:
    by_tier = {row.tier: (row, row.last_trial_id and trial_id(row.last_trial_id)) for row in rows}
    return {"cells": [by_tier.get(tier, (None, None)) for tier in Tier], "standing": rows and standing(rows)}
