"""What is wrong with the user's files, gathered so that it can all be reported at once."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import counted

MAX_SHOWN = 100


@dataclass(frozen=True)
class Problem:
    file: Path
    line: int | None
    message: str
    is_error: bool

    @property
    def where(self) -> str:
        file = shown(self.file)
        return f"{file}:{self.line}" if self.line else file

    def __str__(self) -> str:
        return f"{self.where}: {'' if self.is_error else 'warning: '}{self.message}"


@dataclass
class Problems:
    # A dict keeps the order and drops repeats, such as one mistake met by every variant of a matrix.
    _found: dict[Problem, None] = field(default_factory=dict)

    def error(self, file: Path, line: int | None, message: str) -> None:
        self._found[Problem(file, line, message, is_error=True)] = None

    def warning(self, file: Path, line: int | None, message: str) -> None:
        self._found[Problem(file, line, message, is_error=False)] = None

    def extend(self, problems: Iterable[Problem]) -> None:
        self._found.update(dict.fromkeys(problems))

    @property
    def all(self) -> list[Problem]:
        return sorted(self._found, key=lambda problem: (problem.file, problem.line or 0))

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.all if problem.is_error]

    def check(self, *, strict: bool = False) -> None:
        """Raise InvalidFiles if there are errors or, with `strict`, warnings."""
        if self.errors or (strict and self._found):
            raise InvalidFiles(self.all, strict=strict)


class InvalidFiles(UserError):
    def __init__(self, problems: list[Problem], *, strict: bool = False) -> None:
        self.problems = problems
        errors = sum(problem.is_error for problem in problems)
        total = counted(errors, "error")
        if errors < len(problems):
            total += f" and {counted(len(problems) - errors, 'warning')}"
            if strict:
                total += ", which --strict does not allow"
        super().__init__("\n".join([f"the files have {total}.", *listing(problems)]))


def listing(problems: list[Problem]) -> list[str]:
    """Format up to MAX_SHOWN problems, one a line.

    Errors come first, so that warnings never crowd them out.
    """
    errors_first = sorted(problems, key=lambda problem: not problem.is_error)
    lines = [str(problem) for problem in errors_first[:MAX_SHOWN]]
    if len(problems) > MAX_SHOWN:
        lines.append(f"… and {len(problems) - MAX_SHOWN:,} more")
    return lines


def shown(path: Path) -> str:
    """Format a path for a message, relative to the working directory if it is inside it."""
    with suppress(ValueError):
        return str(path.relative_to(Path.cwd()))
    return str(path)
