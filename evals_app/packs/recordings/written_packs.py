"""A pack's files as they are written, for those who add a scenario to it or replace one of its tables."""

import posixpath
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from evals_app.packs.loader import MANIFEST
from evals_app.packs.problems import Problems
from evals_app.packs.recordings.new_scenarios import SCENARIOS, TABLES
from evals_app.packs.scenarios.assertions import read_assertions
from evals_app.packs.scenarios.inputs import texts_of
from evals_app.packs.scenarios.matrix_files import table_name
from evals_app.packs.scenarios.written import RUBRIC_FILE_TEXT, placeholders_of, rubric_sections
from evals_app.packs.storage.file_paths import is_scenario_path
from evals_app.packs.yaml_text.reader import Document, parse_yaml
from harnesses_app.lib.decoding import decode_text
from harnesses_app.lib.text import Json

_MOST_NAME_WORDS, _MOST_NAME_CHARACTERS = 6, 50


class WrittenPack:
    """A file that cannot be parsed counts as empty. Saving is what reports it."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = files
        self.manifest = self.data(MANIFEST)
        self.defaults = texts_of(self.manifest.get("defaults"))

    @property
    def shared_assertions(self) -> list[Json]:
        """The manifest's assertions, in the form in which a pack stores them."""
        return read_assertions(_document(self.manifest), ("assertions",), self.manifest.get("assertions"))

    @property
    def has_shared_checks(self) -> bool:
        """Whether the manifest gives every scenario a check that can fail."""
        sections = [section for _, section in rubric_sections(self.manifest)]
        is_judged = bool(self.shared_rubric) or len(sections) > 1
        # Scores are still text here. Nothing is left of "0" or "0.0".
        has_minimum = any(str(section.get("min_score", "")).strip("0.") for section in sections)
        return bool(self.shared_assertions) or (is_judged and has_minimum)

    @property
    def shared_rubric(self) -> str:
        _, section = next(rubric_sections(self.manifest))
        return str(section.get(RUBRIC_FILE_TEXT) or section.get("rubric") or "").strip()

    @property
    def shared_placeholders(self) -> set[str]:
        """The inputs that the manifest asks of every scenario."""
        return placeholders_of(self.manifest) | placeholders_of(self.defaults)

    @property
    def scenario_paths(self) -> list[str]:
        return sorted(filter(is_scenario_path, self.files))

    def tables(self) -> dict[str, list[str]]:
        """The path of each table that the pack holds, with those of the scenarios that name it."""
        tables: dict[str, list[str]] = {}
        for path in self.scenario_paths:
            if "matrix_file" not in self.text(path):
                continue
            table = self._resolved(path, table_name(_document(self.data(path))))
            if table in self.files:
                tables.setdefault(table, []).append(path)
        return tables

    def task_overrides(self, fields: Json) -> Json:
        """The inputs that keep the manifest's defaults from changing the task of a scenario with these fields."""
        keys = ["description", "description_append"]
        if "expected_output" in fields:
            keys += ["expected_output", "expected_output_append"]
        return {key: "" for key in keys if key in self.defaults}

    def text(self, path: str) -> str:
        try:
            return decode_text(self.files.get(path, b"")).text
        except ValueError:
            return ""

    def data(self, path: str) -> Json:
        """A YAML file's keys. As in the loader, the text of each rubric file stands beside its name."""
        document = parse_yaml(self.text(path), Path(path), Problems())
        data: Json = document.data if document and isinstance(document.data, dict) else {}
        for _, section in rubric_sections(data):
            if isinstance(section.get("rubric_file"), str):
                section[RUBRIC_FILE_TEXT] = self.text(self._resolved(path, section["rubric_file"]))
        return data

    def taken_names(self) -> set[str]:
        """The scenarios' ids, and the stems of the scenarios' and tables' files."""
        taken = {
            PurePosixPath(path).stem
            for path in self.files
            if path.startswith((f"{SCENARIOS}/", f"{TABLES}/"))
        }
        for path in self.scenario_paths:
            if re.search(r"\bid\b", self.text(path)):
                taken.add(str(self.data(path).get("id", "")).strip())
        return taken

    def _resolved(self, start: str, written: str) -> str:
        path = posixpath.normpath(
            posixpath.join(posixpath.dirname(start), written.strip().replace("\\", "/"))
        )
        spellings = (unicodedata.normalize(form, path) for form in ("NFC", "NFD"))
        return next((each for each in spellings if each in self.files), path)


def plain_name(text: str) -> str:
    """The first words of a text, joined so that they can name a file or a case."""
    start = unicodedata.normalize("NFC", text[:500]).lower().replace("'", "").replace("\u2019", "")
    # Marks are kept, since scripts such as Devanagari write their vowels with them.
    spaced = "".join(each if unicodedata.category(each)[0] in "LNM" else " " for each in start)
    return "_".join(spaced.split()[:_MOST_NAME_WORDS])[:_MOST_NAME_CHARACTERS].strip("_")


def _document(data: Json) -> Document:
    return Document(Path(), data, Problems())
