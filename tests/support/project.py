"""A user's working directory, and the commands that they run in it."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import yaml

from console.cli import main

ROOT = Path(__file__).parents[2]
AGENT = {"role": "Clerk", "goal": "Help.", "backstory": "You are brief.", "type": "openai", "model": "tested"}
SAYS_YES = [{"type": "contains_any", "values": ["yes"]}]


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def results(self):
        return self.json["results"]

    @property
    def result(self):
        (only,) = self.results
        return only

    @property
    def endings(self):
        return [(entry["outcome"], entry["error_code"]) for entry in self.results]


def spawn(arguments, folder, **variables):
    command = [sys.executable, ROOT / "manage.py", *arguments]
    environment = os.environ | variables
    return subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def finish(process, timeout_s=120):
    out, err = process.communicate(timeout=timeout_s)
    return Outcome(process.returncode, out, err)


class Project:
    def __init__(self, folder, capsys):
        self.folder = folder
        self._capsys = capsys
        self._processes = []

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict | list):
            content = yaml.safe_dump(content, sort_keys=False)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return path

    def agent(self, name="clerk", **fields):
        entry = {key: value for key, value in ({"id": name} | AGENT | fields).items() if value is not None}
        return self.write(f"agent_providers/{name}.yaml", entry)

    def scenario(self, name="ask", text=None, agent="clerk", **fields):
        """Writes a scenario, with a manifest and an agent if there are none yet."""
        if not (self.folder / f"harnesses/{agent}/harness.yaml").exists():
            self.write(f"harnesses/{agent}/harness.yaml", "")
        if not (self.folder / f"agent_providers/{agent}.yaml").exists():
            self.agent(agent)
        content = {"description": f"Task {name}", "assertions": SAYS_YES} | fields if text is None else text
        return self.write(f"harnesses/{agent}/scenarios/{name}.yaml", content)

    def matrix(self, size, **fields):
        variants = [{"label": f"v{n}", "n": n} for n in range(size)]
        return self.scenario(description="Task {n}.", inputs={"matrix": variants}, **fields)

    def tackroom(self, *arguments):
        self._capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        captured = self._capsys.readouterr()
        assert "Traceback" not in captured.err and "unexpectedly" not in captured.err + captured.out, (
            self._crash(captured)
        )
        return Outcome(code, captured.out, captured.err)

    def run(self, *arguments):
        return self.tackroom("run", "--harness-json", *arguments)

    def start(self, *arguments, **variables):
        self._processes.append(spawn([str(argument) for argument in arguments], self.folder, **variables))
        return self._processes[-1]

    def process(self, *arguments, **variables):
        return finish(self.start(*arguments, **variables))

    def stop_processes(self):
        for process in self._processes:
            process.kill()
            process.communicate()

    def _crash(self, captured):
        from django.conf import settings

        log = settings.TACKROOM_HOME / "crash.log"
        return captured.err + (log.read_text() if log.exists() else captured.out)
