"""The limits of the API and of the capabilities."""

import io
import threading
import time
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.limits.caps import MIB, Limit, cap, exceed_each
from tests.support.api import TURN_ENDS, saying, zipped
from tests.support.model_server import Raw, Says, calls, hangs
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


def post(path, body, **headers):
    def exceed(server, model):
        where = path.replace("SESSION", server.session()) if "SESSION" in path else path
        method = "PUT" if path.endswith("secrets") else "POST"
        return refusal_of(server.call(method, where, body() if callable(body) else body, **headers))

    return exceed


def refusal_of(answer):
    status, body = answer
    assert 400 <= status < 500, str(answer)[:300]
    return body["error"]["message"]


def harness(**fields):
    return post("/harnesses", {"name": "mine", "system_prompt": "x"} | fields)


def upload(archive):
    return post("/packs", archive, **{"Content-Type": "application/zip"})


def bomb():
    with (
        zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as writer,
        writer.open("p/a", "w") as file,
    ):
        for _ in range(1000):
            file.write(bytes(MIB))
    return archive.getvalue()


def one_more_than(count, path, body):
    def exceed(server, model):
        where = path.replace("SESSION", server.session()) if "SESSION" in path else path
        for number in range(count):
            cap(server.process)
            server.expect(201, "POST", where.format(number), body(number, model))
        return refusal_of(server.call("POST", where.format(count), body(count, model)))

    return exceed


def merged_capabilities(server, model):
    refs = [server.create("/capabilities", id=f"c{n}", system_prompt="x")["id"] for n in range(101)]
    return harness(capabilities=refs)(server, model)


def descendant(number, model):
    return {
        "name": f"h{number}",
        "system_prompt": "x",
        "parent_harness_id": f"h{number - 1}" if number else "base",
    }


def tool(name, **arguments):
    def exceed(server, model):
        model.script = [calls(name, **arguments), "done"]
        server.send(session := server.session(harness_name="generic"))
        assert server.turn_ends(session)[0]["type"] == "turn.completed"
        return model.requests[-1].last

    return exceed


def shell(commands):
    return tool("bash", commands=commands)


class EndlessSite(BaseHTTPRequestHandler):
    """Each page goes on until the client hangs up."""

    def do_GET(self):
        if self.path == "/silent":
            self.rfile.read()
            return
        self.send_response(302 if self.path == "/circle" else 200)
        self.send_header("Location", self.path)
        self.send_header("Content-Type", "image/png")
        self.end_headers()
        with suppress(ConnectionError):
            while True:
                self.wfile.write(bytes(MIB if self.path == "/large" else 1))
                time.sleep(0 if self.path == "/large" else 0.5)

    def log_message(self, *unused):
        pass


def fetch(path):
    def exceed(server, model):
        with ThreadingHTTPServer(("127.0.0.1", 0), EndlessSite) as site:
            threading.Thread(target=site.serve_forever, daemon=True).start()
            model.script = [calls("web_fetch", url=f"http://127.0.0.1:{site.server_port}{path}"), "done"]
            server.send(session := server.session(harness_name="generic"))
            try:
                wait_for(lambda: server.events(session, "turn.completed"), 45, every_s=0.5)
            finally:
                site.shutdown()
        return model.requests[-1].last

    return exceed


def saved_outputs(count, size):
    """With that many old outputs of that size. Nothing is refused, since the oldest make way."""

    def exceed(server, model):
        session = server.session(harness_name="generic")
        for number in range(count if size else 0):
            server.create(f"{session}/fs/.outputs/{number}", content="x" * size)
        old = calls("bash", commands=f"mkdir -p .outputs; touch .outputs/{{0..{count - 1}}}")
        model.script = [old, calls("bash", commands="echo new"), "done"]
        server.send(session)
        assert server.turn_ends(session)[0]["type"] == "turn.completed"
        kept = server.get(f"{session}/fs/.outputs")["data"]
        assert ".stdout" in str(kept)
        return f"{len(kept):,} files of {sum(file['size_bytes'] for file in kept) // MIB} MiB"

    return exceed


def stored_values(server, model):
    sets = [(f"c{n}", "kv_store", {"operation": "set", "key": str(n), "value": "a"}) for n in range(1001)]
    # In two replies, since one may hold only 1,000 calls.
    model.script = [Says(None, sets[:1000]), Says(None, sets[1000:]), "done"]
    server.send(session := server.session(harness_name="generic"))
    # Storing the first thousand is allowed to take its time.
    wait_for(lambda: cap(server.process) and server.events(session, *TURN_ENDS), 240, every_s=1)
    return model.requests[-1].last


def large_events(server, model):
    """Nothing is refused. The list stops, and a cursor gives the rest."""
    session, message = server.session(), saying("x" * MIB)
    message["message"]["content"] *= 9
    # A turn that waits for the model keeps the others queued, and so none is sent to it.
    model.script = [hangs()]
    server.send(session)
    for _ in range(6):
        server.create(f"{session}/messages", **message)
    newest = server.events(session, "input.message")
    rest = server.get(f"{session}/events?types=input.message&before_sequence={newest[0]['sequence']}")["data"]
    server.call("DELETE", session)
    return f"{len(newest)}, then {len(rest)}"


def endless_line(server, model):
    model.script = [Raw(b"data: " + b"x" * 40 * MIB, headers={"Content-Type": "text/event-stream"})]
    server.send(session := server.session())
    return server.turn_ends(session)[0]["data"]["error"]


def initial(count, size):
    return [{"path": f"/{number}", "content": "x" * size} for number in range(count)]


