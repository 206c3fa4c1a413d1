"""The table of assertion types. The loader, the JSON Schemas and the grader all read it."""

from collections.abc import Sequence

from evals_app.grading import text_assertions as text
from evals_app.grading.checks import Assertion, Evidence
from harnesses_app.runtime.text import Json

ASSERTIONS: dict[str, type[Assertion]] = {
    "min_chars": text.MinChars,
    "max_chars": text.MaxChars,
    "bullet_count": text.BulletCount,
    "contains_any": text.ContainsAny,
    "regex": text.Regex,
    "forbids_regex": text.ForbidsRegex,
    "json_parse": text.JsonParse,
}

NamedAssertions = Sequence[tuple[str, Assertion]]


def build_assertions(stored: Sequence[Json]) -> NamedAssertions:
    return [(fields["type"], ASSERTIONS[fields["type"]].model_validate(fields)) for fields in stored]


def check_all(assertions: NamedAssertions, evidence: Evidence) -> list[Json]:
    """Every assertion's result. One that runs out of time has `timed_out`, and has not passed."""
    results = []
    for name, assertion in assertions:
        try:
            results.append(assertion.check(evidence).as_json(name))
        except TimeoutError:
            found = f"no result after {evidence.patience_s:g} s"
            wanted = "the pattern to finish"
            results.append(
                {
                    "name": name,
                    "pass": False,
                    "detail": found,
                    "wanted": wanted,
                    "found": found,
                    "timed_out": True,
                }
            )
    return results
