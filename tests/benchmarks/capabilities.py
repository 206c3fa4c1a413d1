"""Trials on `generic`, and a session that outgrows its window many times over."""

import json
import os
import subprocess
import sys
import time
from functools import partial
from statistics import median

from tests.benchmarks.measurements import TACKROOM, measure, medians, model_server, target, write_pack
from tests.support.model_server import ModelServer, calls
from tests.support.project import ROOT

TURNS, WINDOW = 500, 8000
QUESTION = "What was the number?"


def run(scratch):
    with model_server() as environment:
        variables = environment(0) | {"TACKROOM_HOME": str(scratch / "home")}
        # So few descriptors that a leak of one a trial would end the run.
        command = ["sh", "-c", 'ulimit -n 512 && exec "$@"', "sh", *TACKROOM, "run", "--concurrency", "64"]
        folders = {name: write_pack(scratch / name, 1000, harness_name=name) for name in ("base", "generic")}
        measure(command, folders["base"], variables)
        costs = medians(
            "1,000 trials at 0 ms", {n: partial(measure, command, f, variables) for n, f in folders.items()}
        )
        yield target("ms of CPU a trial on generic", costs["generic"].cpu_s, 10)
    yield subprocess.run([sys.executable, "-m", __name__], cwd=ROOT, env=variables).returncode == 0


def long_session(model):
    from django.conf import settings

    from console.cli import main

    main(["models", "add", "openai/tested", "--context-window", str(WINDOW)])
    settings.TACKROOM_SOLO, settings.ALLOWED_HOSTS = True, ["testserver"]
    from tests.support.api import Api

    def agent(request):
        if "Summarise this" in request.system:
            return "They talked about the harbour."
        if request.last == QUESTION:
            return calls("query_history", query="gate code")
        return calls("bash", commands="seq 1 300") if "Count" in request.last else "Noted. " * 40

    api, model.agent, seconds = Api(), agent, []
    session = api.session(model_id="openai/tested")
    for turn in range(1, TURNS + 1):
        text = (
            "The gate code is 4711." if turn == 3 else ("Count. " if turn % 5 == 0 else "") + "harbour " * 60
        )
        started = time.perf_counter()
        assert api.say(session, text)["type"] == "turn.completed"
        seconds.append(time.perf_counter() - started)
    assert "4711" not in json.dumps(model.requests[-1].body)
    # Not as a script, whose call would go to the summariser if this turn happens to compact.
    api.say(session, QUESTION)
    assert "4711" in model.requests[-1].last
    early, late = median(seconds[50:150]), median(seconds[-100:])
    print(
        f"{TURNS} turns: {early * 1000:.0f} ms a turn in turns 51 to 150, {late * 1000:.0f} ms in the last 100"
    )
    largest = max(len(json.dumps(request.body)) / 4 for request in model.requests)
    return all(
        [target("largest request, in tokens", largest, WINDOW), target("late over early", late / early, 1.5)]
    )


if __name__ == "__main__":
    with ModelServer() as server:
        os.environ.update(server.environment)
        sys.exit(not long_session(server))
