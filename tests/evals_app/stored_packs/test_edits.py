import os
from dataclasses import replace

import pytest

from evals_app.packs.pack import Pack
from evals_app.stored_packs import edit_checks, partial_loading
from evals_app.stored_packs.edits import EditConflict, create_pack, save_edit
from harnesses_app.lib.errors import Conflict, Forbidden, NotFound, UserError
from tests.support.api import zipped

ASK = "scenarios/ask.yaml"
CHECKED = {"assertions": [{"type": "min_chars", "value": 1}]}
TEXT = "# Why.\ndescription: Go.\ntags: [a]\nassertions:\n  - type: min_chars\n    value: 1\n"
ZIP = {"Content-Type": "application/zip"}


def scenario(**fields):
    return {"description": "Go.", **CHECKED, **fields}


@pytest.fixture
def synced(api, files):
    files.scenario(text=TEXT)
    api.sync()


def test_what_is_saved_is_what_runs_and_the_folder_is_not_written(api, files, model, desk, synced):
    revision = desk.save({ASK: TEXT.replace("Go.", "Stay.")}, note="Calmer")
    assert (revision.number, revision.created_by, revision.note) == (2, "editor", "Calmer")
    api.sync()
    assert api.finish(api.run())["passed"] == 1 and "Stay." in model.requests[0].last
    assert (files.folder / "harnesses/clerk" / ASK).read_text() == TEXT


def test_a_save_that_changes_nothing_makes_no_revision_and_a_comment_makes_no_version(desk, synced):
    version = desk.stored.current_id
    assert desk.save({ASK: TEXT, "fixtures/never.txt": None}).number == 1
    assert desk.save({ASK: TEXT + "# More.\n"}).note == f"Edited {ASK}"
    assert (desk.revision.number, desk.stored.current_id) == (2, version)


def test_errors_are_refused_with_their_file_and_line(desk, synced):
    assert f"{ASK}:5: there is no assertion named" in desk.refusal({ASK: TEXT.replace("chars", "char")})
    assert "also used by" in desk.refusal({"scenarios/copy.yaml": scenario(id="ask")})
    assert "needs its manifest" in desk.refusal({"harness.yaml": None})
    assert "would not be read" in desk.refusal({"scenarios/more.yaml.txt": TEXT})


def test_a_pack_cannot_be_given_to_another_agent(api, desk, synced):
    api.create("/agents", name="other", system_prompt="x")
    assert 'the pack of "clerk"' in desk.refusal({"harness.yaml": "agent_provider_id: other"})


def test_a_new_pack_is_built_up_and_emptied_and_runs_only_with_a_scenario(api, desk):
    api.create("/agents", name="clerk", system_prompt="x")
    stored = create_pack(desk.actor, "clerk")
    assert stored.is_empty and not stored.is_broken
    desk.save({"fixtures/facts.txt": "Facts."})
    assert "no scenarios yet" in api.expect(400, "POST", "/runs", {"pack": "clerk"})["error"]["message"]
    assert 'Did you mean "../fixtures/facts.txt"' in desk.refusal({ASK: scenario(fixtures=["facts.txt"])})
    desk.save({ASK: scenario(fixtures=["../fixtures/facts.txt"])})
    assert "Facts." in desk.pack.texts.values()
    assert "was not found" in desk.refusal({"fixtures/facts.txt": None})
    desk.save({ASK: None})
    assert desk.stored.is_empty and not desk.stored.can_run
    with pytest.raises(Conflict):
        create_pack(desk.actor, "clerk")


def test_a_broken_pack_is_mended_one_file_at_a_time_and_cannot_be_made_worse(api, files, desk):
    files.scenario(text="description: [")
    files.scenario("more", text="descripton: Go.")
    files.scenario("good", fixtures=["../facts.txt"])
    files.write("harnesses/clerk/facts.txt", "Facts.")
    api.sync()
    assert "facts.txt" in desk.refusal({"facts.txt": None})
    assert "more.yaml" not in desk.refusal({ASK: TEXT.replace("chars", "char")})
    desk.save({ASK: TEXT})
    with pytest.raises(UserError, match=r"is broken\. scenarios/more"):
        assert desk.pack
    desk.save({"scenarios/more.yaml": TEXT})
    assert len(desk.pack.scenarios) == 3


@pytest.mark.parametrize(
    "spoil",
    [
        lambda files: files.agent(harness_name="nothing"),
        lambda files: (files.folder / "harnesses/clerk/scenarios/gone.yaml").symlink_to("nowhere"),
        lambda files: (
            files.write("harnesses/a/harness.yaml", "agent_provider_id: clerk"),
            files.write("harnesses/a/scenarios/x.yaml", TEXT),
        ),
        lambda files: (files.folder / "harnesses/clerk/harness.yaml").unlink(),
    ],
    ids=["catalog", "dead link", "two packs", "no manifest"],
)
def test_an_edit_does_not_hide_an_error_that_only_the_operator_can_mend(api, files, desk, synced, spoil):
    spoil(files)
    api.sync()
    desk.save({ASK: TEXT.replace("Go.", "Stay.")})
    assert not desk.stored.can_run


def test_two_editors_changes_merge_unless_they_overlap(desk, synced):
    desk.save({ASK: TEXT.replace("Go.", "Stay.")}, based_on=1)
    desk.save({ASK: TEXT.replace("[a]", "[b]")}, based_on=1)
    both = TEXT.replace("Go.", "Stay.").replace("[a]", "[b]").encode()
    assert desk.files[ASK] == both
    for mine in (TEXT.replace("Go.", "Run.").encode(), None):
        with pytest.raises(EditConflict) as clash:
            desk.save({ASK: mine}, based_on=1)
        assert (clash.value.base, clash.value.mine, clash.value.theirs) == (TEXT.encode(), mine, both)


