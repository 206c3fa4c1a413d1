"""Calling the API: in this process through Django's client, or over HTTP on a real server."""

import io
import json
import os
import re
import threading
import urllib.error
import urllib.request
import zipfile

from django.test import Client

from tests.support.model_server import calls
from tests.support.waiting import wait_for

TURN_ENDS = ("turn.completed", "turn.failed", "turn.cancelled")
# Most tests leave the log unread, and a full pipe would stall the process.
QUIET = {"TACKROOM_LOG_LEVEL": "error"}


def saying(text):
    return {"message": {"role": "user", "content": [{"type": "text", "text": text}]}}


def drain(stream):
    """The lines of a stream, as they come. A process would block once nobody read its pipe."""
    lines = []
    copy = os.fdopen(os.dup(stream.fileno()))

    def read():
        with copy:
            lines.extend(copy)

    threading.Thread(target=read, daemon=True).start()
    return lines


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        for name, content in files.items():
            writer.writestr(name, content)
    return archive.getvalue()


class Calls:
    """`call` gives the status and the body. The others assert the status, and give the body."""

    def expect(self, status, method, path, body=None, **headers):
        found, answer = self.call(method, path, body, **headers)
        assert found == status, answer
        return answer

    def get(self, path):
        return self.expect(200, "GET", path)

    def create(self, path, **body):
        return self.expect(201, "POST", path, body)

    def patch(self, path, **body):
        return self.expect(200, "PATCH", path, body)

    def session(self, **body):
        return "/sessions/" + self.create("/sessions", **body)["id"]

    def send(self, session, text="Hello", **more):
        return self.create(f"{session}/messages", **saying(text), **more)

    def run(self, **body):
        return "/runs/" + self.create("/runs", **{"pack": "clerk"} | body)["id"]

    def ended(self, path, timeout_s=60):
        def state():
            status, found = self.call("GET", path)
            return status == 200 and found["status"] not in ("queued", "running") and found

        return wait_for(state, timeout_s, every_s=0.1)

    def events(self, session, *types):
        return self.get(f"{session}/events?" + "&".join(f"types={kind}" for kind in types))["data"]


class Api(Calls):
    def __init__(self, **headers):
        self.client = Client(headers=headers)

    def call(self, method, path, body=None, **headers):
        data = body if isinstance(body, str | bytes) else "" if body is None else json.dumps(body)
        self.response = self.client.generic(
            method, "/api/v1" + path, data, headers.pop("Content-Type", "application/json"), headers=headers
        )
        is_json = "json" in self.response.get("Content-Type", "") and self.response.content
        return self.response.status_code, json.loads(self.response.content) if is_json else None

    def work(self, session):
        from harnesses_app.sessions.executor import work_turn

        while work_turn(session.rpartition("/")[2]):
            pass

    def sync(self):
        """What `tackroom serve` does with the working directory's files."""
        from django.conf import settings

        from evals_app.packs.discovery import Sources
        from evals_app.stored_packs.watcher import FileWatcher

        FileWatcher(settings.DEFAULT_ORGANISATION_ID, Sources()).sync_files()

    def finish(self, path):
        """Works a run as a worker would."""
        from evals_app.models import Run
        from evals_app.runs.executor import work_runs

        work_runs([Run.objects.get(pk=path.rpartition("/")[2])])
        return self.get(path)

    def say(self, session, text="Hello", **more):
        """The event that ended the turn, if one did."""
        self.send(session, text, **more)
        self.work(session)
        return next(
            iter(
                self.get(f"{session}/events?limit=1&" + "&".join(f"types={end}" for end in TURN_ENDS))["data"]
            ),
            None,
        )

    def use(self, model, session, tool, /, **arguments):
        """Has the model call a tool, and gives what it got back: JSON, or the text of an error."""
        model.script = [calls(tool, **arguments), "done"]
        assert self.say(session)["type"] == "turn.completed"
        result = model.requests[-1].last
        return json.loads(result) if result.startswith("{") else result


class Server(Calls):
    def __init__(self, project, *flags, **variables):
        self.project = project
        self.process = project.start("serve", "--port", 0, *flags, **QUIET | variables)
        self.said = ""
        while not (address := re.search(r"http://\S+:(\d+)", self.said)):
            line = self.process.stderr.readline()
            assert line, self.said
            self.said += line
        self.url = f"http://127.0.0.1:{address[1]}"
        self.token = None

    def open(self, method, path, body=None, **headers):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = (
            {"Content-Type": "application/json"}
            | ({"Authorization": self.token} if self.token else {})
            | headers
        )
        try:
            return urllib.request.urlopen(
                urllib.request.Request(self.url + path, data, headers, method=method), timeout=60
            )
        except urllib.error.HTTPError as refusal:
            return refusal

    def call(self, method, path, body=None, **headers):
        with self.open(method, "/api/v1" + path, body, **headers) as response:
            return response.status, json.loads(response.read() or "null")

    def turn_ends(self, session, count=1):
        return wait_for(lambda: len(ends := self.events(session, *TURN_ENDS)) >= count and ends, every_s=0.1)
