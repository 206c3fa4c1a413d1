"""docs/troubleshooting.md, held to the codes and messages in the source."""

import re

import pytest

from evals_app.runs.lifecycle import STOP_REASONS
from evals_app.runs.regrade import _NOT_GRADED
from harnesses_app.api.errors import CODES
from harnesses_app.runtime.remedies import REMEDIES, Place, remedy_for
from tests.support.project import ROOT

PAGE = (ROOT / "docs/troubleshooting.md").read_text()
# The ways in which the source gives a code that has no table of its own.
GIVEN_CODE = re.compile(
    r'(?:\b(?:(?:Provider|Judge|Backend|Code)Error|Undecidable|_Skip|failure)\(\s*|error_code"?[=:] ?)"([a-z_]+)"'
    r'|(?:\.end\(Outcome|\b_failure\().*, "([a-z_]+)"\)'
)
# A backend uses this one only to stop retrying. The trial keeps the code of its cause.
NEVER_STORED = {"step_failed"}


@pytest.fixture(scope="module")
def source():
    packages = ("console", "evals_app", "harnesses_app")
    return "\n".join(path.read_text() for package in packages for path in (ROOT / package).rglob("*.py"))


def section(start, end):
    return PAGE.partition(f"# {start}")[2].partition(f"# {end}")[0]


def codes_in(text):
    return set(re.findall(r"^\| `(\w+)` \|", text, re.MULTILINE))


def without_prefix(code):
    return re.sub("^(judge|user|embedding)_", "", code)


@pytest.mark.lengthy
def test_the_error_codes_are_those_that_the_product_gives(source):
    given = {first or last for first, last in GIVEN_CODE.findall(source)} - NEVER_STORED
    given |= {*REMEDIES, *STOP_REASONS, *_NOT_GRADED}
    documented = codes_in(section("Error codes", "Exit codes"))
    assert set(map(without_prefix, documented)) == set(map(without_prefix, given))


def test_the_product_has_a_remedy_for_every_error():
    errors = codes_in(section("Error codes", "The work was skipped"))
    assert len(errors) > 30
    assert [code for code in errors if not remedy_for(code, Place.CONSOLE)] == []


def test_the_rest_errors_are_those_of_the_api():
    rows = re.findall(r"^\| `(\w+)` \| (\d+) \|", section("REST errors", "Messages"), re.MULTILINE)
    assert {int(status): code for code, status in rows} == CODES


def test_every_quoted_message_is_in_the_source(source):
    messages = re.findall(r'^\| [^"|]*"([^|]+)"[^"|]* \|', PAGE.partition("# Messages")[2], re.MULTILINE)
    assert len(messages) > 10
    assert [message for message in messages if message not in source] == []
