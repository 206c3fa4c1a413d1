"""An MCP server that answers from a script, also in ways that the official SDK's server never would.

A script has `pages`, the results of tools/list by cursor, and `calls`, the replies to tools/call by tool.
Run with the path of a script, it speaks stdio. `http_server` speaks streamable HTTP, with sessions.
"""

import json
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FIRST_PAGE = "first"


def answer(script, request):
    method, params = request["method"], request.get("params") or {}
    if method == "initialize":
        about = {"name": "scripted", "version": "1"}
        reply = {
            "result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        }
    elif method == "tools/list":
        page = script["pages"].get(params.get("cursor", FIRST_PAGE))
        reply = {"result": page} if page else {"error": {"code": -32602, "message": "Invalid cursor"}}
    elif method == "tools/call":
        text = f"{script['label']} ran {params['name']}"
        reply = script["calls"].get(params["name"], {"result": {"content": [{"type": "text", "text": text}]}})
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method = request["method"]
        server.received.append((method, self.headers["Mcp-Session-Id"]))
        if server.refusals.get(method):
            self.send(*server.refusals[method].pop(0))
        elif "id" not in request:
            self.send(202)
        else:
            server.sessions += method == "initialize"
            self.send(200, "text/event-stream", f"event: message\ndata: {answer(server.script, request)}\n\n")

    def do_GET(self):
        self.send(405)

    def do_DELETE(self):
        self.send(200)

    def send(self, status, media_type="text/plain", body=""):
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Mcp-Session-Id", f"session-{self.server.sessions}")
        self.end_headers()
        # The client hangs up on an event that is too large.
        with suppress(ConnectionError):
            self.wfile.write(body.encode())

    def log_message(self, *unused):
        pass


@contextmanager
def http_server(script):
    """`refusals` lists, by method, the status, type and body that the next requests get instead of an answer."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.refusals, server.received, server.sessions = script, {}, [], 0
        server.url = f"http://127.0.0.1:{server.server_port}/mcp"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


if __name__ == "__main__":
    script = json.loads(Path(sys.argv[1]).read_text())
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(answer(script, request), flush=True)
