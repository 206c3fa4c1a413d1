"""Writing cases in the console, through its forms as a browser sends them."""

import pytest
from bs4 import BeautifulSoup
from django.test import Client

from evals_app.grading.assertions import ASSERTIONS
from evals_app.models import CaseStats, Run, StoredPack
from evals_app.packs.yaml_text.editing import read_mapping
from evals_app.stored_packs.files import read_files
from tests.console.accounts.test_access import member
from tests.support.forms import fields_of, read_form
from tests.support.wording import FLAG, text_of

PATH = "scenarios/refund.yaml"
EDIT = f"/scenario?pack=clerk&file={PATH}"
NEW = "/scenario?pack=clerk"
REFUND = """\
# From the returns desk.
description: Can I return it?   # as asked

x-owner: sam
assertions:
    - type: contains_any
      values: [no, yes]

optional_eval:
    rubric: Kind.
    min_score: 0.50
"""


class Editor:
    """One tab with the editor open."""

    def __init__(self, client, address):
        self.client = client
        self._read(client.get(address))

    def _read(self, response):
        self.page = BeautifulSoup(response.content, "html.parser")
        form = self.page.select_one("#scenario")
        if form:
            self.address, self.fields = form["action"], fields_of(form)

    def type(self, values):
        assert values.keys() <= self.fields.keys()
        self.fields |= values
        return self

    def send(self, **more):
        return self.client.post(self.address, self.fields | more)

    def press(self, edit, wanted=""):
        self._read(self.send(edit=edit, **{f"new {edit.partition(' ')[2]}": wanted}))
        return self

    def save(self):
        response = self.send(action="save")
        self._read(response)
        return response

    def problems(self):
        items = BeautifulSoup(self.send(action="check").content, "html.parser").select("li")
        return {item.get("data-for") or item.get("data-line"): item.p.get_text() for item in items}


def saved(path=PATH):
    return read_files(StoredPack.objects.get(agent_id="clerk"))[path].decode()


@pytest.fixture
def client(api, files):
    files.scenario("refund", REFUND)
    api.sync()
    return api.client


@pytest.mark.lengthy
def test_an_empty_console_gets_an_agent_a_pack_and_a_case(api):
    address, fields = read_form(api.client, "/new-pack", "create")
    refused = api.client.post(address, fields | {"name": "Not a name", "system_prompt": "Be kind."})
    assert "Name of the agent" in text_of(refused) and not StoredPack.objects.exists()
    made = api.client.post(address, fields | {"name": "clerk", "system_prompt": "Be kind."})
    assert "No cases yet" in text_of(api.client.get("/packs/clerk"))

    editor = Editor(api.client, made["Location"]).type({"case.description": "Is {city} open?"})
    assert "any answer passes" in editor.problems()["case.assertions"]
    editor.press("add case.assertions", "contains_all")
    assert editor.problems() == {"case.assertions.0.values": '"Texts" must be filled in.'}
    editor.type({"case.assertions.0.values": "no\r\n12:30\r\n", "case.optional_eval.rubric": "Kind."})
    editor.press("add case.inputs.matrix").type({"case.inputs.matrix.0.city": "Oslo"})
    editor.press("write document", "Opening hours").type({"attached fixtures/opening_hours.txt": "9 to 5"})
    editor.press("add case.turns").type({"case.turns.0": "And Sunday?"})
    editor.press("add case.turns.0.assertions", "json_parse").press(
        "add case.optional_eval.criteria", "relevant"
    )
    fields = editor.fields
    assert editor.save().status_code == api.client.post(NEW, fields | {"action": "save"}).status_code == 303

    pack = StoredPack.objects.get()
    assert pack.can_run and pack.revisions.count() == 2
    assert saved("fixtures/opening_hours.txt") == "9 to 5"
    assert read_mapping(saved("scenarios/is_city_open.yaml")) == {
        "description": "Is {city} open?",
        "assertions": [{"type": "contains_all", "values": ["no", "12:30"]}],
        "optional_eval": {
            "rubric": "Kind.",
            "min_score": "0.7",
            "criteria": {"relevant": {"preset": "relevant", "min_score": "0.7"}},
        },
        "inputs": {"matrix": [{"label": "variant_1", "city": "Oslo"}]},
        "fixtures": ["../fixtures/opening_hours.txt"],
        "turns": [{"say": "And Sunday?", "assertions": [{"type": "json_parse"}]}],
    }


def test_one_field_changes_one_line_even_of_a_windows_file(api, files):
    windows = "\ufeff" + REFUND.replace("\n", "\r\n")
    files.scenario("refund", REFUND)
    (files.folder / "harnesses/clerk" / PATH).write_bytes(windows.encode())
    api.sync()
    editor = Editor(api.client, EDIT).press("view yaml").press("view form")
    editor.type({"case.description": "Can I swap it?"}).save()
    assert saved() == windows.replace("return it", "swap it")


