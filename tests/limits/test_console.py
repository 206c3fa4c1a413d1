"""The limits on what editors write and upload: pack files, labels, rubrics, experiments and cases."""

import json
import re
from html import unescape

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from tests.limits.caps import MIB, Limit, cap, exceed_each
from tests.limits.test_commands import many_calls, trace_of
from tests.limits.test_server import post, refusal_of

pytestmark = pytest.mark.slow
CSRF = "a" * 32


def on_run(path, body, **headers):
    def exceed(server, model):
        run = server.get("/runs")["data"][0]["id"]
        trial = server.get(f"/runs/{run}/trials")["data"][0]["id"]
        return post(path.format(run=run, trial=trial), body, **headers)(server, model)

    return exceed


def draft(**fields):
    return on_run("/runs/{run}/rubric-drafts", fields)


def put_file(server, path, content, **more):
    return server.call("PUT", f"/packs/clerk/files/{path}", {"content": content, **more})


def pack_file(path, size=1, **more):
    return lambda server, model: refusal_of(put_file(server, path, "#" * size, **more))


def large_pack(server, model):
    for number in range(8):
        cap(server.process)
        answer = put_file(server, f"fixtures/{number}.txt", str(number) * 8 * MIB)
    return refusal_of(answer)


def push(files):
    return post("/pack-pushes", lambda: {"packs": [{"id": "clerk", "based_on": 1, "files": files()}]})


def comparison(**fields):
    return post("/comparisons", {"pack": "clerk", "baseline": "current"} | fields)


def text_of(response):
    assert response.status < 500, response.status
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", response.read().decode())).split())


def form(address, fields):
    def exceed(server, model):
        headers = {"Content-Type": MULTIPART_CONTENT, "Cookie": f"tackroom_csrf={CSRF}", "X-CSRFToken": CSRF}
        with server.open("POST", address, encode_multipart(BOUNDARY, fields()), **headers) as response:
            return text_of(response)

    return exceed


def spreadsheet(name, text):
    return form(
        "/spreadsheet?pack=clerk",
        lambda: {"action": "upload", "file": SimpleUploadedFile(name, text().encode())},
    )


def sparse_rows():
    return "".join(f'{{"c{number % 1000}": "a"}}\n' for number in range(20_000))


def paste(text):
    return form("/new-case", lambda: {"action": "save", "pack": "clerk", "text": text()})


def scenario_form(scenario):
    return form(
        "/scenario?pack=clerk", lambda: {"edit": "view form", "view": "yaml", "source": json.dumps(scenario)}
    )


def long_chat(server, model):
    session = server.session()
    for count in range(1, 103):
        cap(server.process)
        server.send(session)
        server.turn_ends(session, count)
    return save_as_case(server, model, session)


def chat_with_many_tool_results(server, model):
    session = server.session()
    for count in range(1, 11):
        cap(server.process)
        model.script = [many_calls(500)]
        server.send(session)
        server.turn_ends(session, count)
    return save_as_case(server, model, session)


def save_as_case(server, model, session):
    return form(
        f"/new-case?session={session.rpartition('/')[2]}", lambda: {"action": "save", "pack": "clerk"}
    )(server, model)


def long_cell(server, model):
    put_file(server, "rows.csv", "n\n" + "x" * 32_768)
    put_file(server, "scenarios/rows.yaml", "{description: '{n}', inputs: {matrix_file: ../rows.csv}}")
    with server.open("GET", "/spreadsheet?pack=clerk&file=rows.csv&download") as response:
        return text_of(response)


