"""What is typed into an editor outlives whatever happens to its object in another tab."""

import pytest
from bs4 import BeautifulSoup

from evals_app.models import Study
from harnesses_app.core.actor import Actor
from harnesses_app.definitions import save
from harnesses_app.definitions.edit_merge import merge_edits
from harnesses_app.models import Harness
from tests.evals_app.studies.test_rules import decided
from tests.support.forms import read_form
from tests.support.model_server import fails


class Tab:
    """An open form. Each answer that has the form again replaces it."""

    def __init__(self, api, path, action="save"):
        self.client = api.client
        self.address, self.fields = read_form(api.client, path, action)

    def get(self, path):
        return self.response

    def send(self, action="save", then="save", **typed):
        self.response = self.client.post(self.address, self.fields | typed | {"action": action})
        if self.response.status_code == 303:
            return words(self.client.get(self.response.url))
        self.address, self.fields = read_form(self, self.address, then)
        return words(self.response)


def words(response):
    return " ".join(BeautifulSoup(response.content, "html.parser").text.split())


@pytest.mark.parametrize("kind", ["harnesses", "agents"])
@pytest.mark.lengthy
def test_a_rename_loses_nothing_and_spares_the_new_owner_of_the_name(api, kind):
    api.create(f"/{kind}", name="shop", system_prompt="First.")
    tab = Tab(api, f"/{kind}/shop")
    api.patch(f"/{kind}/shop", name="store")
    assert api.client.get(f"/{kind}/shop").url == f"/{kind}/store"
    api.create(f"/{kind}", name="shop", system_prompt="Another.")
    assert "Mine." in words(
        api.client.post(f"{tab.address}/preview", tab.fields | {"system_prompt": "Mine."})
    )
    assert "renamed it to store" in words(api.client.get(f"{tab.address}/check-name?name=shop&based_on=1"))
    assert "their changes and yours" in tab.send(system_prompt="Mine.")
    assert "Saved as revision 3" in tab.send()
    assert [api.get(f"/{kind}/{name}")["system_prompt"] for name in ("store", "shop")] == [
        "Mine.",
        "Another.",
    ]


@pytest.mark.lengthy
def test_an_archived_one_is_made_active_only_when_asked(api):
    api.create("/agents", name="shop", system_prompt="First.")
    tab = Tab(api, "/agents/shop")
    api.patch("/agents/shop", status="archived")
    assert "shop is archived" in tab.send(system_prompt="Mine.", then="unarchive_and_save")
    assert api.get("/agents/shop")["status"] == "archived"
    assert "active again" in tab.send("unarchive_and_save")
    assert api.get("/agents/shop")["system_prompt"] == "Mine."


@pytest.mark.lengthy
def test_a_deleted_one_is_saved_as_new(api):
    api.create("/harnesses", name="shop", system_prompt="First.")
    tab = Tab(api, "/harnesses/shop")
    api.patch("/harnesses/shop", status="archived")
    row = Harness.objects.get(name="shop")
    save.destroy(row, Actor(row.org_id, "owner"))
    assert api.client.get("/harnesses/shop").status_code == 404
    api.create("/harnesses", name="shop", system_prompt="Another.")
    assert "owner deleted shop" in tab.send(system_prompt="Mine.", then="save_as_new")
    assert "is taken" in tab.send("save_as_new", then="save_as_new")
    tab.send("save_as_new", name="store")
    assert [api.get(f"/harnesses/{name}")["system_prompt"] for name in ("store", "shop")] == [
        "Mine.",
        "Another.",
    ]


@pytest.mark.lengthy
def test_edits_merge_item_by_item_and_a_clash_shows_both(api):
    def files(*contents):
        return [{"path": f"/{index}", "content": content} for index, content in enumerate(contents)]

    uses = ["session_file_system", "skills", {"ref": "compaction", "config": {"budget_percent": 0.5}}]
    start = {"tags": ["a", "b"], "initial_files": files("x\ny"), "network_access": {"blocked": ["a.test"]}}
    api.create("/harnesses", name="shop", system_prompt="1\n\n2\n\n3", capabilities=uses, **start)
    tab = Tab(api, "/harnesses/shop")
    api.patch(
        "/harnesses/shop",
        system_prompt="One\n\nTheir two\n\n3",
        capabilities=[uses[0], {"ref": "compaction", "config": {"budget_percent": 0.6}}],
        tags=["b", "c"],
        initial_files=files("X\ny", "new"),
        network_access={"blocked": ["a.test", "b.test"]},
    )
    mine = {"use.current_time": "on", "compaction.config.proactive": "false", "file.0.content": "x\r\nY"}
    mine |= {"network_access.blocked": "c.test", "tags": "a, b, d"}
    page = tab.send(system_prompt="1\r\n\r\nMy two\r\n\r\nThree", **mine)
    assert "System prompt, line 3 Yours, in the formMy two Theirs, not in the formTheir two" in page
    assert "except in 1 place" in page
    tab.send()
    saved = api.get("/harnesses/shop")
    assert (saved["system_prompt"], saved["tags"]) == ("One\n\nMy two\n\nThree", ["b", "c", "d"])
    assert {use["ref"]: use["config"] for use in saved["capabilities"]} == {
        "session_file_system": {},
        "compaction": {"budget_percent": 0.6, "proactive": False},
        "current_time": {},
    }
    assert [file["content"] for file in saved["initial_files"]] == ["X\nY", "new"]
    assert saved["network_access"]["blocked"] == ["b.test", "c.test"]


