import os
import random
import shutil
import subprocess

import pytest
from django.conf import settings

from evals_app.management.pack_transfer.base_file import BASE_FILE
from evals_app.management.pack_transfer.consoles import LocalConsole
from evals_app.models.pack_files import PackRevision
from evals_app.stored_packs.edits import save_edit
from evals_app.stored_packs.files import read_files
from evals_app.stored_packs.versions import find_pack
from harnesses_app.core.actor import Actor
from tests.evals_app.stored_packs.test_earlier_uploads import uploaded_earlier
from tests.support.api import Api

ASK, NOTES = "scenarios/ask.yaml", "fixtures/notes.md"
SCENARIO = "description: Go.\nassertions: [{type: min_chars, value: 1}]\n"
LINES = "one\ntwo\nthree\nfour\nfive\n"


def git(folder, *arguments):
    names = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    quiet = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(
        ["git", *names, *arguments], cwd=folder, env=quiet, check=True, capture_output=True, text=True
    )
    return done.stdout


def commit(folder):
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Change")


def tree(folder):
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


class Desk:
    """A checkout with one pack, and the console that it has been pushed to."""

    def __init__(self, project):
        self.project, self.folder = project, project.folder / "harnesses/clerk"

    def packs(self, *arguments, code=0):
        outcome = self.project.tackroom("packs", *arguments)
        assert outcome.code == code, outcome
        return outcome.out + outcome.err

    def write(self, path, text, agent="clerk"):
        self.project.write(f"harnesses/{agent}/{path}", text)

    def new_pack(self, agent):
        for path, text in {"harness.yaml": "", ASK: SCENARIO, NOTES: LINES}.items():
            self.write(path, text, agent)

    def stored(self, agent="clerk"):
        return find_pack(settings.DEFAULT_ORGANISATION_ID, agent)

    def edit(self, path, text, agent="clerk"):
        actor = Actor(settings.DEFAULT_ORGANISATION_ID, "editor", "editor")
        save_edit(actor, self.stored(agent), {path: text and text.encode()}, based_on=None)

    def here(self, path=NOTES):
        return (self.folder / path).read_text()

    def there(self, path=NOTES, agent="clerk"):
        return read_files(self.stored(agent))[path].decode()

    def is_settled(self):
        before = tree(self.project.folder), PackRevision.objects.count()
        assert "up to date" in self.packs("pull") and "nothing to push" in self.packs("push")
        return before == (tree(self.project.folder), PackRevision.objects.count())


@pytest.fixture
def desk(files, settings):
    settings.TACKROOM_SOLO = True
    for name in ("clerk", "other"):
        Api().create("/agents", name=name, system_prompt="Help.", harness_name="base")
    desk = Desk(files)
    desk.new_pack("clerk")
    assert "as revision 1" in desk.packs("push", "-m", "First")
    return desk


@pytest.mark.lengthy
def test_changes_on_different_lines_reach_both_sides_and_a_second_time_does_nothing(desk):
    desk.edit(NOTES, LINES.replace("one", "ONE"))
    desk.edit("fixtures/new.md", "new\n")
    desk.write(NOTES, LINES.replace("five", "FIVE"))
    before = tree(desk.folder)
    assert "would push" in desk.packs("push", "--dry-run") and "would pull" in desk.packs("pull", "--dry-run")
    assert tree(desk.folder) == before and "FIVE" not in desk.there()

    assert "merged" in desk.packs("push")
    assert desk.there() == "ONE\ntwo\nthree\nfour\nFIVE\n" and "ONE" not in desk.here()
    assert "nothing to push" in desk.packs("push")
    # The folder is behind the console now, and a further change to its own line is still no conflict.
    desk.write(NOTES, LINES)
    desk.packs("push")
    desk.packs("pull")
    assert desk.here() == desk.there() == LINES.replace("one", "ONE")
    assert desk.here("fixtures/new.md") == "new\n" and desk.is_settled()
    assert desk.stored().revisions.values_list("source", "note").get(number=1) == ("push", "First")


@pytest.mark.parametrize("action", ["pull", "push"])
def test_one_conflict_leaves_every_pack_as_it_was(desk, action):
    desk.new_pack("other")
    desk.packs("push", "other")
    desk.edit("fixtures/theirs.md", "x", "other")
    desk.write("fixtures/mine.md", "x", "other")
    desk.edit(NOTES, LINES.replace("two", "theirs"))
    desk.write(NOTES, LINES.replace("two", "mine"))
    before = tree(desk.project.folder), PackRevision.objects.count()
    said = desk.packs(action, "other", "clerk", code=1)
    assert f"conflict: harnesses/clerk/{NOTES}" in said and "| mine" in said and "| theirs" in said
    assert before == (tree(desk.project.folder), PackRevision.objects.count())


