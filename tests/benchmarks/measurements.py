"""Timing whole processes."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median

from tests.support.project import ROOT
from tests.support.waiting import free_port, is_listening, wait_for

ROUNDS = 3
TACKROOM = [sys.executable, "-m", "console"]


@dataclass
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self):
        return f"{self.wall_s:6.2f} s wall {self.cpu_s:6.2f} s CPU {self.peak_mb:5.0f} MB"


def measure(command, folder, environment):
    started = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    said = process.stderr.read()
    _, status, used = os.wait4(process.pid, 0)
    wall_s = time.perf_counter() - started
    assert status == 0, said.decode()
    return Cost(wall_s, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def medians(title, contenders):
    """Contenders take turns, so that a slow moment of the machine hits them all."""
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(ROUNDS)]
    costs = {
        name: Cost(*map(median, zip(*(vars(r[name]).values() for r in rounds), strict=True)))
        for name in contenders
    }
    print(title, *(f"  {name:<16}{cost}" for name, cost in costs.items()), sep="\n", flush=True)
    return costs


def target(what, value, limit, *, at_least=False):
    met = value >= limit if at_least else value <= limit
    print(
        f"  {'met   ' if met else 'MISSED'} {what}: {value:.2f} (target {'≥' if at_least else '≤'} {limit})",
        flush=True,
    )
    return met


@contextmanager
def model_server():
    """Yields a function that gives the environment for a latency."""
    port = free_port()
    server = subprocess.Popen([sys.executable, "-m", "tests.benchmarks.server", str(port)], cwd=ROOT)
    try:
        wait_for(lambda: is_listening(port))
        plain = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        yield (
            lambda latency_ms: (
                plain
                | {"OPENAI_BASE_URL": f"http://127.0.0.1:{port}/{latency_ms}/v1", "OPENAI_API_KEY": "none"}
            )
        )
    finally:
        server.terminate()
        server.wait()


def write_pack(folder, trials, **agent):
    """A matrix of one call and three assertions a case."""
    import yaml

    scenario = {
        "description": "Question {number}",
        "inputs": {"matrix": [{"label": f"v{number}", "number": number} for number in range(trials)]},
        "assertions": [
            {"type": "min_chars", "value": 20},
            {"type": "contains_any", "values": ["30 days"]},
            {"type": "forbids_regex", "pattern": r"NCT\d{8}"},
        ],
    }
    entry = {
        "id": "bench",
        "type": "openai",
        "model": "gpt-4o-mini",
        "role": "Clerk",
        "goal": "Help.",
        "backstory": "You are brief.",
    }
    files = {
        "agent_providers/bench.yaml": entry | agent,
        "harnesses/bench/harness.yaml": {},
        "harnesses/bench/scenarios/ask.yaml": scenario,
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(yaml.safe_dump(content))
    return folder
