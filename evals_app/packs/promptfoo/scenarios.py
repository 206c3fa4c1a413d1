"""Putting cases together in scenarios, with what they share written once."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from evals_app.grading.assertions import with_inner
from evals_app.grading.code_checks import CODE_TYPES
from evals_app.packs.limits import MIB
from evals_app.packs.placeholders import fill, fillable_texts
from evals_app.packs.promptfoo.cases import Case
from evals_app.packs.promptfoo.names import UniqueNames, slug
from evals_app.packs.promptfoo.placeholders import BRACE, CODE_VARIABLES, InputNames
from evals_app.packs.promptfoo.values import json_of
from evals_app.packs.scenarios.written import placeholders_in
from evals_app.packs.validation import NEEDS_DECISION
from harnesses_app.lib.text import Json

# A scenario is split at these sizes, which keep its file well within the loader's limits.
_MOST_CASES = 2000
_MOST_CHARACTERS = MIB // 2


def take_shared(lists: list[list[Any]]) -> list[Any]:
    """Remove the items that all the lists have, and return them."""
    keys = [[json_of(item) for item in items] for items in lists]
    shared = set(keys[0]).intersection(*keys[1:])
    taken = {key: item for key, item in zip(keys[0], lists[0], strict=True) if key in shared}
    for items, own_keys in zip(lists, keys, strict=True):
        items[:] = [item for key, item in zip(own_keys, items, strict=True) if key not in shared]
    return list(taken.values())


class Scenarios:
    """The scenario files of these cases by name, and the assertions that belong in the manifest."""

    def __init__(self, cases: list[Case], prompt_inputs: list[str], names: InputNames) -> None:
        self._prompt_inputs, self._input_names = prompt_inputs, names
        self._rubric_inputs: dict[str, str] = {}
        groups: dict[tuple[Any, ...], list[Case]] = defaultdict(list)
        for case in cases:
            groups[_shape_of(case)].append(case)
        self.shared_assertions = take_shared([case.assertions for case in cases]) if len(groups) > 1 else []
        self.files: dict[str, Json] = {}
        file_names = UniqueNames()
        for group in groups.values():
            name = _name_of(group[0], is_one_of_several=len(groups) > 1)
            for scenario in self._scenarios(group):
                self.files[file_names.take(name)] = scenario

    def _scenarios(self, cases: list[Case]) -> Iterator[Json]:
        assertions = take_shared([case.assertions for case in cases])
        optional_eval = self._optional_eval(cases)
        rubrics = [criterion["rubric"] for criterion in optional_eval.get("criteria", {}).values()]
        layers = [self._inputs(case, self.shared_assertions + assertions, rubrics) for case in cases]
        inputs = _take_shared_inputs(layers) if len(cases) > 1 else {}
        # The agent's templates may need it even where no text of the scenario does.
        if BRACE in self._prompt_inputs or any(BRACE in layer for layer in layers):
            inputs[BRACE] = "{"
        variants = [_variant(case, layer) for case, layer in zip(cases, layers, strict=True)]
        for start, end in _file_sized(variants):
            scenario = {
                NEEDS_DECISION: _decisions(cases[start:end]),
                "description": _description([name for name in self._prompt_inputs if name != BRACE]),
                "assertions": assertions,
                "optional_eval": optional_eval,
                "inputs": inputs | {"matrix": variants[start:end]},
            }
            yield {key: value for key, value in scenario.items() if value}

    def _optional_eval(self, cases: list[Case]) -> Json:
        """A value that differs between the cases becomes an input of each."""
        criteria = {}
        for index, criterion in enumerate(cases[0].criteria):
            value = criterion.value
            if any(case.criteria[index].value != value for case in cases):
                if criterion.name not in self._rubric_inputs:
                    self._rubric_inputs[criterion.name] = self._input_names.new(criterion.name)
                name = self._rubric_inputs[criterion.name]
                for case in cases:
                    case.inputs[name] = fill(
                        case.criteria[index].value, {"topic": "", BRACE: "{"} | case.inputs
                    )
                value = f"{{{name}}}"
            criteria[criterion.name] = {"rubric": criterion.rubric(value), "min_score": criterion.min_score}
        if not criteria:
            return {}
        judge = cases[0].criteria[0].judge
        return ({"model": judge} if judge else {}) | {"criteria": criteria}

    def _inputs(self, case: Case, shared_assertions: list[Json], rubrics: list[str]) -> Json:
        """The inputs that the case's texts use. Its other variables are kept for its code checks, or for the reader."""
        assertions = shared_assertions + case.assertions
        texts = [*fillable_texts(assertions), *rubrics]
        used = [*self._prompt_inputs, *(name for text in texts for name in placeholders_in(text))]
        known = case.inputs | {BRACE: "{"}
        inputs: Json = {
            name: known.get(name, "") for name in used if name in known or name in self._prompt_inputs
        }
        if any(fields["type"] in CODE_TYPES for fields in with_inner(assertions)):
            others = {name: value for name, value in case.variables.items() if inputs.get(name, ()) != value}
            if others:
                # Tackroom would fill in {topic}, but not with its brace written as an escape.
                inputs[CODE_VARIABLES] = json_of(others).replace("{topic}", "\\u007btopic}")
        elif others := {name: value for name, value in case.variables.items() if name not in inputs}:
            held = list(inputs.values())
            if unused := {name: value for name, value in others.items() if value not in held}:
                inputs["x-vars"] = unused
        return inputs


