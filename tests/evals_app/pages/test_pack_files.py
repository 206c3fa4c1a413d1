import io
import shutil
import zipfile

import pytest
from bs4 import BeautifulSoup
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from evals_app.packs.discovery import SHIPPED_EXAMPLES
from evals_app.stored_packs.files import read_files
from evals_app.stored_packs.versions import find_pack
from tests.support.api import Api, zipped
from tests.support.forms import read_form

ASK, NOTES = "scenarios/ask.yaml", "fixtures/notes.md"
SCENARIO = "description: Go.\nfixtures: [../fixtures/notes.md]\nassertions: [{type: min_chars, value: 1}]\n"
LINES = "one\ntwo\nthree\nfour\nfive\n"
FILES, REVISIONS, CONFLICTS = (f"/pack-{name}?pack=clerk" for name in ("files", "versions", "conflicts"))


class Console(Api):
    def put(self, path, content):
        assert self.call("PUT", f"/packs/clerk/files/{path}", {"content": content})[0] in (200, 201)

    def files(self):
        return dict(read_files(find_pack(settings.DEFAULT_ORGANISATION_ID, "clerk")))

    def read(self, address):
        return words(self.client.get(address))

    def form(self, address, action):
        return read_form(self.client, address, action)

    def send_form(self, form, **changes):
        address, fields = form
        return self.client.post(address, fields | changes, follow=True)

    def act(self, address, action, **changes):
        return words(self.send_form(self.form(address, action), **changes))

    def upload(self, archive):
        return self.expect(201, "POST", "/packs", archive, **{"Content-Type": "application/zip"})


def words(response):
    return " ".join(BeautifulSoup(response.content, "html.parser").get_text().split())


@pytest.fixture
def console(files, settings):
    settings.TACKROOM_SOLO = True
    files.scenario(text=SCENARIO)
    files.write(f"harnesses/clerk/{NOTES}", LINES)
    console = Console()
    console.sync()
    return console


@pytest.fixture
def conflict(console, files):
    console.put(NOTES, "ONE\ntwo\nbrowser\nfour\nfive\n")
    files.write(f"harnesses/clerk/{NOTES}", "one\ntwo\nfolder\nfour\nFIVE\n")
    console.sync()


@pytest.mark.lengthy
def test_a_save_is_listed_with_its_author_note_and_diff_and_can_be_restored(console):
    said = console.act(f"{FILES}&path={NOTES}", "save", text="one\r\n<b>2</b>\r\n", note="<i>Why</i>")
    assert "Saved as revision 2" in said and console.files()[NOTES] == b"one\n<b>2</b>\n"
    assert all(part in console.read(REVISIONS) for part in ("local user", "<i>Why</i>", "+<b>2</b>", "-two"))
    second = console.get("/packs/clerk/revisions/2")
    assert (second["source"], second["diffs"][0]["path"]) == ("console", NOTES)
    assert [each["changes"][0]["change"] for each in console.get("/packs/clerk/revisions")["data"]] == [
        "changed",
        "added",
    ]

    stale = console.form(f"{REVISIONS}&number=1", "restore")
    console.put("fixtures/more.md", "more")
    assert "since you looked" in words(console.send_form(stale)) and "fixtures/more.md" in console.files()
    console.expect(412, "POST", "/packs/clerk/revisions/1/restore", **{"If-Match": '"2"'})
    assert "restored, as revision 4" in console.act(f"{REVISIONS}&number=1", "restore")
    assert console.get("/packs/clerk/revisions/4?against=1")["changes"] == []


def test_problems_show_by_line_while_typing_and_a_refused_save_keeps_the_text(console):
    form, text = console.form(f"{FILES}&path={ASK}", "save"), SCENARIO.replace("min_chars", "min_char")
    assert "Line 3" in words(console.send_form(form, action="check", text=text))
    refused = words(console.send_form(form, text=text))
    assert "Nothing was saved" in refused and "Line 3" in refused and "type: min_char," in refused
    assert console.files()[ASK] == SCENARIO.encode()


