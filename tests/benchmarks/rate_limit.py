"""300 cases through the real command, against a 0.2 s model that allows ten requests a second."""

import os
import time
from itertools import product
from math import ceil

from tests.benchmarks.measurements import TACKROOM, measure, target, write_pack
from tests.benchmarks.server import ANSWER
from tests.support.model_server import ModelServer, Says, fails
from tests.support.rate_limits import FixedWindow, SlidingWindow, TokenBucket

CASES, RATE = 300, 10
LIMITS = {
    "sliding window": lambda: SlidingWindow(RATE),
    "fixed window": lambda: FixedWindow(RATE),
    "token bucket": lambda: TokenBucket(RATE, RATE),
}


def limited(limit, says_how_long):
    def reply(request):
        if wait_s := limit.wait(time.monotonic()):
            return fails(429, {"Retry-After": str(ceil(wait_s))} if says_how_long else {})
        return Says(ANSWER, delay_s=0.2)

    return reply


def run(scratch):
    folder = write_pack(scratch / "project", CASES)
    with ModelServer() as model:
        variables = {"PATH": os.environ["PATH"], "TACKROOM_HOME": str(scratch / "home"), **model.environment}
        # Makes the database, which is no part of a run.
        measure([*TACKROOM, "stats"], folder, variables)
        for name, says_how_long, concurrency in product(LIMITS, (True, False), (8, 64)):
            model.reset()
            model.agent = limited(LIMITS[name](), says_how_long)
            # `measure` fails unless every trial passed.
            cost = measure([*TACKROOM, "run", "--concurrency", str(concurrency)], folder, variables)
            print(
                f"{name}, {'with' if says_how_long else 'without'} Retry-After, {concurrency} at once: {cost}"
            )
            yield target("refused calls", len(model.requests) - CASES, 100)
            yield target("wall over the ideal time", cost.wall_s / (CASES / RATE), 1.2)
