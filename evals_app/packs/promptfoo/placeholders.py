"""From promptfoo's templates to texts with `{placeholders}`, and the inputs that fill them."""

import re
from dataclasses import dataclass, field

from evals_app.packs import schema
from evals_app.packs.promptfoo.names import UniqueNames
from evals_app.packs.promptfoo.source import Node
from evals_app.packs.promptfoo.templates import Part, Piece, Printed, parse_template, rendered
from evals_app.packs.validation import HOMES
from harnesses_app.lib.text import Json

# The input that stands for a { which would otherwise open a placeholder.
BRACE = "brace"
# The input in which code checks get the variables that no other input holds as they are.
CODE_VARIABLES = "code_vars"
_RESERVED = {*schema.Variant.model_fields, *HOMES, BRACE, CODE_VARIABLES} - {"topic"}
_OPENS_PLACEHOLDER = re.compile(r"\{(?=[^\W\d]\w{0,199}\})")


def escaped(text: str) -> str:
    """A text that stays as it is when inputs fill it."""
    return _OPENS_PLACEHOLDER.sub(f"{{{BRACE}}}", text)


class InputNames:
    """Names the input for each piece of a template. A piece has the same name in every prompt and case."""

    def __init__(self) -> None:
        self._names = UniqueNames(_RESERVED)
        self._by_piece: dict[str, str] = {}
        # Blocks are large, so each is described only once.
        self._by_block: dict[int, tuple[Piece, str]] = {}

    def new(self, wanted: str) -> str:
        name = re.sub(r"\W+", "_", wanted, flags=re.ASCII).strip("_")[:40].lstrip("0123456789") or "text"
        return self._names.take(f"{name}_text" if name in _RESERVED else name)

    def of(self, piece: Piece, at: Node) -> str:
        if id(piece) not in self._by_block:
            key = repr(piece.expression if isinstance(piece, Printed) else piece)
            if key not in self._by_piece:
                self._by_piece[key] = self.new(piece.tag)
                if not _is_variable(piece):
                    at.source.note(
                        f'{at.where}: {piece.tag} was worked out for each case, as the input "{self._by_piece[key]}".'
                    )
            self._by_block[id(piece)] = (piece, self._by_piece[key])
        return self._by_block[id(piece)][1]

    def template(self, parts: list[Part], at: Node) -> str:
        texts, literal = [], ""
        for part in parts:
            if isinstance(part, str):
                literal += part
            else:
                texts += [escaped(literal), f"{{{self.of(part, at)}}}"]
                literal = ""
        return "".join([*texts, escaped(literal)])


def _is_variable(piece: Piece) -> bool:
    return isinstance(piece, Printed) and not (piece.expression.steps or piece.expression.filters)


@dataclass
class Filler:
    """Fills templates with one case's variables, and gathers the inputs that the case then needs."""

    names: InputNames
    variables: Json
    inputs: dict[str, str] = field(default_factory=dict)

    def text(self, written: str, at: Node) -> str:
        """The text that promptfoo would make of a template."""
        return rendered(parse_template(written, at), self.variables, at)

    def template(self, written: str, at: Node) -> str:
        """The template with placeholders, which this case's inputs then fill to that same text."""
        parts = parse_template(written, at)
        self.add_inputs(parts, at)
        return self.names.template(parts, at)

    def add_inputs(self, parts: list[Part], at: Node) -> None:
        for part in parts:
            if not isinstance(part, str):
                self.set(self.names.of(part, at), rendered([part], self.variables, at), at)
                is_unset = isinstance(part, Printed) and part.expression.name not in self.variables
                if is_unset and _is_variable(part):
                    at.source.note(
                        f"{at.where}: some tests do not set {part.tag}. It is empty there, as in promptfoo."
                    )

    def set(self, name: str, text: str, at: Node) -> None:
        self.inputs[name] = text
        if "{topic}" in text and name != "topic":
            raise at.lost(f'the input "{name}" holds {{topic}}, which Tackroom would fill in. Reword it.')
