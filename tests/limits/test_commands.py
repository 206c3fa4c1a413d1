"""The limits on files, flags and replies that commands meet."""

import json
import os

import pytest

from tests.limits.caps import MIB, Limit, capped
from tests.support.model_server import Raw, Says
from tests.support.project import SAYS_YES
from tests.support.workbooks import by_xlsxwriter, parts_of, replaced, zipped

pytestmark = pytest.mark.slow
SCENARIO = "description: Ask.\nassertions: [{type: json_parse}]\n"
CODE = {"mine.py": "def check(answer): return True\ndef tool(state): return 1\n"}
TOOL = {"name": "tool", "entrypoint": "mine:tool"}


def written(text):
    return lambda project: project.scenario(text=SCENARIO + text)


def fields(**given):
    return lambda project: project.scenario(
        text=json.dumps({"description": "Ask.", "assertions": SAYS_YES} | given)
    )


def aliases(first, levels):
    lines = [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, levels)]
    return written("\n".join([f"x-0: &a0 {first}", *lines]))


def huge_file(name, **given):
    """It takes no room on the disk, and would take 4 GiB of memory."""

    def write(project):
        os.truncate(project.write(f"harnesses/clerk/{name}", "a"), 4096 * MIB)
        fields(**given)(project)

    return write


def table(text, scenarios=1):
    def write(project):
        project.write("harnesses/clerk/rows.csv", text())
        for number in range(scenarios):
            project.scenario(f"s{number}", description="{n}", inputs={"matrix_file": "../rows.csv"})

    return write


def workbook(xml, times):
    def write(project):
        content = replaced(by_xlsxwriter([["n"], [1]]), "</row>", xml * times + "</row>")
        project.write("harnesses/clerk/rows.xlsx", content)
        project.scenario(description="{n}", inputs={"matrix_file": "../rows.xlsx"})

    return write


def changed_workbook(change):
    def write(project):
        project.write("harnesses/clerk/rows.xlsx", change(by_xlsxwriter([["n"], ["a"]])))
        project.scenario(description="{n}", inputs={"matrix_file": "../rows.xlsx"})

    return write


def many_sheets(content):
    sheets = "".join(f'<sheet name="s{n}" sheetId="{n}" r:id="rId1"/>' for n in range(2, 50_000))
    return replaced(content, "</sheets>", f"{sheets}</sheets>", "xl/workbook.xml")


def repeated_text(content):
    """One shared text of 1 MiB, in 100,000 cells."""
    content = replaced(content, "<t>a</t>", f"<t>{'a' * MIB}</t>", "xl/sharedStrings.xml")
    return replaced(content, "</sheetData>", '<row><c t="s"><v>1</v></c></row>' * 100_000 + "</sheetData>")


def with_files(files, **given):
    def write(project):
        for name, content in files().items():
            project.write(f"harnesses/clerk/{name}", content)
        fields(**given)(project)

    return write


def images(count, size):
    names = [f"{number}.png" for number in range(count)]
    return with_files(
        lambda: {name: b"\x89PNG\r\n\x1a\n" + name.encode().ljust(size) for name in names},
        fixtures=[f"../{name}" for name in names],
    )


def code_check(files, **settings):
    return with_files(
        lambda: CODE | files(), assertions=[{"type": "python", "entrypoint": "mine:check"} | settings]
    )


def state(content):
    return with_files(lambda: CODE | {"state.json": content()}, state="../state.json", tools=[TOOL])


def any_of(assertions, levels=1):
    for _ in range(levels):
        assertions = [{"type": "any_of", "assertions": assertions}]
    return assertions


def rows(count):
    return lambda: "n\n" + "1\n" * count


def short_rows():
    return "n" + "".join(f",c{number}" for number in range(999)) + "\n1" * 20_000


def fixtures(count, **given):
    def write(project):
        for number in range(count):
            project.write(f"harnesses/clerk/{number}.txt", b"{topic} " * (MIB - 1))
        project.scenario(fixtures=[f"../{number}.txt" for number in range(count)], **given)

    return write


def trace_of(count):
    attributes = [
        {"key": "gen_ai.prompt", "value": {"stringValue": '[{"role": "user", "content": "a"}]'}},
        {"key": "llm.request.type", "value": {"stringValue": "chat"}},
    ]
    spans = [{"traceId": "a", "spanId": str(number), "attributes": attributes} for number in range(count)]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})


def many_calls(count):
    return Says(None, [(f"call_{number}", "look_up", {}) for number in range(count)])


