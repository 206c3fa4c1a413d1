"""The `javascript` and `python` assertions, each as a small file in the pack. Their code is copied and never run."""

import ast
import json
import re
import textwrap
import warnings
from pathlib import Path

from evals_app.packs.frozen_code.code_files import CodeFiles
from evals_app.packs.problems import Problems
from evals_app.packs.promptfoo.names import UniqueNames, slug
from evals_app.packs.promptfoo.source import FILE_PREFIX, JAVASCRIPT_SUFFIXES, Source
from evals_app.packs.promptfoo.written_checks import WrittenCheck
from evals_app.packs.scenarios.attachments import Attachments
from evals_app.packs.yaml_text.reader import Document
from harnesses_app.lib.text import Json

CODE_TYPES = ("javascript", "python")
_HELPERS = Path(__file__).parent / "helpers"
_COPIES = "checks/copied"
_MISSING_CONTEXT = re.compile(
    r"""context\s*(?:\??\.(?:get\()?|\[)\s*["']?(providerResponse|provider|test|logProbs|trace|metadata|prompt)\b"""
)
_STRING_OR_SIGN = re.compile(r"""(["'`])(?:\\.|(?!\1).)*+\1?|[(\[{}\]);]""")
_JAVASCRIPT = """\
const {{ runCheck }} = require("./promptfoo.cjs");

runCheck({arguments});
"""
_PYTHON = """\
{imports}from checks.promptfoo import {helpers}


{main}def check(answer, inputs, messages):
    return run_check({arguments})
"""


class CodeChecks:
    """Converts code assertions, and gathers the files that they need by their paths in the pack."""

    def __init__(self, source: Source, *, has_chat_prompt: bool, parses_answer: bool) -> None:
        self.files: dict[str, bytes] = {}
        self._source = source
        self._has_chat_prompt, self._parses_answer = has_chat_prompt, parses_answer
        self._names = UniqueNames({"promptfoo", "copied"})
        self._name_by_content: dict[str, str] = {}
        self._copies: dict[Path, list[str]] = {}

    def convert(self, check: WrittenCheck) -> Json:
        node = check.value_node
        written = node.text("the value of a code check")
        options = self._options(check)
        if written.startswith("package:"):
            raise check.lost("comes from a package. Write it as a code check (docs/code-checks.md).")
        included: list[str] = []
        if node.names_file:
            name, _, function = written.removeprefix(FILE_PREFIX).partition(":")
            path = self._source.locate(node, name)
            included = self._copy(path, check)
            code, title = "", f"{path.stem} {function}"
            target = [included[0].removeprefix("checks/"), *filter(None, [function])]
        else:
            code = check.filler.text(written, node)
            self._refuse_missing_context(code, check)
            title, target = re.sub(r"\b(output|context|vars|return|const)\b", "", code), []
        if check.kind == "javascript":
            path_in_pack = self._add(title, ".cjs", _javascript_file(code, target, options))
            fields = {
                "type": "command",
                "run": ["node", path_in_pack],
                "reads": ["answer", "inputs", "messages"],
            }
            self._source.note(
                "The JavaScript checks need node on the PATH, and NODE_PATH for any package that they use."
            )
        else:
            path_in_pack = self._add(title, ".py", _python_file(code, target, options, check))
            fields = {"type": "python", "entrypoint": f"checks.{Path(path_in_pack).stem}:check"}
        return fields | {"include": included} if included else fields

    def _options(self, check: WrittenCheck) -> Json:
        options = {
            "threshold": check.number("threshold"),
            "negated": check.is_negated or None,
            "parses_answer": self._parses_answer or None,
            "config": check.entries["config"].value() if "config" in check.entries else None,
        }
        return {key: value for key, value in options.items() if value is not None}

    def _refuse_missing_context(self, code: str, check: WrittenCheck) -> None:
        for name in _MISSING_CONTEXT.findall(code):
            if name != "prompt" or self._has_chat_prompt:
                raise check.lost(
                    f"reads context.{name}, which Tackroom does not have. Write it as a code check (docs/code-checks.md)."
                )

    def _add(self, title: str, suffix: str, content: str) -> str:
        if content not in self._name_by_content:
            self._source.spend(self._source.data(self._source.config), steps=100, characters=len(content))
            name = slug(self._source.without_secrets(title), 30) or "check"
            # A module's name cannot start with a digit.
            name = self._names.take(name if name[0].isalpha() else f"check_{name}")
            self._name_by_content[content] = f"checks/{name}{suffix}"
            self.files[f"checks/{name}{suffix}"] = content.encode(errors="replace")
            self.files[f"checks/promptfoo{suffix}"] = (_HELPERS / f"promptfoo{suffix}").read_bytes()
            if suffix == ".py":
                self.files["checks/__init__.py"] = b""
        return self._name_by_content[content]

    def _copy(self, path: Path, check: WrittenCheck) -> list[str]:
        """Copy a file of code with those that it imports or names. Return their paths in the pack, its own first."""
        suffixes = JAVASCRIPT_SUFFIXES if check.kind == "javascript" else (".py",)
        folder = self._source.folder
        if path.suffix not in suffixes or not path.is_relative_to(folder):
            raise check.lost(
                f"is not a {suffixes[0]} file in the config's folder. Write it as a code check (docs/code-checks.md)."
            )
        self._refuse_missing_context(self._source.text(path), check)
        if path not in self._copies:
            problems = Problems()
            found = CodeFiles([folder], Document(path, None, problems), (), Attachments(folder))
            found.add_script(str(path.relative_to(folder)))
            found.read_all()
            if problems.errors:
                raise check.lost(f"cannot be copied: {problems.errors[0]}")
            # The config may hold keys, and a link may lead anywhere.
            kept = {
                name: each
                for name, each in found.paths.items()
                if each != self._source.config and self._source.may_read(each)
            }
            if not kept:
                raise check.lost("cannot be copied. Write it as a code check (docs/code-checks.md).")
            for name, each in kept.items():
                self.files[f"{_COPIES}/{name}"] = each.read_bytes()
                self._source.spend(check.at, steps=100, characters=len(self.files[f"{_COPIES}/{name}"]))
            self._copies[path] = [f"{_COPIES}/{name}" for name in kept]
        return self._copies[path]