@pytest.mark.lengthy
def test_two_tabs_are_merged_and_an_overlap_shows_both(console):
    first, second, third = (console.form(f"{FILES}&path={NOTES}", "save") for _ in range(3))
    console.send_form(first, text=LINES.replace("one", "ONE"))
    assert "both changes" in words(console.send_form(second, text=LINES.replace("five", "FIVE")))
    page = BeautifulSoup(console.send_form(third, text=LINES.replace("one", "uno")).content, "html.parser")
    assert [each.text for each in page.select(".clash pre")] == ["uno", "ONE"]
    assert console.files()[NOTES] == b"ONE\ntwo\nthree\nfour\nFIVE\n"
    again = {"text": page.textarea.text[1:], "based_on": page.select_one("[name=based_on]")["value"]}
    console.send_form(third, **again)
    assert console.files()[NOTES] == b"uno\ntwo\nthree\nfour\nFIVE\n"


def test_text_for_a_file_that_was_deleted_meanwhile_stays_in_its_form(console):
    console.put("fixtures/more.md", "more")
    form = console.form(f"{FILES}&path=fixtures/more.md", "save")
    console.act(f"{FILES}&path=fixtures/more.md", "delete")
    said = words(console.send_form(form, text="my words"))
    assert "my words" in said and "brings the file back" in said


@pytest.mark.lengthy
def test_an_edit_keeps_a_files_line_ends_and_byte_order_mark(console):
    console.put(NOTES, "\ufeffone\r\ntwo\r\n")
    assert "nothing has changed" in console.act(f"{FILES}&path={NOTES}", "save")
    console.act(f"{FILES}&path={NOTES}", "save", text="one\r\nzwei\r\n")
    assert console.files()[NOTES] == "\ufeffone\r\nzwei\r\n".encode()


@pytest.mark.lengthy
def test_files_are_added_uploaded_and_renamed_without_replacing_others(console):
    new = "/pack-new-file?pack=clerk"
    assert "already" in console.act(new, "save", new_path=NOTES, text="x")
    assert "outside the pack" in console.act(new, "save", new_path="../x.md", text="x")
    console.act(new, "save", new_path="rubrics/tone.txt", text="Be kind.")
    assert "already" in console.act(f"{FILES}&path=rubrics/tone.txt", "rename", new_path=NOTES)
    console.act(f"{FILES}&path=rubrics/tone.txt", "rename", new_path="rubrics/kind.txt")
    assert f"{ASK}:2" in console.act(f"{FILES}&path={NOTES}", "rename", new_path="fixtures/facts.md")
    assert "already" in console.act(FILES, "upload", file=SimpleUploadedFile("notes.md", b"new"))
    assert console.files()[NOTES] == LINES.encode()
    console.act(FILES, "upload", file=SimpleUploadedFile("notes.md", b"new"), replace="on")
    assert console.files() == {
        "harness.yaml": b"",
        ASK: SCENARIO.encode(),
        NOTES: b"new",
        "rubrics/kind.txt": b"Be kind.",
    }


@pytest.mark.lengthy
def test_scenarios_and_their_tables_link_to_pages_that_open(console):
    console.put("cases.csv", "question\nWhy?\n")
    console.put("fixtures/unused.csv", "a\n1\n")
    console.put(
        "scenarios/table.yaml",
        SCENARIO.replace("Go.", "Say {question}") + "inputs: {matrix_file: ../cases.csv}",
    )
    links = BeautifulSoup(console.client.get(FILES).content, "html.parser").select("td.roomy a")
    assert [link["href"].partition("?")[0] for link in links] == ["/spreadsheet", "/scenario", "/scenario"]
    assert [console.client.get(link["href"]).status_code for link in links] == [200] * 3


@pytest.mark.parametrize("name", ["page.html", "drawing.svg", "photo.png"])
def test_a_stored_file_is_only_ever_a_download(console, name):
    console.put(f"fixtures/{name}", "<svg><script>alert(1)</script></svg>")
    response = console.client.get(f"/pack-download?pack=clerk&path=fixtures/{name}")
    assert response["Content-Type"] == "application/octet-stream"
    assert (
        response["Content-Disposition"].startswith("attachment")
        and "sandbox" in response["Content-Security-Policy"]
    )
    assert b"<script>alert" not in console.client.get(f"{FILES}&path=fixtures/{name}").content