def pattern(text):
    return fields(assertions=[{"type": "regex", "pattern": text}])


FILES = {
    "YAML size": Limit("A YAML file | 4 MiB", "4 MiB", huge_file("scenarios/big.yaml")),
    "YAML depth": Limit("50 levels", "50 levels", written("x-a: " + "[" * MIB + "]" * MIB)),
    "YAML values": Limit("300,000 values", "300,000", written("x-a: [" + "1," * 2_000_000 + "]")),
    "YAML aliases": Limit("300,000 values", "300,000", aliases("a", 30)),
    "YAML characters": Limit("16 Mi characters", "characters", aliases("a" * MIB, 5)),
    "fixture": Limit("workspace file | 8 MiB", "8 MiB", huge_file("big.txt", fixtures=["../big.txt"])),
    "rubric": Limit(
        "workspace file | 8 MiB", "8 MiB", huge_file("big.txt", optional_eval={"rubric_file": "../big.txt"})
    ),
    "table": Limit(
        "workspace file | 8 MiB", "8 MiB", huge_file("big.csv", inputs={"matrix_file": "../big.csv"})
    ),
    "workspace file": Limit(
        "workspace file | 8 MiB", "8 MiB", huge_file("big.txt", workspace={"/a": "../big.txt"})
    ),
    "columns": Limit("1,000 columns", "1,000 columns", table(lambda: "n" + ",a" * 4_000_000)),
    "cells": Limit("table | 10,000,000 cells", "10,000,000 cells", table(short_rows)),
    "repeated header": Limit("20,000 variants", "20,000 rows", table(lambda: "n\n" * 4 * MIB)),
    "workbook size": Limit("64 MiB unpacked", "64 MiB", workbook(" ", 65 * MIB)),
    "workbook cells": Limit("500,000 cells", "500,000 cells", workbook("<c/>", 10_000_000)),
    "workbook elements": Limit("2,000,000 elements", "2,000,000", workbook("<a/>", 10_000_000)),
    "workbook depth": Limit("elements, 50 levels", "50 levels", workbook("<a>", 10_000_000)),
    "workbook file": Limit(
        "workbook | 8 MiB", "8 MiB", huge_file("big.xlsx", inputs={"matrix_file": "../big.xlsx"})
    ),
    "workbook parts": Limit(
        "workbook | 20,000 parts",
        "20,000",
        changed_workbook(lambda content: zipped(parts_of(content) | {f"{n:x}": "" for n in range(80_000)})),
    ),
    "workbook sheets": Limit("100 sheets", "100 sheets", changed_workbook(many_sheets)),
    "workbook characters": Limit(
        "workbook | 8 Mi characters", "8,388,608 characters", changed_workbook(repeated_text)
    ),
    "workbook entities": Limit(
        "DOCTYPE",
        "DOCTYPE",
        changed_workbook(
            lambda content: replaced(content, "<worksheet", '<!DOCTYPE a [<!ENTITY a "a">]><worksheet')
        ),
    ),
    "JSON row": Limit("JSON table | 50 levels", "deep", table(lambda: '{"n": ' + "[" * 4_000_000)),
    "image": Limit("image | 4 MiB", "4 MiB", huge_file("big.png", fixtures=["../big.png"])),
    "images": Limit("scenario | 20 images", "20 images", images(21, 10)),
    "task's images": Limit("image | base64", "16,777,216", images(4, 4 * MIB - 8)),
    "history file": Limit("history | 8 MiB", "8 MiB", huge_file("big.json", history="../big.json")),
    "history": Limit(
        "history | 2,000 messages",
        "2,000",
        with_files(
            lambda: {"old.jsonl": '{"role":"user","content":"a"}\n' * 250_000}, history="../old.jsonl"
        ),
    ),
    "code file": Limit(
        "1,000 files of 8 MiB",
        "8 MiB",
        huge_file("big.py", assertions=[{"type": "python", "entrypoint": "big:check"}]),
    ),
    "code files": Limit(
        "1,000 files of 8 MiB",
        "1,000 files",
        code_check(lambda: {f"data/{n}.txt": "" for n in range(1001)}, include=["data"]),
    ),
    "code's timeout": Limit("`timeout_s` | one hour", "3600", code_check(dict, timeout_s=3601)),
    "state size": Limit("state | 8 MiB", "8 MiB", state(lambda: b"{}" + b" " * 8 * MIB)),
    "state depth": Limit("state | 50 levels", "50", state(lambda: '{"a":' * 51 + "1" + "}" * 51)),
    "endless state": Limit("state | 50 levels", "deep", state(lambda: '{"a":' * MIB)),
    "criteria": Limit(
        "`criteria` | 20",
        "20",
        fields(optional_eval={"criteria": {f"c{n}": {"rubric": "Kind."} for n in range(21)}}),
    ),
    "score's name": Limit(
        "score | 64 characters", "64", fields(assertions=[{"type": "json_parse", "name": "x" * 65}])
    ),
    "alternatives": Limit("`any_of` | 50 checks", "50", fields(assertions=any_of(SAYS_YES * 51))),
    "inner alternatives": Limit(
        "`any_of` | 200", "200", fields(assertions=any_of(any_of(SAYS_YES * 50) * 50))
    ),
    "nested alternatives": Limit("`any_of` | 5 levels", "5 deep", fields(assertions=any_of(SAYS_YES, 20))),
    "pack size": Limit("A pack | 64 MiB", "64 MiB", fixtures(9)),
    "cases": Limit("50,000 cases", "50,000 cases", table(rows(17_000), scenarios=100)),
    "rows": Limit("20,000 variants", "20,000", table(rows(4_000_000))),
    "variants": Limit("20,000 variants", "20,000", fields(inputs={"matrix": [{}] * 20_001})),
    "turns": Limit("100 turns", "100", fields(turns=["More."] * 101)),
    "tags": Limit("100 tags", "100", fields(tags=[f"t{n}" for n in range(101)])),
    "tools": Limit("128 tools", "128", fields(tools=[{"name": f"t{n}"} for n in range(129)])),
    "tool cases": Limit(
        "of 1,000 cases", "1,000", fields(tools=[{"name": "t", "cases": [{"returns": 1}] * 1001}])
    ),
    "assertions": Limit("200 assertions", "200", fields(assertions=SAYS_YES * 201)),
    "task": Limit(
        "fixtures | 16 Mi characters",
        "16,777,216",
        fields(description="{a}" * 100_000, inputs={"a": "x" * MIB}),
    ),
    "task's fixtures": Limit(
        "fixtures | 16 Mi characters", "16,777,216", fixtures(1, inputs={"topic": "x" * MIB})
    ),
    "id": Limit("label | 200 characters", "200", fields(id="x" * 201)),
    "label": Limit("label | 200 characters", "200", fields(inputs={"matrix": [{"label": "x" * 201}]})),
    "pattern": Limit("5,000 characters", "5,000", pattern("a" * 5001)),
    "repeats": Limit("50,000 with its repeats", "50,000", pattern("((a{1000}){1000}){1000}")),
}
FLAGS = {
    "trials": Limit("200,000 trials", "200,000", ["run", "--repeat", 10_000]),
    "repeat": Limit("`--repeat` 10,000", "10,000", ["run", "--repeat", 10_001]),
    "concurrency": Limit("`--concurrency` 512", "512", ["run", "--concurrency", 513]),
    "parameter": Limit(
        "`--param` | 100 levels", "100 levels", ["run", "--param", f"a={'[' * 300}{']' * 300}"]
    ),
    "retries": Limit("`--retries` 20", "20", ["run", "--retries", 21]),
    "timeout": Limit("`--timeout` one day", "86,400", ["run", "--timeout", 86_401]),
    "report": Limit("report | 256 MiB", "256 MiB", ["runs", "import", "report.json"]),
    "list of cases": Limit("`--cases-from` | 8 MiB", "8 MiB", ["run", "--cases-from", "report.json"]),
    "trace": Limit("trace | 64 MiB", "64 MiB", ["import", "trace", "report.json"]),
    "labels": Limit("labels | 256 MiB", "256 MiB", ["labels", "import", "last", "report.json"]),
    "push's note": Limit("note | 2,000 characters", "2,000", ["packs", "push", "-m", "x" * 2001]),
    "arms": Limit("20 arms", "limit of 20", ["experiment", *(f"--model=openai/m{n}" for n in range(21))]),
    "experiment's trials": Limit(
        "experiment | 200,000 trials",
        "200,000",
        ["experiment", "--repeat=39", *(f"--model=openai/m{n}" for n in range(20))],
    ),
    "goal": Limit("20,000 characters", "20000", ["plan", "x" * 20_001]),
    "plan's agents": Limit(
        "called | 300", "300", ["plan", "Go.", *(f"--harness-agent=a{n}" for n in range(301))]
    ),
    "plan's steps": Limit("| 10 | 50", "50", ["plan", "Go.", "--max-steps", 51]),
    "plan's time": Limit("loading | 600", "600", ["plan", "Go.", "--timeout", 601]),
}
TRACE = ["import", "trace"]
# The command, and the text of its file, which is within the limit on size.
IMPORTS = {
    "trace's history": Limit("2,000 messages", "2,000", (TRACE, lambda: "Me:a\nAI:b\n" * 2500)),
    "trace's messages": Limit(
        "5,000 messages", "5,000", (TRACE, lambda: '{"role":"user","content":"a"}\n' * 100_000)
    ),
    "trace's lines": Limit("100,000 lines", "100,000 lines", (TRACE, lambda: "Me:a\nAI:b\n" * 6 * MIB)),
    "trace's items": Limit("100,000 lines", "100,000 lines", (TRACE, lambda: "{}" + " 1" * 30 * MIB)),
    "trace's values": Limit(
        "2,000,000 JSON values", "2,000,000", (TRACE, lambda: "[" + "{}," * 20 * MIB + "{}]")
    ),
    "trace's spans": Limit("trace | 10,000 spans", "10,000", (TRACE, lambda: trace_of(50_000))),
    "trace's scenario": Limit("scenario | 4 MiB", "4 MiB", (TRACE, lambda: "User: " + "a " * 30 * MIB)),
    "rows of labels": Limit(
        "labels | 20,000 rows",
        "20,000",
        (["labels", "import", "last"], lambda: "case,verdict\n" + "a,pass\n" * 36 * MIB),
    ),
}
SLOW_PATTERN = "^(a|aa)+$"
# The scenario's checks, and what the agent and the judge say.
TRIALS = {
    "search": Limit(
        "2 s to search", "after 2 s", ([{"type": "regex", "pattern": SLOW_PATTERN}], "a" * 80 + "!", None)
    ),
    "schema": Limit(
        "as for a JSON Schema",
        "after 2 s",
        ([{"type": "json_schema", "schema": {"pattern": SLOW_PATTERN}}], f'"{"a" * 80}!"', None),
    ),
    "reply": Limit("reply | 32 MiB", "32 MiB", (SAYS_YES, lambda request: Raw(b" " * 900 * MIB), None)),
    "reply's depth": Limit(
        "100 levels of JSON", "JSON", (SAYS_YES, lambda request: Raw(b"[" * 30 * MIB), None)
    ),
    "reply's tool calls": Limit(
        "reply | 1,000 tool calls", "limit is 1,000", (SAYS_YES, lambda request: many_calls(100_000), None)
    ),
    "values in prose": Limit(
        "100 | too_many_json_values",
        "limit of 100",
        ([{"type": "json_parse", "allow_prose": True}], 'So {"a": 1} ' * 100_000, None),
    ),
    "verdict": Limit("200,000 characters", "200,000", (SAYS_YES, "yes", lambda request: '{"' * 8 * MIB)),
}