def _javascript_file(code: str, target: list[str], options: Json) -> str:
    if target:
        function = json.dumps(target)
    else:
        code = code.rstrip()
        body = code if "\n" in code else _returning(code.strip().rstrip(";"))
        # Indenting would change a text that runs over several lines.
        if "`" not in body and "\\\n" not in body:
            body = textwrap.indent(body, "  ")
        function = f"function (output, context) {{\n{body}\n}}"
    return _JAVASCRIPT.format(arguments=f"{function}, {json.dumps(options)}" if options else function)


def _returning(line: str) -> str:
    """One line is an expression, which declarations may come before."""
    if not re.match(r"(const|let|var)\s", line):
        return f"return {line}"
    depth, last = 0, None
    for token in _STRING_OR_SIGN.finditer(line):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == ";" and depth == 0:
            last = token.end()
    return line if last is None else f"{line[:last]}\nreturn {line[last:].strip()}"


def _python_file(code: str, target: list[str], options: Json, check: WrittenCheck) -> str:
    values = ["answer", "inputs", "messages", *(f"{key}={value!r}" for key, value in options.items())]
    if target:
        function = f"copied_function({', '.join(map(repr, target))})"
        return _PYTHON.format(
            imports="",
            helpers="copied_function, run_check",
            main="",
            arguments=", ".join([function, *values]),
        )
    body = textwrap.indent(code.rstrip() if "\n" in code else f"return {code}", "    ")
    main = f"def main(output, context):\n{body}\n\n\n"
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(main)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise check.lost("is not valid Python. Write it as a code check (docs/code-checks.md).") from None
    imports = "import json\n\n" if "json" in code else ""
    return _PYTHON.format(
        imports=imports, helpers="run_check", main=main, arguments=", ".join(["main", *values])
    )