def test_two_removals_never_add_up_to_allowing_every_address():
    sides = [{"network_access": {"allowed": list(hosts), "blocked": []}} for hosts in ("ab", "a", "b")]
    merged, clashes = merge_edits(*sides)
    assert merged == sides[1] and [clash.place for clash in clashes] == ["Allowed addresses"]


@pytest.mark.lengthy
def test_a_file_without_a_path_and_a_deleted_capability_are_refused(api):
    api.create("/capabilities", id="tone", system_prompt="Be kind.")
    api.create("/harnesses", name="shop")
    tab = Tab(api, "/harnesses/shop")
    api.expect(204, "DELETE", "/capabilities/tone")
    assert "content but no path" in tab.send(**{"file.0.content": "Kept.", "use.tone": "on"})
    assert "tone has been deleted" in tab.send(**{"file.0.path": "/a"})
    del tab.fields["use.tone"]
    tab.send()
    assert api.get("/harnesses/shop")["initial_files"][0]["content"] == "Kept."
    Tab(api, "/harnesses/shop").send(**{"file.0.is_removed": "on"})
    assert api.get("/harnesses/shop")["initial_files"] == []


@pytest.mark.lengthy
def test_ticking_an_inherited_capability_keeps_its_settings(api):
    (inherited,) = (use for use in api.get("/harnesses/generic")["capabilities"] if use["ref"] == "web_fetch")
    api.create("/agents", name="shop", system_prompt="First.")
    Tab(api, "/agents/shop").send(**{"use.web_fetch": "on"})
    assert inherited["config"] and api.get("/agents/shop")["capabilities"] == [inherited]


@pytest.mark.lengthy
def test_a_rename_that_breaks_a_pack_asks_first(api, files):
    api.create("/agents", name="shop", system_prompt="First.")
    files.scenario(agent="shop")
    api.sync()
    tab = Tab(api, "/agents/shop")
    assert "would break" in tab.send(name="store", system_prompt="Mine.")
    assert api.get("/agents/shop")["revision"] == 1
    tab.send()
    assert api.get("/agents/store")["system_prompt"] == "Mine."


def test_restoring_the_same_claims_no_revision_and_the_preview_names_the_default_model(api, monkeypatch):
    monkeypatch.setenv("TACKROOM_MODEL", "openai/fallback")
    api.create("/harnesses", name="shop", system_prompt="First.")
    for text in ("Second.", "First."):
        api.patch("/harnesses/shop", system_prompt=text)
    page = Tab(api, "/harnesses/shop/revisions?number=1", "restore").send("restore")
    assert "Nothing was saved" in page and "openai/fallback (the server’s default)" in page


@pytest.mark.lengthy
@pytest.mark.parametrize("rules", [{}, {"test_tolerance": "10%"}])
def test_the_panel_names_the_side_that_had_the_errors(api, files, model, rules):
    files.matrix(6)
    api.sync()
    model.agent = lambda request: fails(401) if "rhyme" in request.system else "yes"
    api.create("/harnesses", name="shop", system_prompt="First.")
    tab = Tab(api, "/harnesses/shop")
    api.patch("/harnesses/shop", description="Theirs.")
    started = api.client.post(f"{tab.address}/test", tab.fields | rules | {"system_prompt": "In rhyme."})
    assert "merges it with your changes" in words(started)
    decided()
    panel = words(api.client.get(f"/comparisons/{Study.objects.get().pk}?brief=1"))
    assert "of the candidate" in panel and "baseline" not in panel


def test_a_custom_capability_merges_and_keeps_its_history(api):
    api.create("/capabilities", id="tone", system_prompt="a\nb")
    tab = Tab(api, "/capabilities/tone")
    api.patch("/capabilities/tone", system_prompt="A\nb")
    assert "their changes and yours" in tab.send(system_prompt="a\nB", note="Louder")
    assert "Saved as revision 3" in tab.send()
    history = words(api.client.get("/capabilities/tone?tab=revisions"))
    assert "Louder" in history and "- b+ B" in history
    Tab(api, "/capabilities/tone?tab=revisions&number=2", "restore").send("restore")
    assert api.get("/capabilities/tone")["system_prompt"] == "A\nb"


@pytest.mark.lengthy
def test_deleting_a_custom_capability_asks_and_an_open_form_survives_it(api):
    api.create("/capabilities", id="tone", system_prompt="Be kind.")
    api.create("/harnesses", name="shop", capabilities=["tone"])
    tab, other = Tab(api, "/capabilities/tone"), Tab(api, "/capabilities/tone")
    assert "cannot be deleted" in other.send("delete", system_prompt="Typed.")
    assert other.fields["system_prompt"] == "Typed."
    api.patch("/harnesses/shop", capabilities=[])
    assert "for good?" in other.send("delete")
    assert "tone is deleted" in other.send("delete")
    api.create("/capabilities", id="tone", system_prompt="Another.")
    assert "has been deleted" in tab.send(system_prompt="Mine.", then="save_as_new")
    assert "ref tone is taken" in tab.send("save_as_new", then="save_as_new")
    page = tab.send("save_as_new", then="save_as_new", id="My Tone")
    assert "lower-case letters" in page and "a-z" not in page
    tab.send("save_as_new", id="mine")
    assert [api.get(f"/capabilities/{ref}")["system_prompt"] for ref in ("mine", "tone")] == [
        "Mine.",
        "Another.",
    ]
