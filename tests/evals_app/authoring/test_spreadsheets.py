import json
import os
from io import BytesIO

import openpyxl
import pytest
from bs4 import BeautifulSoup
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from console.accounts.models import Membership, Organisation
from evals_app.models import StoredPack
from evals_app.packs.pack import Pack
from evals_app.stored_packs.files import latest_revision, read_files
from tests.support.api import Api, zipped
from tests.support.wording import text_of
from tests.support.workbooks import by_openpyxl

NEW = "/spreadsheet?pack=clerk"
FAQ = "Case,Question,Expected Output,Notes\nreturns,How long to return it?,30 days,ok\ncode,Which code?,007,=1+1\n"


@pytest.fixture
def client(db, settings, model):
    settings.TACKROOM_SOLO = True
    os.environ["TACKROOM_MODEL"] = "openai/tested"
    api = Api()
    api.create("/agents", name="clerk", system_prompt="Help.")
    put_pack(api.client)
    return api.client


def put_pack(client, files=None):
    files = {
        "harness.yaml": "agent_provider_id: clerk",
        "scenarios/old.yaml": "{id: faq_2, description: Hi}",
    } | (files or {})
    sent = client.post("/packs", {"action": "upload", "file": SimpleUploadedFile("p.zip", zipped(files))})
    assert sent.status_code == 303, text_of(sent)


def upload(client, content, name="faq.csv", to=NEW):
    content = content.encode() if isinstance(content, str) else content
    return client.post(to, {"action": "upload", "file": SimpleUploadedFile(name, content)})


def send(client, page, action="save", to=None, **changes):
    """Sends the form on that page as a browser would."""
    form = BeautifulSoup(page.content, "html.parser").select_one("form[data-draft]")
    fields = {each["name"]: each.get("value", "") for each in form.select("input:not([type=checkbox])")}
    fields |= {each["name"]: each.text.removeprefix("\n") for each in form.select("textarea")}
    for each in form.select("select"):
        fields[each["name"]] = (each.select_one("[selected]") or each.option)["value"]
    for each in form.select("[checked]"):
        fields.setdefault(each["name"], []).append(each.get("value", "on"))
    return client.post(to or form["action"], fields | changes | {"action": action})


def stored():
    return StoredPack.objects.get(agent_id="clerk")


def cases(scenario="faq"):
    found = Pack.model_validate(stored().current.content).cases()
    return {case.variant.label: case for case in found if case.scenario.id == scenario}


def warnings():
    return [each["message"] for each in stored().problems if "old.yaml" not in each["file"]]


def test_the_guesses_alone_make_cases_that_hide_the_answer(client):
    before = latest_revision(stored()).number
    page = upload(client, FAQ)
    assert "Save 2 cases" in text_of(page) and latest_revision(stored()).number == before
    saved = send(client, page)
    assert latest_revision(stored()).number == before + 1 and warnings() == []
    assert {name: (case.task().message, case.assertions[0]["values"]) for name, case in cases().items()} == {
        "returns": ("How long to return it?", ["30 days"]),
        "code": ("Which code?", ["007"]),
    }
    found = text_of(client.get(saved.url + "&search=CODE"))
    assert "Expected Output" in found and "Which code?" in found and "How long" not in found


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ("equals", {"type": "equals", "value": "18", "case_sensitive": False}),
        ("number", {"type": "number", "value": "18"}),
        ("judge", None),
        ("rubric", None),
    ],
)
def test_each_check_can_fail_and_gets_the_answer(client, check, expected):
    send(client, upload(client, "q,a\nHow many?,18"), check=check, rubric="Be right.")
    case = cases()["how_many"]
    assert case.can_fail and "18" not in case.task().whole and warnings() == []
    assert case.assertions == [expected] if expected else case.reference == "18"


def test_a_scenario_that_cannot_fail_is_said_to_be_so(client):
    page = send(client, upload(client, "Question\nWhy?"), "preview", check="none")
    assert "cannot fail" in text_of(page)
    assert "cannot fail" in text_of(client.get(send(client, page).url))


