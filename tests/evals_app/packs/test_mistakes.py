"""Each mistake that another runner would pass over in silence is an error or a warning, with its line."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evals_app.packs import schema
from evals_app.packs.loader import load_pack

TASK = "description: Go.\n"
CHECKED = TASK + "assertions: [{type: min_chars, value: 1}]\n"


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("- a list", 1, "must be a mapping"),
        ("description:\n", 1, '"description" must be text, but is empty'),
        ("expected_output: x\n", 1, 'needs "description"'),
        (CHECKED + "id:\n", 3, '"id" has no value'),
        (TASK + "assertion: [{type: json_parse}]", 2, 'Did you mean "assertions"'),
        (TASK + "must_hold: [x]", 2, 'unknown key "must_hold"'),
        (CHECKED + "fixture: [x]", 3, 'Did you mean "fixtures"'),
        (TASK + "inputs:\n  assertions: [{type: json_parse}]", 3, "belongs at the top level"),
        (CHECKED + "min_score: 0.9", 3, 'belongs under "optional_eval"'),
        (CHECKED + "matrix: []", 3, "belongs directly under"),
        (CHECKED + "timeout_s: 5", 3, 'belongs under "inputs"'),
        (CHECKED + "inputs: {matrx: []}", 3, 'Did you mean "matrix"'),
        (TASK + "assertions:\n  - json_parse", 3, '"- type: json_parse"'),
        (TASK + "assertions:\n  - min_chars: 5", 3, '"type: min_chars"'),
        (TASK + "assertions: {type: json_parse}", 2, "must be a list"),
        (TASK + "assertions:\n  - type: min_char\n    value: 1", 3, 'Did you mean "min_chars"'),
        (TASK + "assertions:\n  - type: bullet_count\n    minimum: 3", 4, 'unknown key "minimum"'),
        (TASK + "assertions:\n  - {type: bullet_count, min: 3, max: 2}", 3, "no answer can pass"),
        (TASK + "assertions:\n  - {type: contains_any, values: helmet}", 3, "square brackets"),
        (TASK + 'assertions:\n  - {type: forbids_regex, pattern: "\\bNCT\\b"}', 3, "control character"),
        (TASK + "assertions:\n  - {type: forbids_regex, pattern: 'NCT\\\\d{8}'}", 3, "looks for a backslash"),
        (TASK + "assertions:\n  - {type: contains_none, values: []}", 3, "Add at least one item"),
        (TASK + "assertions:\n  - {type: tool_called, name: a, min: 2, max: 1}", 3, "no agent can pass"),
        (TASK + "assertions:\n  - {type: tool_called, name: a, args: {}}", 3, 'unknown key "args"'),
        (TASK + "assertions:\n  - {type: file_contains, path: ../a, values: [x]}", 3, "out of the workspace"),
        (TASK + "assertions:\n  - {type: json_schema}", 3, 'needs "schema"'),
        (TASK + "assertions:\n  - {type: json_schema, schema: {type: objekt}}", 3, "not a JSON Schema"),
        (TASK + "assertions:\n  - {type: json_schema, schema: {requird: [a]}}", 3, 'Write "required"'),
        (
            TASK + "assertions:\n  - {type: json_schema, schema: {$ref: '#/$defs/gone'}}",
            3,
            "not a schema inside",
        ),
        (
            TASK + "assertions:\n  - {type: json_schema, schema: {items: {$ref: 'other.json'}}}",
            3,
            "Nothing is fetched",
        ),
        (TASK + "assertions:\n  - {type: min_chars, value: '{n}'}\ninputs: {n: many}", 2, "a whole number"),
        (TASK + "assertions:\n  - {type: min_chars, value: '{n}'}", 2, "a whole number"),
        (
            TASK
            + "assertions: [{type: contains_none, values: ['{a}']}]\ninputs:\n  matrix:\n  - {a: x}\n  - {label: b}",
            6,
            'has no "a"',
        ),
        (CHECKED + "turns:\n  - {say: Hi, assertion: []}", 4, 'Did you mean "assertions"'),
        (CHECKED + "turns:\n  - say: Hi\n    assertions: [{type: nope}]", 5, "no assertion named"),
        (CHECKED + "tools:\n  - {name: a}", 4, '"returns" or "cases"'),
        (CHECKED + "tools:\n  - {name: a b, returns: x}", 4, "Rename the tool"),
        (CHECKED + "tools:\n  - {name: a, returns: x}\n  - {name: a, returns: y}", 5, "two tools"),
        (
            CHECKED + "tools:\n  - {name: a, returns: x, parameters: {city: {type: string}}}",
            4,
            '"properties"',
        ),
        (CHECKED + "tools:\n  - name: a\n    cases:\n    - {when: {a: 1}}", 6, "exactly one"),
        (CHECKED + "workspace:\n  /a: gone.txt", 4, "was not found"),
        (CHECKED + "workspace:\n  ../a: ask.yaml", 4, "out of the workspace"),
        (CHECKED + "matrix_file: a.csv", 3, "belongs directly under"),
        (CHECKED + "fixtures:\n  - ../gone.txt", 4, "was not found"),
        (CHECKED + "fixtures: {inject_transcript: x}", 3, "must be a list"),
        (CHECKED + "optional_eval:\n  rubric: x\n  rubric_file: gone.txt", 5, "was not found"),
        (CHECKED + "optional_eval: {rubric: x, min_score: 7}", 3, "at most 1"),
        (CHECKED + "optional_eval: {rubric: x, min_score: .nan}", 3, "a number"),
        (CHECKED + "optional_eval: {rubric: x, threshold: 1}", 3, 'unknown key "threshold"'),
        (CHECKED + "optional_eval: {rubric: x, model: opnai/x}", 3, 'Did you mean "openai"'),
        (CHECKED + "optional_eval: be nice", 3, "must be a mapping"),
        (CHECKED + "inputs: [a]", 3, "must be a mapping"),
        (CHECKED + "inputs: {matrix: {a: b}}", 3, "must be a list"),
        (CHECKED + "inputs: {matrix: [a]}", 3, "a variant must be a mapping"),
        (CHECKED + "inputs:\n  matrix:\n  - {label: a}\n  - {label: a}", 6, "used twice"),
        (CHECKED + "inputs:\n  matrix:\n  - {fixtures: [a]}", 5, "has no effect here"),
        (CHECKED + "inputs: {execution_backend: subproces}", 3, "must be inprocess"),
        (CHECKED + "inputs: {timeout_s: 0}", 3, "more than 0"),
    ],
)
def test_errors(files, text, line, said):
    files.scenario(text=text)
    outcome = files.tackroom("validate")
    assert outcome.code == 2
    assert any(
        f"ask.yaml:{line}: " in found and said in found and "warning" not in found
        for found in outcome.err.split("\n")
    )


def test_a_default_that_hides_a_scenarios_own_text_is_pointed_out(files):
    files.write("harnesses/clerk/harness.yaml", "defaults: {expected_output: A line.}")
    files.scenario(expected_output="A table.")
    (doubt,) = load_pack(files.folder / "harnesses/clerk").problems.all
    assert not doubt.is_error and "replace this expected output" in doubt.message


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (TASK, "any answer passes"),
        (CHECKED + "inputs: {matrix: [{vehicle: a}]}", '"vehicle" never reaches the model'),
        (TASK + "assertions: [{type: contains_any, values: [1,000]}]", "read as two values"),
        (CHECKED.replace("Go.", "|\n  Go.\n  optional_eval:"), "indented into the description"),
        (CHECKED + "owner: me", 'unknown key "owner" is ignored'),
        (CHECKED + "optional_eval: {rubric: x}", "cannot fail the case"),
        (CHECKED + "inputs: {topic: boats}", "never reaches the model"),
        (CHECKED + "inputs: {description_append: }", "has no value"),
        (CHECKED + "inputs: {description: a, description_append: b}", "is ignored"),
        (CHECKED + "inputs: {bike: a, description_append: 'A {bkie}'}", "Did you mean {bike}"),
        (CHECKED + "inputs: {bike: [a], description_append: 'A {bike}'}", "has no text for it"),
        (
            CHECKED + "inputs: {description_append: '{bike}', matrix: [{bike: a}, {}]}",
            "ask[variant_2] has no text",
        ),
        (CHECKED + "inputs: {a: '{b}', b: c, description_append: '{a}'}", "values are not filled in"),
    ],
)
def test_warnings_become_errors_when_strict(files, text, said):
    files.scenario(text=text)
    outcome = files.tackroom("validate")
    assert outcome.code == 0 and said in outcome.err
    assert files.tackroom("validate", "--strict").code == 2


def test_free_keys_pass_even_when_strict(files):
    files.agent(min_vram_gb=0, verbose=True, hardware={"architecture": ["tpu"]}, mode="calm")
    inputs = {"topics": "a", "model": "b", "type": "c"}
    files.scenario(description='{topics} {model} {type} {"a": 1}', inputs=inputs, **{"x-owner": "me"})
    assert files.tackroom("validate", "--strict").code == 0


def test_all_problems_are_reported_at_once_before_any_call(project, model):
    project.scenario("a", text="assertions: [{type: nope}, {type: min_chars}]\nfixtures: [gone]")
    project.scenario("b", id="c")
    project.scenario("c")
    project.write("harnesses/clerk/harness.yaml", "defaults: [x]")
    outcome = project.run()
    assert (outcome.code, outcome.out, model.requests) == (2, "", [])
    assert "6 errors" in outcome.err and not (project.folder / "harness_runs").exists()


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"role": None}, 'needs "role"'),
        ({"modle": "x"}, 'Did you mean "model"'),
        ({"type": "opnai"}, 'Did you mean "openai"'),
        ({"type": "stt"}, "holds no conversation"),
        ({"provider_class": "a.B"}, "not supported"),
        ({"parameters": {"stream": True}}, "set by Tackroom"),
        ({"openai_base_url": "http://me:pw@box"}, "cannot hold a password"),
    ],
)
def test_catalog_errors(files, fields, said):
    files.agent(**fields)
    files.scenario()
    outcome = files.tackroom("validate")
    assert outcome.code == 2 and said in outcome.err and "clerk.yaml:" in outcome.err


def test_settings_that_a_pack_does_not_obey_are_named(files):
    files.agent(harness={"skip_live": True}, temperature=0)
    files.scenario()
    said = files.tackroom("validate").err
    assert '"skip_live" does not apply' in said and 'under "parameters"' in said


def test_a_huge_matrix_or_task_is_refused(files):
    files.scenario(text=CHECKED + "inputs: {matrix: [" + "{}," * 20_001 + "]}")
    assert "over the limit of 20,000" in files.tackroom("validate").err
    files.scenario(description="{a}" * 10_000, inputs={"a": "{topic}" * 100, "topic": "x" * 100_000})
    assert "with its inputs and fixtures" in files.tackroom("validate").err


KEYS = sorted(
    {
        *schema.ScenarioFile.model_fields,
        *schema.Variant.model_fields,
        "matrix",
        "type",
        "rubric_file",
        "values",
    }
)
VALUES = st.recursive(
    st.sampled_from([None, "", "x", "{topic}", 1, -1, True, "regex", "contains_any", ".."]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=8,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(st.sampled_from(list(schema.ScenarioFile.model_fields)), VALUES, max_size=3))
@pytest.mark.lengthy
def test_any_scenario_gives_a_task_or_an_error(files, fields):
    source = load_pack(files.scenario(**fields).parent.parent)
    assert source.problems.errors or source.pack.cases()[0].task().message