def test_the_operators_code_says_why_it_is_read_only(console, files):
    shutil.copytree(SHIPPED_EXAMPLES / "invoices", files.folder, dirs_exist_ok=True)
    console.sync()
    page = console.client.get("/pack-files?pack=invoice_clerk&path=checks.py")
    assert "only the server's operator" in words(page) and b"<textarea" not in page.content


def test_the_zip_of_any_revision_uploads_as_the_same_pack(console):
    version = console.get("/packs/clerk")["version"]
    console.put(NOTES, "other")
    archive = console.client.get("/api/v1/packs/clerk/zip?revision=1").content
    assert archive == console.client.get("/pack-zip?pack=clerk&number=1").content
    assert console.upload(archive)["version"] == version and console.files()[NOTES] == LINES.encode()


def test_the_page_after_an_upload_shows_which_edits_it_replaced(console):
    archive = SimpleUploadedFile("clerk.zip", console.client.get("/pack-zip?pack=clerk").content)
    console.put(NOTES, "Edited.")
    response = console.send_form(console.form("/packs", "upload"), file=archive)
    warning = BeautifulSoup(response.content, "html.parser").select_one("details.warn[open]")
    assert NOTES in warning.text and "revision 2" in warning.text


def test_the_zip_holds_what_an_upload_had_beside_the_pack(console):
    scenario = SCENARIO.replace("../fixtures", "../../../shared")
    pack = {
        "top/packs/clerk/harness.yaml": "",
        f"top/packs/clerk/{ASK}": scenario,
        "top/shared/notes.md": "x",
    }
    version = console.upload(zipped(pack))["version"]
    archive = console.client.get("/pack-zip?pack=clerk").content
    assert "shared/notes.md" in zipfile.ZipFile(io.BytesIO(archive)).namelist()
    assert console.upload(archive)["version"] == version


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("keep_console", "ONE two browser four five"),
        ("take_folder", "one two folder four FIVE"),
        ("save_merged", "ONE two browser four FIVE"),
    ],
)
@pytest.mark.lengthy
def test_a_conflict_shows_both_sides_and_the_base_until_someone_chooses(console, conflict, action, expected):
    assert all(part in console.read(CONFLICTS) for part in ("+browser", "+folder", "one two three four five"))
    said = console.act(CONFLICTS, action)
    assert console.files()[NOTES].decode().split() == expected.split()
    assert console.get("/packs/clerk")["can_run"]
    assert ("tackroom packs pull clerk" in said) == (action != "take_folder")


def test_the_list_leads_from_a_file_to_its_conflict(console, conflict):
    page = BeautifulSoup(console.client.get(FILES).content, "html.parser")
    link = page.select_one('tbody a[href^="/pack-conflicts"]')
    assert "conflict" in link.text and f"Conflict in {NOTES}" in console.read(link["href"])


def test_a_new_files_path_that_is_taken_is_a_problem_while_typing(console):
    form = console.form("/pack-new-file?pack=clerk", "save")
    assert "already" in words(console.send_form(form, action="check", new_path=NOTES, text="x"))
    assert "No problems" in words(console.send_form(form, action="check", new_path="a.md", text="x"))


@pytest.mark.lengthy
def test_a_choice_about_a_conflict_that_has_moved_on_saves_nothing(console, conflict, files):
    form = console.form(CONFLICTS, "save_merged")
    files.write(f"harnesses/clerk/{NOTES}", "one\ntwo\nnewer\nfour\nfive\n")
    console.sync()
    said = words(console.send_form(form, text="my words"))
    assert "changed again" in said and "+newer" in said and "my words" in said
    console.act(CONFLICTS, "take_folder")
    said = words(console.send_form(form, text="my words"))
    assert "no longer in conflict" in said and "my words" in said and b"newer" in console.files()[NOTES]


