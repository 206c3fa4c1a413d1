"""An editor keeps what the operator's files name, and can reach nothing else of the server."""

import json
import shutil

import pytest

from evals_app.packs.loader import load_pack
from evals_app.packs.problems import InvalidFiles
from evals_app.stored_packs.edits import check_edit, create_pack
from harnesses_app.lib.errors import UserError
from tests.evals_app.stored_packs.test_edits import ASK, scenario
from tests.support.api import zipped

PACK = "harnesses/clerk"
PYTHON = {"type": "python", "entrypoint": "checks:says_yes"}
COMMAND = {"type": "command", "run": ["sh", "check.sh"], "include": ["data"]}
PARAMETERS = {"type": "object", "properties": {"id": {"type": "string", "description": "Which."}}}
TOOL = {"name": "look", "entrypoint": "tools:look", "parameters": PARAMETERS}
CHECKS = """
    import helper
    def says_yes(answer):
        return open("words.txt").read() in answer
    def other(answer):
        return True
"""
OPERATORS = scenario(
    assertions=[PYTHON, COMMAND],
    tools=[TOOL],
    state={"orders": []},
    fixtures=["../../../shared/policy.md", "../linked.md"],
    workspace={"/workspace/docs": "../../../shared/docs"},
    mcp_providers=[],
)
NEW_CODE = "Only the server's operator can add or change code"


@pytest.fixture
def operators(api, files):
    files.scenario(text=OPERATORS)
    files.write(f"{PACK}/checks.py", CHECKS)
    files.write(f"{PACK}/helper.py", "")
    files.write(f"{PACK}/words.txt", "yes")
    files.write(f"{PACK}/check.sh", "echo true")
    files.write(f"{PACK}/data/list.txt", "a")
    files.write(f"{PACK}/tools.py", "def look(state, id='', path=''):\n    return id\n")
    files.write("shared/policy.md", "The policy.")
    files.write("shared/docs/a.md", "A document.")
    files.write("shared/private.yaml", "private: words")
    (files.folder / PACK / "linked.md").symlink_to(files.write("shared/target.md", "The target."))
    api.sync()


def test_stored_files_give_the_same_version_as_the_folder(files, desk, operators):
    desk.save({"README.md": "Notes."})
    assert desk.stored.current.digest == load_pack(files.folder / PACK).pack.digest


@pytest.mark.lengthy
def test_a_scenario_with_code_and_outside_files_is_edited_copied_and_run(api, files, model, desk, operators):
    described = json.loads(json.dumps(TOOL).replace("Which.", "The order's number."))
    copy = OPERATORS | {
        "description": "Again.",
        "tools": [described],
        "assertions": [PYTHON | {"timeout_s": 60}],
    }
    # Nothing is read from the server again.
    shutil.rmtree(files.folder / "shared")
    desk.save({ASK: OPERATORS | {"description": "Edited."}, "scenarios/copy.yaml": copy})
    assert api.finish(api.run())["passed"] == 2
    assert all("The policy." in request.last and "The target." in request.last for request in model.requests)


