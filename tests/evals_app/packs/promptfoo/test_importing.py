"""What an import lists, refuses and leaves alone."""

import json
import os
from pathlib import Path

import pytest
import yaml

from evals_app.packs.loader import load_pack

CHECK = {"type": "contains", "value": "yes"}
SECRET = "sk-proj-0123456789abcdef"


def a_test(**fields):
    return {"tests": [{"vars": {"q": "Why?"}, "assert": [CHECK]} | fields]}


def checking(**fields):
    return a_test(**{"assert": [CHECK, CHECK | fields]})


def provider(name="openai:chat:tested", **fields):
    return {"providers": [{"id": name} | fields]}


def run_import(files, out="out", **fields):
    config = {"description": "Shop", "prompts": ["Say {{q}}"]} | provider() | a_test() | fields
    files.write("promptfooconfig.yaml", json.dumps(config, indent=1))
    return files.tackroom("import", "promptfoo", "promptfooconfig.yaml", "--out", out)


def written_text():
    return "\n".join(path.read_text() for path in sorted(Path("out").rglob("*")) if path.is_file())


LOSSES = {
    "check bleu": checking(type="bleu"),
    'has "transform"': checking(transform="output.trim()"),
    'has "contextTransform"': checking(type="context-recall", contextTransform="output"),
    "is empty, or is not text": checking(value="{{unset}}"),
    "not a valid regular expression": checking(type="regex", value="(?i)yes"),
    'format "uri" is not checked': checking(type="is-json", value={"format": "uri"}),
    "reads context.providerResponse": checking(type="javascript", value="context.providerResponse.cost < 1"),
    "is not valid Python": checking(type="python", value="def"),
    "is not a .js file": checking(type="javascript", value="file://promptfooconfig.yaml"),
    'needs the variable "context"': checking(type="context-faithfulness"),
    '"rubricPrompt" changes': checking(type="llm-rubric", rubricPrompt="Grade it."),
    "this judge has no counterpart": checking(type="llm-rubric", provider="bedrock:x"),
    "embedding model that has no": checking(type="similar", provider="cohere:embedding:x"),
    "weighted mean": a_test(threshold=0.5, **{"assert": [CHECK] * 3}),
    "weighted mean of": a_test(threshold=0.9, **{"assert": [{"type": "llm-rubric", "value": "Kind"}]}),
    'option "transform"': {"defaultTest": {"options": {"transform": "output.trim()"}}},
    'option "temperature"': a_test(options={"temperature": 1}),
    'test\'s "asserts"': a_test(asserts=[CHECK]),
    'test\'s "providerOutput"': a_test(providerOutput="yes"),
    'indented under "vars"': a_test(vars={"q": "Why?", "assert": [CHECK]}),
    "as a template": a_test(vars={"q": "{{ 1 + 1 }}"}),
    "[object Object]": a_test(vars={"q": {"a": 1}}),
    "holds {topic}": a_test(vars={"q": "a {topic}"}),
    "is not a file of text": a_test(vars={"q": "file://cat.png"}),
    '"gone.txt" was not found': a_test(vars={"q": "file://gone.txt"}),
    '"gone.csv" was not found': {"tests": [*a_test()["tests"], "file://gone.csv"]},
    "fetches nothing": {"tests": "https://127.0.0.1:1/tests.csv"},
    'the filter "title"': {"prompts": ["{{ q | title }}"]},
    "is not a tag that": {"prompts": ["Fine {{q}}", "{% include 'other' %}"]},
    "not closed on its line": {"prompts": ["{{ q\n}}"]},
    "reads the environment": {"prompts": ["{{ env.HOME }}"]},
    "must end with the user's": {"prompts": ['[{"role": "system", "content": "{{q}}"}]']},
    "as a list of messages once": {"prompts": ["{{q}}"]} | a_test(vars={"q": '[{"role": "user"}]'}),
    'provider "echo"': {"providers": ["openai:chat:tested", "echo"]},
    'provider\'s "transform"': provider(transform="output.trim()"),
    '"tools" was not carried': provider(config={"tools": []}),
    "without spaces": provider(config={"response_format": {"type": "json_schema"}}) | checking(value='": 1'),
    '"extensions" has no': {"extensions": ["file://hooks.js:hook"]},
    "variable OPENAI_BASE_URL": {"env": {"OPENAI_BASE_URL": "http://127.0.0.1:1"}},
}


@pytest.mark.parametrize("said", LOSSES)
def test_whatever_is_lost_is_listed_and_stops_a_run(project, model, monkeypatch, said):
    outcome = run_import(project, **LOSSES[said])
    assert outcome.code == 1 and said in outcome.out, outcome.out + outcome.err
    assert all(
        "needs a decision: promptfooconfig.yaml:" in line
        for line in outcome.out.split("\n  ")
        if "out/" in line
    )
    monkeypatch.chdir("out")
    ran = project.tackroom("run")
    assert ran.code == 2 and said in ran.err and not model.requests


