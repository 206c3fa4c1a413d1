"""The parts of a scenario as they were written, before validation has said whether they are right."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from evals_app.packs.placeholders import FILLED_SETTINGS, JSON_VALUE_TYPES, PLACEHOLDER
from evals_app.packs.yaml_text.reader import Location
from harnesses_app.lib.text import strings_in

MATRIX: Location = ("inputs", "matrix")
OPTIONAL_EVAL: Location = ("optional_eval",)
# The key under which the loader keeps the text of a `rubric_file`. Validation passes over keys that start so.
RUBRIC_FILE_TEXT = "x-rubric-file-text"
_TEXT_KEYS = ("description", "expected_output", "description_append", "expected_output_append", "say")
_TEMPLATE_KEYS = frozenset((*_TEXT_KEYS, "assertions"))


class Template(NamedTuple):
    """A text that inputs fill."""

    location: Location
    text: str
    # Whether it is the `value` of a json_match, or a text inside that.
    is_in_json_value: bool = False

    @property
    def key(self) -> str | int:
        """The key that the text stands under, such as `description` or `values`."""
        return self.location[-1]

    @property
    def is_in_assertion(self) -> bool:
        return "assertions" in self.location


@lru_cache(maxsize=256)
def placeholders_in(text: str) -> Counter[str]:
    return Counter(PLACEHOLDER.findall(text))


def _part(data: Any, key: str, kind: type) -> Any:
    """The value under `key` if it is of type `kind`, and otherwise an empty value of that type."""
    return data[key] if isinstance(data, dict) and isinstance(data.get(key), kind) else kind()


def written_matrix(data: Any) -> list[Any]:
    return list(_part(_part(data, "inputs", dict), "matrix", list))


def written_turns(data: Any) -> list[Any]:
    return list(_part(data, "turns", list))


def input_layers(data: Any) -> Iterator[tuple[Location, dict[str, Any]]]:
    """A scenario's own inputs and then each of its variants, with their locations."""
    yield ("inputs",), _part(data, "inputs", dict)
    for index, variant in enumerate(written_matrix(data)):
        if isinstance(variant, dict):
            yield (*MATRIX, index), variant


def placeholders_of(data: Any) -> set[str]:
    """The names of the placeholders in all the texts of a scenario that inputs fill."""
    return {name for template in templates_of(data) for name in placeholders_in(template.text)}


def templates_of(data: Any) -> Iterator[Template]:
    """All the texts of a scenario, or of a manifest's defaults, that inputs fill."""
    yield from _templates_of_layer((), data)
    yield from _templates_of_layer(("inputs",), _part(data, "inputs", dict))
    for index, variant in enumerate(written_matrix(data)):
        # A matrix may have thousands of variants, and few of them have templates of their own.
        if isinstance(variant, dict) and not _TEMPLATE_KEYS.isdisjoint(variant):
            yield from _templates_of_layer((*MATRIX, index), variant)
    for index, turn in enumerate(written_turns(data)):
        yield from _templates_of_layer(("turns", index), {"say": turn} if isinstance(turn, str) else turn)
    for index, tool in enumerate(_part(data, "tools", list)):
        yield from _templates_under(("tools", index), tool, ("returns",))
        for number, case in enumerate(_part(tool, "cases", list)):
            yield from _templates_under(("tools", index, "cases", number), case, ("when", "returns", "error"))
    yield from _templates_under((), data, ("fixtures",))
    yield from _templates_under(("user",), _part(data, "user", dict), ("instructions",))
    yield from judge_templates(data)


def rubric_sections(data: Any) -> Iterator[tuple[Location, dict[str, Any]]]:
    """A scenario's `optional_eval` and each of its criteria, with their locations."""
    optional_eval = _part(data, "optional_eval", dict)
    yield OPTIONAL_EVAL, optional_eval
    for name, criterion in _part(optional_eval, "criteria", dict).items():
        if isinstance(criterion, dict):
            yield (*OPTIONAL_EVAL, "criteria", name), criterion


def judge_templates(data: Any) -> Iterator[Template]:
    """The rubrics and the reference of a scenario."""
    for where, section in rubric_sections(data):
        yield from _templates_under(where, section, ("rubric", "reference"))
        if section.get(RUBRIC_FILE_TEXT):
            yield Template((*where, "rubric_file"), section[RUBRIC_FILE_TEXT])


def _templates_of_layer(where: Location, layer: Any) -> Iterator[Template]:
    if not isinstance(layer, dict):
        return
    for key in _TEXT_KEYS:
        if isinstance(layer.get(key), str):
            yield Template((*where, key), layer[key])
    for index, assertion in enumerate(_part(layer, "assertions", list)):
        has_json_value = _part(assertion, "type", str).strip().lower() in JSON_VALUE_TYPES
        for template in _templates_under((*where, "assertions", index), assertion, FILLED_SETTINGS):
            yield template._replace(is_in_json_value=True) if has_json_value else template
        yield from _templates_of_layer(
            (*where, "assertions", index), {"assertions": _part(assertion, "assertions", list)}
        )


def _templates_under(where: Location, section: Any, keys: tuple[str, ...]) -> Iterator[Template]:
    if isinstance(section, dict):
        for key in keys:
            yield from (Template((*where, key), text) for text in strings_in(section.get(key)))
