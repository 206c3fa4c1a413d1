"""An agent's `message_templates`: a prompt that each case's inputs fill, and that is sent in place of the description."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from evals_app.packs.limits import MAX_TASK_CHARACTERS
from evals_app.packs.pack import Case, Task
from evals_app.packs.placeholders import fill
from evals_app.packs.scenarios.inputs import filled_length
from evals_app.packs.scenarios.written import placeholders_in
from harnesses_app.runtime.layers import MessageTemplate

# In a template, this stands for the scenario's description with its fixtures.
DESCRIPTION = "description"


def templated_task(templates: Sequence[MessageTemplate], case: Case) -> Task:
    """The case's task, with the templates' last message as its description and their others before its history."""
    task = case.task()
    if not templates:
        return task
    inputs = case.inputs | {DESCRIPTION: task.description}
    *earlier, last = (each for each in templates if each.role != "system")
    history = [{"role": each.role, "content": fill(each.content, inputs)} for each in earlier]
    return replace(
        task, description=fill(last.content, inputs), history=(*history, *task.history), is_verbatim=True
    )


def templated_system_prompt(templates: Sequence[MessageTemplate], case: Case) -> str | None:
    if not templates or templates[0].role != "system":
        return None
    return fill(templates[0].content, case.inputs | {DESCRIPTION: case.task().description})


def template_fault(templates: Sequence[MessageTemplate], cases: Iterable[Case]) -> str | None:
    """Why one of these cases cannot be sent through the templates, or None if all can."""
    if not templates:
        return None
    texts = [each.content for each in templates]
    names = {name for text in texts for name in placeholders_in(text) if name.isidentifier()}
    for case in cases:
        inputs = case.inputs
        if missing := names - inputs.keys() - {DESCRIPTION}:
            name = min(missing)
            return f'"message_templates" has {{{name}}}, but {case.name} has no "{name}" as text. Set it among its inputs.'
        if DESCRIPTION in names:
            inputs[DESCRIPTION] = case.task().description
        elif len(case.fixtures) > len(case.image_keys):
            return f'the fixtures of {case.name} would not be sent. Write {{{DESCRIPTION}}} in "message_templates".'
        if filled_length(texts, inputs, {}) > MAX_TASK_CHARACTERS:
            return f"with the inputs of {case.name}, the messages are over the limit of {MAX_TASK_CHARACTERS:,} characters."
    return None