def _shape_of(case: Case) -> tuple[Any, ...]:
    """Cases share a scenario if their criteria differ only in their values. Those that need a decision stay apart."""
    criteria = [
        # A value with {topic} in it cannot become an input.
        (
            each.name,
            each.wording,
            each.min_score,
            each.judge,
            each.value if f"{BRACE}}}topic}}" in each.value else "",
        )
        for each in case.criteria
    ]
    return case.group, bool(case.lost), *criteria


def _name_of(case: Case, *, is_one_of_several: bool) -> str:
    name = slug(case.group) or "tests"
    if case.lost:
        return f"{name}_undecided"
    return f"{name}_judged" if case.criteria and is_one_of_several else name


def _description(prompt_inputs: list[str]) -> str:
    """The agent's templates are what is sent, so this only shows what sets a case apart."""
    if len(prompt_inputs) == 1:
        return f"{{{prompt_inputs[0]}}}"
    return (
        "\n".join(f"{name}: {{{name}}}" for name in prompt_inputs)
        or "The agent's prompt, which has no inputs."
    )


def _take_shared_inputs(layers: list[Json]) -> Json:
    shared = {
        name: value
        for name, value in layers[0].items()
        if all(each.get(name, ()) == value for each in layers)
    }
    for layer in layers:
        for name in shared:
            del layer[name]
    return shared


def _variant(case: Case, inputs: Json) -> Json:
    variant = {"label": case.label} | {name: value for name, value in inputs.items() if name != BRACE}
    if case.assertions:
        variant["assertions"] = case.assertions
    if case.metadata:
        variant["x-metadata"] = case.metadata
    return variant


def _file_sized(variants: list[Json]) -> Iterator[tuple[int, int]]:
    start = size = 0
    for index, variant in enumerate(variants):
        own_size = len(json_of(variant))
        if index > start and (index - start >= _MOST_CASES or size + own_size > _MOST_CHARACTERS):
            yield start, index
            start, size = index, 0
        size += own_size
    yield start, len(variants)


def _decisions(cases: list[Case]) -> list[str]:
    labels: dict[str, list[str]] = defaultdict(list)
    for case in cases:
        for text in case.lost:
            labels[text].append(case.label)
    decisions = []
    for text, (first, *others) in labels.items():
        affected = f"{first} and {len(others):,} more" if others else first
        decisions.append(f"{text} It concerns {affected}.")
    return decisions
