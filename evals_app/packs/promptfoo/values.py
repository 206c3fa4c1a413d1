"""Values as JavaScript reads and prints them."""

import json
import math
import re
from decimal import Decimal
from typing import Any

from evals_app.grading.scalars import Plain

_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_DECIMAL = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_OTHER_BASE = re.compile(r"0x[0-9a-fA-F]{1,200}|0o[0-7]{1,200}")
_LARGEST_EXACT = 2**53


def scalar_of(written: Any) -> Any:
    """YAML 1.2 reads `1.10` and `007` without quotes as the numbers 1.1 and 7, and `no` as text."""
    if not isinstance(written, Plain):
        is_huge = isinstance(written, int) and abs(written) > _LARGEST_EXACT
        return scalar_of(Plain(written)) if is_huge else written
    if _DECIMAL.fullmatch(written):
        number = float(written)
    elif _OTHER_BASE.fullmatch(written):
        number = float(int(written, 0))
    else:
        return _BOOLEANS.get(written, str(written))
    if not math.isfinite(number):
        return str(written)
    return int(number) if number.is_integer() and abs(number) <= _LARGEST_EXACT else number


def text_of(value: Any) -> str:
    """What a template prints for a value. Raises ValueError for a mapping."""
    if value is None:
        return ""
    if isinstance(value, dict):
        raise ValueError("prints a mapping, which promptfoo turns into [object Object]")
    if isinstance(value, list):
        return ",".join(map(text_of, value))
    if isinstance(value, float):
        is_written_out = value == 0 or 1e-6 <= abs(value) < 1e21
        if is_written_out:
            return format(Decimal(repr(value)), "f").removesuffix(".0")
        return re.sub(r"e([-+])0", r"e\1", repr(value))
    return value if isinstance(value, str) else json.dumps(value)


def json_of(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def is_true(value: Any) -> bool:
    """Unlike in Python, an empty list or mapping is true."""
    return isinstance(value, list | dict) or bool(value)
