"""An agent whose prompt is filled in by each case."""

import pytest

NO_PERSONA = dict.fromkeys(("role", "goal", "backstory"))


def templated(project, user="Say {word}.", system="Be {tone}.", **fields):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    project.agent(message_templates=messages, **NO_PERSONA | fields)


def scenario(project, tone="dry", **fields):
    project.scenario(description="Task {word}", inputs={"word": "yes", "tone": tone}, **fields)


def test_the_judge_sees_the_message_that_was_sent(project, model):
    templated(project)
    scenario(project, optional_eval={"rubric": "Kind", "min_score": 0.5})
    assert project.run().code == 0
    assert (model.asked[0].system, model.asked[0].last) == ("Be dry.", "Say yes.")
    assert "Say yes." in model.judged[0].last


def test_the_description_brings_the_fixtures(project, model):
    project.write("harnesses/clerk/notes.txt", "Open on Sundays.")
    scenario(project, fixtures=["../notes.txt"], verbatim=True)
    templated(project)
    assert "would not be sent" in project.run().err
    templated(project, user="Q: {description}")
    assert project.run().code == 0 and model.asked[0].last == "Q: Task yes\n\nOpen on Sundays."


def test_an_answer_is_reused_only_for_the_same_messages(project, model):
    templated(project)
    scenario(project)
    project.run()
    for tone, calls in (("dry", 1), ("warm", 2)):
        scenario(project, tone)
        assert project.run("--reuse", "last").code == 0 and len(model.asked) == calls


def test_an_arm_with_an_unfilled_placeholder_is_refused(project, model):
    templated(project)
    scenario(project)
    templated(project, user="Say {wrod}.", name="other")
    outcome = project.tackroom("experiment", "--arm", "current", "--arm", "agent=other")
    assert outcome.code == 2 and "{wrod}" in outcome.err and not model.requests


@pytest.mark.parametrize(
    ("fields", "said"),
    [({"user": "{gone}"}, 'has no "gone"'), ({"system_prompt": "Hi."}, "no other prompt is sent")],
)
def test_mistakes_are_found_without_a_model(files, fields, said):
    templated(files, **fields)
    scenario(files)
    outcome = files.tackroom("validate")
    assert outcome.code == 2 and said in outcome.out + outcome.err


@pytest.mark.lengthy
def test_an_edited_template_is_a_regression_of_the_agent(project, model):
    model.agent = lambda request: "yes" if request.last.startswith("Say") else "no"
    project.matrix(8)
    templated(project, user="Say {n}.", system="Be dry.")
    baseline = project.run().json["run_id"]
    templated(project, user="Shout {n}.", system="Be dry.")
    assert project.tackroom("compare", "--baseline", baseline).code == 1
    explained = project.tackroom("explain", baseline, project.run().json["run_id"])
    assert "message_templates of the agent clerk" in explained.out, explained.err
