"""The server's folder changes under edits that were made in the console."""

import random
import shutil

import pytest

from evals_app.packs.storage.file_merge import Unmergeable, merge_file
from evals_app.stored_packs.edits import open_conflicts
from tests.evals_app.stored_packs.test_edits import ASK, TEXT, scenario
from tests.support.api import zipped

MINE, THEIRS = TEXT.replace("Go.", "Mine."), TEXT.replace("Go.", "Theirs.")


@pytest.fixture
def commit(api, files):
    """Changes the operator's files, and syncs them."""

    def commit(changes):
        for path, content in changes.items():
            if content is None:
                (files.folder / "harnesses/clerk" / path).unlink()
            else:
                files.write(f"harnesses/clerk/{path}", content)
        api.sync()

    files.scenario("other")
    commit({ASK: TEXT, "fixtures/a.png": b"\0one\nsame\nlines"})
    return commit


def test_changes_that_do_not_overlap_are_merged_and_run(desk, commit):
    desk.save({ASK: MINE, "scenarios/new.yaml": TEXT})
    commit({ASK: TEXT.replace("[a]", "[b]").replace("\n", "\r\n").encode(), "scenarios/other.yaml": None})
    assert desk.files[ASK] == MINE.replace("[a]", "[b]").replace("\n", "\r\n").encode()
    assert [(each.id, each.description, each.tags) for each in desk.pack.scenarios] == [
        ("ask", "Mine.", ["b"]),
        ("new", "Go.", ["a"]),
    ]
    assert (desk.revision.source, desk.stored.has_edits) == ("merge", True)


@pytest.mark.parametrize(
    ("path", "mine", "theirs", "reason"),
    [
        (ASK, MINE.encode(), THEIRS.encode(), "overlap"),
        (ASK, MINE.encode(), None, "deleted_there"),
        (ASK, None, THEIRS.encode(), "deleted_here"),
        ("scenarios/new.yaml", MINE.encode(), THEIRS.encode(), "both_added"),
        ("fixtures/a.png", b"\0two\nsame\nlines", b"\0one\nsame\nother", "overlap"),
        (ASK, f"id: mine\n{TEXT}".encode(), f"{TEXT}id: theirs\n".encode(), "invalid"),
    ],
    ids=["lines", "deleted there", "deleted here", "added", "binary", "invalid"],
)
@pytest.mark.lengthy
def test_a_conflict_keeps_both_sides_and_stops_runs_until_it_is_resolved(
    api, desk, commit, path, mine, theirs, reason
):
    desk.save({path: mine})
    commit({path: theirs})
    # It outlasts other changes on both sides.
    commit({"README.md": "Notes."})
    desk.save({"fixtures/b.txt": "B"})
    (conflict,) = open_conflicts(desk.stored)
    assert (conflict.path, conflict.reason, conflict.mine, conflict.theirs) == (path, reason, mine, theirs)
    assert "Resolve the conflict" in api.expect(400, "POST", "/runs", {"pack": "clerk"})["error"]["message"]
    desk.resolve(path, mine)
    commit({"README.md": "More notes."})
    assert desk.stored.can_run and desk.files.get(path) == mine and desk.files["README.md"] == b"More notes."


def test_a_conflict_closes_when_either_side_gives_way(desk, commit):
    desk.save({ASK: MINE})
    commit({ASK: THEIRS})
    commit({ASK: TEXT})
    assert desk.pack.scenarios[0].description == "Mine."
    commit({ASK: THEIRS})
    desk.save({ASK: THEIRS})
    assert desk.stored.can_run and not desk.stored.has_edits


def test_two_conflicts_whose_files_need_each_other_can_be_resolved(desk, commit):
    def side(name):
        written = scenario(description=f"Say {{{name}}}.", inputs={"matrix_file": "../rows.csv"})
        return {ASK: written, "rows.csv": f"{name}\n1\n"}

    commit(side("a"))
    desk.save(side("b"))
    commit(side("c"))
    for conflict in open_conflicts(desk.stored):
        assert not desk.stored.can_run
        desk.resolve(conflict.path, conflict.theirs)
    assert desk.pack.scenarios[0].description == "Say {c}."


def test_a_file_against_a_folder_of_the_same_name_is_a_conflict(desk, commit):
    desk.save({"notes/a.md/b.md": "Mine."})
    commit({"notes/a.md": "Theirs."})
    assert desk.conflicts == {"notes/a.md": "both_added"}
    desk.save({"notes/a.md/b.md": None})
    desk.resolve("notes/a.md", "Theirs.")
    assert desk.stored.can_run and not desk.stored.has_edits


def test_committing_an_edit_is_no_conflict_even_after_a_later_edit(desk, commit):
    later = TEXT.replace("Go.", "Later.")
    desk.save({ASK: MINE})
    desk.save({ASK: later})
    commit({ASK: MINE})
    assert desk.pack.scenarios[0].description == "Later."
    commit({ASK: later})
    assert (desk.revision.number, desk.stored.has_edits) == (3, False)
    commit({ASK: TEXT})
    assert desk.pack.scenarios[0].description == "Go."


