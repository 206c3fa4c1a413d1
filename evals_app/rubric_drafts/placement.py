"""Turning a changed rubric into changes to a pack's files. Each value is written where it was read from."""

import posixpath
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from unicodedata import normalize

from evals_app.authoring.locations import CRITERIA, value_at
from evals_app.packs.loader import MANIFEST
from evals_app.packs.pack import Criterion, Rubric
from evals_app.packs.problems import Problems
from evals_app.packs.scenarios.presets import PRESETS
from evals_app.packs.scenarios.shared_checks import add_shared_checks
from evals_app.packs.scenarios.written import OPTIONAL_EVAL
from evals_app.packs.yaml_text.editing import REMOVE, with_values
from evals_app.packs.yaml_text.reader import Document, Location, parse_yaml
from harnesses_app.lib.decoding import decode_text
from harnesses_app.lib.encoding import encode_like
from harnesses_app.lib.errors import UserError


class RubricEdit:
    """Gathers the changes for all the scenarios that share a rubric."""

    def __init__(self, files: Mapping[str, bytes], old: Rubric, new: Rubric) -> None:
        self._files, self._old, self._new = files, old, new
        self._values: dict[str, dict[Location, object]] = defaultdict(dict)
        self._texts: dict[str, str] = {}
        self._manifest = self._read(MANIFEST)
        # Rubric files outside the pack, as they were named. They cannot be written, so their text moves into the YAML.
        self.detached: set[str] = set()

    def changes(self) -> dict[str, bytes]:
        """The new content of each file that changes."""
        texts = {path: with_values(self._text(path), values) for path, values in self._values.items()}
        texts |= {path: f"{text}\n" for path, text in self._texts.items()}
        return {path: encode_like(self._files[path], text) for path, text in texts.items()}

    def add_scenario(self, path: str) -> None:
        scenario, old, new = self._read(path), self._old, self._new
        add_shared_checks(scenario, self._manifest)
        if new.text != old.text:
            self._set_text(scenario, OPTIONAL_EVAL, new.text)
        if new.min_score != old.min_score:
            self._set(scenario, (*OPTIONAL_EVAL, "min_score"), _number(new.min_score))
        if new.model != old.model:
            self._set(scenario, (*OPTIONAL_EVAL, "model"), new.model or REMOVE)
        earlier = {criterion.name: criterion for criterion in old.criteria}
        for criterion in new.criteria:
            self._set_criterion(scenario, earlier.pop(criterion.name, None), criterion)
        for name in earlier:
            self._set(scenario, (*CRITERIA, name), REMOVE)
        for document in (scenario, self._manifest):
            self._drop_empty_criteria(document)

    def _set_criterion(self, scenario: Document, old: Criterion | None, new: Criterion) -> None:
        where = (*CRITERIA, new.name)
        if old is None:
            self._set(scenario, where, {"rubric": new.text, "min_score": _number(new.min_score)})
            return
        if new.min_score != old.min_score:
            self._set(scenario, (*where, "min_score"), _number(new.min_score))
        if new.text == old.text:
            return
        preset = PRESETS.get(value_at(scenario.data, (*where, "preset")) or "")
        if preset and f"{new.text}\n\n".startswith(f"{preset}\n\n"):
            addition = new.text.removeprefix(preset).removeprefix("\n\n")
            if addition == addition.strip():
                self._set_text(scenario, where, addition)
                return
        self._set(scenario, (*where, "preset"), REMOVE)
        self._set_text(scenario, where, new.text)

    def _set_text(self, scenario: Document, section: Location, text: str) -> None:
        named = value_at(scenario.data, (*section, "rubric_file"))
        if not named:
            self._set(scenario, (*section, "rubric"), text or REMOVE)
            return
        document, where = scenario.origin((*section, "rubric_file"))
        path = self._find(document, named.strip())
        if path and text:
            self._texts[path] = text
            return
        if text:
            self.detached.add(named.strip())
        self._values[document.path.as_posix()] |= {where: REMOVE, (*where[:-1], "rubric"): text or REMOVE}

    def _set(self, scenario: Document, where: Location, value: object) -> None:
        is_written = value_at(scenario.data, where) is not None
        if not is_written and value is REMOVE:
            return
        is_in_criterion = len(where) > len(CRITERIA) + 1
        document = scenario.origin(where)[0] if is_written or is_in_criterion else self._home(scenario)
        self._values[document.path.as_posix()][where] = value

    def _home(self, scenario: Document) -> Document:
        """A new key goes into the manifest if the whole rubric comes from there, and else into the scenario."""
        places = [(*OPTIONAL_EVAL, key) for key in ("rubric", "rubric_file", "criteria")]
        origins = [
            scenario.origin(where)[0] for where in places if value_at(scenario.data, where) is not None
        ]
        is_shared = bool(origins) and all(origin is self._manifest for origin in origins)
        return self._manifest if is_shared else scenario

    def _drop_empty_criteria(self, document: Document) -> None:
        """A pack may not have `criteria` with nothing in it."""
        values = self._values.get(document.path.as_posix(), {})
        changed = {where[2]: value for where, value in values.items() if where[:-1] == CRITERIA}
        names = value_at(document.data, CRITERIA) or {}
        own = [name for name in names if document.origin((*CRITERIA, name))[0] is document]
        if own and all(changed.get(name) is REMOVE for name in (*own, *changed)):
            values[CRITERIA] = REMOVE

    def _find(self, document: Document, written: str) -> str | None:
        """The path in the pack of a file that the document names, in any of the spellings that the loader takes."""
        path = posixpath.normpath(posixpath.join(document.path.parent.as_posix(), written.replace("\\", "/")))
        if path.startswith(("../", "/")):
            return None
        return next((each for each in self._files if normalize("NFC", each) == normalize("NFC", path)), None)

    def _read(self, path: str) -> Document:
        document = parse_yaml(self._text(path), Path(path), Problems()) if path in self._files else None
        if document is None:
            raise UserError(f"The console cannot read {path} of this pack, so the rubric cannot be saved.")
        return document

    def _text(self, path: str) -> str:
        return decode_text(self._files[path]).text


def _number(score: float) -> float:
    """People write 1, and not 1.0."""
    return int(score) if score == int(score) else score