def test_a_decision_names_both_lines_and_deleting_it_lets_the_pack_run(project, model, monkeypatch):
    run_import(project, tests=[*a_test()["tests"], *checking(type="bleu")["tests"]])
    line = Path("promptfooconfig.yaml").read_text().split('"bleu"')[0].count("\n")
    monkeypatch.chdir("out")
    checked = project.tackroom("validate")
    assert checked.code == 2
    assert (
        f"tests_undecided.yaml:2: needs a decision: promptfooconfig.yaml:{line}: the check bleu"
        in checked.out + checked.err
    )
    scenario = Path("harnesses/shop/scenarios/tests_undecided.yaml")
    scenario.write_text(scenario.read_text().split("\n", 2)[2])
    assert project.run().endings == [("pass", None)] * 2


def test_a_test_that_cannot_fail_stays_marked(project, monkeypatch):
    assert "Any answer passes 1 case" in run_import(project, **a_test(threshold=0)).out
    monkeypatch.chdir("out")
    assert "any answer passes" in project.tackroom("run").err


def test_no_code_is_run(files):
    python, javascript = "open('ran', 'w')", "require('fs').writeFileSync('ran', '')"
    files.write("code.py", python)
    files.write("code.js", javascript)
    checks = [{"type": "python", "value": value} for value in (python, "file://code.py")]
    checks += [{"type": "javascript", "value": value} for value in (javascript, "file://code.js")]
    outcome = run_import(
        files,
        prompts=[
            "file://code.py:make",
            "exec:touch ran",
            "{{ range.constructor('x')() }}",
            "{{ q.__class__ }}!",
        ],
        providers=["file://code.js", "exec:touch ran"],
        tests=["file://code.py", {"vars": {"q": "file://code.js"}, "assert": checks}],
    )
    assert outcome.code == 1 and not list(Path().rglob("ran"))
    assert "<class" not in written_text()


def test_no_key_and_no_hidden_or_outside_file_is_written(files, tmp_path):
    os.environ["SHOP_TOKEN"] = SECRET + "-environment"
    files.write(".env", SECRET + "-hidden")
    (tmp_path / "outside.txt").write_text(SECRET + "-outside")
    Path("link.txt").symlink_to(tmp_path / "outside.txt")
    names = (".env", "../outside.txt", "link.txt", "l*.txt", "/proc/self/environ")
    outcome = run_import(
        files,
        env={"OPENAI_API_KEY": SECRET + "-env"},
        providers=[
            {
                "id": "openai:chat:a",
                "config": {"apiKey": "sk-in-the-config", "headers": {"Authorization": SECRET}},
            },
            {"id": "openai:chat:b", "config": {"apiBaseUrl": f"https://me:{SECRET}@example.test/v1"}},
            f"https://example.test/?key={SECRET}",
        ],
        tests=[
            {"vars": {"q": [*(f"file://{name}" for name in names), "{{env.SHOP_TOKEN}}", "sk-in-the-config"]}}
        ],
    )
    everything = outcome.out + written_text()
    assert outcome.code == 1 and SECRET not in everything
    assert "sk-in-the-config" not in everything and "sk_in_the_config" not in everything


def test_nothing_is_overwritten(files):
    files.write("out/notes.txt", "mine")
    assert run_import(files).code == 0
    before = written_text()
    again = run_import(files, **checking(value="no"))
    assert again.code == 2 and "already exists" in again.err
    assert written_text() == before and "mine" in before


def test_a_write_that_fails_half_way_leaves_nothing(files):
    files.write("out/harnesses", "a file")
    outcome = run_import(files)
    assert outcome.code == 2 and "cannot be written" in outcome.err
    assert [path.name for path in Path("out").iterdir()] == ["harnesses"]


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("q;__expected\na;b", "rows.csv:1: the columns are not separated by commas"),
        ("q,__expected\na,b,c", "rows.csv:2: this row has 3 cells"),
        ('q,__expected\n"a,b\nc,d', 'rows.csv:2: a cell that starts with "'),
        ("q,q\na,b", "a name of its own"),
    ],
)
def test_a_broken_table_writes_nothing(files, table, said):
    files.write("rows.csv", table)
    outcome = run_import(files, tests="file://rows.csv")
    assert outcome.code == 2 and said in outcome.err and not Path("out").exists()


def test_what_cases_share_is_written_once(files):
    tests = [
        {
            "vars": {"q": q, "shop": "Ada's", "answer": q[0]},
            "assert": [{"type": "llm-rubric", "value": f"Is {q}", "metric": "tone"}],
        }
        for q in ("kind", "brief")
    ]
    default = {"assert": [{"type": "icontains", "value": "{{answer}}"}]}
    assert run_import(files, prompts=["{{shop}}: {{q}}"], tests=tests, defaultTest=default).code == 0
    assert yaml.safe_load(Path("out/harnesses/shop/scenarios/tests.yaml").read_text()) == {
        "description": "shop: {shop}\nq: {q}",
        "assertions": [{"type": "contains_all", "values": ["{answer}"], "exact": True}],
        "optional_eval": {"criteria": {"tone": {"rubric": "{tone}", "min_score": 0.7}}},
        "inputs": {
            "shop": "Ada's",
            "matrix": [
                {"label": "kind_ada_s_k", "q": "kind", "answer": "k", "tone": "Is kind"},
                {"label": "brief_ada_s_b", "q": "brief", "answer": "b", "tone": "Is brief"},
            ],
        },
    }
    assert not load_pack(Path("out/harnesses/shop")).problems.all