def test_a_restore_is_a_new_revision_and_undoes_nothing_unseen(desk, synced):
    first = desk.stored.current_id
    desk.save({ASK: None, "scenarios/new.yaml": TEXT})
    with pytest.raises(Conflict, match="Revision 2 was saved by editor"):
        desk.restore(1, based_on=1)
    assert desk.restore(1, based_on=2).number == 3
    assert (desk.stored.current_id, desk.stored.has_edits) == (first, False)


def test_viewers_and_other_organisations_cannot_save(desk, synced):
    for actor, refusal in (
        (replace(desk.actor, role="viewer"), Forbidden),
        (replace(desk.actor, org_id="x"), NotFound),
    ):
        with pytest.raises(refusal):
            save_edit(actor, desk.stored, {ASK: None}, based_on=None)


@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [
        ("MAX_TEXT_BYTES", 100, "file is over"),
        ("MAX_ARCHIVE_ENTRIES", 2, "2 files"),
        ("MAX_PACK_BYTES", 200, "files are over"),
    ],
)
def test_a_save_past_a_limit_is_refused(desk, synced, monkeypatch, limit, value, words):
    monkeypatch.setattr(edit_checks, limit, value)
    with pytest.raises(UserError, match=words):
        desk.save({"fixtures/long.txt": "x" * 200})


def test_an_upload_is_a_revision_and_keeps_what_its_archive_had_beside_the_pack(api, desk, synced):
    text = "description: Go.\nfixtures: [../../shared/facts.txt]\nassertions: [{type: min_chars, value: 1}]\n"
    archive = {
        "clerk/harness.yaml": "",
        f"clerk/{ASK}": text,
        "shared/facts.txt": "Facts.",
        "clerk/.env": "A=1",
    }
    for _ in range(2):
        api.expect(201, "POST", "/packs", zipped(archive | {"clerk/notes.bin": b"\0\1"}), **ZIP)
    assert (desk.revision.number, desk.revision.source) == (2, "upload")
    assert desk.files == {"harness.yaml": b"", "notes.bin": b"\0\1", ASK: text.encode()}
    desk.save({ASK: text.replace("Go.", "Stay.")})
    assert "Facts." in desk.pack.texts.values()


def test_secrets_and_clutter_in_the_operators_folder_are_not_kept(api, files, desk):
    files.scenario(workspace={"/workspace": "../work"})
    kept = [
        "README.md",
        "fixtures/unused.csv",
        "scenarios/_later.yaml",
        "work/.gitignore",
        "work/a.bin",
    ]
    left_out = [
        ".env",
        "prod.env",
        "id_rsa",
        "credentials.json",
        "keys/a.txt",
        ".git/config",
        "__pycache__/a.pyc",
    ]
    left_out += ["node_modules/a/a.json", "v/pyvenv.cfg", "v/a.txt", "mcp_providers/a.yaml", "db.sqlite3"]
    for name in kept + left_out:
        files.write(f"harnesses/clerk/{name}", "text")
    folder = files.folder / "harnesses/clerk"
    (folder / "link.txt").symlink_to(files.write("private/a.txt", "private"))
    (folder / "linked").symlink_to(files.folder / "private")
    (folder / "notes.txt").symlink_to(".env")
    os.mkfifo(folder / "pipe.txt")
    api.sync()
    assert set(desk.files) == {"harness.yaml", ASK, *kept}


@pytest.mark.lengthy
def test_a_large_pack_is_checked_by_its_changed_scenarios_with_the_same_result(api, files, desk, monkeypatch):
    files.matrix(partial_loading.MANY_CASES)
    files.scenario("warned", assertions=[])
    files.scenario("zebra")
    api.sync()
    read = []
    load = partial_loading.load_tree
    monkeypatch.setattr(
        partial_loading, "load_tree", lambda *a, only: read.append(only) or load(*a, only=only)
    )
    assert "also used by" in desk.refusal({"scenarios/new.yaml": scenario(id="zebra")})
    assert "also has a case named" in desk.refusal({"scenarios/new.yaml": scenario(id="ask[v1]")})
    changes = {
        "scenarios/new.yaml": scenario(fixtures=["../f/a.txt"]),
        "f/a.txt": "A",
        "scenarios/zebra.yaml": None,
    }
    checked = desk.check(changes)
    assert read[-1] == ["scenarios/new.yaml"]
    desk.save(changes)
    assert (Pack.model_validate(checked.pack.model_dump()), checked.problems) == (
        desk.pack,
        desk.stored.problems,
    )
    assert "B" in desk.check({"f/a.txt": "B"}).pack.texts.values() and read[-1] == ["scenarios/new.yaml"]
    assert "was not found" in desk.refusal({"f/a.txt": None})


def test_a_save_is_checked_again_if_the_pack_changed_while_it_was_read(desk, synced):
    desk.save({"fixtures/a.txt": "A"})
    meanwhile = [{"fixtures/a.txt": None}]

    def require(latest):
        if meanwhile:
            desk.save(meanwhile.pop())

    changes = {ASK: f"{TEXT}fixtures: [../fixtures/a.txt]".encode()}
    with pytest.raises(UserError, match="was not found"):
        save_edit(desk.actor, desk.stored, changes, based_on=2, require=require)


def test_a_note_has_a_limit(desk, synced):
    with pytest.raises(UserError, match="note is over the limit of 2,000"):
        desk.save({ASK: None}, note="x" * 2001)
