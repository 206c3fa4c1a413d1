"""What to tell someone who names an assertion type that does not exist."""

import re

from evals_app.grading.assertions import ASSERTIONS
from harnesses_app.lib.errors import closest, did_you_mean

# Types from other tools, chiefly promptfoo, with what does the same here. The nearest name by spelling
# often checks something else, or the opposite.
_ADVICE = {
    (
        "contains",
        "contains-all",
    ): 'Use "contains_all" with "values", and "case_sensitive: true" if case matters.',
    ("contains-any",): 'Use "contains_any" with "values", and "case_sensitive: true" if case matters.',
    ("icontains", "icontains-all", "includes"): 'Use "contains_all" with "values". It ignores case.',
    ("icontains-any", "contains-one"): 'Use "contains_any" with "values". It ignores case.',
    ("not-contains", "not-contains-any"): (
        'Use "contains_none" with "values", and "case_sensitive: true" if case matters.'
    ),
    ("not-icontains", "not-icontains-any", "does-not-contain", "excludes"): (
        'Use "contains_none" with "values". It ignores case.'
    ),
    ("not-contains-all",): 'Use "contains_all" with "not: true", and "case_sensitive: true" if case matters.',
    ("not-icontains-all",): 'Use "contains_all" with "not: true". It ignores case.',
    ("not-equals",): 'Use "equals" with "not: true".',
    ("iequals",): 'Use "equals" with "case_sensitive: false".',
    ("not-regex",): 'Use "forbids_regex" with "pattern".',
    ("starts-with",): "Use \"regex\" with a pattern such as '\\Atext'.",
    ("not-starts-with",): "Use \"forbids_regex\" with a pattern such as '\\Atext'.",
    ("ends-with",): "Use \"regex\" with a pattern such as 'text\\Z'.",
    ("is-json",): 'Use "json_parse", or "json_schema" with "schema".',
    ("contains-json",): 'Use "json_parse" with "allow_prose: true".',
    ("cost",): 'Use "max_cost" with "value", in dollars.',
    ("latency", "max-duration-ms"): 'Use "max_duration_s" with "value", in seconds and not milliseconds.',
    ("not-tool-called",): 'Use "tool_not_called" with "name".',
    (
        "llm-rubric",
        "g-eval",
        "factuality",
        "model-graded-closedqa",
        "model-graded-factuality",
        "answer-relevance",
        "context-faithfulness",
    ): 'A judge is not an assertion. Write "optional_eval" with "rubric" and "min_score".',
    ("levenshtein", "rouge-n", "bleu"): (
        'No assertion has that measure. Write it as a "python" check, or use "similar", which compares meaning.'
    ),
    ("javascript", "webhook"): 'Use "command" with "run", such as [node, check.js].',
    ("assert-set",): 'List assertions that must all pass under "assertions". If one is enough, use "any_of".',
}
# Type names share so many letters that only a very near one is likely to be meant.
_MISSPELLING_CUTOFF = 0.87


def advice_for_type(kind: str) -> str:
    """A sentence that says what to write in place of an unknown assertion type."""
    for names, advice in _ADVICE.items():
        if _letters(kind) in map(_letters, names):
            return advice
    choices = f"Choose from: {', '.join(sorted(ASSERTIONS))}."
    if _letters(kind).startswith("not"):
        return f'To negate an assertion, give it "not: true". {choices}'
    meant = closest(kind, ASSERTIONS, _MISSPELLING_CUTOFF)
    return did_you_mean(kind, meant) or choices


def _letters(name: str) -> str:
    return re.sub(r"[-_ ]", "", name)