@pytest.mark.parametrize("limit", FILES.values(), ids=FILES)
def test_files(processes, model, limit):
    limit.exceed(processes)
    outcome = capped(processes, "run")
    assert outcome.code == 2 and limit.refusal in outcome.err and not model.requests, outcome.err[:1000]


@pytest.mark.parametrize("limit", FLAGS.values(), ids=FLAGS)
def test_flags(processes, model, limit):
    table(rows(5000))(processes)
    os.truncate(processes.write("report.json", "{"), 4096 * MIB)
    outcome = capped(processes, *limit.exceed)
    assert outcome.code == 2 and limit.refusal in outcome.err and not model.requests, outcome.err[:1000]


@pytest.mark.parametrize("limit", IMPORTS.values(), ids=IMPORTS)
def test_imports(processes, limit):
    command, text = limit.exceed
    path = processes.write("file.txt", text().encode())
    outcome = capped(processes, *command, path)
    path.unlink()
    assert outcome.code == 2 and limit.refusal in outcome.err, outcome.err[:1000]


@pytest.mark.parametrize("limit", TRIALS.values(), ids=TRIALS)
def test_trials(processes, model, limit):
    assertions, model.agent, model.judge = limit.exceed
    processes.scenario(
        assertions=assertions, **{"optional_eval": {"rubric": "Polite."}} if model.judge else {}
    )
    outcome = capped(processes, "run", "--json")
    assert outcome.code == 3 and limit.refusal in outcome.result["error"], outcome.err[:1000]
