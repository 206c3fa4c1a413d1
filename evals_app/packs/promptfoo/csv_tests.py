"""Tests from a CSV file, whose columns that start with two underscores are not variables."""

import re
from contextlib import suppress
from typing import Any

from evals_app.packs.promptfoo.source import FILE_PREFIX, JAVASCRIPT_SUFFIXES, Node
from harnesses_app.lib.text import Json

# A cell that starts with no type of promptfoo's is the exact answer, so even those that are not imported are listed.
_TYPES = """
    agent-rubric answer-relevance bleu classifier contains contains-all contains-any contains-html contains-json
    contains-sql contains-xml context-faithfulness context-recall context-relevance conversation-relevance cost equals
    factuality finish-reason g-eval gleu guardrails icontains icontains-all icontains-any is-html is-json is-refusal
    is-sql is-valid-function-call is-valid-openai-function-call is-valid-openai-tools-call is-xml javascript latency
    levenshtein llm-rubric meteor model-graded-closedqa model-graded-factuality moderation perplexity perplexity-score
    pi python regex rouge-l rouge-n rouge-s ruby search-rubric similar similar:cosine similar:dot similar:euclidean
    skill-used starts-with tool-call-f1 trace-error-spans trace-span-count trace-span-duration trajectory:goal-success
    trajectory:step-count trajectory:tool-args-match trajectory:tool-sequence trajectory:tool-used webhook word-count
"""
_ANY_TYPE = "|".join(sorted(_TYPES.split(), key=len, reverse=True))
_TYPED = re.compile(rf"(?s)((?:not-)?({_ANY_TYPE}))(?:\((\d{{1,9}}(?:\.\d+)?)\))?(?::(.*))?")
_OTHER_NAMES = {"fn:": "javascript", "eval:": "javascript", "grade:": "llm-rubric"}
# In a cell, these have another default than in YAML.
_THRESHOLDS = {"similar": 0.8} | dict.fromkeys(
    ("answer-relevance", "context-faithfulness", "context-recall", "context-relevance", "cost", "latency"),
    0.75,
)
_OWN_THRESHOLD = re.compile(r"__config:__expected([1-9]\d{0,3})?:threshold")


def test_of_row(row: Node) -> Node:
    """The row as the test that could have been written in YAML."""
    variables: Json = {}
    test: Json = {"vars": variables, "assert": [], "options": {}, "metadata": {}}
    thresholds = {}
    for column, cell in row.written.items():
        if not column.startswith("__"):
            variables[column] = cell
            if column.startswith("_expected"):
                row.source.note(
                    f'{row.path.name}: the column "{column}" is a variable. With two underscores, it would be a check.'
                )
        elif not cell.strip() and column not in ("__prefix", "__suffix"):
            continue
        elif column.startswith("__expected"):
            test["assert"].append(_assertion_of(cell.strip()))
        elif column in ("__prefix", "__suffix"):
            test["options"][column[2:]] = cell
        elif column in ("__description", "__providerOutput"):
            test[column[2:]] = cell
        elif column == "__threshold":
            test["threshold"] = _number(cell)
        elif column.startswith("__metadata"):
            test["metadata"][column.removeprefix("__metadata:")] = cell
        elif own := _OWN_THRESHOLD.fullmatch(column):
            thresholds[int(own[1] or 1) - 1] = _number(cell)
        elif column != "__metric":
            test[column] = cell
    for index, assertion in enumerate(test["assert"]):
        assertion["metric"] = row.written.get("__metric") or None
        if index in thresholds:
            assertion["threshold"] = thresholds[index]
    return row.holding(test)


def _number(cell: str) -> Any:
    if re.fullmatch(r"\s*[0-9.]{1,20}\s*", cell):
        with suppress(ValueError):
            return float(cell)
    return cell


def _assertion_of(cell: str) -> Json:
    for start, kind in _OTHER_NAMES.items():
        if cell.startswith(start):
            return {"type": kind, "value": cell.removeprefix(start).strip()}
    if cell.startswith(FILE_PREFIX) and cell.endswith(JAVASCRIPT_SUFFIXES):
        return {"type": "javascript", "value": cell}
    if cell.startswith(FILE_PREFIX) and (cell.endswith(".py") or ".py:" in cell):
        return {"type": "python", "value": cell}
    typed = _TYPED.fullmatch(cell)
    if typed is None:
        return {"type": "equals", "value": cell}
    kind, base, threshold, value = typed.groups()
    return {
        "type": kind,
        "value": value and value.strip(),
        "threshold": float(threshold) if threshold else _THRESHOLDS.get(base),
    }