def test_invalid_yaml_stays_in_its_view_with_the_line_of_its_error(client):
    broken = REFUND.replace("[no, yes]", "[no, yes")
    editor = Editor(client, EDIT).press("view yaml").type({"source": broken}).press("view form")
    assert (editor.fields["view"], editor.fields["source"]) == ("yaml", broken)
    assert "invalid YAML" in editor.problems()["9"]
    assert "not saved yet" in text_of(editor.save())
    assert (editor.fields["source"], saved()) == (broken, REFUND)


def test_problems_stand_beside_their_fields_and_name_no_flag(client):
    editor = Editor(client, EDIT)
    assert not FLAG.search(editor.page.get_text())
    assert "history starts afresh" in editor.type({"case.id": "swap"}).problems()["case.id"]
    editor.type({"case.description": "", "case.optional_eval.min_score": "70", "case.workspace": "a: [b"})
    assert editor.problems().keys() == {"case.description", "case.optional_eval.min_score", "case.workspace"}
    assert editor.press("view yaml").press("view form").fields["case.workspace"] == "a: [b"


def test_a_case_that_a_useless_answer_would_pass_is_warned_about(client):
    editor = Editor(client, EDIT).type(
        {"case.optional_eval.rubric": "", "case.assertions.0.values": "return"}
    )
    assert "useless answer" in editor.problems()["case.assertions"]


def test_a_new_type_of_check_appears_in_the_form(client, monkeypatch):
    class Rhymes(ASSERTIONS["min_chars"]):
        """The answer rhymes."""

    monkeypatch.setitem(ASSERTIONS, "rhymes", Rhymes)
    editor = Editor(client, EDIT)
    assert editor.page.select_one("option[value=rhymes]").text == "The answer rhymes"
    assert not editor.page.select("option[value=python]")
    assert "case.assertions.1.value" in editor.press("add case.assertions", "rhymes").fields


@pytest.mark.lengthy
def test_a_second_tab_merges_or_shows_both(client):
    first, second, third = (Editor(client, EDIT) for _ in range(3))
    first.type({"case.description": "First?"}).save()
    merged = second.type({"case.optional_eval.rubric": "Second."}).save()
    assert "their changes are kept" in text_of(client.get(merged["Location"]))
    assert "First?" in saved() and "Second." in saved()
    third.type({"case.description": "Third?"}).save()
    assert ["Third?" in side.text for side in third.page.select(".clash pre")] == [True, False]
    assert "First?" in third.page.select_one(".clash").text and "First?" in saved()
    assert third.save().status_code == 303
    assert "Third?" in saved() and "Second." in saved()


@pytest.mark.lengthy
def test_a_conflict_names_the_revision_that_changed_this_file(client):
    late = Editor(client, EDIT)
    Editor(client, EDIT).type({"case.description": "First?"}).save()
    Editor(client, NEW).type({"case.description": "Another case"}).save()
    assert "saved revision 2 while" in text_of(late.type({"case.description": "Late?"}).save())


def test_a_save_with_no_changes_says_so_and_makes_no_revision(client):
    page = text_of(client.get(Editor(client, EDIT).save()["Location"]))
    assert "had no changes to save" in page and "Someone else" not in page
    assert (StoredPack.objects.get().revisions.count(), saved()) == (1, REFUND)


@pytest.mark.lengthy
def test_a_deleted_scenario_or_pack_gives_the_text_back(client):
    editor = Editor(client, EDIT).type({"case.description": "Still wanted?"})
    client.post(*read_form(client, "/packs/clerk?tab=cases", "delete_scenario"))
    assert StoredPack.objects.get().is_empty
    assert "was deleted while you were editing" in text_of(editor.save())
    editor.save()
    assert "Still wanted?" in saved()

    editor = Editor(client, EDIT).type({"case.description": "Last words?"})
    StoredPack.objects.all().delete()
    assert "description: Last words?" in text_of(editor.save())


@pytest.mark.lengthy
def test_a_scenario_that_has_just_changed_is_not_deleted(client):
    deletion = read_form(client, "/packs/clerk?tab=cases", "delete_scenario")
    Editor(client, EDIT).type({"case.description": "Newer?"}).save()
    assert "was not deleted" in text_of(client.post(*deletion))
    assert "Newer?" in saved()


def test_each_copy_gets_an_id_of_its_own(client):
    for _ in range(2):
        Editor(client, f"{NEW}&copy={PATH}").save()
    scenarios = StoredPack.objects.get().current.content["scenarios"]
    assert [each["id"] for each in scenarios] == ["refund", "refund_copy", "refund_copy_2"]
    assert saved("scenarios/refund_copy.yaml").startswith(REFUND)


