"""A scenario's file and its cases, as pytest collects and runs them."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from harnesses_app.lib.text import Json
from pytest_tackroom.markers import EVERY_CASE
from pytest_tackroom.verdicts import Verdict

VerdictLookup = Callable[[str], Verdict]


class ScenarioFile(pytest.File):
    def __init__(
        self, *, cases: list[Json], markers: dict[str, str], verdict_of: VerdictLookup, **node: Any
    ) -> None:
        super().__init__(**node)
        self._cases, self._markers, self._verdict_of = cases, markers, verdict_of

    def collect(self) -> Iterator["Case"]:
        for case in self._cases:
            name = case["scenario_id"]
            # Unless it is given the id, pytest 9.2 does not find a name with brackets among the last failures.
            node_id = f"{self.nodeid}::{name}"
            item = Case.from_parent(self, name=name, nodeid=node_id, case=case, verdict_of=self._verdict_of)
            for marker in (EVERY_CASE, *(self._markers[tag] for tag in case["tags"])):
                item.add_marker(marker)
            item.extra_keyword_matches.add(case["agent_provider_id"])
            yield item


class Case(pytest.Item):
    """It calls no model itself. It reports its part of the run that was worked before the first test."""

    def __init__(self, *, case: Json, verdict_of: VerdictLookup, **node: Any) -> None:
        super().__init__(**node)
        self.case_id: str = case["id"]
        self.verdict: Verdict | None = None
        self._line: int = case["line"]
        self._verdict_of = verdict_of

    def setup(self) -> None:
        """pytest counts an exception in set-up as an error, and not as a failure."""
        if self.config.getoption("setuponly"):
            return
        self.verdict = self._verdict_of(self.case_id)
        self.user_properties += [
            each for each in self.verdict["properties"] if each not in self.user_properties
        ]
        if self.verdict["outcome"] == "error":
            pytest.fail(self.verdict["text"], pytrace=False)

    def runtest(self) -> None:
        assert self.verdict
        if self.verdict["outcome"] != "pass":
            pytest.fail(self.verdict["text"], pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._line - 1, self.case_id
