"""`tackroom run` beside a bare client and pydantic-evals."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from tests.benchmarks.measuring import TACKROOM, measure, medians, model_server, target, write_pack

HERE = Path(__file__).parent


def install_peer(folder):
    uv = os.environ.get("UV", "uv")
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    packages = ["pydantic-evals", "pydantic-ai-slim[openai]"]
    subprocess.run(
        [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, *packages], check=True
    )
    subprocess.run(
        [
            folder / "bin/python",
            "-c",
            "import importlib.metadata as m; print('pydantic-evals', m.version('pydantic-evals'))",
        ],
        check=True,
    )
    return folder / "bin/python"


def run(scratch):
    peer = install_peer(scratch / "peer")
    with model_server() as environment:

        def load(trials, latency_ms, *names):
            folder = write_pack(scratch / str(trials), trials)
            variables = environment(latency_ms) | {"TACKROOM_HOME": str(scratch / "home")}
            commands = {
                "tackroom": [*TACKROOM, "run", "--concurrency", "64"],
                "bare client": [sys.executable, HERE / "bare_client.py", str(trials)],
                "pydantic-evals": [peer, HERE / "peer_pydantic_evals.py", str(trials)],
            }
            contenders = {
                name: partial(measure, commands[name], folder, variables) for name in names or commands
            }
            if not (scratch / "home").exists():
                contenders["tackroom"]()  # Creates the database.
            return medians(f"{trials:,} trials at {latency_ms} ms", contenders)

        one = load(1, 0)
        yield target("wall over pydantic-evals", one["tackroom"].wall_s / one["pydantic-evals"].wall_s, 0.6)
        slow = load(1000, 200)
        yield target("wall over the bare client", slow["tackroom"].wall_s / slow["bare client"].wall_s, 1.6)
        fast = load(1000, 0)
        yield target("CPU over pydantic-evals", fast["tackroom"].cpu_s / fast["pydantic-evals"].cpu_s, 0.25)
        many = load(10_000, 0, "tackroom")["tackroom"]
        yield target("wall over 1,000 trials", many.wall_s / fast["tackroom"].wall_s, 10)
        yield target("peak MB", many.peak_mb, 250)
