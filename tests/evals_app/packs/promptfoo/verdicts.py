"""promptfoo's verdict on answers to each check. test_real_promptfoo.py confirms every one of them."""

import json
from dataclasses import dataclass, field

from tests.support.model_server import Says, embeds

AGE = {"type": "object", "required": ["age"], "properties": {"age": {"type": "integer", "minimum": 18}}}
VARIABLES = {
    "city": "Oslo",
    "n": 3,
    "id": "A7",
    "query": "Where?",
    "context": "It is in Oslo.",
    "limits": {"most": 5},
}
FILES = {
    "expected.txt": "Oslo\n",
    "age.json": json.dumps(AGE),
    "code/short.js": "const { most } = require('./lib');\nmodule.exports = (output) => output.length <= most;\n",
    "code/lib.js": "exports.most = 5;\n",
    "code/named.mjs": "export async function hasCity(output, context) { return output.includes(context.vars.city); }\n",
    "code/short.py": (
        "from sizes import MOST\n\n"
        "def get_assert(output, context):\n    return len(output) <= MOST\n\n"
        "def has_city(output, context):\n    return context['vars']['city'] in output\n"
    ),
    "code/sizes.py": "MOST = 5\n",
}


@dataclass
class Row:
    """The check's `not-` form gets the opposite verdicts, apart from the answers that fail both."""

    type: str
    value: object
    passing: list
    failing: list
    failing_both: list = field(default_factory=list)
    settings: dict = field(default_factory=dict)


def judged(kind, value, **settings):
    return Row(kind, value, ["A good answer."], ["A bad answer."], settings=settings)