def test_reserved_and_accented_headings_are_only_data(client):
    put_pack(
        client,
        {"harness.yaml": "{agent_provider_id: clerk, defaults: {description_append: 'It is {answer}'}}"},
    )
    header = "Énoncé du {cas};description;label;timeout_s;assertions;Réponse"
    page = upload(client, f"{header}\nSay {{x}} and {{}};In a shop;a;soon;none;{{oui}}\n".encode("cp1252"))
    send(client, page, question="Énoncé du {cas}", label="", context=["description", "timeout_s"])
    (case,) = cases().values()
    assert case.task().message == "Say {x} and {}\n\ndescription: In a shop\n\ntimeout_s: soon"
    assert case.assertions[0]["values"] == ["{oui}"] and case.settings == {} and warnings() == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"question": "Expected Output"}, "cannot also be sent to the agent"),
        ({"context": ["Expected Output"]}, "cannot also be sent to the agent"),
        ({"answer": ""}, "needs the right answer"),
        ({"check": "rubric"}, "Write the rubric"),
        ({"check": "rubric", "rubric": "See {policy}."}, "no such column"),
        (
            {"check": "number", "answer": "Notes"},
            'Row 2: "ok" is not clearly one number. The same goes for row 3.',
        ),
    ],
)
def test_a_refused_form_keeps_the_file_and_the_choices(client, changes, message):
    refused = send(client, upload(client, FAQ), name="mine", label="", **changes)
    assert message in text_of(refused) and not cases("mine")
    send(client, refused, question="Question", answer="Expected Output", check="equals", context=[])
    assert list(cases("mine")) == ["how_long_to_return_it", "which_code"]


def test_blank_cells_are_named_by_row_and_left_out_only_on_request(client):
    page = upload(client, "id,question,answer\na,One?,x\nb,,y\nc,Three?,\na,One?,z\n,Five {topic}?,w")
    refused = send(client, page, label="id")
    for said in (
        '"question" is blank in row 3',
        '"answer" is blank in row 4',
        "name in row 5",
        "In row 6, {topic}",
    ):
        assert said in text_of(refused)
    assert not cases()
    send(client, refused, skip_incomplete="on")
    assert list(cases()) == ["a", "a_2", "five_topic"]


def test_a_column_that_the_manifests_checks_need_fills_them(client):
    manifest = "{agent_provider_id: clerk, assertions: [{type: contains_none, values: ['{never_say}']}]}"
    put_pack(
        client, {"harness.yaml": manifest, "scenarios/old.yaml": "{description: Hi, inputs: {never_say: x}}"}
    )
    page = send(client, upload(client, "Question,Never say\nWhy?,sorry"), "preview", answer="", check="none")
    assert "cannot fail" not in text_of(page)
    send(client, page)
    assert cases()["why"].assertions[0]["values"] == ["sorry"]


@pytest.mark.lengthy
def test_viewers_only_read_and_other_organisations_see_nothing(client, settings):
    address = send(client, upload(client, FAQ)).url
    pages = upload(client, FAQ), upload(client, FAQ + "new,New?,yes,", to=address)
    settings.TACKROOM_SOLO = False
    viewer, outsider = Client(), Client()
    for each, name, org, role in (
        (viewer, "viewer", stored().org, "viewer"),
        (outsider, "outsider", Organisation.objects.create(name="Other"), "admin"),
    ):
        user = User.objects.create(username=name)
        Membership.objects.create(user=user, org=org, role=role)
        each.force_login(user)
    assert "Which code?" in text_of(viewer.get(address)) and "Replace" not in text_of(viewer.get(address))
    assert {send(viewer, page).status_code for page in pages} == {403}
    paste = {"action": "save", "text": "User: Hi"}
    assert viewer.post("/new-case?pack=clerk", paste).status_code == 403
    assert {outsider.get(each).status_code for each in (NEW, address, address + "&download=1")} == {404}
    assert upload(outsider, FAQ, to=address).status_code == 404
    assert "has no agent" in text_of(outsider.post("/new-case?pack=clerk", paste))
    assert latest_revision(stored()).number == 2


