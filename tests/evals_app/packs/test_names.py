import pytest
from django.conf import settings
from pydantic import TypeAdapter

from console.accounts.tokens import create_token
from evals_app.packs.loader import load_pack
from evals_app.packs.received import ReceivedPack
from harnesses_app.core.actor import Actor
from harnesses_app.runtime.workspace import normal_path

PERSIAN = "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645"
NAMES = {
    "persian": PERSIAN,
    "joined emoji": "\U0001f469\u200d\U0001f4bb",
    "flag of wales": "\U0001f3f4\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f",
    "recent emoji": "\U0001fae9",
    "hebrew with a mark": "\u05e9\u05dc\u05d5\u05dd\u200f1",
    "japanese with a space": "\u8fd4\u54c1\u3000\u4ea4\u63db",
}


@pytest.mark.parametrize("name", NAMES.values(), ids=NAMES)
def test_a_name_may_be_written_in_any_script(files, name):
    files.write("harnesses/clerk/rows.csv", f"label,n\n{name},1\n")
    files.scenario(name, description="{n}", tags=[name], inputs={"matrix_file": "../rows.csv"})
    source = load_pack(files.folder / "harnesses/clerk")
    assert source.problems.all == []
    assert [case.name for case in source.pack.cases()] == [f"{name}[{name}]"]
    assert TypeAdapter(ReceivedPack).validate_json(source.pack.model_dump_json()) == source.pack
    assert normal_path(f"{name}.txt") == f"/{name}.txt"
    assert create_token(Actor.operator(settings.DEFAULT_ORGANISATION_ID), name, "viewer")[0].name == name


@pytest.mark.parametrize(
    ("label", "character"),
    [("a\nb", "000A"), ("a\u200bb", "200B"), ("a\u202eb", "202E"), ("\u200d", "200D"), ("a\x1bb", "001B")],
)
def test_a_refused_character_is_named(files, label, character):
    files.scenario(inputs={"matrix": [{"label": label}]})
    (problem,) = load_pack(files.folder / "harnesses/clerk").problems.errors
    assert f"invisible character (U+{character})" in problem.message


def test_a_report_keeps_the_joiners_of_a_name(project, model):
    project.scenario(inputs={"matrix": [{"label": PERSIAN}]})
    model.agent = "no"
    assert project.run("--markdown", "report.md").code == 1
    assert f"ask[{PERSIAN}]" in (project.folder / "report.md").read_text()
