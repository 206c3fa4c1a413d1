"""Reading one pack folder."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evals_app.grading.code_checks import may_read
from evals_app.packs import schema
from evals_app.packs.files import YAML_SUFFIXES, entries, yaml_files
from evals_app.packs.limits import MAX_CASES
from evals_app.packs.pack import Pack, Scenario
from evals_app.packs.placeholders import fillable_texts
from evals_app.packs.problems import Problems
from evals_app.packs.scenarios.attachments import Attachments
from evals_app.packs.scenarios.cells import check_cells
from evals_app.packs.scenarios.code_checks import code_reads, has_code, stored_code_checks
from evals_app.packs.scenarios.inputs import (
    check_double_braces,
    check_inputs,
    check_lengths,
    check_variants,
    settings_of,
    texts_of,
)
from evals_app.packs.scenarios.matrix_files import is_table_refused, with_matrix_file
from evals_app.packs.scenarios.reader import read_scenario
from evals_app.packs.scenarios.rubrics import check_judge_texts, read_rubric_files
from evals_app.packs.scenarios.shared_checks import add_shared_checks, warn_about_unused_judge_settings
from evals_app.packs.scenarios.special_inputs import (
    check_misplaced_keys,
    check_naming_keys,
    check_special_inputs,
)
from evals_app.packs.scenarios.structures import check_structures, structure_uses
from evals_app.packs.scenarios.written import MATRIX, placeholders_of, written_matrix
from evals_app.packs.stored_copy import StoredCopy
from evals_app.packs.validation import validate
from evals_app.packs.yaml_text.reader import Document, Location, read_yaml

MANIFEST = "harness.yaml"
NO_SCENARIOS = "the pack has no scenarios. Add a .yaml file to scenarios/ beside this file."
_NOT_INPUTS = {"matrix", "matrix_file", "label", "assertions"}


@dataclass
class PackSource:
    """A pack with the files that it was read from.

    If `problems` has errors, parts of the pack may be missing.
    """

    folder: Path
    pack: Pack
    manifest: Document
    problems: Problems
    documents: dict[str, Document] = field(default_factory=dict)
    # Its code, and the files outside its folder that its scenarios name.
    named_files: set[Path] = field(default_factory=set)
    # The file or folder that each name in its scenarios led to, and every file that they read.
    attached: dict[str, Path] = field(default_factory=dict)
    read_files: set[Path] = field(default_factory=set)
    code_files: set[Path] = field(default_factory=set)
    # The keys, in the pack's texts, of the code that has errors.
    unsound_code: set[str] = field(default_factory=set)

    def warn_about_unused_topic(self, agent_prompt: str) -> None:
        if "{topic}" in agent_prompt:
            return
        unused = [scenario for scenario in self.pack.scenarios if not self._writes_topic(scenario)]
        message = '"topic" never reaches the model, because no text has {topic}. Write it where it belongs.'
        if "topic" in self.pack.inputs and len(unused) == len(self.pack.scenarios):
            self.manifest.warning(("defaults", "topic"), message)
        for scenario in unused:
            if where := next(_topic_locations(scenario), None):
                self.documents[scenario.id].warning(where, message)

    def _writes_topic(self, scenario: Scenario) -> bool:
        layers = [self.pack.inputs, scenario.inputs, *(variant.inputs for variant in scenario.variants)]
        texts = [scenario.description, scenario.expected_output, *scenario.further_templates]
        texts += fillable_texts(scenario.assertions)
        texts += scenario.judge_templates
        texts += [self.pack.texts[key] for key in scenario.fixture_keys]
        texts += [text for layer in layers for text in layer.values()]
        is_read_by_code = any(may_read(fields, "inputs") for fields in stored_code_checks(scenario))
        return is_read_by_code or any("{topic}" in text for text in texts)


def _topic_locations(scenario: Scenario) -> Iterator[Location]:
    if "topic" in scenario.inputs:
        yield ("inputs", "topic")
    for index, variant in enumerate(scenario.variants):
        if "topic" in variant.inputs:
            yield (*MATRIX, index, "topic")


def load_pack(folder: Path, confined_to: Path | None = None, copy: StoredCopy | None = None) -> PackSource:
    """Read and check the pack in a folder. Mistakes are collected in the result, not raised.

    With `confined_to`, no fixture or rubric outside that folder is read. With `copy`, the folder holds files
    that the console stores. Its attachments and code then come from the copy alone, and it may have no scenario.
    """
    problems = Problems()
    manifest = read_yaml(folder / MANIFEST, problems) or Document(folder / MANIFEST, None, problems)
    defaults = manifest.data.get("defaults") if isinstance(manifest.data, dict) else None
    attachments = Attachments(folder, confined_to, copy)
    texts: dict[str, str] = {}
    placeholders = placeholders_of(defaults)
    scenario_files = _scenario_files(folder, problems)
    if not (scenario_files or copy):
        problems.error(folder / MANIFEST, 1, NO_SCENARIOS)
    scenarios, documents = _read_scenarios(scenario_files, manifest, attachments, texts, placeholders)
    warn_about_unused_judge_settings(manifest, list(documents.values()))
    code_files: set[Path] = set()
    unsound_code: set[str] = set()
    with_code = [(documents[each.id], each) for each in scenarios if has_code(each)]
    # These are imported here, so that packs without code do not pay for them.
    if copy:
        from evals_app.packs.frozen_code.allowed_code import refuse_new_shared_checks, reuse_code

        reuse_code(with_code, copy.code, texts)
        refuse_new_shared_checks(manifest, copy.code)
    elif with_code:
        from evals_app.packs.frozen_code.freezing import freeze_code

        code_files, unsound_code = freeze_code(
            folder, with_code, attachments, texts, is_upload=confined_to is not None
        )
    for document in documents.values():
        placeholders |= placeholders_of(document.data)
    data = {} if manifest.data is None else manifest.data
    written = validate(
        schema.ManifestFile, manifest, (), data, name="the manifest", placeholders=placeholders
    )
    written = written or schema.ManifestFile()
    uses = structure_uses(document.data for document in documents.values())
    pack = Pack(
        name=folder.name,
        agent_id=written.agent_provider_id or folder.name,
        harness_name=written.defaults.harness_name if written.defaults else None,
        inputs=texts_of(defaults),
        structures=uses.structures_of(defaults),
        settings=settings_of(written) | settings_of(written.defaults),
        min_pack_pass_rate=written.min_pack_pass_rate,
        scenarios=[
            scenario.model_copy(update={"mcp_providers": scenario.mcp_providers or written.mcp_providers})
            for scenario in scenarios
        ],
        texts=texts,
    )
    _check_cases(pack, manifest, documents, defaults)
    check_misplaced_keys(manifest, ("defaults",), defaults, placeholders)
    return PackSource(
        folder,
        pack,
        manifest,
        problems,
        documents,
        named_files=code_files | attachments.outside_files,
        attached=attachments.named,
        read_files={folder / MANIFEST, *scenario_files, *attachments.counted},
        code_files=code_files,
        unsound_code=unsound_code,
    )


def _read_scenarios(
    paths: list[Path],
    manifest: Document,
    attachments: Attachments,
    texts: dict[str, str],
    placeholders: set[str],
) -> tuple[list[Scenario], dict[str, Document]]:
    problems = manifest.problems
    defaults = texts_of(manifest.data.get("defaults") if isinstance(manifest.data, dict) else None)
    scenarios: list[Scenario] = []
    documents: dict[str, Document] = {}
    cases = 0
    for path in paths:
        document = read_yaml(path, problems)
        if document is None:
            continue
        attachments.count(document, (), path)
        add_shared_checks(document, manifest)
        read_rubric_files(document, attachments)
        document = with_matrix_file(document, attachments, placeholders)
        scenario = read_scenario(document, attachments, texts, placeholders, defaults)
        if scenario and scenario.id in documents:
            other = documents[scenario.id].path.name
            document.error(("id",), f'the id "{scenario.id}" is also used by {other}. Rename one.')
        elif scenario:
            scenarios.append(scenario)
            documents[scenario.id] = document
            cases += len(scenario.variants) or 1
        if cases > MAX_CASES:
            document.error((), f"the pack is over the limit of {MAX_CASES:,} cases. Split it.")
        if cases > MAX_CASES or attachments.is_full:
            return [], {}
    return scenarios, documents


def _scenario_files(folder: Path, problems: Problems) -> list[Path]:
    """List a pack's scenario files, and report files that look like scenarios but would not run."""
    home = folder / "scenarios"
    files: list[Path] = []
    contents: list[Path] = []
    if home.is_dir():
        files = yaml_files(home, problems)
        contents = entries(home, problems)
    for entry in contents:
        if entry.is_dir() and any(path.suffix in YAML_SUFFIXES for path in entry.rglob("*")):
            advice = "Move them up into scenarios/, or start the folder's name with _."
            problems.error(entry, None, f"scenarios in a subfolder would not run. {advice}")
        if entry.suffix in ("", ".json") and entry.is_file() and entry.name != "README":
            problems.warning(
                entry, None, "this file does not run. If it is a scenario, end its name with .yaml."
            )
    for entry in entries(folder, problems):
        if entry.suffix in YAML_SUFFIXES and entry.name != MANIFEST:
            problems.warning(
                entry, None, "this file does not run. If it is a scenario, move it into scenarios/."
            )
    return files


