"""The tests of a config: those that it lists, those in files and those of its `scenarios`, with `defaultTest` applied."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from evals_app.packs.promptfoo.csv_tests import test_of_row
from evals_app.packs.promptfoo.limits import MAX_CASES, MAX_DEPTH
from evals_app.packs.promptfoo.source import DATA_SUFFIXES, Lost, Node, names_code, unreadable
from evals_app.packs.yaml_text.reader import Sequence
from harnesses_app.lib.text import parse_json

_ADVICE = {
    "provider": "Give these cases a pack and an agent of their own.",
    "providers": "Every arm runs every case. Give these cases a pack of their own, or accept that.",
    "prompts": "Every arm runs every case. Give these cases a pack of their own, or accept that.",
    "providerOutput": "Tackroom asks the agent, and grades no answer that is written down. Remove the case, or accept that.",
    "assertScoringFunction": "Every check must pass here. Write the function as a code check, or accept that.",
}


@dataclass
class Entry:
    """One test as it is written, before its variables are expanded."""

    at: Node
    # The name of its file or of its promptfoo scenario, or nothing if the config lists it.
    group: str = ""
    description: str = ""
    variables: dict[str, Node] = field(default_factory=dict)
    assertions: list[Node] = field(default_factory=list)
    options: dict[str, Node] = field(default_factory=dict)
    metadata: dict[str, Node] = field(default_factory=dict)
    threshold: Node | None = None
    lost: list[str] = field(default_factory=list)

    def over(self, base: "Entry") -> "Entry":
        """This test, with whatever it leaves unsaid taken from another."""
        self.at.source.spend(
            self.at, steps=1 + len(base.variables) + len(base.assertions) + len(base.options)
        )
        return Entry(
            self.at,
            self.group or base.group,
            self.description,
            base.variables | self.variables,
            base.assertions + self.assertions,
            base.options | self.options,
            base.metadata | self.metadata,
            self.threshold or base.threshold,
            base.lost + self.lost,
        )

    def is_set(self, option: str) -> bool:
        return option in self.options and self.options[option].value() is True


class Suite:
    """Reads the tests. What is lost of the list itself, such as a file that a program writes, is in `lost`."""

    def __init__(self, config: Node, entries: dict[str, Node]) -> None:
        self.lost: list[str] = []
        self._default = Entry(config)
        if "defaultTest" in entries:
            try:
                self._default = read_test(config.source.loaded(entries["defaultTest"]))
            except Lost as loss:
                self.lost.append(str(loss))
        self.tests: list[Entry] = []
        for test in self._listed(entries.get("tests")):
            self._add(test)
        for scenario in self._scenarios(entries.get("scenarios")):
            self._add_scenario(scenario)
        if not self.tests:
            self._add(Entry(config))

    def _add(self, test: Entry) -> None:
        merged = test.over(self._default)
        if test.is_set("disableDefaultAsserts"):
            merged.assertions = test.assertions
        for option in ("prefix", "suffix"):
            if option in self._default.options and not merged.options[option].written:
                merged.options[option] = self._default.options[option]
        self.tests.append(merged)
        check_count(len(self.tests), test.at)

    def _scenarios(self, written: Node | None) -> Iterator[Node]:
        for item in written.items() if written else ():
            try:
                paths = item.source.find(item, item.written) if item.names_file else None
                if paths and not all(path.name.endswith(DATA_SUFFIXES) for path in paths):
                    raise unreadable(item, item.written)
            except Lost as loss:
                self.lost.append(str(loss))
                continue
            yield from (
                [item]
                if paths is None
                else (each for path in paths for each in item.source.data(path).items())
            )

    def _add_scenario(self, scenario: Node) -> None:
        entries = scenario.entries("a scenario")
        for key in sorted(entries.keys() - {"description", "config", "tests"}):
            self.lost.append(
                f'{entries[key].where}: the scenario\'s "{key}" has no counterpart. Do without it.'
            )
        group = entries["description"].text('"description"') if "description" in entries else "scenario"
        tests = list(self._listed(entries.get("tests"))) or [Entry(scenario)]
        for variant in self._listed(entries.get("config")):
            texts = (node.written for node in variant.variables.values() if isinstance(node.written, str))
            name = variant.description or next(texts, "")
            for test in tests:
                merged = test.over(variant)
                merged.group = group
                merged.description = test.description and f"{test.description} {name}"
                self._add(merged)

    def _listed(self, written: Node | None, depth: int = 0) -> Iterator[Entry]:
        for item in written.items() if written else ():
            if depth > MAX_DEPTH:
                raise item.refusal(f"files of tests name each other more than the limit of {MAX_DEPTH} deep.")
            if isinstance(item.written, dict) and "path" in item.written:
                item = item.entries("a test").get("path", item.holding(""))
            if not isinstance(item.written, str):
                yield read_test(item)
                continue
            try:
                if names_code(item.written):
                    raise unreadable(item, item.written)
                for path in item.source.find(item, item.written):
                    for test in self._listed(_content_of(path, item), depth + 1):
                        test.group = test.group or path.stem
                        yield test
            except Lost as loss:
                self.lost.append(str(loss))


def _content_of(path: Path, at: Node) -> Node:
    """The tests in a file, as one list."""
    source = at.source
    if path.suffix in DATA_SUFFIXES:
        tests = source.data(path, has_refs=True)
    elif path.suffix == ".csv":
        tests = _as_list(path, at, (test_of_row(row) for row in source.csv_rows(path)))
    elif path.suffix == ".jsonl":
        tests = _as_list(path, at, _json_lines(path, at))
    elif path.suffix in (".xlsx", ".xls"):
        raise at.lost(f"{path.name} is a workbook. Save it as CSV, and import again.")
    else:
        raise unreadable(at, path.name)
    if not tests.written:
        raise at.lost(f"{path.name} holds no tests. Add them and import again, or go on without it.")
    return tests


def _as_list(path: Path, at: Node, rows: Iterator[Node]) -> Node:
    tests = Sequence()
    tests.lines = []
    for row in rows:
        tests.append(row.written)
        tests.lines.append(row.line or 1)
        check_count(len(tests), row)
    return Node(at.source, path, None, tests)


def _json_lines(path: Path, at: Node) -> Iterator[Node]:
    for number, line in enumerate(at.source.text(path).split("\n"), 1):
        if line.strip():
            row = Node(at.source, path, number, None)
            try:
                yield row.holding(parse_json(line))
            except ValueError as error:
                raise row.refusal(f"this line is not JSON: {error}.") from None


def check_count(cases: int, at: Node) -> None:
    if cases > MAX_CASES:
        raise at.refusal(f"the tests make more cases than the limit of {MAX_CASES:,}. Split the config.")


def read_test(at: Node) -> Entry:
    test, source = Entry(at), at.source
    for key, node in at.entries("a test").items():
        try:
            if key == "description":
                test.description = node.text('"description"')
            elif key == "vars":
                test.variables = _read_variables(node)
            elif key == "assert":
                test.assertions = listed_assertions(node)
            elif key == "options":
                test.options = source.loaded(node).entries('"options"')
            elif key == "metadata":
                test.metadata = node.entries('"metadata"')
            elif key == "threshold":
                test.threshold = node
            else:
                raise node.lost(
                    f'the test\'s "{key}" has no counterpart. {_ADVICE.get(key, "Correct it, or do without it.")}'
                )
        except Lost as loss:
            test.lost.append(str(loss))
    return test


def listed_assertions(written: Node) -> list[Node]:
    source = written.source
    return [each for item in source.loaded(written).items() for each in source.loaded(item).items()]


def _read_variables(written: Node) -> dict[str, Node]:
    if isinstance(written.written, dict):
        return written.all_entries('"vars"')
    variables: dict[str, Node] = {}
    for item in written.items():
        name = item.text('"vars", if it is not a mapping,')
        if not name.endswith(DATA_SUFFIXES):
            raise unreadable(item, name)
        for path in item.source.find(item, name, item.path.parent):
            variables |= item.source.data(path).all_entries("a file of variables")
    return variables