ROWS = [
    Row("contains", "Oslo", ["In Oslo.", "Oslofjord"], ["in oslo", "Os\u200blo"]),
    Row("contains", "can't", ["I can't."], ["I can\u2019t."]),
    Row("contains", "{{city}} {n}", ["Oslo {n}"], ["Oslo 3"]),
    Row("contains", 18, ["It is 180."], ["17"]),
    Row("contains", " yes", [" yes"], ["yes"]),
    Row("contains", "file://expected.txt", ["Oslo"], ["expected.txt"]),
    Row("icontains", "Straße", ["STRAßE"], ["STRASSE"]),
    Row("contains-any", ["a, b", "{{city}}"], ["a, b", "Oslo"], ["a", "oslo"]),
    Row("contains-any", 'red, "green, blue"', ["red", "green, blue"], ["green"]),
    Row("contains-all", ["red", 7], ["7 red"], ["red", "7 Red"]),
    Row("icontains-any", ["red", "blue"], ["RED"], ["green"]),
    Row("icontains-all", "red,blue", ["BLUE, RED"], ["RED"]),
    Row("equals", "Oslo", ["Oslo"], ["oslo", "Oslo\n", " Oslo", "Oslo."]),
    Row("equals", "a.\nb\n", ["a.\nb\n"], ["a.\nb", "ax\nb\n"]),
    Row("equals", 42, ["42"], ["42.0"]),
    Row("equals", {"a": [1], "b": "2"},
        ['{"b": "2", "a": [1.0]}'], ['{"a": [1], "b": 2}', '{"a": [1], "b": "2", "c": 3}', "a"]),
    Row("starts-with", "Dear (", ["Dear (you)"], ["dear (", " Dear (", "Hi.\nDear ("]),
    Row("regex", r"^\d{2}$", ["42"], ["42\n", "a\n42", "\u0664\u0662"]),
    Row("regex", r"\bcaf\w*\b.[A-Z]", ["cafe X", "caféX"], ["CAFE X", "cafe\rX"]),
    Row("regex", r"^(?<word>[^\s,]+),[^]{2}$", ["a,\n\n", "a,😀"], ["a\u00a0b,cc", "a,b"]),
    Row("regex", "{{city}}$|x{,2}", ["To Oslo", "x{,2}"], ["Oslo.", "xx"]),
    Row("is-json", None, ['{"a": 1}', "7\n"], ['```json\n{"a": 1}\n```', "{a: 1}", "NaN"]),
    Row("is-json", AGE, ['{"age": 18}'], ['{"age": 17}', '{"age": "18"}', "no"]),
    Row("is-json", "file://age.json", ['{"age": 18}'], ["{}"]),
    Row("contains-json", None, ['See {"a": 1}.', '[{"a": 1}]', "{}"], ["[1, 2]", "42", "none"]),
    Row("contains-json", AGE, ['{"age": 1} or {"age": 18}'], ['{"who": {"age": 18}}', "none"]),
    Row("latency", None, ["a"], [], settings={"threshold": 600_000}),
    Row("latency", None, [], ["slow"], settings={"threshold": 20}),
    Row("cost", None, ["a"], ["costly"], settings={"threshold": 0.001}),
    Row("similar", "near", ["near", "0.76"], ["0.74"]),
    Row("similar", ["far", "near"], ["0.95"], ["0.85"], settings={"threshold": 0.9}),
    Row("javascript", "output.length === context.vars.n + 1", ["abcd", "abc\n"], ["abc"]),
    Row("javascript", "JSON.parse(output).id === context.vars.id;", ['{"id": "A7"}'], ["{}"], ["no JSON"]),
    Row("javascript", "const a = ';'; const b = '{{city}}'; output === a + b", [";Oslo"], ["Oslo"]),
    Row("javascript", "console.log('hi');\nreturn Number(output) / context.vars.limits.most;", ["1", "50"], ["0"], ["x"]),
    Row("javascript", "Number(output)", ["0.5"], ["0.4"], settings={"threshold": 0.5}),
    Row("javascript", "JSON.parse(output)",
        ['{"pass": true, "score": 0, "reason": ""}'],
        ['{"pass": false, "score": 1, "reason": ""}'], ['"true"', '{"pass": true}']),
    Row("javascript", "output === context.config.word", ["a"], ["b"], settings={"config": {"word": "a"}}),
    Row("javascript", "file://code/short.js", ["short"], ["longer"]),
    Row("javascript", "file://code/named.mjs:hasCity", ["Oslo"], ["Rome"]),
    Row("python", "len(output) == context['vars']['n'] + 1", ["abcd", "abc\n"], ["abc"]),
    Row("python", "if output == 'x':\n  raise ValueError\nreturn float(output)\n",
        ["0.5", "7"], ["0.4"], ["x"], {"threshold": 0.5}),
    Row("python", "json.loads(output)",
        ['"True"', '"0.1"', '{"pass": true, "score": 0, "reason": ""}'],
        ["false", "0"], ["null", '"yes"', '{"pass": true}']),
    Row("python", "{'pass': True, 'score': float(output), 'reason': 'r'}", ["0.5"], ["0.4"], settings={"threshold": 0.5}),
    Row("python", "file://code/short.py", ["short"], ["longer"]),
    Row("python", "file://code/short.py:has_city", ["Oslo"], ["Rome"]),
    judged("llm-rubric", "Names {{city}}"),
    Row("llm-rubric", "Is kind", ["A good answer."], ["A fair answer."], settings={"threshold": 0.9}),
    judged("factuality", "It is in Oslo."),
    judged("model-graded-closedqa", "Is kind"),
    judged("context-faithfulness", None, threshold=0.9),
]  # fmt: skip
# These grade the context, whatever the answer is.
CONTEXT_ROWS = [("context-recall", "It is in Oslo."), ("context-relevance", None)]


def has(word, **settings):
    return {"type": "contains", "value": word} | settings


# Each is a test, with the answers that pass it and those that fail it.
TESTS = [
    ({"assert": [has("a"), has("b")]}, ["ab"], ["a"]),
    ({"assert": [has("a"), has("b", weight=0)]}, ["a"], ["b"]),
    ({"assert": [has("a"), has("b")], "threshold": 0.5}, ["a", "b"], ["c"]),
    ({"assert": [has("a", weight=2), has("b")], "threshold": 0.7}, ["ab"], ["a", "b"]),
    ({"assert": [has("a")], "threshold": 0}, ["b"], []),
    ({"assert": [{"type": "assert-set", "assert": [has("a"), has("b")]}]}, ["ab"], ["a"]),
    ({"assert": [{"type": "assert-set", "threshold": 0.25, "assert": [has("a"), has("b")]}, has("c")]}, ["bc"], ["c", "ab"]),
    ({"assert": [has("a")]}, ["a, cut off"], []),
    ({}, ["anything"], []),
]  # fmt: skip
CELLS = [
    ("Oslo", ["Oslo"], ["In Oslo"]),
    ("contains: Oslo", ["In Oslo"], ["oslo"]),
    ("not-icontains:oslo", ["Rome"], ["OSLO"]),
    ('contains-all:a, "b,c"', ["a b,c"], ["a b c"]),
    ("is-json", ["{}"], ["is-json"]),
    ("similar:near", ["0.81"], ["0.79"]),
    ("similar(0.5):near", ["0.6"], ["0.4"]),
    ("fn:output.length < 3", ["ab"], ["abc"]),
    ("grade:Is kind", ["A good answer."], ["A bad answer."]),
    ("containsx: a", ["containsx: a"], ["a"]),
]