def test_errors_in_one_pack_keep_the_others_from_being_pushed(desk):
    desk.write(NOTES, "changed")
    desk.new_pack("other")
    desk.write(ASK, SCENARIO.replace("min_chars", "min_char"), "other")
    assert f"{ASK}:2" in desk.packs("push", code=2) and f"{ASK}:2" in desk.packs("push", "-n", code=2)
    assert desk.there() == LINES


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["pull", "--prefer", "folder"], "ONE mine three four FIVE"),
        (["pull", "--prefer", "console"], "ONE theirs three four FIVE"),
        (["pull", "--force"], "one theirs three four FIVE"),
        (["push", "--prefer", "folder"], "ONE mine three four FIVE"),
        (["push", "--force"], "ONE mine three four five"),
    ],
)
@pytest.mark.lengthy
def test_a_conflict_is_settled_as_the_flags_say(desk, arguments, expected):
    desk.edit(NOTES, "one\ntwo\ntheirs\nthree\nfour\nFIVE\n")
    desk.write(NOTES, "ONE\ntwo\nmine\nthree\nfour\nfive\n")
    desk.write("fixtures/only_here.md", "kept")
    for action in (arguments, ["pull"], ["push"]):
        desk.packs(*action)
    assert desk.here() == desk.there() and desk.here().replace("two\n", "").split() == expected.split()
    assert desk.there("fixtures/only_here.md") == "kept" and desk.is_settled()


@pytest.mark.parametrize(("console_line", "flags"), [("five", []), ("one", ["--prefer", "folder"])])
def test_a_merge_keeps_the_byte_order_mark_and_line_ends_that_excel_wrote(desk, console_line, flags):
    desk.edit(NOTES, LINES.replace(console_line, "theirs").replace("three", "THREE"))
    (desk.folder / NOTES).write_text(LINES.replace("one", "é"), encoding="utf-8-sig", newline="\r\n")
    desk.packs("pull", *flags)
    assert (desk.folder / NOTES).read_bytes().startswith("\ufeffé\r\ntwo\r\nTHREE\r\n".encode())


def test_a_file_whose_encoding_is_not_known_is_never_merged_by_line(desk):
    desk.edit(NOTES, LINES.replace("five", "FIVE"))
    mine = LINES.replace("one", "返金").encode("shift_jis")
    (desk.folder / NOTES).write_bytes(mine)
    assert "cannot be merged by line" in desk.packs("pull", code=1)
    desk.packs("pull", "--prefer", "folder")
    assert (desk.folder / NOTES).read_bytes() == mine


@pytest.mark.lengthy
def test_a_deletion_travels_unless_the_other_side_changed_the_file(desk):
    desk.edit(NOTES, None)
    desk.write(NOTES, "mine")
    assert "deleted in the console" in desk.packs("pull", code=1)
    desk.write(NOTES, LINES)
    desk.packs("pull")
    assert not (desk.folder / "fixtures").exists()
    desk.edit(NOTES, "again")
    desk.packs("pull")
    (desk.folder / NOTES).unlink()
    desk.packs("push")
    assert NOTES not in read_files(desk.stored())


def test_an_id_that_is_too_long_is_refused_with_its_folder(desk):
    desk.write("harness.yaml", f"agent_provider_id: {'a' * 300}\n")
    said = desk.packs("push", code=2)
    assert "cannot be pushed" in said and "255 characters" in said


def test_without_the_dotfile_no_edit_is_lost(desk):
    (desk.folder / BASE_FILE).write_text("<<<<<<< HEAD")
    desk.edit(NOTES, LINES.replace("one", "ONE"))
    desk.edit("fixtures/both.md", "theirs")
    desk.edit("fixtures/new.md", "new")
    desk.write(NOTES, LINES.replace("five", "FIVE"))
    desk.write("fixtures/both.md", "mine")
    said = desk.packs("push", code=1)
    assert "cannot be read" in said and "both.md" in said and "1 conflict" in said
    (desk.folder / "fixtures/both.md").unlink()
    desk.packs("push")
    assert [desk.there(path) for path in (NOTES, "fixtures/both.md", "fixtures/new.md")] == [
        "ONE\ntwo\nthree\nfour\nFIVE\n",
        "theirs",
        "new",
    ]


@pytest.mark.parametrize("is_dotfile_committed", [True, False])
@pytest.mark.lengthy
def test_each_fresh_clone_can_push_the_next_commit(desk, is_dotfile_committed):
    record = (desk.folder / BASE_FILE).read_bytes()
    for word in ("two", "second", "zwei"):
        (desk.folder / BASE_FILE).unlink(missing_ok=True)
        if is_dotfile_committed:
            (desk.folder / BASE_FILE).write_bytes(record)
        desk.write(NOTES, LINES.replace("two", word))
        commit(desk.project.folder)
        desk.packs("push")
        if word == "second":
            desk.edit(NOTES, desk.there().replace("five", "FIVE"))
    assert desk.there() == "one\nzwei\nthree\nfour\nFIVE\n"


