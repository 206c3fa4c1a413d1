"""A webhook's receiver on loopback, and a pack whose runs it hears of."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from evals_app.webhooks.delivery import send_due_deliveries


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            if server.retry_after:
                self.send_header("Retry-After", server.retry_after)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.status, server.url = (
            [],
            200,
            f"http://127.0.0.1:{server.server_port}/T0/private",
        )
        server.retry_after = None
        os.environ["TACKROOM_FETCH_ALLOW"] = "127.0.0.1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def synced(api, files):
    files.scenario(id="<!channel>")
    api.sync()
    return api


def notices(receiver):
    receiver.received.clear()
    send_due_deliveries()
    return {(body := json.loads(raw))["type"]: body for _, raw in receiver.received}
