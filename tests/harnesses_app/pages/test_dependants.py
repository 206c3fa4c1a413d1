import pytest
from bs4 import BeautifulSoup
from django.db import connection
from django.test.utils import CaptureQueriesContext

from harnesses_app.definitions.dependants import Change, broken_by, dependants_of
from harnesses_app.models import Agent, Harness, StoredCapability, StoredModel, StoredProvider
from tests.support.forms import read_form

DAILY = "the schedule clerk, at 00:00 every day"


def said(dependants):
    return [str(each) for each in dependants]


def text_of(response):
    return " ".join(BeautifulSoup(response.content, "html.parser").main.text.split())


def add_pack(files, agent, **defaults):
    """For an agent of the console's own."""
    files.scenario(agent=agent)
    (files.folder / f"agent_providers/{agent}.yaml").unlink()
    if defaults:
        files.write(f"harnesses/{agent}/harness.yaml", {"defaults": defaults})


@pytest.fixture
def shop(api, files):
    """The harness shop on root, with the agent clerk, its pack and a schedule."""
    api.create("/capabilities", id="polite", system_prompt="Be polite.")
    root = api.create("/harnesses", name="root", capabilities=[{"ref": "polite"}])
    api.create("/harnesses", name="shop", parent_harness_id=root["id"])
    api.create("/agents", name="clerk", harness_name="shop", system_prompt="Help.")
    add_pack(files, "clerk")
    api.sync()
    api.create("/schedules", pack="clerk", cron="@daily")
    return Harness.objects.get(name="shop")


@pytest.mark.lengthy
def test_uses_are_followed_through_parents_and_overrides_end_them(shop, api, files):
    api.create("/agents", name="other", harness_name="shop", system_prompt="Help.")
    add_pack(files, "other", harness_name="base")
    api.sync()
    api.create("/schedules", pack="clerk", cron="@hourly", harness="base")
    api.session(agent_name="clerk"), api.session(agent_name="other")
    assert said(dependants_of(StoredCapability.objects.get(ref="polite"))) == [
        "the harness root (directly)",
        "the harness shop (through the harness root)",
        "the agent clerk (through the harness shop and the harness root)",
        "the agent other (through the harness shop and the harness root)",
        "the pack clerk (through the agent clerk, the harness shop and the harness root)",
        f"{DAILY} (through the pack clerk, the agent clerk, the harness shop and the harness root)",
        "2 sessions (through the harness shop and the harness root)",
    ]
    page = text_of(api.client.get("/harnesses/root/usage"))
    assert "Pack clerk through the agent clerk and the harness shop" in page and "Schedule clerk, at" in page


@pytest.mark.lengthy
def test_what_breaks_depends_on_how_it_is_named(shop, api, files):
    files.agent("filed", harness_name="shop")
    api.sync()
    api.create("/schedules", pack="clerk", cron="@hourly", harness="shop@1")
    api.session(agent_name="clerk")
    filed, pinned = (
        "the agent filed (as its harness, by name)",
        "the schedule clerk, at the start of every hour (as its harness, at revision 1, by name)",
    )
    assert said(broken_by(Change.RENAME, shop)) == [filed, pinned]
    archived = said(broken_by(Change.ARCHIVE, shop))
    assert [each.partition(" (")[0] for each in archived] == [
        "the agent clerk",
        "the agent filed",
        "the pack clerk",
        DAILY,
    ]
    assert set(said(broken_by(Change.DELETE, shop))) == {*archived, pinned}
    assert (
        said(broken_by(Change.RENAME, Agent.objects.get(name="clerk")))[0]
        == "the pack clerk (as its agent, by name)"
    )
    assert dependants_of(Harness(org_id=shop.org_id)) == []