def test_a_checkout_that_drops_a_pulled_edit_does_not_undo_it_in_the_console(desk):
    desk.project.write(".gitignore", BASE_FILE)
    commit(desk.project.folder)
    desk.edit(NOTES, "theirs")
    desk.packs("pull")
    git(desk.folder, "checkout", "--", ".")
    assert "nothing to push" in desk.packs("push") and desk.there() == "theirs"


@pytest.mark.parametrize("in_folder", [LINES.replace("two", "folder"), None])
@pytest.mark.lengthy
def test_a_conflict_that_was_resolved_in_the_console_does_not_come_back_in_a_pull(desk, in_folder):
    api, path = Api(), "fixtures/served.md"
    desk.write(path, LINES)
    api.sync()
    commit(desk.project.folder)
    desk.edit(path, LINES.replace("two", "browser"))
    desk.write(path, in_folder) if in_folder else (desk.folder / path).unlink()
    api.sync()
    desk.packs("pull", code=1)
    for action in ("pull", "push"):
        assert "clerk does not run in the console" in desk.packs(action, "clerk", "elsewhere/clerk")
    api.expect(200, "POST", "/packs/clerk/conflicts", {"path": path, "content": LINES.replace("two", "both")})
    if in_folder:
        commit(desk.project.folder)
        desk.write(path, in_folder + "six\n")
    desk.packs("pull")
    assert desk.here(path) == LINES.replace("two", "both") + ("six\n" if in_folder else "")


@pytest.mark.lengthy
@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))])
def test_edits_to_separate_lines_all_survive_any_order_of_pulls_and_pushes(desk, seed):
    chance, expected = random.Random(seed), LINES.split("\n")
    for step in range(40):
        action = chance.choice(["folder", "console", "pull", "push"])
        if action in ("pull", "push"):
            desk.packs(action)
            continue
        is_here = action == "folder"
        lines, line = (desk.here() if is_here else desk.there()).split("\n"), 0 if is_here else 4
        lines[line] = expected[line] = f"{action} {step}"
        (desk.write if is_here else desk.edit)(NOTES, "\n".join(lines))
    desk.packs("push")
    desk.packs("pull")
    assert desk.here() == desk.there() == "\n".join(expected)


@pytest.mark.parametrize("action", ["pull", "push", "rest"])
def test_a_pack_that_was_uploaded_before_files_were_kept_is_pulled_and_pushed(desk, action):
    desk.new_pack("other")
    uploaded_earlier(desk.folder.with_name("other"))
    if action == "pull":
        assert f"added  {ASK}" in desk.packs("pull", "other", "elsewhere/other")
    elif action == "push":
        desk.write(ASK, f"# Why.\n{SCENARIO}", "other")
        desk.packs("push", "other")
        assert desk.there(ASK, "other") == f"# Why.\n{SCENARIO}"
    else:
        assert Api().get("/packs/other/revisions")["total"] == 1


def test_a_dotfile_from_another_console_deletes_nothing(desk):
    desk.write("fixtures/more.md", "more")
    desk.packs("push")
    desk.stored().revisions.filter(number=2).delete()
    desk.edit("fixtures/else.md", "else")
    assert "another pack or console" in desk.packs("pull")
    assert desk.here("fixtures/more.md") == "more"


def test_a_windows_checkout_is_no_change_and_keeps_its_line_ends(desk):
    desk.write(NOTES, LINES.replace("\n", "\r\n").encode())
    assert "nothing to push" in desk.packs("push")
    desk.edit(NOTES, LINES.replace("one", "ONE"))
    desk.write(NOTES, LINES.replace("five", "FIVE").replace("\n", "\r\n").encode())
    desk.packs("pull")
    assert (desk.folder / NOTES).read_bytes() == b"ONE\r\ntwo\r\nthree\r\nfour\r\nFIVE\r\n"


@pytest.mark.parametrize(
    ("arguments", "place"),
    [
        ([], "harnesses/clerk"),
        (["clerk"], "harnesses/clerk"),
        (["harnesses/clerk"], "harnesses/clerk"),
        (["clerk", "harnesses"], "harnesses/clerk"),
        (["clerk", "out"], "out"),
        (["--harness-dir", "packs"], "packs/clerk"),
        (["--harness-agent", "clerk", "--harness-dir", "packs"], "packs/clerk"),
    ],
)
def test_the_forms_that_people_guess_name_the_same_folder_both_ways(desk, arguments, place):
    shutil.rmtree(desk.folder.parent)
    desk.packs("pull", *arguments)
    for named in (arguments, [place]):
        desk.project.write(f"{place}/{NOTES}", repr(named) + str(len(desk.there())))
        desk.packs("push", *named)
        assert desk.there() == (desk.project.folder / place / NOTES).read_text()


