"""What differs between two snapshots' layers and models, as changes that can be applied one by one."""

import re
from collections.abc import Callable, Collection, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, TypeVar

from evals_app.runs.changes.diffs import Diff, as_text
from evals_app.trials.snapshot import Snapshot
from harnesses_app.runtime.layers import CapabilityUse, Layer

Item = TypeVar("Item")
# A catalog agent's role and goal are two lines of one paragraph, but two fields of its entry.
_BREAK = re.compile(r"(\n[ \t]*\n\s*|\n(?=Your goal: ))")
_CATALOG_FIELD = re.compile("Your (role|goal): ")
_FIELDS = (
    "name",
    "max_iterations",
    "parallel_tool_calls",
    "network_access",
    "initial_files",
    "tools",
    "is_prompt_literal",
    "is_prompt_alone",
    "message_templates",
)
# Picks, from the set of changes that are applied, one part of the mixture.
Choice = Callable[[Collection[int]], Any]


class _Choices:
    """Lists the changes that it finds, and gives for each a function that picks its old or new value."""

    def __init__(self) -> None:
        self.changes: list[Diff] = []

    def choice(
        self, kind: str, where: str, before: Any, after: Any, show: Callable[..., str] | None = None
    ) -> Choice:
        """Lists the change, if there is one. None stands for absent."""
        texts = [None if value is None else (show or as_text)(value) for value in (before, after)]
        if texts[0] == texts[1]:
            return lambda applied: after
        self.changes.append(Diff(kind, where, *texts))
        index = len(self.changes) - 1
        return lambda applied: after if index in applied else before

    def layer_choices(self, before: Sequence[Layer], after: Sequence[Layer]) -> list[Choice]:
        pairs = _aligned(before, after, lambda layer: layer.name, lambda *_: True)
        return [self._layer(*pair) for pair in pairs]

    def _layer(self, before: Layer | None, after: Layer | None) -> Choice:
        either = after or before
        assert either is not None
        before, after = (layer or Layer(kind=either.kind, name=either.name) for layer in (before, after))
        where = f"the {either.kind} {either.name}"
        uses = [
            self.choice("capability", where, *pair, show=_capability_text)
            for pair in _aligned(
                before.capabilities, after.capabilities, lambda use: use.ref, lambda *_: False
            )
        ]
        fields = {
            name: self.choice(
                f"{either.kind}_field",
                f"{name} of {where}",
                *(_none_if_empty(getattr(each, name)) for each in (before, after)),
            )
            for name in _FIELDS
        }
        prompt = self._prompt(where, before.system_prompt, after.system_prompt)

        def pick(applied: Collection[int]) -> Layer:
            chosen = {name: value for name, field in fields.items() if (value := field(applied)) is not None}
            capabilities = [use for choose in uses if (use := choose(applied))]
            return Layer(kind=either.kind, system_prompt=prompt(applied), capabilities=capabilities, **chosen)

        return pick

    def _prompt(self, where: str, before: str, after: str) -> Choice:
        first, paragraphs = len(self.changes), []
        for old, new in _aligned(_paragraphs(before), _paragraphs(after), lambda each: each[1], _are_alike):
            field = (
                _CATALOG_FIELD.match((new or old or ("", ""))[1]) if where.startswith("the agent") else None
            )
            kind, place = ("agent_field", f"{field[1]} of {where}") if field else ("prompt", where)
            paragraphs.append(self.choice(kind, place, old, new, show=lambda each: each[1]))
        own = set(range(first, len(self.changes)))
        if not own:
            return self.choice("prompt", f"the spacing of {where}", before, after)

        def pick(applied: Collection[int]) -> str:
            if own.isdisjoint(applied) or own.issubset(applied):
                return before if own.isdisjoint(applied) else after
            return "".join("".join(each) for choose in paragraphs if (each := choose(applied))).strip("\n")

        return pick


