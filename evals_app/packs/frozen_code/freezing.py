"""Checking the code that a pack's checks and tools name, without running it, and storing it in the pack."""

import ast
import hashlib
import os
import shutil
from pathlib import Path

from evals_app.grading.code_checks import VALUE_NAMES, FrozenCode, values_named
from evals_app.grading.user_code.sources import file_keys
from evals_app.packs.files import read_bytes
from evals_app.packs.frozen_code.code_files import SCRIPT_SUFFIXES, CodeFiles, is_left_out
from evals_app.packs.frozen_code.python_modules import (
    FunctionNode,
    bound_names,
    functions_of,
    installed_file,
    parameters_of,
    parse_module,
)
from evals_app.packs.frozen_code.tool_signatures import signature_faults
from evals_app.packs.limits import MAX_PACK_BYTES
from evals_app.packs.pack import Scenario, StandIn
from evals_app.packs.problems import shown
from evals_app.packs.scenarios.attachments import Attachments
from evals_app.packs.scenarios.code_checks import (
    code_name,
    stored_code_checks,
    tool_locations,
    written_code_checks,
    written_code_tools,
)
from evals_app.packs.yaml_text.reader import Document, Location
from harnesses_app.lib.errors import suggest
from harnesses_app.lib.text import Json, quoted

_ROOTS = "the pack's folder or the working directory"


def freeze_code(
    folder: Path,
    scenarios: list[tuple[Document, Scenario]],
    attachments: Attachments,
    texts: dict[str, str],
    *,
    is_upload: bool,
) -> tuple[set[Path], set[str]]:
    """Store the code of these scenarios' checks and tools in the pack.

    Return the files that it was read from, and the keys of the sources that have errors.
    """
    freezer = _Freezer(folder, attachments, texts)
    for document, scenario in scenarios:
        if is_upload:
            _refuse_upload(document)
        else:
            freezer.freeze(document, scenario)
    return freezer.paths, freezer.unsound


class _Freezer:
    """Notes in each code check and tool of one pack where its files are, and adds those to the pack's texts."""

    def __init__(self, folder: Path, attachments: Attachments, texts: dict[str, str]) -> None:
        self._roots = list(dict.fromkeys([folder.resolve(), Path.cwd()]))
        self._attachments, self._texts = attachments, texts
        # Many scenarios and rows may name the same code, which is read and reported once.
        self._frozen: dict[str, Json] = {}
        self._frozen_tools: dict[str, list[Json]] = {}
        # Every file that was read.
        self.paths: set[Path] = set()
        self.unsound: set[str] = set()

    def freeze(self, document: Document, scenario: Scenario) -> None:
        locations: dict[str, Location] = {}
        for where, item in written_code_checks(document.data):
            locations.setdefault(code_name(item), where)
        # A state that could not be read has been reported already.
        has_state = document.data.get("state") is not None
        for fields in stored_code_checks(scenario):
            key = str([code_name(fields), fields.get("include"), fields.get("reads"), has_state])
            where = locations.get(code_name(fields), ("assertions",))
            if key not in self._frozen:
                self._frozen[key] = self._freeze_check(document, where, fields, has_state=has_state)
            fields["frozen"] = self._frozen[key]
            if not has_state and "state" in values_named(fields):
                document.error(where, 'the check reads "state", but the scenario has none. Add "state".')
        if tools := [(tool, tool.code) for tool in scenario.tools if tool.code]:
            key = str(tools)
            if key not in self._frozen_tools:
                self._frozen_tools[key] = self._freeze_tools(document, tools)
            for (_, code), found in zip(tools, self._frozen_tools[key], strict=True):
                code.update(found)

    def _freeze_tools(self, document: Document, tools: list[tuple[StandIn, Json]]) -> list[Json]:
        """A scenario's tools share one set of files, so that one interpreter can hold the state for them all."""
        files = CodeFiles(self._roots, document, ("tools",), self._attachments)
        places, errors_before = tool_locations(document.data), len(document.problems.errors)
        frozen = []
        for tool, code in tools:
            where = places.get(tool.name, ("tools",))
            for written in code["include"]:
                _add_included(files, document, (*where, "include"), written)
            found, definition = self._add_function(
                files, document, (*where, "entrypoint"), code["entrypoint"]
            )
            if definition:
                for fault in signature_faults(*definition, tool.parameters):
                    document.error((*where, "parameters"), fault)
            frozen.append(found)
        source = self._store(files, document, errors_before)
        # A step is sent these texts, so one tool lists them for all.
        frozen[0]["text_keys"] = [source, *file_keys(source, self._texts)]
        return [found | {"source": source} for found in frozen]

    def _freeze_check(self, document: Document, where: Location, fields: Json, *, has_state: bool) -> Json:
        files = CodeFiles(self._roots, document, where, self._attachments)
        errors_before = len(document.problems.errors)
        for written in fields.get("include", ()):
            _add_included(files, document, (*where, "include"), written)
        if fields["type"] == "command":
            _add_command(files, document, (*where, "run"), fields["run"])
            files.read_all()
            found: Json = {"reads": fields.get("reads")}
        else:
            found, definition = self._add_function(
                files, document, (*where, "entrypoint"), fields["entrypoint"]
            )
            if definition:
                found["reads"] = _values_read(*definition, document, has_state=has_state)
        source = self._store(files, document, errors_before)
        return FrozenCode(source=source, **found).model_dump(exclude_defaults=True)

    def _store(self, files: CodeFiles, document: Document, errors_before: int) -> str:
        self.paths.update(files.paths.values())
        source = files.store(self._texts)
        if len(document.problems.errors) > errors_before:
            self.unsound.add(source)
        return source

    def _add_function(
        self, files: CodeFiles, document: Document, where: Location, entrypoint: str
    ) -> tuple[Json, tuple[FunctionNode, Path] | None]:
        """Add a function's files. Return `installed` if it is so, and its definition if that can be read."""
        module, _, function = entrypoint.partition(":")
        found: Json = {}
        path = files.add_module(module)
        files.read_all()
        if path:
            tree = files.modules.get(path)
        elif path := installed_file(module):
            self.paths.add(path)
            content = read_bytes(path, MAX_PACK_BYTES, document.problems) or b""
            found["installed"] = hashlib.sha256(content).hexdigest()
            tree = parse_module(content, path, document.problems) if path.suffix == ".py" else None
        else:
            file = f"{module.replace('.', '/')}.py"
            message = f'there is no module "{module}" in {_ROOTS}, or among the installed packages.'
            document.error(where, f"{message} Put {file} beside harness.yaml.")
            return found, None
        if tree and (node := _find_function(tree, function, path, document, where)):
            return found, (node, path)
        return found, None


