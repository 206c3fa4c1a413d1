"""The limits of docs/configuration.md and docs/planner.md."""

import json
import os

import pytest

from tests.limits.caps import MIB, Limit, cap
from tests.support.model_server import Raw
from tests.support.project import SAYS_YES, finish
from tests.support.workbooks import by_xlsxwriter, replaced

pytestmark = pytest.mark.slow
SCENARIO = "description: Ask.\nassertions: [{type: json_parse}]\n"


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


def rows(count):
    return lambda: "n\n" + "1\n" * count


def fixtures(count, **given):
    def write(project):
        for number in range(count):
            project.write(f"harnesses/clerk/{number}.txt", b"{topic} " * (MIB - 1))
        project.scenario(fixtures=[f"../{number}.txt" for number in range(count)], **given)

    return write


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
    "workbook size": Limit("64 MiB unpacked", "64 MiB", workbook(" ", 65 * MIB)),
    "workbook cells": Limit("500,000 cells", "500,000 cells", workbook("<c/>", 10_000_000)),
    "workbook elements": Limit("2,000,000 elements", "2,000,000", workbook("<a/>", 10_000_000)),
    "workbook depth": Limit("elements, 50 levels", "50 levels", workbook("<a>", 10_000_000)),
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
    "retries": Limit("`--retries` 20", "20", ["run", "--retries", 21]),
    "timeout": Limit("`--timeout` one day", "86,400", ["run", "--timeout", 86_401]),
    "report": Limit("report | 256 MiB", "256 MiB", ["runs", "import", "report.json"]),
    "goal": Limit("20,000 characters", "20000", ["plan", "x" * 20_001]),
    "plan's agents": Limit(
        "called | 300", "300", ["plan", "Go.", *(f"--harness-agent=a{n}" for n in range(301))]
    ),
    "plan's steps": Limit("| 10 | 50", "50", ["plan", "Go.", "--max-steps", 51]),
    "plan's time": Limit("loading | 600", "600", ["plan", "Go.", "--timeout", 601]),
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
    "verdict": Limit("200,000 characters", "200,000", (SAYS_YES, "yes", lambda request: '{"' * 8 * MIB)),
}


def capped(processes, limit, *arguments):
    assert limit.is_stated_in("configuration.md", "planner.md")
    outcome = finish(cap(processes.start(*arguments)), timeout_s=300)
    assert "Traceback" not in outcome.err and "unexpectedly" not in outcome.err + outcome.out
    return outcome


@pytest.mark.parametrize("limit", FILES.values(), ids=FILES)
def test_files(processes, model, limit):
    limit.exceed(processes)
    outcome = capped(processes, limit, "run")
    assert outcome.code == 2 and limit.refusal in outcome.err and not model.requests, outcome.err[:1000]


@pytest.mark.parametrize("limit", FLAGS.values(), ids=FLAGS)
def test_flags(processes, model, limit):
    table(rows(5000))(processes)
    os.truncate(processes.write("report.json", "{"), 4096 * MIB)
    outcome = capped(processes, limit, *limit.exceed)
    assert outcome.code == 2 and limit.refusal in outcome.err and not model.requests, outcome.err[:1000]


@pytest.mark.parametrize("limit", TRIALS.values(), ids=TRIALS)
def test_trials(processes, model, limit):
    assertions, model.agent, model.judge = limit.exceed
    processes.scenario(
        assertions=assertions, **{"optional_eval": {"rubric": "Polite."}} if model.judge else {}
    )
    outcome = capped(processes, limit, "run", "--json")
    assert outcome.code == 3 and limit.refusal in outcome.result["error"], outcome.err[:1000]
