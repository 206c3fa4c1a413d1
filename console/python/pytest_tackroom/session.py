"""The hooks of a session that has --tackroom.

The main process lists the cases, and later works the selected ones as one run. With xdist that is the controller,
so no worker pays for a case, whether it crashes or not. The processes pass these things on through a folder.
"""

import json
from collections import defaultdict
from collections.abc import Generator
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest

# pytest has no public way to ask whether a skipif holds.
from _pytest.skipping import evaluate_skip_marks, evaluate_xfail_marks

from harnesses_app.lib.text import Json, counted
from pytest_tackroom.folders import Folders
from pytest_tackroom.markers import EVERY_CASE, register_markers
from pytest_tackroom.nodes import Case, ScenarioFile
from pytest_tackroom.options import FILE_OPTIONS, OPTIONS, command_flags
from pytest_tackroom.verdicts import Verdict, no_verdict, summary_lines, verdicts_of
from tackroom._process import call
from tackroom.errors import Error, UsageError

_CASES, _VERDICTS, _SELECTED = "cases.json", "verdicts.json", "selected.txt"
_SHARED_FOLDER = "tackroom_folder"


def register(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{EVERY_CASE}: every case of a Tackroom pack")
    folders = Folders(config)
    if not folders.are_wanted:
        config.pluginmanager.register(LeftOutNotice(), "tackroom-notice")
        return
    if worker := getattr(config, "workerinput", None):
        shared = Path(worker[_SHARED_FOLDER])
        if not shared.is_dir():
            raise pytest.UsageError("--tackroom needs xdist's workers to be on the controller's machine.")
    else:
        temporary = TemporaryDirectory(prefix="pytest-tackroom-")
        config.add_cleanup(temporary.cleanup)
        shared = Path(temporary.name)
        config.pluginmanager.register(Runner(config, folders, shared), "tackroom-runner")
    config.pluginmanager.register(Collector(config, folders, shared), "tackroom-collector")


class LeftOutNotice:
    def pytest_report_header(self) -> str:
        return "tackroom: no case is collected, because its folder is not among the paths to test"


class Collector:
    """In each process that runs tests, it makes them from the listed cases and gives them their verdicts."""

    def __init__(self, config: pytest.Config, folders: Folders, shared: Path) -> None:
        self._config, self._folders, self._shared = config, folders, shared
        self._cases_by_file: dict[Path, list[Json]] = defaultdict(list)
        self._parent_folders: set[Path] = set()
        self._markers: dict[str, str] = {}
        self._verdicts: dict[str, Verdict] | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        cases = json.loads((self._shared / _CASES).read_bytes())
        for case in cases:
            self._cases_by_file[Path(case["file"])].append(case)
        self._parent_folders = {folder for file in self._cases_by_file for folder in file.parents}
        self._markers = register_markers(self._config, (tag for case in cases for tag in case["tags"]))
        self._config.args = [*self._config.args, *self._folders.added_arguments()]
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """pytest would pass over a pack that is named `build` or `dist`."""
        if collection_path not in self._parent_folders:
            return None
        patterns = self._config.getini("norecursedirs")
        return False if any(fnmatch(collection_path.name, pattern) for pattern in patterns) else None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> ScenarioFile | None:
        if cases := self._cases_by_file.get(file_path):
            return ScenarioFile.from_parent(
                parent, path=file_path, cases=cases, markers=self._markers, verdict_of=self._verdict_of
            )
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """A worker writes this before xdist tells the controller that it has collected."""
        selected = [item.case_id for item in session.items if isinstance(item, Case) and _will_run(item)]
        process = getattr(self._config, "workerinput", {}).get("workerid", "main")
        _selection_file(self._shared, process).write_text(json.dumps(selected))

    def _verdict_of(self, case_id: str) -> Verdict:
        if self._verdicts is None:
            path = self._shared / _VERDICTS
            self._verdicts = json.loads(path.read_bytes()) if path.exists() else {}
        return self._verdicts.get(case_id) or no_verdict(f"The run has no trial of {case_id}.")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, Case) and item.verdict:
            if report.when == "call":
                report.duration = item.verdict["seconds"]
            elif report.when == "setup" and item.verdict["outcome"] == "error":
                # An xfail mark expects a wrong answer. It does not excuse a case that was not graded.
                report.outcome = "failed"
                vars(report).pop("wasxfail", None)
        return report


