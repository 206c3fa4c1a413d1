"""The trials that a verdict costs, through `tackroom compare`, counted as requests at the model server."""

import json
import os
import re
import subprocess
from collections import Counter
from random import Random
from statistics import fmean

from tests.benchmarks.measurements import TACKROOM, target, write_pack
from tests.benchmarks.server import ANSWER
from tests.support.model_server import ModelServer, Says
from tests.support.simulated_gate import lowered, pass_rates

CASES = 1000
LATENCY_S = 0.01
# For each drop: the most trials allowed on average, and how many comparisons are made. The cheap ones vary the most.
TARGETS = {0.3: (200, 10), 0.1: (800, 16), 0: (3200, 6)}
PLAIN_COMPARISONS = 1


def run(scratch):
    folder = write_pack(scratch, CASES)
    with ModelServer() as model:
        for drop, (limit, comparisons) in TARGETS.items():
            title = f"A drop of {100 * drop:.0f} points"
            trials = mean_trials(title, folder, model, drop, comparisons, "--tolerance", "10%")
            yield target("mean trials", trials, limit)
        for drop in TARGETS:
            mean_trials(
                f"A drop of {100 * drop:.0f} points, plain gate", folder, model, drop, PLAIN_COMPARISONS
            )


def mean_trials(title, folder, model, drop, comparisons, *flags):
    found = [compare(folder, model, Random(f"{drop} {number}"), drop, flags) for number in range(comparisons)]
    verdicts, trials = zip(*found, strict=True)
    print(f"{title}: {dict(Counter(verdicts))} in {min(trials):,} to {max(trials):,} trials", flush=True)
    return fmean(trials)


def compare(folder, model, random, drop, flags):
    rates = {"old": pass_rates(random, CASES)}
    rates["new"] = lowered(rates["old"], drop)

    def reply(request):
        case = int(re.search(r"Question (\d+)", request.last)[1])
        passes = random.random() < rates[request.body["model"]][case]
        return Says(ANSWER if passes else "No.", delay_s=LATENCY_S * random.uniform(0.5, 1.5))

    model.reset()
    model.agent = reply
    environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    sides = ["--baseline", "model=openai/old", "--candidate", "model=openai/new"]
    done = subprocess.run(
        [*TACKROOM, "compare", "--json", "--concurrency", "8", *sides, *flags],
        cwd=folder,
        env=environment | model.environment | {"TACKROOM_HOME": str(folder / "home")},
        capture_output=True,
        text=True,
    )
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)["verdict"], len(model.requests)