def test_a_folder_that_disappears_leaves_the_edits_until_someone_decides(api, files, desk, commit):
    desk.save({ASK: MINE})
    folder, away = files.folder / "harnesses/clerk", files.folder / "away"
    folder.rename(away)
    api.sync()
    assert desk.conflicts == {"harness.yaml": "folder_gone"} and not desk.stored.can_run
    away.rename(folder)
    api.sync()
    assert desk.pack.scenarios[0].description == "Mine."
    shutil.rmtree(folder)
    api.sync()
    desk.resolve("harness.yaml", desk.files["harness.yaml"])
    api.sync()
    assert (desk.stored.source, len(desk.pack.scenarios)) == ("console", 2)


def test_a_pack_that_is_removed_with_its_folder_can_be_restored(api, files, desk, commit):
    desk.save({ASK: MINE})
    shutil.rmtree(files.folder / "harnesses/clerk")
    api.sync()
    desk.resolve("harness.yaml", None)
    assert desk.revision is None and not desk.stored.can_run
    desk.restore(2)
    assert desk.pack.scenarios[0].description == "Mine."


def test_an_upload_that_was_edited_is_merged_and_not_replaced(api, desk, commit):
    api.expect(
        201, "POST", "/packs", zipped({f"clerk/{path}": content for path, content in desk.files.items()})
    )
    desk.save({ASK: MINE})
    commit({"scenarios/new.yaml": TEXT})
    assert [each.description for each in desk.pack.scenarios] == ["Mine.", "Go.", "Task other"]


@pytest.mark.parametrize("was_uploaded", [False, True])
def test_an_upload_names_the_edits_that_it_replaces(api, desk, commit, was_uploaded):
    def upload(files):
        archive = zipped({f"clerk/{path}": content for path, content in files.items()})
        pack = api.expect(201, "POST", "/packs", archive)
        return pack["has_edits"], {each["file"]: each["message"] for each in pack["problems"]}

    original = desk.files
    if was_uploaded:
        upload(original)
    edits = {ASK: MINE, "scenarios/new.yaml": TEXT, "scenarios/other.yaml": None}
    desk.save(edits)
    # A zip that was downloaded after the edits, and changed further, loses none of them.
    assert upload(desk.files | {ASK: f"{MINE}# More.\n"}) == (True, {})
    number = desk.revision.number
    has_edits, warnings = upload(original)
    assert (has_edits, warnings.keys()) == (False, edits.keys())
    assert f"revision {number}" in warnings[ASK]
    assert upload(original) == (False, {})


def test_an_unchanged_folder_is_synced_without_a_write(api, desk, commit, django_assert_max_num_queries):
    desk.save({ASK: MINE})
    with django_assert_max_num_queries(100) as asked:
        api.sync()
    assert not [q for q in asked if "evals_app_" in q["sql"] and not q["sql"].startswith("SELECT")]


def changed(chance, lines, side):
    """Some lines replaced, removed or followed by a new one. Every line is unique."""
    result = []
    for line in lines:
        replacements = [[line], [], [f"{side} for {line}"], [line, f"{side} after {line}"]]
        result += chance.choices(replacements, [12, 1, 1, 1])[0]
    return result


@pytest.mark.lengthy
def test_a_merge_keeps_every_change_of_both_sides_or_is_a_conflict():
    chance, merges = random.Random(18), 0
    for _ in range(60):
        base = [f"line {number}" for number in range(chance.randint(1, 12))]
        mine, theirs = changed(chance, base, "mine"), changed(chance, base, "theirs")
        line_end = chance.choice(["\n", "\r\n"])
        sides = [
            "".join(f"{line}{end}" for line in lines).encode()
            for lines, end in ((base, "\n"), (mine, "\n"), (theirs, line_end))
        ]
        try:
            merged = merge_file(*sides).decode().splitlines()
        except Unmergeable:
            assert base not in (mine, theirs) and mine != theirs
            continue
        merges += 1
        removed = set(base) - (set(mine) & set(theirs))
        assert sorted(merged) == sorted({*mine, *theirs} - removed)
        for side in (mine, theirs):
            assert [line for line in merged if line in side] == [line for line in side if line in merged]
    assert 30 < merges < 60


@pytest.mark.lengthy
def test_no_order_of_edits_and_commits_drops_a_change(desk, commit):
    chance, newest = random.Random(7), {}
    paths = ["notes/a.txt", "notes/b.txt"]
    folder = {path: [f"line {number}" for number in range(6)] for path in paths}
    commit({path: "\n".join(lines) for path, lines in folder.items()})
    for step in range(20):
        path, number, is_mine = chance.choice(paths), chance.randrange(6), chance.random() < 0.5
        lines = desk.files[path].decode().split("\n") if is_mine else folder[path]
        lines[number] = newest[path, number] = f"step {step}"
        (desk.save if is_mine else commit)({path: "\n".join(lines)})
        for conflict in open_conflicts(desk.stored):
            assert not is_mine and f"step {step}".encode() in conflict.theirs and not desk.stored.can_run
            resolved = conflict.mine.decode().split("\n")
            resolved[number] = f"step {step}"
            desk.resolve(path, "\n".join(resolved))
        stored = desk.files
        assert all(stored[name].decode().split("\n")[line] == text for (name, line), text in newest.items())
