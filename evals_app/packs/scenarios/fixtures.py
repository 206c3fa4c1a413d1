"""Reading a scenario's fixtures. A case's inputs may choose them, through placeholders in their paths."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

from evals_app.packs.limits import MAX_IMAGES
from evals_app.packs.pack import DEFAULT_TOPIC, Variant, digest_of
from evals_app.packs.placeholders import fill
from evals_app.packs.scenarios.attachments import Attachments
from evals_app.packs.scenarios.images import is_image_name, read_image
from evals_app.packs.scenarios.written import MATRIX, placeholders_in
from evals_app.packs.yaml_text.reader import Document, Location, list_or_empty

# Each fixture's path, and its key in the pack's texts.
Fixtures = list[tuple[str, str]]


@dataclass
class FixtureReader:
    """Adds the texts that it reads to `texts`."""

    document: Document
    attachments: Attachments
    texts: dict[str, str]

    def __post_init__(self) -> None:
        self._keys: dict[str, str] = {}

    def read(self, inputs: Mapping[str, str], variants: list[Variant]) -> tuple[Fixtures, list[Variant]]:
        """The scenario's fixtures, and its variants, each with its own if they differ. `inputs` are the scenario's."""
        inputs = {"topic": DEFAULT_TOPIC, **inputs}
        written = (
            list_or_empty(self.document.data.get("fixtures")) if isinstance(self.document.data, dict) else []
        )
        paths = {
            index: path.strip()
            for index, path in enumerate(written)
            if isinstance(path, str) and path.strip()
        }
        if sum(map(is_image_name, paths.values())) > MAX_IMAGES:
            self.document.error(("fixtures",), f"the fixtures are over the limit of {MAX_IMAGES} images.")
        chosen = {index for index, path in paths.items() if self._has_placeholder(path)}
        fixed = {
            index: self._fixture(("fixtures", index), path)
            for index, path in paths.items()
            if index not in chosen
        }

        def of_case(case_inputs: Mapping[str, str], row: Location | None) -> Fixtures:
            found = (
                self._chosen(row or ("fixtures", index), path, case_inputs)
                if index in chosen
                else fixed[index]
                for index, path in paths.items()
            )
            return [fixture for fixture in found if fixture]

        if not (chosen and variants):
            return of_case(inputs, None), variants
        with_fixtures = [
            replace(variant, fixtures=of_case(inputs | variant.inputs, (*MATRIX, index)))
            for index, variant in enumerate(variants)
        ]
        return [fixture for fixture in fixed.values() if fixture], with_fixtures

    def _has_placeholder(self, path: str) -> bool:
        """A file may have braces in its own name."""
        return bool(placeholders_in(path)) and not os.path.exists(self.document.path.parent / path)  # noqa: PTH110

    def _chosen(self, where: Location, path: str, inputs: Mapping[str, str]) -> tuple[str, str] | None:
        for name in placeholders_in(path):
            if not inputs.get(name, "").strip():
                self.document.error(
                    where,
                    f'the fixture "{path}" needs the input "{name}", which is missing or blank. Set it.',
                )
                return None
        names = {name: inputs[name].strip() for name in ("topic", *placeholders_in(path))}
        return self._fixture(where, fill(path, names))

    def _fixture(self, where: Location, path: str) -> tuple[str, str] | None:
        if path not in self._keys:
            if is_image_name(path):
                key = read_image(self.document, where, path, self.attachments, self.texts)
            else:
                key = self._read_text(where, path)
            if key is None:
                return None
            self._keys[path] = key
        return path, self._keys[path]

    def _read_text(self, where: Location, path: str) -> str | None:
        text = self.attachments.text(self.document, where, path)
        if text is None:
            return None
        if not text:
            self.document.warning(where, f'the fixture "{path}" is empty.')
        key = digest_of(text)
        self.texts[key] = text
        return key
