import os

import pytest
from django.utils.html import strip_tags

from evals_app.models import Delivery, PackRun
from tests.evals_app.health.test_tiers import GOOD, check
from tests.support.model_server import fails


def stats(project):
    return project.tackroom("stats", "--health", "--json").json


@pytest.mark.lengthy
def test_only_a_pass_at_the_same_tier_or_higher_clears_a_failure(project, model, api):
    project.agent()
    model.script = [fails(500), GOOD, '{"score": 1}']
    check(project, "l2")
    check(project, "l1")
    project.agent(harness={"skip_live": True})
    check(project, "l2")
    entry = stats(project)["clerk"]
    assert (entry["last_tier"], entry["last_status"], entry["failing_tier"]) == ("smoke", "skip", "smoke")
    assert "\n- clerk (tier=smoke, profile=general)\n" in project.tackroom("stats", "--hints").out
    project.agent()
    check(project, "l3")
    assert stats(project)["clerk"]["failing_tier"] is None and project.tackroom("stats", "--hints").out == ""
    assert api.get("/harness-stats") == stats(project) and api.get("/harness-stats?agent=other") == {}
    assert "capability" in project.tackroom("stats", "--health").out


def test_recording_has_a_switch_of_its_own(project):
    project.agent()
    os.environ["AGENTIC_HARNESS_RECORD_STATS"] = "off"
    assert check(project, "l0").code == 0 and stats(project) == {}
    os.environ.update(AGENTIC_HARNESS_RECORD_STATS="", AGENTIC_USER_HARNESS_RECORD_STATS="0")
    assert check(project, "l2").code == 1 and stats(project)["clerk"]["failures"] == 1


@pytest.mark.lengthy
def test_a_health_run_leaves_no_mark_on_packs(project, api):
    project.scenario()
    project.agent("packless")
    api.sync()
    ordinary = project.run().json["run_id"]
    os.environ["TACKROOM_FETCH_ALLOW"] = "127.0.0.1"
    api.create("/webhooks", name="hook", url="http://127.0.0.1/")

    def packs():
        return [api.get(path) for path in ("/packs", "/packs/clerk/versions", "/user-harness-stats")]

    before, run = packs(), check(project, "l2").json["run_id"]
    assert packs() == before and not Delivery.objects.exists()
    assert [each.run_id for each in PackRun.objects.filter(is_in_trends=True)] == [ordinary]
    assert project.tackroom("runs", "show", "last", "--json").json["run_id"] == ordinary
    assert [each["id"] for each in api.get("/runs?purpose=health")["data"]] == [run]
    for command in (
        *(["runs", action, run] for action in ("pin", "retry", "regrade")),
        ["compare", "--baseline", run, "--candidate", ordinary],
    ):
        outcome = project.tackroom(*command)
        assert outcome.code == 2 and "is a health check" in outcome.err


@pytest.mark.lengthy
def test_the_console_shows_health_beside_the_pack_and_leads_to_the_trial(project, api):
    project.scenario()
    project.agent("unchecked")
    api.sync()
    assert b"L2 fail" not in api.client.get("/packs").content
    trial = check(project, "l2", "--harness-agent", "clerk").result["trial_id"]
    check(project, "l0", "--harness-agent", "clerk")
    for path in ("/", "/packs", "/packs/clerk", "/health"):
        assert b"L2 fail" in api.client.get(path).content
    page = api.client.get("/health").content.decode()
    assert f"/trials/{trial}" in page and "wanted any of" in page and "Not checked" in strip_tags(page)
    page = api.client.get(f"/trials/{trial}").content.decode()
    assert "/health?search=clerk" in page and "/packs/clerk" not in page
