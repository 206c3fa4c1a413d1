"""Checks that are started from the Health page, and results that outlive a change to their agent."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connections
from django.utils import timezone

from console.accounts.organisations import find_organisation
from evals_app.models import HealthCheck, TierStats
from evals_app.worker.health_checks import work_check
from tests.evals_app.health.test_tiers import GOOD, check
from tests.harnesses_app.pages.test_dependants import text_of
from tests.support.forms import read_form

migration = import_module(
    next(
        f"evals_app.migrations.{name[:-3]}"
        for name in os.listdir(apps.get_app_config("evals_app").path + "/migrations")
        if name.endswith("_health_checks.py")
    )
)


@pytest.fixture
def teller(api, project, model):
    model.agent = lambda request: GOOD
    return api.create("/agents", name="teller", system_prompt="Help.")["id"]


def start(api, query):
    assert api.client.post(*read_form(api.client, f"/health?{query}", "start")).status_code == 303
    return HealthCheck.objects.get().pk


def outside_event_loop(function, *arguments, **options):
    """For a request that is made while the model answers."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(function, *arguments, **options).result()
        thread.submit(connections.close_all)


def page(api, query=""):
    return text_of(api.client.get(f"/health?{query}"))


@pytest.mark.lengthy
def test_the_cost_is_said_first_and_the_operators_settings_hold(teller, api, project, model):
    project.agent("spared", harness={"skip_live": True})
    project.agent("filed", harness_profile="own")
    project.agent("moved")
    project.write(
        "agent_harnesses/own.yaml",
        {
            "smoke": {"description": "Own task."},
            "assertions": [{"type": "contains_any", "values": ["no such"]}],
        },
    )
    api.sync()
    (project.folder / "agent_providers/moved.yaml").unlink()
    project.tackroom("models", "add", "openai/tested", "--input-price", 1000, "--output-price", 1000)
    proposal = page(api, "tier=smoke")
    assert "Check 4 agents at L2 smoke?" in proposal and "Estimated cost$" in proposal
    assert (
        "2 on openai/tested" in proposal
        and "spared will be skipped" in proposal
        and "moved will be skipped" in proposal
    )
    check_id = start(api, "tier=smoke")
    assert "No worker is running" in page(api) and not model.requests
    assert "is under way" in text_of(api.client.post(*read_form(api.client, "/health?tier=static", "start")))
    work_check(check_id), work_check(check_id)
    assert len(model.requests) == 2 and any("Own task." in request.last for request in model.requests)
    outcomes = {name: entry["last_outcome"] for name, entry in api.get("/harness-stats").items()}
    assert outcomes == {"teller": "pass", "filed": "fail", "spared": "skip", "moved": "skip"}
    assert "finished 4 of 4 agents checked at L2 smoke" in page(api)


def test_it_asks_again_if_it_would_call_something_else(teller, api):
    form = read_form(api.client, f"/health?tier=smoke&agent={teller}", "start")
    api.patch("/agents/teller", default_model_id="openai/dear")
    again = text_of(api.client.post(*form))
    assert "Nothing was started" in again and "1 on openai/dear" in again and not HealthCheck.objects.exists()


@pytest.mark.lengthy
def test_a_relaxed_pass_is_marked(teller, api):
    os.environ["AGENTIC_HARNESS_EVAL"] = "0"
    assert "The judge is turned off" in page(api, "tier=capability")
    work_check(start(api, "tier=capability"))
    assert "L3 relaxed pass" in page(api) and "the answer was not scored" in page(api)
    TierStats.objects.update(last_relaxed=[])
    migration.mark_relaxed_passes(apps, None)
    assert TierStats.objects.get().last_relaxed == ["judge_off"]


@pytest.mark.lengthy
@pytest.mark.parametrize("ending", ["cancelled", "interrupted"])
def test_a_check_can_be_stopped_half_way(teller, api, model, ending):
    check_id, stopped, released = start(api, "tier=smoke"), threading.Event(), threading.Event()
    cancelling = read_form(api.client, "/health", "cancel")

    def hang(request):
        stopped.set() if ending == "interrupted" else outside_event_loop(api.client.post, *cancelling)
        released.wait(30)
        return GOOD

    model.agent = hang
    work_check(check_id, stopped)
    released.set()
    assert (
        f"{ending} 0 of 1 agent" in page(api)
        and "Check again" in page(api)
        and not TierStats.objects.exists()
    )


def test_a_dead_workers_check_holds_up_no_other(teller, api):
    start(api, "tier=static")
    HealthCheck.objects.update(status="running", expires_at=timezone.now() - timedelta(seconds=5))
    assert "Its worker stopped" in page(api)
    work_check(start(api, "tier=connectivity"))
    assert "L1 pass" in page(api)


@pytest.mark.lengthy
def test_results_follow_a_rename_and_those_of_a_deleted_agent_can_be_cleared(teller, api, project, model):
    model.agent = lambda request: "No."
    assert check(project, "l2").code == 1
    api.patch("/agents/teller", name="cashier")
    hints = project.tackroom("stats", "--hints").out
    assert "- cashier (tier=smoke" in hints and "teller" not in hints + page(api)
    TierStats.objects.update(agent_id="teller")
    migration.follow_earlier_renames(apps, None)
    assert "is an active agent" in text_of(api.client.post("/health", {"action": "clear", "name": "cashier"}))
    api.patch("/agents/cashier", status="archived")
    api.client.post(*read_form(api.client, "/agents/cashier/delete", "delete"))
    assert project.tackroom("stats", "--hints").out == "" and "cashier deleted" in page(api)
    api.client.post(*read_form(api.client, "/health", "clear"))
    assert api.get("/harness-stats") == {}


@pytest.mark.lengthy
def test_a_rename_during_a_check_is_followed_and_a_namesake_inherits_nothing(teller, api, project, model):
    def rename(request):
        outside_event_loop(api.patch, f"/agents/{teller}", name="cashier")
        return "No."

    model.agent = rename
    check(project, "l2")
    assert list(api.get("/harness-stats")) == ["cashier"]
    api.patch("/agents/cashier", status="archived")
    api.client.post(*read_form(api.client, "/agents/cashier/delete", "delete"))
    api.create("/agents", name="cashier", system_prompt="New.")
    assert api.get("/harness-stats") == {}


def test_the_command_fills_any_organisation(project):
    project.agent()
    other = find_organisation("other", create=True)
    assert check(project, "l0", "--org", "other").code == 0 and TierStats.objects.get().org_id == other.pk
    assert check(project, "l0", "--org", "others").code == 2
