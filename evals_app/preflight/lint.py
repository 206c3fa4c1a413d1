"""What only `validate` looks for: checks that are too weak, or that do not suit the agent."""

import asyncio

from evals_app.grading.assertions import build_assertions
from evals_app.grading.useless_answers import REFUSAL, useless_passes
from evals_app.packs.loader import PackSource
from evals_app.packs.pack import Case
from evals_app.packs.placeholders import fill
from evals_app.preflight.agent_fit import doubts_about
from evals_app.preflight.plan import harness_of
from evals_app.preflight.selection import Subject
from harnesses_app.definitions.built_ins import BUILT_INS, DEFAULT_HARNESS
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.layers import Layer
from harnesses_app.runtime.merge import merge
from harnesses_app.runtime.workspace import normal_path

CASES_TRIED = 100
REFUSAL_TAG = "refusal"


def review(source: PackSource, subject: Subject, registry: Registry | None) -> None:
    """Add warnings about the pack's scenarios to the pack's own list of problems."""
    harness = harness_of(registry.org_id, subject) if registry else _built_in(subject)
    setup = merge([*harness, subject.agent.layer])
    for scenario in source.pack.scenarios:
        document = source.documents[scenario.id]
        for key, doubt in doubts_about(scenario, setup):
            document.warning((key,), doubt if doubt.endswith("?") else f"{doubt}.")
        # A judge would see through these answers, and a case with no checks has its own warning.
        if scenario.rubric and scenario.rubric.can_fail:
            continue
        cases = source.pack.cases_of(scenario)[:CASES_TRIED]
        if warning := asyncio.run(first_weakness(cases)):
            document.warning(("assertions",), warning)


async def first_weakness(cases: list[Case]) -> str | None:
    for case in cases:
        if case.has_assertions and (warning := await _weakness(case)):
            return warning
    return None


def _built_in(subject: Subject) -> list[Layer]:
    name = (subject.pack.harness_name or subject.agent.harness_name or "base").partition("@")[0]
    return [
        Layer(kind="harness", capabilities=BUILT_INS.get(name, BUILT_INS[DEFAULT_HARNESS])["capabilities"])
    ]


async def _weakness(case: Case) -> str | None:
    """A warning, if a useless answer would pass the case."""
    task, inputs = case.task(), case.inputs
    # Without fixtures: the answer is often meant to be found in them.
    echo = "\n\n".join(fill(text, inputs) for part in case.templates(inputs) for text in part)
    files = {
        normal_path(file.path): case.pack.texts[file.key] for file in task.workspace if not file.is_binary
    }
    kinds = await useless_passes(
        build_assertions(case.assertions),
        echo,
        [task.message, *task.turns],
        files,
        state=case.pack.texts.get(task.state_key or ""),
    )
    if REFUSAL_TAG in case.scenario.tags:
        kinds = [kind for kind in kinds if kind != REFUSAL]
    if not kinds:
        return None
    advice = (
        f'If refusing is right, add the tag "{REFUSAL_TAG}".'
        if kinds == [REFUSAL]
        else "Add a check that only a real answer meets."
    )
    return f"{case.name} would pass with a useless answer: {', or '.join(kinds)}. {advice}"