def layer_diffs(before: Sequence[Layer], after: Sequence[Layer]) -> list[Diff]:
    choices = _Choices()
    choices.layer_choices(before, after)
    return choices.changes


class Mixtures(_Choices):
    """With no change applied, a mixture sends what `good` sent. With all, what `bad` sent."""

    def __init__(self, good: Snapshot, bad: Snapshot) -> None:
        super().__init__()
        self._bad = bad
        self._whole_agent: Choice | None = None
        if good.layers[-1].name != bad.layers[-1].name and (good.model.external or bad.model.external):
            # An own agent is code that no snapshot holds, so no part of it can be mixed with another agent.
            self._whole_agent = self.choice(
                "model", "the agent", good, bad, lambda each: each.layers[-1].name
            )
            return
        before, after = good.model, bad.model
        self._model = self.choice("model", "the model", before, after, show=_model_text)
        self._parameters = {
            name: self.choice(
                "parameter",
                name,
                before.parameters.get(name),
                after.parameters.get(name),
                lambda v, n=name: f"{n}={as_text(v)}",
            )
            for name in before.parameters | after.parameters
        }
        self._layers = self.layer_choices(good.layers[:-1], bad.layers[:-1])
        self._layers.append(self._layer(good.layers[-1], bad.layers[-1]))

    def mixture(self, applied: Collection[int]) -> Snapshot:
        if self._whole_agent:
            chosen = self._whole_agent(applied)
            return self._bad.model_copy(
                update={name: getattr(chosen, name) for name in ("model", "layers", "default_backend")}
            )
        parameters = {
            name: value for name, pick in self._parameters.items() if (value := pick(applied)) is not None
        }
        model = self._model(applied).model_copy(update={"parameters": parameters})
        return self._bad.model_copy(
            update={"model": model, "layers": [pick(applied) for pick in self._layers]}
        )


def _paragraphs(prompt: str) -> list[tuple[str, str]]:
    """Each with the break before it."""
    pieces = ["\n\n", *_BREAK.split(prompt.strip())]
    return [(pieces[index], pieces[index + 1]) for index in range(0, len(pieces), 2) if pieces[index + 1]]


def _are_alike(old: tuple[str, str], new: tuple[str, str]) -> bool:
    """One paragraph edited, and not one removed and another added."""
    if field := _CATALOG_FIELD.match(old[1]):
        return new[1].startswith(field[0])
    return SequenceMatcher(None, old[1].split()[:300], new[1].split()[:300]).ratio() >= 0.5


def _aligned(
    before: Sequence[Item],
    after: Sequence[Item],
    key: Callable[[Item], str],
    are_alike: Callable[[Item, Item], bool],
) -> list[tuple[Item | None, Item | None]]:
    pairs: list[tuple[Item | None, Item | None]] = []
    matcher = SequenceMatcher(None, list(map(key, before)), list(map(key, after)), autojunk=False)
    for step, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        olds, news = before[old_start:old_end], list(after[new_start:new_end])
        if step == "equal":
            pairs += zip(olds, news, strict=True)
            continue
        for old in olds:
            twin = next((index for index, new in enumerate(news[:20]) if are_alike(old, new)), None)
            pairs += [(old, None)] if twin is None else [*zip_longest([], news[:twin]), (old, news[twin])]
            del news[: 0 if twin is None else twin + 1]
        pairs += zip_longest([], news)
    return pairs


def _none_if_empty(value: Any) -> Any:
    return None if value == [] else value


def _model_text(model: Any) -> str:
    if model.external and model.external.model:
        return str(model.external.model)
    return " ".join(
        filter(
            None, [model.label, model.base_url and f"at {model.base_url}", model.api and f"by {model.api}"]
        )
    )


def _capability_text(use: CapabilityUse) -> str:
    return (
        use.ref
        + (f" {as_text(use.config)}" if use.config else "")
        + (f": {use.prompt}" if use.prompt else "")
    )
