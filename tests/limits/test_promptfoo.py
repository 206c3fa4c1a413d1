"""The limits of docs/promptfoo.md."""

import json
import os

import pytest

from tests.limits.caps import MIB, Limit, cap
from tests.support.project import finish

pytestmark = pytest.mark.slow


def config(**fields):
    return json.dumps({"prompts": ["Say {{q}}"], "providers": ["openai:chat:tested"]} | fields)


def written(text):
    return lambda project: project.write("promptfooconfig.yaml", text)


def with_files(names, content, **fields):
    def write(project):
        for name in names:
            project.write(name, content())
        project.write("promptfooconfig.yaml", config(**fields))

    return write


def huge_config(project):
    os.truncate(project.write("promptfooconfig.yaml", "a"), 4096 * MIB)


def levels(first, refer, count):
    return {f"l{n}": [refer(n - 1)] * 10 if n else first for n in range(count)}


ALIASES = "\n".join(
    ["l0: &l0 [a]", *(f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 10)}]" for n in range(1, 12))]
)
REFERENCES = levels("a", lambda n: {"$ref": f"#/l{n}"}, 12)
LOOPS = "{% for a in q %}" * 10 + "{% endfor %}" * 10
EACH_TEXT = [{"vars": {"q": "file://texts/*.txt"}}]
CASES, STEPS = ("20,000 cases", "limit of 20,000"), ("2,000,000 steps", "2,000,000 steps")
LIMITS = {
    "config size": Limit("4 MiB", "limit of 4 MiB", huge_config),
    "aliases": Limit("300,000 values", "300,000 values", written(ALIASES)),
    "combinations": Limit(*CASES, written(config(tests=[{"vars": {f"v{n}": ["a", "b"] for n in range(60)}}]))),
    "scenarios": Limit(*CASES, written(config(scenarios=[{"config": [{}] * 5000, "tests": [{}] * 5000}]))),
    "rows": Limit(*CASES, with_files(["rows.csv"], lambda: "q\n" + "a\n" * 2_000_000, tests="rows.csv")),
    "arms": Limit("200 arms", "limit of 200", written(config(prompts=["a"] * 100, providers=["echo"] * 100))),
    "references": Limit(*STEPS, written(config(**REFERENCES, tests=[{"vars": {"q": {"$ref": "#/l11"}}}]))),
    "loops": Limit(*STEPS, written(config(prompts=[LOOPS], tests=[{"vars": {"q": [1] * 100}}]))),
    "reference to itself": Limit("30 levels", "limit of 30", written(config(tests=[{"vars": {"q": {"$ref": "#"}}}]))),
    "file that names itself": Limit("30 levels", "limit of 30", with_files(["a.yaml"], lambda: "[a.yaml]", tests="a.yaml")),
    "filled texts": Limit(
        "128 MiB",
        "limit of 128 MiB",
        written(config(prompts=["{{q}}" * 10_000], tests=[{"vars": {"q": "a" * MIB}}])),
    ),
    "files": Limit(
        "2,000 files", "2,000 files", with_files([f"texts/{n}.txt" for n in range(2001)], lambda: "a", tests=EACH_TEXT)
    ),
    "written": Limit(
        "16 MiB",
        "limit of 16 MiB",
        with_files([f"texts/{n}.txt" for n in range(5)], lambda: os.urandom(2 * MIB).hex(), tests=EACH_TEXT),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", LIMITS)
def test_an_import_past_a_limit_is_refused_and_writes_nothing(processes, name):
    limit = LIMITS[name]
    assert limit.is_stated_in("promptfoo.md")
    limit.exceed(processes)
    outcome = finish(cap(processes.start("import", "promptfoo", "promptfooconfig.yaml", "--out", "out")))
    assert outcome.code == 2 and limit.refusal in outcome.err, outcome.err
    assert not (processes.folder / "out").exists()