def _cases():
    """Each test or CSV cell, with an answer and whether that passes."""
    for row in ROWS:
        for prefix in ("", "not-"):
            check = (
                {"type": prefix + row.type}
                | row.settings
                | ({} if row.value is None else {"value": row.value})
            )
            for answers, passes in (
                (row.passing, not prefix),
                (row.failing, bool(prefix)),
                (row.failing_both, False),
            ):
                yield from (({"assert": [check]}, answer, passes) for answer in answers)
    for kind, value in CONTEXT_ROWS:
        for prefix in ("", "not-"):
            for context, holds in (("It is in good old Oslo.", True), ("It is in bad old Rome.", False)):
                check = {"type": prefix + kind} | ({"value": value} if value else {})
                yield {"assert": [check], "vars": {"context": context}}, "a", holds != bool(prefix)
    for test, passing, failing in (*TESTS, *CELLS):
        yield from ((test, answer, answer in passing) for answer in (*passing, *failing))


CASES = {f"case{number}": case for number, case in enumerate(_cases())}


def write_config(project):
    tests, rows = [], ["name,__description,__expected"]
    for name, (test, _, _) in CASES.items():
        if isinstance(test, str):
            cell = test.replace('"', '""')
            rows.append(f'{name},{name},"{cell}"')
        else:
            tests.append(test | {"description": name, "vars": {"name": name} | test.get("vars", {})})
    grader = {"text": "openai:chat:judge", "embedding": "openai:embedding:text-embedding-3-small"}
    config = {
        "prompts": ["Answer {{name}}"],
        "providers": ["openai:chat:gpt-4o-mini"],
        "defaultTest": {"vars": VARIABLES, "options": {"provider": grader}},
        "tests": [*tests, "file://cells.csv"],
    }
    for name, text in (
        FILES | {"cells.csv": "\n".join(rows), "promptfooconfig.json": json.dumps(config, indent=1)}
    ).items():
        project.write(name, text)
    return "promptfooconfig.json"


def wrong_verdicts(passes_by_name):
    assert passes_by_name.keys() == CASES.keys()
    return [
        (*case, passes_by_name[name]) for name, case in CASES.items() if passes_by_name[name] is not case[2]
    ]


def script(model):
    """Both tools' judges find whatever is called good to be so, each in the form that it asks for."""
    model.agent = lambda request: _graded(request) if request.body["model"] == "judge" else _answer(request)
    model.judge = _scored
    model.embedder = _embedded


def _answer(request):
    answer = CASES[request.last.split()[-1]][1]
    tokens = 1_000_000 if answer == "costly" else 100
    return Says(answer, delay_s=0.05 * (answer == "slow"), input_tokens=tokens, cut_off="cut off" in answer)


def _score(text):
    if "A fair answer" in text:
        return 0.8
    return float("A good answer" in text or "good old" in text)


def _scored(request):
    score = _score(request.last)
    return json.dumps(
        {"score": round(1 - score, 2) if "1 minus" in request.last else score, "verdict": "scripted"}
    )


def _graded(request):
    text = "\n".join(message["content"] for message in request.messages)
    is_good = _score(text) > 0
    if "create one or more statements" in text:
        return "A good answer." if is_good else "A bad answer."
    if "Final verdict for each statement" in text:
        return f"Final verdict for each statement in order: {'Yes' if is_good else 'No'}."
    if "[Attributed]" in text:
        return f"1. It is in Oslo. [{'' if is_good else 'Not '}Attributed]"
    if "Insufficient Information" in text:
        return "It is in good old Oslo." if is_good else "Insufficient Information"
    if '"Y" or "N"' in text:
        return "Y" if is_good else "N"
    return json.dumps(
        {"pass": is_good, "score": _score(text), "category": "C" if is_good else "D", "reason": "scripted"}
    )


def _embedded(*texts):
    """A number is a text with that similarity to "near"."""
    text = "".join(texts)
    cosine = float(text) if text[0].isdigit() else {"near": 1, "far": -1}[text]
    return embeds([cosine, (1 - cosine**2) ** 0.5])