def test_a_conflict_is_read_and_resolved_over_rest(console, conflict):
    (shown,) = console.get("/packs/clerk/conflicts")["data"]
    assert [shown[side]["content"].split()[2] for side in ("base", "console", "folder")] == [
        "three",
        "browser",
        "folder",
    ]
    assert (
        console.client.get(f"/api/v1/packs/clerk/contents/{shown['base']['etag']}").content == LINES.encode()
    )
    for status, given in ((400, {}), (409, {"keep": "folder", "state": "old"}), (200, {"content": "both"})):
        console.expect(
            status, "POST", "/packs/clerk/conflicts", {"path": NOTES, "state": shown["state"]} | given
        )
    folder = console.get("/packs/clerk/folder")
    assert (console.files()[NOTES], folder["conflicts"], folder["changes"][0]["path"]) == (b"both", [], NOTES)


@pytest.mark.lengthy
def test_a_large_file_is_compared_only_when_asked(console):
    console.put("fixtures/large.md", "a line of a long document\n" * 12_000)
    assert "+a line" not in console.read(REVISIONS)
    assert "7,003 more lines" in console.read(f"{REVISIONS}&path=fixtures/large.md")


@pytest.mark.parametrize("action", ["keep_console", "take_folder"])
def test_edits_outlive_their_folder(console, files, action):
    console.put(NOTES, "edited")
    shutil.rmtree(files.folder / "harnesses/clerk")
    console.sync()
    console.act(CONFLICTS, action)
    assert "+edited" in console.read(REVISIONS)
    assert console.get("/packs/clerk")["can_run"] == (action == "keep_console")


@pytest.mark.lengthy
def test_the_number_of_queries_does_not_grow_with_files_and_revisions(console):
    def queries():
        with CaptureQueriesContext(connection) as made:
            for address in (FILES, REVISIONS, CONFLICTS, "/api/v1/packs/clerk/revisions"):
                assert console.client.get(address).status_code == 200
        return len(made)

    console.put(NOTES, "edited")
    few = queries()
    for number in range(6):
        console.put(f"fixtures/{number}.md", str(number))
    assert queries() == few


@pytest.mark.lengthy
def test_viewers_write_nothing_and_other_organisations_see_nothing(console, conflict, files, settings):
    forms = [
        console.form(address, action)
        for address, actions in {
            FILES: "upload",
            f"{FILES}&path={NOTES}": "save rename copy delete",
            "/pack-new-file?pack=clerk": "save",
            f"{REVISIONS}&number=1": "restore",
            CONFLICTS: "keep_console take_folder save_merged",
        }.items()
        for action in actions.split()
    ]
    pages = [FILES, f"{FILES}&path={NOTES}", REVISIONS, CONFLICTS, "/pack-zip?pack=clerk"]
    pages += [f"/pack-download?pack=clerk&path={NOTES}"]
    pages += [
        f"/api/v1/packs/clerk/{rest}" for rest in ("revisions", "revisions/1", "zip", "conflicts", "folder")
    ]
    pages += [f"/api/v1/packs/clerk/contents/{console.get('/packs/clerk/folder')['files'][NOTES]}"]
    push = {"packs": [{"id": "clerk", "based_on": 1, "files": [{"path": "x.md", "content": "x"}]}]}
    before, settings.TACKROOM_SOLO = console.files(), False
    for flags, reading, writing in ((["--role", "viewer"], 200, 403), (["--org", "other"], 404, 404)):
        token = files.tackroom("tokens", "create", "test", *flags).out.strip()
        client = Client(headers={"Authorization": f"Bearer {token}"})
        for response in map(client.get, pages):
            assert response.status_code == reading and b'name="action"' not in response.content
        for address, fields in forms:
            fields.pop("_org", None)
            client.post(address, fields | {"new_path": "x.md"})
        for route, body in (
            ("pack-pushes", push),
            ("packs/clerk/revisions/1/restore", {}),
            ("packs/clerk/conflicts", {"path": NOTES, "keep": "folder"}),
        ):
            assert client.post(f"/api/v1/{route}", body, "application/json").status_code == writing
    assert console.files() == before and console.files().keys() == {"harness.yaml", ASK, NOTES}