@pytest.mark.lengthy
def test_new_or_changed_code_is_refused_wherever_it_is_written(desk, operators):
    frozen = desk.pack.scenarios[0].assertions[0]["frozen"]
    checks = [
        PYTHON | {"entrypoint": "checks:other"},
        PYTHON | {"entrypoint": "checks:other", "frozen": frozen},
        PYTHON | {"type": " Python ", "entrypoint": "json:loads"},
        PYTHON | {"include": ["shared"]},
        COMMAND | {"run": ["sh", "check.sh", "more"]},
        COMMAND | {"run": ["sh", "fixtures/a.txt"]},
        COMMAND | {"include": []},
        COMMAND | {"reads": ["files"]},
    ]
    for check in checks:
        assert NEW_CODE in desk.refusal({ASK: scenario(assertions=[check])})
    check, as_json = checks[4], json.dumps(checks[4])
    table = {"fixtures/rows.tsv": f"label\tassertions\na\t[{as_json}]\n"}
    places = [
        {"harness.yaml": {"assertions": [check]}},
        {"harness.yaml": {"assertions": [check]}, ASK: None},
        {ASK: scenario(assertions=[{"type": "any_of", "assertions": [check]}])},
        {ASK: scenario(turns=[{"say": "More.", "assertions": [check]}])},
        {ASK: scenario(inputs={"matrix": [{"assertions": [check]}]})},
        {ASK: scenario(inputs={"matrix_file": "../fixtures/rows.tsv"})} | table,
        {ASK: scenario(inputs={"word": "check.sh"}, assertions=[COMMAND | {"run": ["sh", "{word}"]}])},
        {ASK: f"x-a: &a {json.dumps(COMMAND)}\ndescription: Go.\nassertions: [{{<<: *a, run: [sh, -V]}}]"},
    ]
    for changes in places:
        assert NEW_CODE in desk.refusal(changes)
    more = {"properties": PARAMETERS["properties"] | {"path": {"type": "string"}}}
    for change in (
        {"entrypoint": "checks:other"},
        {"include": ["shared"]},
        {"parameters": PARAMETERS | more},
    ):
        assert NEW_CODE in desk.refusal({ASK: OPERATORS | {"tools": [TOOL | change]}})


@pytest.mark.lengthy
def test_the_codes_files_cannot_be_changed_removed_or_shadowed(desk, operators):
    for path in ("checks.py", "helper.py", "words.txt", "check.sh", "data/list.txt", "tools.py"):
        for content in ("pass", None):
            assert "part of the code" in desk.refusal({path: content})
    assert "part of the code" in desk.refusal({"data/more.txt": "b"})
    for path in ("json.py", "helper/__init__.py", "conftest.PY", "tools/run.sh"):
        assert "can add or change code" in desk.refusal({path: "pass"})
    assert "cannot be in one folder" in desk.refusal({"Words.txt": "no"})
    desk.save({"fixtures/sample.py": "print(1)"})


@pytest.mark.lengthy
def test_no_other_file_of_the_server_is_read_or_seen_to_exist(files, desk, operators):
    def named(path):
        yield scenario(fixtures=[path])
        yield scenario(fixtures=["{file}"], inputs={"file": path})
        yield scenario(workspace={"/workspace/a": path})
        yield scenario(history=path)
        yield scenario(optional_eval={"rubric_file": path})
        yield scenario(inputs={"matrix_file": path})
        yield OPERATORS | {"state": path}

    for path in ("../../../shared/private.yaml", str(files.folder / "shared/private.yaml")):
        for written in named(path):
            assert "is outside the pack" in desk.refusal({ASK: written})
    for path in (
        "../../../shared/none.yaml",
        "../../../shared",
        "../..",
        "../../../shared/docs/../private.yaml",
    ):
        assert "is outside the pack" in desk.refusal({ASK: scenario(workspace={"/workspace/a": path})})


@pytest.mark.lengthy
def test_a_path_stays_inside_the_pack_and_is_safe_in_a_checkout(files, desk, operators):
    paths = [
        "../a.txt",
        "a/../../a.txt",
        str(files.folder / "a.txt"),
        "C:/a.txt",
        "a\\b.txt",
        "a//b",
        "",
        "a\0",
    ]
    paths += [".env", ".git/config", "a/ b", "x" * 256, "a/" * 40 + "a", "mcp_providers/a.yaml", "\ud800"]
    for path in [*paths, "harness.yaml/a.txt", "scenarios", "data", "scenarios/ASK.yaml"]:
        assert desk.refusal({path: "text"})
    assert not (files.folder / "a.txt").exists()


@pytest.mark.lengthy
def test_code_that_the_operator_took_away_does_not_come_back(api, files, desk, operators):
    desk.save({"scenarios/copy.yaml": scenario(assertions=[PYTHON])})
    files.scenario(text=scenario())
    api.sync()
    assert desk.conflicts == {"scenarios/copy.yaml": "invalid"}
    desk.resolve("scenarios/copy.yaml", desk.files["scenarios/copy.yaml"])
    assert not desk.stored.can_run
    desk.save({"scenarios/copy.yaml": None})
    with pytest.raises(InvalidFiles, match=NEW_CODE):
        desk.restore(1)