def test_a_wrong_name_is_refused_and_the_list_has_the_right_ones(desk):
    assert 'Did you mean "clerk"' in desk.packs("pull", "clerc", code=2)
    assert 'Did you mean "clerk"' in desk.packs("push", "clerc", code=2)
    assert "blank" in desk.packs("push", "", code=2)
    assert "holds the pack of" in desk.packs("push", "other", "harnesses/clerk", code=2)
    assert desk.project.tackroom("packs", "list", "--json").json[0]["revision"]["note"] == "First"


def test_push_leaves_out_what_the_pack_does_not_read_and_may_be_secret(desk):
    for path in (".env", "credentials.json", "fixtures/more.md"):
        desk.write(path, "{}")
    assert "left out credentials.json," in desk.packs("push")
    assert set(read_files(desk.stored())) == {"harness.yaml", ASK, NOTES, "fixtures/more.md"}


@pytest.mark.parametrize(
    "path",
    ["../escape.md", "a/../../escape.md", "{top}/escape.md", "..\\escape.md", ".GIT/hooks/x", BASE_FILE],
)
def test_pull_writes_no_path_that_leaves_the_pack(desk, path):
    desk.edit("fixtures/fine.md", "fine")
    latest = desk.stored().revisions.get(number=2)
    latest.files[path.format(top=desk.project.folder)] = latest.files[NOTES]
    latest.save()
    before = tree(desk.project.folder)
    assert "not safe" in desk.packs("pull", "--force", code=2)
    assert tree(desk.project.folder) == before


def test_pull_makes_no_folder_from_a_name_that_leaves_the_root(desk):
    shutil.rmtree(desk.folder)
    type(desk.stored()).objects.update(name="../../escape")
    desk.packs("pull")
    assert [path.parent.parent.name for path in desk.project.folder.parent.rglob("harness.yaml")] == [
        "harnesses"
    ]


@pytest.mark.parametrize("link", ["fixtures", NOTES])
def test_pull_follows_no_link(desk, link):
    elsewhere = desk.project.folder / "elsewhere"
    (desk.folder / link).rename(elsewhere)
    (desk.folder / link).symlink_to(elsewhere)
    desk.edit(NOTES, "theirs")
    assert "is a link" in desk.packs("pull", "--force", code=1)
    assert "nothing to push" in desk.packs("push")
    assert desk.here() == LINES and desk.there() == "theirs"


def test_a_pull_that_fails_half_way_is_undone(desk):
    desk.edit(NOTES, None)
    desk.edit("added/first.md", "first")
    desk.edit("zone.md", "a file where the folder has a folder")
    desk.write("zone.md/.keep", "")
    before = tree(desk.folder)
    assert "in the way" in desk.packs("pull", code=2)
    assert tree(desk.folder) == before


def test_an_edit_that_lands_during_a_push_is_kept(desk, monkeypatch):
    push = LocalConsole.push

    def overtaken(console, request):
        desk.edit(NOTES, LINES.replace("one", "ONE"))
        return push(console, request)

    monkeypatch.setattr(LocalConsole, "push", overtaken)
    desk.write(NOTES, LINES.replace("five", "FIVE"))
    desk.packs("push")
    desk.packs("pull")
    assert desk.here() == desk.there() == "ONE\ntwo\nthree\nfour\nFIVE\n"


@pytest.mark.lengthy
def test_a_browser_edit_goes_through_git_into_the_servers_own_folder(serve, processes):
    processes.scenario(text=SCENARIO)
    processes.write(f"harnesses/clerk/{NOTES}", LINES)
    commit(processes.folder)
    server, clone = serve(), processes.folder.parent / "clone"
    git(processes.folder, "clone", "-q", ".", clone)
    server.expect(200, "PUT", f"/packs/clerk/files/{NOTES}", {"content": LINES.replace("one", "ONE")})
    (clone / "harnesses/clerk" / NOTES).write_text(LINES.replace("five", "FIVE"))
    flags = "--server", server.url, "--harness-dir", clone / "harnesses"
    assert [processes.tackroom("packs", action, *flags).code for action in ("push", "pull")] == [0, 0]
    merged = server.get(f"/packs/clerk/files/{NOTES}")["content"]
    assert merged == (clone / "harnesses/clerk" / NOTES).read_text() == "ONE\ntwo\nthree\nfour\nFIVE\n"
    assert git(processes.folder, "status", "--porcelain") == ""


def test_a_folder_in_the_home_of_an_unknown_user_is_a_plain_error(desk):
    assert "no packs in ~no-such-user/packs" in desk.packs(
        "push", "--harness-dir", "~no-such-user/packs", code=2
    )