def _selection_file(shared: Path, process: str) -> Path:
    return shared / f"selected-by-{process}.json"


def _will_run(item: Case) -> bool:
    """False if a conftest.py has given it a mark that keeps pytest from running it."""
    xfail = evaluate_xfail_marks(item)
    is_held_back = xfail is not None and not xfail.run and not item.config.getoption("runxfail")
    return not (evaluate_skip_marks(item) or is_held_back)


class Runner:
    """In the main process, it calls the commands."""

    def __init__(self, config: pytest.Config, folders: Folders, shared: Path) -> None:
        self._config, self._folders, self._shared = config, folders, shared
        self._cases: list[Json] = []
        self._has_run = False
        self._summary: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        flags = [*self._folders.flags, *command_flags(self._config, FILE_OPTIONS)]
        try:
            self._cases = call(["validate", "--list-cases", "--json", *flags], quiet=True)["cases"]
        except Error as error:
            raise pytest.UsageError(f"--tackroom: {error}") from None
        paths = {file: self._folders.as_pytest_sees(file) for file in {case["file"] for case in self._cases}}
        # A variable can add packs in other folders. They are listed, but they are not tests.
        tests = [case | {"file": str(paths[case["file"]])} for case in self._cases if paths[case["file"]]]
        if not tests:
            raise pytest.UsageError("--tackroom: there are no packs in that folder.")
        (self._shared / _CASES).write_text(json.dumps(tests))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_SHARED_FOLDER] = str(self._shared)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        """Every worker collects the same tests, and none is given any until this returns."""
        self._run_once(node.workerinput["workerid"])

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        is_given_up = session.testsfailed and not self._config.getoption("continue_on_collection_errors")
        if session.items and not is_given_up:
            self._run_once("main")
        return (yield)

    def _run_once(self, process: str) -> None:
        if self._has_run or self._config.getoption("collectonly") or self._config.getoption("setuponly"):
            return
        self._has_run = True
        selected = list(dict.fromkeys(json.loads(_selection_file(self._shared, process).read_bytes())))
        if selected:
            (self._shared / _VERDICTS).write_text(json.dumps(self._run(selected)))
        else:
            self._summary = ["No case was selected, so no model was called."]

    def _run(self, selected: list[str]) -> dict[str, Verdict]:
        flags = [*self._folders.flags, *command_flags(self._config, OPTIONS)]
        if len(selected) < len(self._cases):
            (self._shared / _SELECTED).write_text("\n".join(selected), encoding="utf-8")
            flags.append(f"--cases-from={self._shared / _SELECTED}")
        verbosity = self._config.getoption("verbose", 0)
        if verbosity >= 0 and (terminal := self._config.pluginmanager.get_plugin("terminalreporter")):
            terminal.write_line(f"\ntackroom: running {counted(len(selected), 'case')}")
            terminal.flush()
        shows_progress = verbosity > 0 or self._config.getoption("capture") == "no"
        try:
            report = call(["run", "--json", *flags], quiet=not shows_progress)
        except UsageError as error:
            raise pytest.UsageError(f"--tackroom: {error}") from None
        except Error as error:
            return dict.fromkeys(selected, no_verdict(str(error)))
        server = self._config.getoption("tackroom_server") or self._config.getini("tackroom_server")
        self._summary = summary_lines(report, server.rstrip("/"))
        return verdicts_of(report, self._cases)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary:
            terminalreporter.section("tackroom")
            for line in self._summary:
                terminalreporter.write_line(line)
