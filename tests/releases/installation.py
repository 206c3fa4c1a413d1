"""One checkout of Tackroom at work in one folder, reached only through its processes and over HTTP."""

import json
import os
import shlex
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from tests.releases import replies
from tests.releases.receiver import Receiver
from tests.support.model_server import ModelServer
from tests.support.waiting import free_port, is_listening, wait_for

HERE = Path(__file__).parent


class Checkout(NamedTuple):
    root: Path
    python: str


TODAY = Checkout(HERE.parents[1], sys.executable)


class Reply(NamedTuple):
    """An exit code or an HTTP status, with stdout or the body."""

    code: int
    text: str
    err: str = ""

    @property
    def json(self):
        return json.loads(self.text)


class Installation(ExitStack):
    def __init__(self, checkout, folder, database_url=None):
        super().__init__()
        self.checkout, self.folder, self.token = checkout, folder, None
        self.model = self.enter_context(ModelServer())
        self.receiver = self.enter_context(Receiver())
        self.reset_model()
        # Nothing else is inherited, so no real provider is reached and no name of this machine is stored.
        self.variables = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(checkout.root),
            "PYTHONUTF8": "1",
            "LOGNAME": "operator",
            "HF_HUB_OFFLINE": "1",
            "TACKROOM_HOME": str(folder / ".tackroom"),
            "TACKROOM_AUTH": "on",
            "TACKROOM_URL": "https://tackroom.example.com",
            "TACKROOM_FETCH_ALLOW": "127.0.0.1",
            "OPENAI_API_KEY": self.model.key,
            **dict.fromkeys(("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "VLLM_BASE_URL"), self.model.url),
            **({"TACKROOM_DATABASE_URL": database_url} if database_url else {}),
        }
        self._loop = self._url = None

    def reset_model(self):
        self.model.reset()
        self.model.agent, self.model.judge = replies.answer, replies.VERDICT

    def python(self, *arguments, variables=None, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [self.checkout.python, *map(str, arguments)],
            cwd=self.folder,
            env=self.variables | (variables or {}),
            encoding="utf-8",
            **pipes | options,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def start(self, line, **options):
        return self.python(self.checkout.root / "manage.py", *shlex.split(line), **options)

    def process(self, line, **variables):
        """A command in a process of its own."""
        process = self.start(line, variables=variables)
        out, err = process.communicate(timeout=120)
        return Reply(process.returncode, out, err)

    def command(self, line, typed="", **variables):
        """A command in the process that all such calls share."""
        self._loop = self._loop or self.python("-P", HERE / "command_loop.py", stderr=None)
        print(json.dumps([shlex.split(line), typed, variables]), file=self._loop.stdin, flush=True)
        return Reply(*json.loads(self._loop.stdout.readline()))

    def end_commands(self):
        if self._loop:
            self._loop.communicate(timeout=30)
        self._loop = None

    def serving(self, **variables):
        """With no worker, so that no schedule fires, no webhook is sent and no run goes on."""
        arguments = ["-m", "uvicorn", "console.asgi:application", "--lifespan", "off", "--port"]
        return self._server(arguments, variables)

    def serving_with_worker(self):
        return self._server([self.checkout.root / "manage.py", "serve", "--port"], {})

    @contextmanager
    def _server(self, arguments, variables):
        port, before = free_port(), self._url
        with TemporaryFile("w+") as log:
            process = self.python(*arguments, port, variables=variables, stdout=log, stderr=log)
            wait_for(lambda: process.poll() is not None or is_listening(port), 60)
            assert process.poll() is None, os.pread(log.fileno(), 10_000, 0).decode()
            self._url = f"http://127.0.0.1:{port}"
            try:
                yield self._url
            finally:
                self._url = before
                process.terminate()
                process.wait(30)

    def request(self, method, path, body=None):
        is_zip = isinstance(body, bytes)
        headers = {
            "Content-Type": "application/zip" if is_zip else "application/json",
            "Authorization": f"Bearer {self.token}",
            # Links in a reply are then the same on any port.
            "Host": "localhost",
        }
        data = body if body is None or is_zip else json.dumps(body).encode()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            response = opener.open(
                urllib.request.Request(self._url + path, data, headers, method=method), timeout=60
            )
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return Reply(response.status, response.read().decode())

    def get(self, path):
        reply = self.request("GET", f"/api/v1{path}")
        assert reply.code == 200, f"{path}: {reply}"
        return reply.json

    def read(self, call):
        """`call` is a path to GET, or a command's arguments."""
        return self.request("GET", call) if call.startswith("/") else self.command(call)