def _check_cases(pack: Pack, manifest: Document, documents: dict[str, Document], defaults: Any) -> None:
    seen: set[str] = set()
    for scenario in pack.scenarios:
        document = documents[scenario.id]
        cases = pack.cases_of(scenario)
        names = {case.name for case in cases}
        if repeated := names & seen:
            document.error(("id",), f'another scenario also has a case named "{min(repeated)}". Rename one.')
        seen |= names
        inputs = document.data.get("inputs") or {}
        if "expected_output" in document.data and "expected_output" in pack.inputs.keys() - inputs.keys():
            message = (
                'the manifest\'s "defaults" replace this expected output. To keep it, move it under "inputs".'
            )
            document.warning(("expected_output",), message)
        layers = [defaults, inputs, *(inputs.get("matrix") or ())]
        written = {key for layer in layers if isinstance(layer, dict) for key in layer} - _NOT_INPUTS
        explained = check_naming_keys(document, written, {*pack.inputs, *scenario.inputs})
        explained |= check_double_braces(document, (), document.data, written)
        explained |= check_double_braces(manifest, ("defaults",), defaults, written)
        if not code_reads(cases[0], "inputs"):
            check_misplaced_keys(document, ("inputs",), inputs, placeholders_of(document.data))
        # Without all its variants, a scenario would seem to lack inputs that it has.
        if is_table_refused(document) or len(scenario.variants) < len(written_matrix(document.data)):
            continue
        if not check_lengths(document, cases):
            continue
        check_inputs(document, cases, written, explained)
        check_judge_texts(document, cases, written, explained)
        check_variants(document, cases)
        check_special_inputs(document, cases)
        check_structures(document, cases)
        check_cells(document, cases)