@pytest.mark.lengthy
def test_providers_and_models_are_found_in_every_role(shop, api, files, model):
    assert files.tackroom("providers", "add", "acme", "--base-url", model.url).code == 0
    model_id = files.tackroom("models", "add", "acme/big").out.strip()
    api.patch("/harnesses/root", default_model_id="acme/big")
    files.scenario("judged", agent="judged", optional_eval={"rubric": "Good.", "model": "acme/judge"})
    files.scenario("talks", agent="talks", user={"instructions": "Ask.", "model": "acme/user"})
    files.scenario(
        "alike",
        agent="alike",
        assertions=[{"type": "similar", "value": "yes", "min": 0.5, "model": "acme/embed"}],
    )
    api.sync()
    api.create("/schedules", pack="clerk", cron="@hourly", model=model_id)
    api.create("/schedules", pack="clerk", cron="@weekly", model="openai/other")
    run = api.run()
    api.finish(run)
    api.client.post(run, {"action": "pin"})
    found = said(broken_by(Change.DELETE, StoredProvider.objects.get()))
    assert {
        "the pack judged (as its judge)",
        "the pack talks (as its simulated user)",
        "the pack alike (as its embedding model)",
        "the pinned baseline of clerk (as its model)",
        "the model acme/big (as its provider)",
    } < set(found)
    addresses = {each.item.address for each in dependants_of(StoredProvider.objects.get())} - {""}
    assert {api.client.get(address).status_code for address in addresses} == {200}
    assert any(DAILY in each for each in found) and not any("Sunday" in each for each in found)
    by_id = "the schedule clerk, at the start of every hour (as its model)"
    assert said(broken_by(Change.DELETE, StoredModel.objects.get())) == [by_id]
    removed = files.tackroom("models", "remove", "acme/big")
    assert removed.code == 0 and f"use its name:\n  {by_id}\nwarning: these now use" in removed.err
    removed = files.tackroom("providers", "remove", "acme", "--json")
    assert removed.json == {"removed": "acme"} and "  the pack judged (as its judge)\n" in removed.err


@pytest.mark.lengthy
def test_archiving_asks_again_if_the_list_or_the_revision_has_changed(shop, api):
    assert "Pack clerk through the agent clerk" in text_of(api.client.get("/harnesses/shop/archive"))
    form = read_form(api.client, "/harnesses/shop/archive", "archive")
    api.create("/agents", name="late", harness_name="shop", system_prompt="Help.")
    again = text_of(api.client.post(*form))
    assert "Nothing was done" in again and "Agent late" in again
    form = read_form(api.client, "/harnesses/shop/archive", "archive")
    api.patch("/harnesses/shop", name="store")
    api.create("/harnesses", name="shop")
    assert "has changed store" in text_of(api.client.post(*form))
    assert not Harness.objects.filter(status="archived").exists()
    form = read_form(api.client, "/harnesses/store/archive", "archive")
    api.patch("/agents/late", status="archived")
    assert "store is archived." in text_of(api.client.post(*form, follow=True))
    assert "Its harness, store, is archived" in text_of(api.client.get("/agents/clerk"))


@pytest.mark.lengthy
def test_what_is_archived_can_be_deleted_once_nothing_prevents_it(shop, api):
    assert "cannot be archived yet" in text_of(api.client.get("/harnesses/root/archive"))
    assert "Archive it first" in text_of(api.client.get("/harnesses/shop/delete"))
    api.patch("/harnesses/shop", status="archived")
    assert f"/harnesses/{shop.pk}/delete" in api.client.get("/harnesses/shop").text
    assert "cannot be deleted yet" in text_of(api.client.get("/harnesses/shop/delete"))
    api.patch("/agents/clerk", status="archived")
    first, second = (read_form(api.client, "/harnesses/shop/delete", "delete") for _ in "12")
    assert "shop is deleted." in text_of(api.client.post(*first, follow=True))
    assert "shop was deleted already." in text_of(api.client.post(*second, follow=True))
    listing = api.client.get("/agents?archived=1")
    assert "shop deleted" in text_of(listing) and "/harnesses/shop" not in listing.text


@pytest.mark.lengthy
def test_commands_warn_and_go_on(shop, api, files):
    archived = files.tackroom("harnesses", "archive", "shop")
    assert (archived.code, archived.out) == (0, "shop is archived.\n")
    assert "while shop is archived:\n  the agent clerk (as its harness)\n  the pack clerk" in archived.err
    renamed = {"id": api.get("/agents/clerk")["id"], "name": "teller", "system_prompt": "Help."}
    path = files.write("teller.yaml", renamed)
    applied = files.tackroom("agents", "apply", path)
    assert (
        applied.code == 0
        and "until they use teller:\n  the pack clerk (as its agent, by name)" in applied.err
    )
    assert files.tackroom("agents", "apply", path).err == ""


@pytest.mark.lengthy
def test_the_number_of_queries_does_not_grow(shop, api):
    def count():
        with CaptureQueriesContext(connection) as queries:
            dependants_of(shop)
        return len(queries)

    before = count()
    api.create("/agents", name="more", harness_name="shop", system_prompt="Help.")
    api.create("/schedules", pack="clerk", cron="@hourly", harness="shop@1")
    api.session(agent_name="more")
    assert count() == before