def test_edits_and_restores_follow_the_operators_newest_code(api, files, desk, operators):
    desk.save({ASK: OPERATORS | {"description": "Edited."}})
    files.write(f"{PACK}/helper.py", "NEWER = 1")
    files.write("shared/policy.md", "A newer policy.")
    api.sync()
    assert {"NEWER = 1", "A newer policy."} <= set(desk.pack.texts.values())
    desk.restore(1)
    assert "NEWER = 1" in desk.pack.texts.values() and desk.files["helper.py"] == b"NEWER = 1"


def test_an_edited_file_does_not_become_code_through_a_merge(api, files, desk):
    files.scenario()
    files.write(f"{PACK}/steps.txt", "echo true")
    api.sync()
    desk.save({"steps.txt": "echo edited"})
    files.scenario(assertions=[{"type": "command", "run": ["sh", "steps.txt"]}])
    api.sync()
    assert desk.conflicts == {"steps.txt": "code"} and not desk.stored.can_run
    with pytest.raises(UserError, match="part of the code"):
        desk.resolve("steps.txt", "echo edited")
    desk.resolve("steps.txt", "echo true")
    assert "echo true" in desk.pack.texts.values()


@pytest.mark.lengthy
def test_a_scenario_with_code_that_the_operator_broke_can_be_mended_but_broken_code_cannot(
    api, files, desk, operators
):
    files.scenario(text="description: [")
    api.sync()
    desk.save({ASK: OPERATORS})
    assert desk.stored.can_run
    files.scenario(text=OPERATORS)
    files.write(f"{PACK}/checks.py", "def says_yes(")
    api.sync()
    desk.save({ASK: OPERATORS | {"description": "Edited."}})
    assert not desk.stored.can_run


def test_an_upload_cannot_put_other_code_under_the_operators_name(api, desk, operators):
    archive = {"clerk/harness.yaml": "", f"clerk/{ASK}": json.dumps(scenario()), "clerk/checks.py": "pass"}
    api.expect(201, "POST", "/packs", zipped(archive))
    assert "checks.py: this file is part of the code" in desk.refusal({ASK: scenario(assertions=[PYTHON])})


def test_one_packs_code_is_not_allowed_in_another(api, desk, operators):
    api.create("/agents", name="other", system_prompt="x")
    changes = {ASK: json.dumps(scenario(assertions=[PYTHON])).encode()}
    assert check_edit(desk.actor, create_pack(desk.actor, "other"), changes).has_errors


def test_only_the_operators_own_local_models_and_known_servers_can_be_named(api, files, desk):
    files.write("mcp_providers/docs.yaml", {"id": "docs", "stdio": {"command": "docs-server"}})
    written = scenario(optional_eval={"rubric": "Good.", "model": "local/team/judge"}, mcp_providers=["docs"])
    files.scenario(text=written)
    api.sync()
    desk.save({"scenarios/copy.yaml": written})
    assert "not registered" in desk.refusal(
        {ASK: scenario(optional_eval={"rubric": "A", "model": "local/a/b"})}
    )
    similar = {"type": "similar", "value": "yes", "model": "local/a/b", "min": 0.5}
    assert "not registered" in desk.refusal({ASK: scenario(assertions=[similar])})
    assert "no MCP server" in desk.refusal({ASK: scenario(mcp_providers=["other"])})


def test_a_fixture_that_is_named_by_way_of_the_outside_follows_its_edits(api, files, desk):
    path = files.write(f"{PACK}/facts.txt", "Old.")
    (files.folder / PACK / "empty").mkdir()
    files.scenario(fixtures=[str(path), "../../clerk/facts.txt"], workspace={"/workspace": "../empty"})
    api.sync()
    desk.save({"facts.txt": "New."})
    assert list(desk.pack.texts.values()) == ["New."]
