"""A catalog entry's system_prompt and system_prompt_file."""

import pytest

from evals_app.management.remote import _submission
from evals_app.packs.discovery import Sources, discover

PROMPT = "  Talk about {topic}, in <agent> tags.\n\nBe brief.\n"
NO_PERSONA = {"role": None, "goal": None, "backstory": None}


@pytest.fixture
def prompted(project):
    def define(prompt=PROMPT, **fields):
        project.write("prompts/clerk.md", prompt.encode())
        project.agent(**NO_PERSONA, system_prompt_file="../prompts/clerk.md", **fields)
        project.scenario()

    return define


def test_the_system_message_is_exactly_the_text(project, prompted, model):
    prompted()
    assert project.run("--strict").code == 0
    project.agent(**NO_PERSONA, system_prompt=PROMPT, capabilities=["session_file_system"])
    assert '"session_file_system" are not sent' in project.run().err
    assert [request.system for request in model.requests] == [PROMPT, PROMPT]


@pytest.mark.parametrize("named_by", ["flag", "manifest", "entry"])
def test_a_named_harness_adds_its_prompt(project, prompted, model, named_by):
    prompted(harness_name="base" if named_by == "entry" else None)
    if named_by == "manifest":
        project.write("harnesses/clerk/harness.yaml", {"defaults": {"harness_name": "base"}})
    project.run(*(["--harness", "base"] if named_by == "flag" else []))
    (request,) = model.requests
    assert "You are a helpful assistant." in request.system and "{topic}" in request.system


def test_workers_send_it_for_stored_and_submitted_agents(api, project, prompted, model):
    prompted()
    api.sync()
    api.finish(api.run())
    prompted("Edited.\n")
    library = discover(Sources())
    submission = _submission(library, library.packs[0])
    api.finish(api.run(pack=None, submissions=[submission]))
    assert [request.system for request in model.requests] == [PROMPT, "Edited.\n"]
    submission["agent"] = {"id": "clerk", "model": "tested", "system_prompt_file": "prompts/clerk.md"}
    assert "reads no file" in str(api.expect(400, "POST", "/runs", {"submissions": [submission]}))


@pytest.mark.lengthy
def test_explain_names_a_paragraph(project, prompted, model):
    model.agent = lambda request: "no" if "rhyme" in request.system or "<harness" in request.system else "yes"
    prompted()
    good = project.run("--repeat", 3).json["run_id"]
    prompted(f"{PROMPT}\nAlways rhyme.\n\nBe kind.\n")
    bad = project.run("--repeat", 3).json["run_id"]
    causes = project.tackroom("explain", good, bad, "--json").json["causes"]
    assert [(cause["kind"], cause["text"]) for cause in causes] == [("prompt", "Always rhyme.")]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"system_prompt_file": "gone.md"}, 'clerk.yaml:4: "gone.md" was not found'),
        ({"system_prompt_file": "../empty.md"}, "is empty"),
        ({"system_prompt_file": "."}, "not a file"),
        ({"system_prompt": " "}, "is blank"),
        ({"system_prompt": "a", "system_prompt_file": "b"}, "Remove one"),
        ({"role": "Clerk"}, 'clerk.yaml:1: a catalog entry needs "goal" and "backstory"'),
    ],
)
def test_a_prompt_that_cannot_be_used_is_refused(project, fields, said):
    project.write("empty.md", "")
    project.agent(**NO_PERSONA | fields)
    project.scenario()
    checked = project.tackroom("validate")
    assert checked.code == 2 and said in checked.err