def _find_function(
    tree: ast.Module, name: str, path: Path, document: Document, where: Location
) -> FunctionNode | None:
    """The function's definition, if that tells its parameters. A name that the module lacks is reported."""
    bound, functions = bound_names(tree), functions_of(tree)
    first = name.partition(".")[0]
    if {first, "*", "__getattr__"}.isdisjoint(bound):
        document.error(where, f'{shown(path)} has no function "{first}". {suggest(first, functions)}'.strip())
    node = functions.get(name)
    if node is None or node.decorator_list or bound.count(name) > 1:
        return None
    return node


def _values_read(function: FunctionNode, path: Path, document: Document, *, has_state: bool) -> list[str]:
    """The values that a function names. Parameters that nothing would fill are reported."""
    problems, parameters = document.problems, parameters_of(function)
    if not has_state and not parameters.get("state"):
        # It keeps its default.
        parameters.pop("state", None)
    reads = [name for name in VALUE_NAMES if name in parameters]
    unknown = [name for name, is_required in parameters.items() if is_required and name not in VALUE_NAMES]
    known = ", ".join(VALUE_NAMES)
    for name in unknown:
        message = f'{function.name} needs an argument "{name}", but a check can be given only: {known}.'
        problems.error(path, function.lineno, f"{message} Rename it, or give it a default.")
    if not reads and not unknown:
        message = f"{function.name} names nothing to check. Give it one or more of these arguments: {known}."
        problems.error(path, function.lineno, message)
    others = function.args.kwarg
    if reads and others and not others.arg.startswith("_"):
        message = (
            f"**{others.arg} stays empty, because a check gets only the arguments that it names. Name them."
        )
        problems.warning(path, function.lineno, message)
    return reads


def _can_be_stored(written: str) -> bool:
    return not Path(written).is_absolute() and not is_left_out(written)


def _refuse_path(document: Document, where: Location, written: str) -> None:
    message = f"{quoted(written)} is hidden or is not inside {_ROOTS}, so runs cannot store it."
    document.error(where, f"{message} Move it, and write its path from one of those folders.")


def _add_included(files: CodeFiles, document: Document, where: Location, written: str) -> None:
    if not _can_be_stored(written):
        _refuse_path(document, where, written)
    elif not files.add_path(written):
        document.error(where, f"{quoted(written)} was not found. Write its path from {_ROOTS}.")


def _add_command(files: CodeFiles, document: Document, where: Location, run: list[str]) -> None:
    program = run[0]
    is_own_program = os.sep in program and not Path(program).is_absolute()
    if not is_own_program and not shutil.which(program):
        _report_missing_program(files, document, where, program)
    for index, word in enumerate(run):
        if index == 0 and not is_own_program:
            continue
        if _can_be_stored(word) and files.add_script(word):
            continue
        is_one_path = word.split() == [word] and not word.startswith("-")
        if not is_one_path or not (index == 0 or word.endswith(SCRIPT_SUFFIXES)):
            continue
        if _can_be_stored(word):
            document.error(where, f"{quoted(word)} was not found. Write its path from {_ROOTS}.")
        else:
            _refuse_path(document, where, word)


def _report_missing_program(files: CodeFiles, document: Document, where: Location, program: str) -> None:
    if not program.strip():
        document.error(where, "the program is blank. Name one, as in [node, check.js].")
    elif _can_be_stored(program) and files.add_script(program):
        document.error(where, f'a program is looked for on the PATH. Write "./{program}" for your own file.')
    elif " " in program:
        document.error(where, "no shell splits the command. Make each word an item, as in [node, check.js].")
    else:
        # A worker may have a program that the server lacks.
        document.warning(where, f"the program {quoted(program)} was not found. Install it where checks run.")


def _refuse_upload(document: Document) -> None:
    """Report each code check and entry point of an uploaded scenario. None of the files that it names is looked for."""
    message = (
        "an uploaded pack cannot run code, because only the server's operator can name a function or a command. "
        "Remove this, or have the operator add the pack to the server's folders."
    )
    locations = [where for where, _ in written_code_checks(document.data)]
    locations += written_code_tools(document.data)
    for where in locations or [()]:
        document.error(where, message)