@pytest.mark.lengthy
def test_a_name_that_is_taken_gets_another(client):
    send(client, upload(client, FAQ))
    send(client, upload(client, "q,a\nOther?,no", "FAQ (1).csv"))
    assert len(cases()) == 2 and list(cases("faq_3")) == ["other"]


@pytest.mark.lengthy
def test_any_sheet_of_a_workbook_can_be_taken(client):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read this first"])
    for name in ("Easy", "Hard"):
        sheet = workbook.create_sheet(name)
        for row in (["Our cases"], ["Question", "Answer"], [f"{name}?", 18]):
            sheet.append(row)
    workbook.save(buffer := BytesIO())
    page = upload(client, buffer.getvalue(), "faq.xlsx")
    assert "Easy?" in text_of(page)
    empty = send(client, page, "upload", NEW + "&sheet=Sheet")
    assert "no rows of data" in text_of(empty)
    send(client, send(client, empty, "upload", NEW + "&sheet=Hard"))
    assert cases()["hard"].assertions == [{"type": "number", "value": "18"}]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "no rows"),
        ("a.csv", b"q,q\n1,2", "Row 1: two columns are named"),
        ("a.csv", b"q,a\n1,2\n1,2,3", "Row 3: this row has 3 cells"),
        ("a.xls", b"x", "Save it as .xlsx"),
        ("a.xlsx", b"q,a", "cannot be used"),
        ("a.jsonl", b"{}", "No column has a name"),
        ("a.jsonl", "".join(f'{{"k{n}": 1}}\n' for n in range(1001)).encode(), "1,000 columns"),
        ("a.csv", b"q\n" + b"x\n" * 20_001, "20,000 rows"),
        ("a.csv", b"q\n" * 20_002, "20,000 rows"),
        ("a.csv", b"x" * (8 * 2**20 + 1), "8 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used_is_refused(client, name, content, message):
    assert message in text_of(upload(client, content, name))


@pytest.mark.lengthy
def test_a_download_holds_no_formula_and_uploads_as_the_same_table(client):
    address = send(client, upload(client, FAQ + 'odd,"Two\nlines \x01 _x0041_?",@x,\n')).url
    content = client.get(address + "&download=1").content
    cells = [cell for row in openpyxl.load_workbook(BytesIO(content)).active for cell in row if cell.value]
    assert {cell.data_type for cell in cells} == {"s"} and "=1+1" in [cell.value for cell in cells]
    assert "0 added, 0 removed, 0 changed" in text_of(upload(client, content, "faq.xlsx", address))


@pytest.mark.lengthy
def test_a_replacement_says_what_changes_and_keeps_the_names_of_cases(client):
    long = "What is the price of the"
    address = send(client, upload(client, f"Frage,Soll\n{long} lamp?,x\n{long} desk?,y\nGone?,z")).url
    page = upload(client, f"Soll,Frage\nw,{long} rug?\nx,{long} lamp?\nnew,{long} desk?", to=address)
    assert "1 added, 1 removed, 1 changed" in text_of(page) and "Gone?" in text_of(page)
    assert "chosen for two columns" in text_of(send(client, page, **{"source.question": "Soll"}))
    send(client, page)
    answers = {
        name.removeprefix("what_is_the_price_of_the"): case.inputs["answer"] for name, case in cases().items()
    }
    assert answers == {"_3": "w", "": "x", "_2": "new"}


@pytest.mark.lengthy
def test_a_replacement_from_a_second_tab_is_shown_again_before_it_wins(client):
    address = send(client, upload(client, FAQ)).url
    first, second = (upload(client, f"{FAQ}{name},{name}?,yes,\n", to=address) for name in ("one", "two"))
    send(client, first)
    refused = send(client, second)
    assert "Someone has changed" in text_of(refused) and "1 added, 1 removed" in text_of(refused)
    assert "one" in cases()
    send(client, refused)
    assert list(cases()) == ["returns", "code", "two"]


@pytest.mark.parametrize("suffix", ["tsv", "xlsx", "json"])
@pytest.mark.lengthy
def test_a_table_from_the_packs_own_files_keeps_its_path_and_format(client, suffix):
    rows = [["Order ID", "Total"], ["A1", "5"]]
    table = {
        "tsv": "Order ID\tTotal\nA1\t5",
        "xlsx": by_openpyxl(rows),
        "json": json.dumps([dict(zip(*rows, strict=True))]),
    }
    scenario = {
        "description": "Total of {order_id}?",
        "inputs": {"matrix_file": f"../data/t.{suffix}"},
        "assertions": [{"type": "number", "value": "{total}"}],
    }
    put_pack(client, {f"data/t.{suffix}": table[suffix], "scenarios/faq.yaml": json.dumps(scenario)})
    address = f"{NEW}&file=data/t.{suffix}"
    refused = send(client, upload(client, "Orders\n\norder_id,total\nA1,5\nB2,many", to=address))
    assert "Row 5: " in text_of(refused) and "not a number" in text_of(refused)
    send(client, upload(client, "order_id,total,Expected Output\nB2,7,seven", to=address))
    (case,) = cases().values()
    assert case.assertions[0]["value"] == "7" and "seven" not in case.task().whole
    assert f"data/t.{suffix}" in read_files(stored())


SERVICE = {"type": "http", "model": None, "url": "http://127.0.0.1:1/"}


@pytest.mark.lengthy
@pytest.mark.parametrize(
    ("agent", "is_warned"),
    [
        ({}, False),
        ({"type": "deterministic", "model": None, "entrypoint": "shop:answer"}, True),
        (SERVICE | {"request_template": {"text": "{message}", "row": "{inputs}"}}, True),
        (SERVICE | {"request_template": {"text": "{message}", "city": "{inputs.city}"}}, False),
    ],
)
def test_an_agent_that_can_ask_for_the_right_answer_is_warned_about(api, files, agent, is_warned):
    files.agent(**agent)
    files.scenario()
    api.sync()
    assert ("never shown the right answer" in text_of(api.client.get(NEW))) != is_warned
    page = upload(api.client, FAQ)
    assert ("could pass by repeating" in text_of(page)) == is_warned
    assert "could pass by repeating" not in text_of(
        send(api.client, page, "preview", answer="", check="none")
    )
    address = send(api.client, page).url
    assert ("could pass by repeating" in text_of(upload(api.client, FAQ, to=address))) == is_warned


@pytest.mark.lengthy
@pytest.mark.parametrize(("sent", "is_warned"), [("total", True), ("order_id", False)])
def test_a_replacement_knows_the_right_answer_by_the_checks_that_use_it(api, files, sent, is_warned):
    files.agent(**SERVICE, request_template={"text": "{message}", "more": f"{{inputs.{sent}}}"})
    files.scenario()
    api.sync()
    scenario = {
        "description": "Total of {order_id}?",
        "inputs": {"matrix_file": "../data/t.csv"},
        "assertions": [{"type": "contains_all", "values": ["{order_id}", "{total}"]}],
    }
    table = "Order ID,Total\nA1,5"
    api.expect(201, "PUT", "/packs/clerk/files/data/t.csv", {"content": table})
    api.expect(201, "PUT", "/packs/clerk/files/scenarios/totals.yaml", {"content": json.dumps(scenario)})
    page = text_of(upload(api.client, table, to=f"{NEW}&file=data/t.csv"))
    assert "What changes" in page and ("could pass by repeating" in page) == is_warned


def test_the_cells_that_short_rows_lack_count_towards_the_limit(client, monkeypatch):
    monkeypatch.setattr("evals_app.packs.tables.rows.MAX_TABLE_CELLS", 5)
    assert "limit of 5 cells" in text_of(upload(client, "question,answer\na\nb\nc\n"))
