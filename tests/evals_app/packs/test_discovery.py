import json
import os
import shutil

import jsonschema
import pytest
import yaml

from evals_app.packs.discovery import SHIPPED_EXAMPLES
from tests.support.project import AGENT


def found(files, *flags):
    outcome = files.tackroom("validate", "--json", *flags)
    assert outcome.code == 0, outcome.err
    return {entry["pack"]["agent_id"]: entry for entry in outcome.json["packs"]}


def test_roots_from_flags_variable_and_example_are_merged(files):
    for name in ("a", "b", "c"):
        files.scenario(agent=name)
        shutil.move(f"harnesses/{name}", f"root_{name}/{name}")
    os.environ["AGENTIC_EXTRA_AGENT_HARNESS_DIRS"] = os.pathsep.join(["root_c", "root_a"])
    flags = ["--harness-dir", "root_a", "--harness-dir", "root_b", "--example", "healthcare"]
    assert list(found(files, *flags)) == ["a", "b", "gpt_research", "c"]
    assert list(found(files, *flags, "--harness-agent", "b")) == ["b"]
    assert len(found(files, *flags, "--harness-agent", "b", "--user-harness-run-all")) == 4


def test_scenario_order_and_what_is_left_out(files):
    for name in ("b", "_draft", "._b"):
        files.scenario(name)
    files.scenario("a").rename("harnesses/clerk/scenarios/a.yml")
    files.write("harnesses/_old/harness.yaml", "][")
    files.write("harnesses/notes/readme.txt", "")
    assert [scenario["id"] for scenario in found(files)["clerk"]["pack"]["scenarios"]] == ["b", "a"]


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("harnesses/other/harness.yml", "Rename the file to harness.yaml"),
        ("harnesses/other/scenarios/a.yaml", "has no manifest"),
        ("harnesses/other/harness.yaml", "has no scenarios"),
        ("harnesses/clerk/scenarios/more/a.yaml", "in a subfolder"),
        ("harnesses/clerk/scenarios/a.yaml.txt", "would not be read"),
    ],
)
def test_nothing_is_left_out_in_silence(files, path, said):
    files.scenario()
    files.write(path, "")
    outcome = files.tackroom("validate", "--harness-agent", "clerk")
    assert outcome.code == 2 and said in outcome.err


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--harness-dir", "harnesses", "--harness-dir", "harneses"], "does not exist"),
        (["--harness-dir", ""], "is blank"),
        (["--harness-dir", "~nobody-at-all/x"], "does not exist"),
        (["--harness", "base@9"], "has no revision 9"),
        (["--junit", "r", "--markdown", "r/x"], "Two reports"),
        (["--harness-dir", "agent_providers"], "There are no packs"),
        (["--harness-agent", "packless"], 'no pack for the agent "packless"'),
        (["--example", "suport"], 'Did you mean "support"'),
        (["--agent-providers-catalog", "gone"], "does not exist"),
        (["--scenario", "asc*"], "No scenario or case matches"),
        (["--harness-backend", "inproces"], 'Did you mean "inprocess"'),
        (["--harness", "nope"], 'no harness named "nope"'),
        (["--repeat", "0"], "from 1 to"),
        (["--timeout", "nan"], "above 0"),
        (["--param", "temperature"], "KEY=VALUE"),
        (["--param", "stop=" + "[" * 300 + "]" * 300], "more than 100 levels"),
        (["--junit", "harnesses"], "cannot be written"),
    ],
)
def test_bad_usage_exits_2_before_any_call(project, model, flags, said):
    project.scenario()
    project.agent("packless")
    outcome = project.run(*flags)
    assert (outcome.code, model.requests) == (2, []) and said in outcome.err


@pytest.mark.parametrize(
    "path", ["harnesses/team/b/harness.yaml", "harnesses/clerk/stray.yaml", "harnesses/clerk/scenarios/e"]
)
def test_what_may_have_been_meant_to_run_gets_a_warning(files, path):
    files.scenario()
    files.write(path, "")
    assert f"{path}: warning:" in files.tackroom("validate").err


def test_repeated_ids_are_errors(files):
    files.scenario()
    shutil.copytree("harnesses", "more")
    assert (
        "already has a pack" in files.tackroom("validate", "--harness-dir", f"harnesses{os.pathsep}more").err
    )
    files.write("agent_providers/twin.yaml", {"id": "clerk"} | AGENT)
    assert "is also used by" in files.tackroom("validate").err


def test_a_named_catalog_wins_over_one_that_is_found(files):
    files.scenario()
    files.write(
        "all.yaml",
        {"providers": [{"id": name} | AGENT | {"model": "named"} for name in ("clerk", "gpt_research")]},
    )
    packs = found(
        files, "--providers-catalog", "all.yaml", "--harness-dir", "harnesses", "--example", "healthcare"
    )
    assert [entry["agent"]["layer"]["model"]["name"] for entry in packs.values()] == ["named", "named"]


def test_a_pack_needs_its_agent(files):
    files.scenario()
    files.write("harnesses/clerk/harness.yaml", "agent_provider_id: clark")
    assert (
        'harness.yaml:1: there is no agent "clark". Did you mean "clerk"?' in files.tackroom("validate").err
    )


def test_a_local_example_comes_before_a_shipped_one(files):
    files.scenario()
    for name in ("harnesses", "agent_providers"):
        shutil.move(name, f"examples/verticals/support/{name}")
    assert list(found(files, "--example", "support")) == ["clerk"]


@pytest.mark.parametrize(("name", "cases"), [("support", "6 cases"), ("healthcare", "3 scenarios, 4 cases")])
def test_the_examples_are_strictly_valid(files, name, cases):
    outcome = files.tackroom("validate", "--strict", "--example", name)
    assert outcome.code == 0 and cases in outcome.out


@pytest.mark.parametrize(
    ("kind", "glob"),
    [("scenario", "scenarios/*"), ("manifest", "harness.yaml"), ("agent", "agent_providers/*")],
)
def test_the_examples_fit_the_json_schemas(files, kind, glob):
    validator = jsonschema.Draft202012Validator(files.tackroom("schema", kind).json)
    validator.check_schema(validator.schema)
    paths = list(SHIPPED_EXAMPLES.rglob(glob))
    assert paths and all(validator.is_valid(yaml.safe_load(path.read_bytes())) for path in paths)


def test_the_scenario_schema_catches_mistakes(files):
    validator = jsonschema.Draft202012Validator(json.loads(files.tackroom("schema", "scenario").out))
    for mistake in (
        {"assertion": []},
        {"assertions": [{"type": "nope"}]},
        {"assertions": [{"type": "min_chars", "min": 1}]},
    ):
        assert not validator.is_valid({"description": "Go."} | mistake)


@pytest.mark.lengthy
def test_init_writes_a_pack_that_runs_and_overwrites_nothing(project, model):
    assert project.tackroom("init").code == 0
    assert project.tackroom("validate", "--strict").code == 0
    assert "(--model), or set TACKROOM_MODEL" in project.run().err
    os.environ["TACKROOM_MODEL"] = "openai/default"
    model.agent = "21 days."
    assert project.run().result["model"] == "openai/default"
    assert project.tackroom("init").code == 2
    assert project.tackroom("init", "--agent", "second", "--model", "anthropic/x").code == 0
    assert project.run().json["passed"] == 2
    assert project.tackroom("init", "--agent", "third").out.endswith("Next: tackroom run\n")
