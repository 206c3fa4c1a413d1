"""`tackroom run` beside a bare client, pydantic-evals, Inspect and promptfoo."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from tests.benchmarks import peers
from tests.benchmarks.measurements import TACKROOM, measure, medians, model_server, target, write_pack
from tests.support.project import ROOT


def run(scratch):
    peers.install(scratch / "peers")
    # A namespace with nothing but loopback, so that no tool can report home, or wait for it.
    isolated = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    yield subprocess.run([*isolated, sys.executable, "-m", __name__, scratch], cwd=ROOT).returncode == 0


def compare(scratch):
    with model_server() as environment:

        def load(trials, latency_ms, *names):
            folder = write_pack(scratch / str(trials), trials)
            variables = environment(latency_ms) | peers.variables(scratch / "peers")
            variables["TACKROOM_HOME"] = str(scratch / "home")
            commands = {
                "tackroom": [*TACKROOM, "run", "--concurrency", "64"],
                "bare client": [sys.executable, peers.HERE / "bare_client.py", str(trials)],
                **peers.commands(scratch / "peers", folder, trials),
            }
            contenders = {
                name: partial(measure, commands[name], folder, variables) for name in names or commands
            }
            # Once unmeasured, since two of them make a database the first time.
            for contender in contenders.values() if trials == 1 else ():
                contender()
            return medians(f"{trials:,} trials at {latency_ms} ms", contenders)

        one = load(1, 0)
        yield target("wall over pydantic-evals", one["tackroom"].wall_s / one["pydantic-evals"].wall_s, 0.6)
        slow = load(1000, 200)
        yield target("wall over the bare client", slow["tackroom"].wall_s / slow["bare client"].wall_s, 1.3)
        fast = load(1000, 0)
        yield target("CPU over pydantic-evals", fast["tackroom"].cpu_s / fast["pydantic-evals"].cpu_s, 0.25)
        many = load(10_000, 0, "tackroom")["tackroom"]
        yield target("wall over 1,000 trials", many.wall_s / fast["tackroom"].wall_s, 10)
        yield target("peak MB", many.peak_mb, 250)


if __name__ == "__main__":
    met = list(compare(Path(sys.argv[1])))
    sys.exit(not all(met))
