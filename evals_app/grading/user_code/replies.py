"""From what a check's code returned to its result. Whatever could be read in two ways is an error."""

import json
from typing import Any, NamedTuple

from evals_app.grading.findings import Check
from evals_app.grading.user_code.errors import CodeError, storable, with_place
from harnesses_app.lib.text import Json

_KEYS = ("pass", "score", "reason")
_FORMS = "Return true, false or {pass, score, reason}"


class Reply(NamedTuple):
    value: Any
    # The file and line of the function that returned it. A command has none.
    place: str = ""


def as_check(reply: Reply, wanted: str, min_score: float | None) -> Check:
    fields = _as_fields(reply.value)
    if fault := _fault(fields, min_score):
        shown = "None" if reply.value is None else storable(json.dumps(reply.value, ensure_ascii=False), 100)
        raise CodeError("check_bad_reply", f"returned {with_place(shown, reply.place)}. {fault}")
    assert fields is not None
    passed, score = fields.get("pass", True), fields.get("score")
    if score is not None and min_score is not None:
        passed = passed and score >= min_score
    found = storable(fields.get("reason") or "", 600)
    detail = f"pass={str(passed).lower()}"
    if score is not None:
        score = float(score)
        found = f"{score:g}: {found}" if found else f"{score:g}"
        detail += f" score={score:g}"
    return Check(passed, wanted, found or ("a pass" if passed else "a fail"), detail, score=score)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _as_fields(value: Any) -> Json | None:
    """The reply in its long form, or None if it has none of the allowed forms."""
    if isinstance(value, bool):
        return {"pass": value}
    if _is_number(value):
        return {"score": value}
    return value if isinstance(value, dict) else None


def _fault(fields: Json | None, min_score: float | None) -> str | None:
    if fields is None:
        return _FORMS
    if fields.keys() - _KEYS:
        return 'Its only keys may be "pass", "score" and "reason"'
    score = fields.get("score")
    # NaN fails this comparison too.
    if "score" in fields and not (_is_number(score) and 0 <= fields["score"] <= 1):
        return "A score must be a number from 0 to 1"
    if not isinstance(fields.get("reason"), str | None):
        return '"reason" must be text'
    if "pass" in fields:
        return None if isinstance(fields["pass"], bool) else '"pass" must be true or false, without quotes'
    if score is None:
        return _FORMS
    return 'A score alone decides nothing. Give the check "min_score"' if min_score is None else None
