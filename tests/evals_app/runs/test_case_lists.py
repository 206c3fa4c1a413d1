"""`validate --list-cases` and `run --cases-from`."""

import pytest

from evals_app.packs.limits import MAX_TEXT_BYTES


def names(ran):
    return [(entry["agent_provider_id"], entry["scenario_id"]) for entry in ran.results]


def test_a_listed_name_means_exactly_that_case(project):
    matrix = [{"label": label, "n": label} for label in ("a*", "ab", "##[x]")]
    for agent in ("clerk", "porter"):
        project.scenario(agent=agent, description="Task {n}.", inputs={"matrix": matrix})
    lines = project.tackroom("validate", "--list-cases").out.splitlines()
    assert lines[:3] == ["clerk/ask[a*]", "clerk/ask[ab]", "clerk/ask[##[x]]"]
    project.write("cases.txt", f"\ufeff{lines[0]} \r\n\r\n{lines[5]}\r\n{lines[0]}".encode())
    assert names(project.run("--cases-from", "cases.txt")) == [("clerk", "ask[a*]"), ("porter", "ask[##[x]]")]
    regraded = project.tackroom("runs", "regrade", "last", "--json")
    assert (regraded.code, len(regraded.results)) == (0, 2)


def test_the_listing_says_where_each_case_is_written(files):
    text = "description: Task {n}.\ntags: smoke\ninputs:\n  matrix:\n    - {label: a, n: 1}\n    - {label: b, n: 2}"
    path = files.scenario(text=text)
    assert files.tackroom("validate", "--list-cases", "--json").json["cases"][1] == {
        "id": "clerk/ask[b]",
        "agent_provider_id": "clerk",
        "scenario_id": "ask[b]",
        "tags": ["smoke"],
        "file": str(path),
        "line": 6,
        "task_excerpt": "Task 2.",
    }


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("\n", [], "names no case"),
        ("clerk/ask\nclerk/asks", [], 'no case "clerk/asks". Did you mean "clerk/ask"?'),
        ("clerk/ask", ["--scenario", "other"], "None of the listed cases"),
        (b"a" * (MAX_TEXT_BYTES + 1), [], "over the limit of 8 MiB"),
        (None, [], "cases.txt: this is not a file"),
    ],
    ids=["empty", "unknown", "disjoint", "large", "missing"],
)
def test_a_list_that_cannot_be_followed_runs_nothing(project, model, text, flags, message):
    project.scenario()
    project.scenario("other")
    if text is not None:
        project.write("cases.txt", text)
    ran = project.run("--cases-from", "cases.txt", *flags)
    assert ran.code == 2 and message in ran.err and not model.requests
