import codecs
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from evals_app.grading.scalars import typed
from evals_app.packs.problems import Problems
from evals_app.packs.yaml_text.reader import parse_yaml, read_yaml
from harnesses_app.lib.yaml_dumping import to_yaml


def parse(text):
    problems = Problems()
    document = parse_yaml(text, Path("a.yaml"), problems)
    return document and document.data, "\n".join(map(str, problems.all))


def test_scalars_keep_their_source_text():
    assert parse("[no, on, 1.10, 010, 12:30, 2026-01-02, ~, '~']")[0] == [
        "no",
        "on",
        "1.10",
        "010",
        "12:30",
        "2026-01-02",
        None,
        "~",
    ]


def test_free_form_data_is_typed_as_json_would():
    assert typed(parse("[0.2, .5, 3, true, no, '3', 010]")[0]) == [0.2, 0.5, 3, True, "no", "3", "010"]


def test_anchors_and_merges():
    assert parse("a: &a {x: p, y: q}\nb: {y: r, <<: *a}\n---\n")[0]["b"] == {"x": "p", "y": "r"}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: 1\nb: 2\na: 3", 'a.yaml:3: "a" is already set on line 1'),
        ("a: see #4", 'a.yaml:1: warning: "#4" is read as a comment'),
        ('a: "\\d"', "single quotes"),
        ("a:\n\tb: 1", "a.yaml:2: invalid YAML"),
        ("a:\n\u00a0\u00a0b: 1", "no-break spaces"),
        ("a: 1\nb:\u00a02\nc: 3", "a.yaml:2: invalid YAML: this line has no-break spaces"),
        ("```yaml\na: 1\n```", "Markdown code fence"),
        ("a: ‘yes’", "curly quotes"),
        ("a: 1\n---\nb: 2", "a.yaml:3: a second YAML document"),
        ("a: !!python/object/apply:os.getcwd []", "is not allowed"),
        ("a: &a [*a]", "no finished anchor"),
        ("é: 1\nb: \x07", "a.yaml:2: YAML does not allow the character U+0007"),
        pytest.param(BOMB, "aliases expanded", id="bomb"),
        pytest.param(
            "a: &a " + "x" * 100_000 + "\nb: [" + "*a," * 1000 + "]", "aliases expanded", id="long text"
        ),
        pytest.param("[" * 100_000, "nests deeper", id="deep"),
        pytest.param(CHAIN, "nests deeper", id="deep by alias"),
    ],
)
def test_mistakes_are_located_and_explained(text, said):
    assert said in parse(text)[1]


@pytest.mark.parametrize(
    "raw",
    [
        codecs.BOM_UTF8 + "a: |\r\n  Łódź ”\r\n".encode(),
        "a: |\n  Łódź ”\n".encode("utf-16"),
        codecs.BOM_UTF16_BE + "a: |\r  Łódź ”\r".encode("utf-16-be"),
    ],
)
def test_files_as_windows_saves_them(tmp_path, raw):
    (path := tmp_path / "a.yaml").write_bytes(raw)
    document = read_yaml(path, Problems())
    assert document.data == {"a": "Łódź ”\n"} and not document.problems.all


def test_windows_1252_is_read_with_a_warning(tmp_path):
    (path := tmp_path / "a.yaml").write_bytes("a: café ”".encode("cp1252"))
    document = read_yaml(path, Problems())
    assert document.data == {"a": "café ”"} and "Windows-1252" in str(document.problems.all[0])


words = st.text(st.characters(min_codepoint=32, max_codepoint=0x24F, exclude_categories=["Cc", "Zs"]))
keys = words.filter(lambda key: key != "<<")
trees = st.recursive(
    words | st.none(), lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=12
)


@given(trees, st.booleans())
@pytest.mark.lengthy
def test_what_pyyaml_writes_is_read_back(tree, flow):
    assert parse(yaml.safe_dump(tree, default_flow_style=flow, allow_unicode=True))[0] == tree


@given(
    st.lists(
        st.sampled_from(
            [*"[]{}:,-?|>'\"#\n\t ", "a", "&a ", "*a", "<<: ", "---\n", "!x ", ": ", "\u2028", "\x85"]
        )
    )
)
def test_any_text_gives_data_or_a_problem(pieces):
    problems = Problems()
    assert parse_yaml("".join(pieces), Path("a.yaml"), problems) or problems.errors


@pytest.mark.parametrize(
    "text",
    [
        "3",
        "1e5",
        "-.5",
        "tRue",
        "no",
        "~",
        "",
        "\u201cHello\u201d",
        "\u201ca\nb\u201d",
        "a\u2028b",
        " a \nb ",
        "a #b",
    ],
)
def test_text_that_tackroom_writes_is_read_back_as_that_text(text):
    data, problems = parse(to_yaml({"value": text, "values": [text]}))
    assert (typed(data), problems) == ({"value": text, "values": [text]}, "")
