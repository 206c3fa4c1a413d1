"""Lists of exact cases, which `validate --list-cases` prints and `run --cases-from` reads."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from evals_app.packs.files import read_text
from evals_app.packs.limits import MAX_TEXT_BYTES
from evals_app.packs.loader import PackSource
from evals_app.packs.pack import Case
from evals_app.packs.problems import Problems
from evals_app.packs.scenarios.written import MATRIX
from evals_app.preflight.selection import full_name
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, clip

TASK_EXCERPT_CHARACTERS = 1000


def listed_cases(sources: Sequence[PackSource]) -> Iterator[Json]:
    """Each case of these packs, with the place in its scenario's file where it is written."""
    for source in sources:
        for scenario in source.pack.scenarios:
            document = source.documents[scenario.id]
            for index, case in enumerate(source.pack.cases_of(scenario)):
                file, line = document.place((*MATRIX, index) if case.variant.label else ())
                yield {
                    "id": full_name(case),
                    "agent_provider_id": source.pack.agent_id,
                    "scenario_id": case.name,
                    "tags": scenario.tags,
                    "file": str(document.path),
                    # A row of a table has no line in the scenario's file.
                    "line": line if file == document.path else 1,
                    "task_excerpt": _task_excerpt(case),
                }


def _task_excerpt(case: Case) -> str:
    task = case.task()
    messages = [task.as_written, *(f"Then: {turn}" for turn in task.turns)]
    return clip("\n\n".join(messages), TASK_EXCERPT_CHARACTERS)


def read_case_list(path: Path) -> list[str]:
    """The names in a file that has one on each line."""
    problems = Problems()
    text = read_text(path, MAX_TEXT_BYTES, problems)
    problems.check()
    names = dict.fromkeys(line.strip() for line in (text or "").split("\n") if line.strip())
    if not names:
        raise UserError(f"{path} names no case. Write one on each line, as AGENT/CASE.")
    return list(names)