LIMITS = {
    "label's note": Limit(
        "note | 10,000 characters",
        "10000",
        on_run("/trials/{trial}/labels", {"verdict": "pass", "note": "x" * 10_001}),
    ),
    "rows of labels": Limit(
        "labels | 20,000 rows",
        "20,000",
        on_run(
            "/runs/{run}/labels",
            lambda: b"case,verdict\n" + b"a,p\n" * 7 * MIB,
            **{"Content-Type": "text/csv"},
        ),
    ),
    "columns of labels": Limit(
        "1,000 columns",
        "1,000 columns",
        on_run(
            "/runs/{run}/labels",
            lambda: "".join(f'{{"c{n}": 1}}\n' for n in range(20_000)).encode(),
            **{"Content-Type": "text/csv"},
        ),
    ),
    "cells of labels": Limit(
        "table | 10,000,000 cells",
        "10,000,000 cells",
        on_run("/runs/{run}/labels", lambda: sparse_rows().encode(), **{"Content-Type": "text/csv"}),
    ),
    "draft": Limit("draft | 100,000 characters", "100000", draft(rubric="x" * 30 * MIB)),
    "draft's criteria": Limit(
        "criteria | 20", "20", draft(criteria=[{"name": "a", "rubric": "b"}] * 300_000)
    ),
    "arms": Limit("20 arms", "20", post("/experiments", {"pack": "clerk", "arms": ["current"] * MIB})),
    "combined arms": Limit(
        "20 arms",
        "400 arms",
        post(
            "/experiments",
            {
                "pack": "clerk",
                "models": [f"openai/m{n}" for n in range(20)],
                "harnesses": [f"h{n}" for n in range(20)],
            },
        ),
    ),
    "limits on scores": Limit(
        "100 scores", "100", comparison(max_score_drop={str(n): 0.1 for n in range(500_000)})
    ),
    "other agents": Limit("`agents` | 20", "20", comparison(agents=[{"id": "a", "type": "openai"}] * 21)),
    "pack file": Limit("file | 8 MiB", "8 MiB", pack_file("fixtures/a.txt", 8 * MIB + 1)),
    "pack's YAML": Limit("4 MiB | YAML", "4 MiB", pack_file("scenarios/a.yaml", 4 * MIB + 1)),
    "path": Limit("path | 1,000 bytes", "1,000 bytes", pack_file("/".join(["a" * 200] * 6))),
    "file name": Limit("255 bytes", "255", pack_file("a" * 256)),
    "folders": Limit("path | 32 folders", "32 folders", pack_file("a/" * 33 + "a")),
    "revision's note": Limit("note | 2,000 characters", "2000", pack_file("a.txt", note="x" * 2001)),
    "pushed packs": Limit(
        "push | 500 packs",
        "500",
        post("/pack-pushes", {"packs": [{"id": "a", "based_on": 0, "files": []}] * 200_000}),
    ),
    "pack's files": Limit(
        "pack | 20,000 files",
        "20,000",
        push(lambda: [{"path": f"a/{n}.txt", "content": str(n)} for n in range(40_000)]),
    ),
    "spreadsheet": Limit("upload | 8 MiB", "8 MiB", spreadsheet("a.csv", lambda: "a" * 30 * MIB)),
    "spreadsheet's rows": Limit(
        "upload | 20,000 rows", "20,000 rows", spreadsheet("a.csv", lambda: "q\n" * 4 * MIB)
    ),
    "spreadsheet's columns": Limit(
        "upload | 1,000 columns", "1,000 columns", spreadsheet("a.csv", lambda: "q," * 4 * MIB)
    ),
    "unnamed columns": Limit(
        "upload | 20,000 rows",
        "20,000 rows",
        spreadsheet(
            "a.csv",
            lambda: (
                "".join(f"c{n}," for n in range(101)) + "question" + "," * 90 + ("\n1" + ",1" * 191) * 20_001
            ),
        ),
    ),
    "spreadsheet's cells": Limit("2,000,000 cells", "2,000,000 cells", spreadsheet("a.jsonl", sparse_rows)),
    "pasted messages": Limit("100,000 lines", "100,000 lines", paste(lambda: "Me:a\nAI:b\n" * 3 * MIB)),
    "pasted text": Limit("scenario | 4 MiB", "4 MiB", paste(lambda: "User: " + "a " * 15 * MIB)),
    "pasted spans": Limit("trace | 10,000 spans", "10,000", paste(lambda: trace_of(20_000))),
    "form's settings": Limit(
        "2,000 settings", "2,000 settings", scenario_form({"assertions": [{"type": "number"}] * 90_000})
    ),
    "chat": Limit("chat | 101 user messages", "at most 101 messages", long_chat),
    "chat's tool results": Limit("chat | 5,000 messages", "5,000 messages", chat_with_many_tool_results),
    "downloaded cell": Limit("32,767 characters", "32,767", long_cell),
    "pack's size": Limit("pack | 64 MiB", "64 MiB", large_pack),
}


def test_the_server_refuses_each_and_lives(serve, processes, model):
    processes.scenario(optional_eval={"rubric": "Polite."})
    server = serve()
    server.ended(server.run())
    exceed_each(server, model, LIMITS)