LIMITS = {
    "body": Limit("at most 32 MiB", "32 MiB", post("/sessions", b"", **{"Content-Length": str(2**40)})),
    "nesting": Limit("and 64 levels", "64 levels", post("/sessions", b"[" * 66 + b"]" * 66)),
    "values": Limit(
        "about 2,000,000 values",
        "2,000,000 values",
        post("/sessions", lambda: b"[" + b"[]," * 10 * MIB + b"1]"),
    ),
    "endless nesting": Limit(
        "and 64 levels", "nested too deeply", post("/sessions", lambda: b"[" * 30 * MIB)
    ),
    "prompt": Limit("message | 1 MiB", "1,024 KiB", harness(system_prompt="x" * (MIB + 1))),
    "message": Limit("message | 1 MiB", "1,024 KiB", post("SESSION/messages", saying("x" * (MIB + 1)))),
    "title": Limit("title | 2 KiB", "2 KiB", harness(display_name="x" * 2049)),
    "description": Limit("description | 10 KiB", "10 KiB", harness(description="x" * 10_241)),
    "initial files": Limit("100, and 5 MiB", "100", harness(initial_files=initial(101, 1))),
    "initial size": Limit("100, and 5 MiB", "5 MiB", harness(initial_files=initial(6, MIB))),
    "capabilities": Limit("250 entries", "250", harness(capabilities=["session"] * 251)),
    "merged": Limit("100 after merging", "100", merged_capabilities),
    "tools": Limit(
        "tools | 128",
        "128",
        post("/sessions", {"tools": [{"name": f"t{n}", "description": "x"} for n in range(129)]}),
    ),
    "ancestors": Limit("harness | 32", "32", one_more_than(32, "/harnesses", descendant)),
    "secrets": Limit(
        "1,000 each",
        "1000",
        post("SESSION/storage/secrets", {"secrets": {str(n): "hush" for n in range(1001)}}),
    ),
    "secret": Limit(
        "of 65,536 characters", "65536", post("SESSION/storage/secrets", {"secrets": {"a": "x" * 65_537}})
    ),
    "value": Limit(
        "of 65,536 characters", "65536", tool("kv_store", operation="set", key="a", value="x" * 65_537)
    ),
    "events": Limit(
        "list | 10,000",
        "10000",
        lambda server, model: refusal_of(server.call("GET", f"{server.session()}/events?limit=10001")),
    ),
    "entries": Limit(
        "20,000 entries", "20,000", upload(lambda: zipped({f"{n:x}": "" for n in range(300_000)}))
    ),
    "folders": Limit("32 folders deep", "32 folders", upload(lambda: zipped({"a/" * 30_000 + "b": ""}))),
    "unpacked": Limit("64 MiB unpacked", "64 MiB", upload(bomb)),
    "packs": Limit("run | 200", "200", post("/runs", {"packs": [f"p{n}" for n in range(201)]})),
    "schedules": Limit(
        "Schedules | 500",
        "500",
        one_more_than(
            500, "/schedules", lambda n, model: {"pack": "clerk", "cron": "0 0 1 1 *", "is_enabled": False}
        ),
    ),
    "webhooks": Limit(
        "Webhooks | 50", "50", one_more_than(50, "/webhooks", lambda n, model: {"url": model.url})
    ),
    "file": Limit(
        "10 MiB to a file", "10 MiB", post("SESSION/fs/a", lambda: {"content": "x" * (10 * MIB + 1)})
    ),
    "workspace": Limit(
        "holds 50 MiB",
        "50 MiB",
        one_more_than(5, "SESSION/fs/{}", lambda n, model: {"content": "x" * 10 * MIB}),
    ),
    "workspace entries": Limit("in 5,000 entries", "5,000", shell("touch {1..5001}")),
    "commands": Limit("1,000 commands", "1000", shell("while true; do true; done")),
    "iterations": Limit("10,000 loop iterations", "limit", shell("for ((;;)); do ((1)); done")),
    "functions": Limit("functions 16 deep", "16", shell("f() { f; }; f")),
    "variables": Limit(
        "10 MB in variables", "limit", shell("a=x; for n in {1..40}; do a=$a$a; done; echo ${#a}")
    ),
    "output": Limit(
        "1 MiB to each stream",
        "1 MiB",
        shell('a=$(printf %9000s); for n in {1..300}; do echo "$a$a$a$a"; done'),
    ),
    "fetched size": Limit("fetch | 10 MB", '"size": 10000000, "truncated": true', fetch("/large")),
    "redirects": Limit("10 redirects", "more than 10 times", fetch("/circle")),
    "first byte": Limit("fetch | 15 s", "did not answer in time", fetch("/silent")),
    "fetch's time": Limit("fetch | 30 s", '"truncated": true', fetch("/slow")),
    "saved outputs": Limit("output | 1,000 files", "1,000 files of 0 MiB", saved_outputs(1000, 0)),
    "size of saved outputs": Limit("output | 25 MiB", "5 files of 20 MiB", saved_outputs(5, 5 * MIB)),
    "stored values": Limit("stored values | 1,000", "limit of 1,000 items", stored_values),
    "size of events": Limit("Events | 32 MiB", "4, then 3", large_events),
    "streamed reply": Limit("reply | 32 MiB", "32 MiB", endless_line),
}


def test_the_server_refuses_each_and_lives(serve, processes, model):
    processes.scenario()
    exceed_each(serve(TACKROOM_FETCH_ALLOW="127.0.0.1"), model, LIMITS)