def test_a_broken_pack_is_mended_from_its_cases_tab(api, files):
    files.scenario("refund", "description: Hi\nassertions:\n- type: min_char\n  value: 3\n")
    api.sync()
    page = BeautifulSoup(api.client.get("/packs/clerk?tab=cases").content, "html.parser")
    editor = Editor(api.client, page.select_one(".list a.button")["href"])
    assert "min_chars" in editor.problems()["case.assertions.0"]
    editor.type({"case.assertions.0": "type: min_chars\nvalue: 3"}).save()
    assert StoredPack.objects.get().can_run


def test_a_try_runs_the_first_variants_and_changes_nothing(api, client, model):
    version = StoredPack.objects.get().current_id
    model.agent = "<b>yes</b>"
    variants = "inputs:\n  matrix:\n" + "".join(f"  - {{n: {n}}}\n" for n in range(5))
    editor = (
        Editor(client, EDIT).press("view yaml").type({"source": REFUND.replace("it?", "{n}?") + variants})
    )
    assert "first 3 of the 5 variants" in text_of(editor.send(action="try"))
    run = Run.objects.get()
    api.finish(f"/runs/{run.pk}")
    shown = text_of(client.get(f"/scenario/tried/{run.pk}"))
    assert shown.count("<b>yes</b>") >= 3 and "fine" in shown and "contains_any" in shown
    assert (run.purpose, run.trial_count) == (Run.Purpose.DRAFT, 3)
    assert (StoredPack.objects.get().current_id, saved(), CaseStats.objects.count()) == (version, REFUND, 0)


@pytest.mark.parametrize(
    "added",
    ["assertions:\n- {type: command, run: [id]}\n", "fixtures: [../../../agent_providers/clerk.yaml]\n"],
)
def test_neither_a_try_nor_a_save_gets_past_the_rules_for_uploads(client, added):
    editor = Editor(client, EDIT).press("view yaml").type({"source": f"description: Hi\n{added}"})
    assert "Nothing was tried" in text_of(editor.send(action="try"))
    assert editor.save().status_code == 200
    assert saved() == REFUND and not Run.objects.exists()


def test_a_try_without_a_model_says_where_to_choose_one(api, monkeypatch):
    monkeypatch.delenv("TACKROOM_MODEL")
    api.client.post("/new-pack", {"action": "create", "name": "clerk", "system_prompt": "Be kind."})
    editor = Editor(api.client, NEW).type({"case.description": "Hi"})
    assert "No model is chosen" in text_of(editor.send(action="try"))
    editor.send(action="try", model="openai/tested")
    assert Run.objects.get().pack_runs.get().model == "openai/tested"


@pytest.mark.lengthy
def test_viewers_write_nothing_and_other_organisations_see_nothing(client, settings):
    editor = Editor(client, EDIT).type({"case.description": "Changed?"})
    editor.send(action="try")
    tried = f"/scenario/tried/{Run.objects.get().pk}"
    settings.TACKROOM_SOLO = False
    viewer, stranger = Client(), Client()
    viewer.force_login(member("vi", "viewer"))
    stranger.force_login(member("st", "admin", "other"))
    fields = {name: text for name, text in editor.fields.items() if not name.startswith("_")}
    for caller, status in ((viewer, 403), (stranger, 404)):
        answers = [caller.post(EDIT, fields | {"action": action}) for action in ("save", "try", "check")]
        answers += [
            caller.get(EDIT),
            caller.post("/packs/clerk", {"action": "delete_scenario", "file": PATH}),
        ]
        assert {answer.status_code for answer in answers} == {status}
    assert (viewer.get(tried).status_code, stranger.get(tried).status_code) == (200, 404)
    assert viewer.post("/new-pack", {"action": "create", "agent": "clerk"}).status_code == 403
    assert "There is no agent" in text_of(stranger.post("/new-pack", {"action": "create", "agent": "clerk"}))
    assert b"/scenario?" not in viewer.get("/packs/clerk?tab=cases").content
    assert (saved(), Run.objects.count(), StoredPack.objects.count()) == (REFUND, 1, 1)


def test_a_file_that_the_loader_leaves_out_is_not_edited_as_a_case(api, client):
    api.expect(201, "PUT", "/packs/clerk/files/scenarios/_later.yaml", {"content": "assertions: 7"})
    address = f"{NEW}&file=scenarios/_later.yaml"
    assert client.get(address).status_code == 404
    assert client.post(address, {"action": "check", "source": "assertions: 7"}).status_code == 404


def test_a_removed_document_is_not_kept_by_another_whose_name_ends_alike(client):
    editor = Editor(client, EDIT).press("write document", "Policy").press("write document", "Returns policy")
    editor.press("remove case.fixtures.0")
    attached = [name for name in editor.fields if name.startswith("attached ")]
    assert attached == ["attached fixtures/returns_policy.txt"]
