"""Fifty clients on the pages, the API and event streams for ten minutes, while runs of 10,000 trials follow each other.

One `tackroom serve` in team mode on SQLite does all of it, so its memory is the worker's too. SOAK_MINUTES shortens it.
"""

import asyncio
import os
import random
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median, quantiles

import aiohttp

from tests.benchmarks.measurements import model_server, target, write_pack
from tests.support.api import TURN_ENDS, Server, drain, saying
from tests.support.project import Project

TRIALS = 10_000
MINUTES = int(os.environ.get("SOAK_MINUTES", 10))
PAGE_CLIENTS, API_CLIENTS, STREAM_CLIENTS = 20, 20, 10
# A live page asks this often.
PAUSE_S = 1
PAGES = (
    "/",
    "/packs",
    "/packs/bench",
    "/runs",
    "/runs/{run}",
    "/trials/{trial}",
    "/stats",
    "/harnesses/generic",
    "/playground",
)
ROUTES = (
    "/packs",
    "/runs",
    "/runs/{run}",
    "/runs/{run}/trials",
    "/trials/{trial}",
    "/sessions",
    "/harnesses",
)


def run(scratch):
    project = Project(write_pack(scratch / "project", TRIALS), None)
    os.environ["TACKROOM_HOME"] = str(scratch / "home")
    with model_server() as environment:
        try:
            settings = {
                "TACKROOM_AUTH": "on",
                "TACKROOM_LOG_LEVEL": "info",
                "TACKROOM_MODEL": "openai/gpt-4o-mini",
            }
            server = Server(project, **environment(200) | settings)
            log = drain(server.process.stderr)
            server.token = project.process("tokens", "create", "soak").out.strip()
            asyncio.run((soak := Soak(server)).go())
            trials = sum(run["passed"] for run in server.get("/runs?limit=200")["data"])
            ticks = Path(f"/proc/{server.process.pid}/stat").read_text().split()[13:15]
            cpu_s = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
        finally:
            project.stop_processes()
    print(
        f"{len(soak.samples)} minutes: {trials:,} trials, {soak.turns.total():,} turns, {cpu_s:.0f} s of the server's CPU"
    )
    for name, times in sorted(soak.times.items()):
        slow = quantiles(times, n=100, method="inclusive")[98] if len(times) > 1 else times[0]
        print(f"  {name:<38}{len(times):7,} calls {median(times):7.0f} ms median {slow:7.0f} ms at 99%")
    print(f"  answers: {dict(soak.statuses)}")
    minutes = [[median(column) for column in zip(*samples, strict=True)] for samples in soak.samples.values()]
    for number, (memory_mb, threads, files) in enumerate(minutes, 1):
        print(f"  minute {number:<3}{memory_mb:5.0f} MB {threads:4.0f} threads {files:4.0f} open files")
    complaints = [line for line in log if " WARNING " in line or " ERROR " in line]
    print(*complaints[:20], sep="", end="")
    yield target(
        "answers of 500 or more, or none", sum(n for s, n in soak.statuses.items() if not 0 < s < 500), 0
    )
    yield target("other refusals", sum(n for s, n in soak.statuses.items() if 400 <= s < 500), 0)
    yield target("warnings and errors in the log", len(complaints), 0)
    yield target(
        "runs that passed every trial",
        sum(run["passed"] == TRIALS for run in soak.runs),
        max(len(soak.runs), 1),
        at_least=True,
    )
    yield target("turns that did not complete", soak.turns.total() - soak.turns["turn.completed"], 0)
    # The first minutes fill caches, and take the room that a report needs.
    settled = [memory_mb for memory_mb, _, _ in minutes[len(minutes) * 2 // 5 :]]
    half = len(settled) // 2
    yield target(
        "memory at the end over that in the middle",
        median(settled[half:]) / median(settled[: half or 1]),
        1.05,
    )


class Soak:
    def __init__(self, server):
        self._server = server
        self._newest = {}
        self.statuses, self.turns, self.runs = Counter(), Counter(), []
        self.times, self.samples = defaultdict(list), defaultdict(list)

    async def go(self):
        async with aiohttp.ClientSession(
            self._server.url,
            headers={"Authorization": self._server.token},
            connector=aiohttp.TCPConnector(limit=0, force_close=True),
            timeout=aiohttp.ClientTimeout(total=120),
        ) as self._http:
            await self._start_run()
            work = [self._run_again_and_again(), self._download_reports()]
            work += [self._browse(PAGES, seed) for seed in range(PAGE_CLIENTS)]
            work += [
                self._browse([f"/api/v1{route}" for route in ROUTES], seed) for seed in range(API_CLIENTS)
            ]
            work += [self._chat() for _ in range(STREAM_CLIENTS)]
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(each) for each in work]
                await self._watch_the_process()
                for task in tasks:
                    task.cancel()

    async def _call(self, method, path, body=None, **names):
        started, status, answer = time.perf_counter(), 0, None
        try:
            async with self._http.request(method, path.format(**self._newest | names), json=body) as response:
                await response.read()
                status = response.status
                answer = await response.json() if body is not None or names else None
        except (aiohttp.ClientError, TimeoutError):
            pass
        self.statuses[status] += 1
        self.times[f"{method} {path}"].append(1000 * (time.perf_counter() - started))
        return answer

    async def _start_run(self):
        run_id = (await self._call("POST", "/api/v1/runs", {"pack": "bench", "concurrency": 32}))["id"]
        trials = await self._call("GET", "/api/v1/runs/{run}/trials", run=run_id)
        self._newest = {"run": run_id, "trial": trials["data"][0]["id"]}

    async def _run_again_and_again(self):
        while True:
            await asyncio.sleep(PAUSE_S)
            if (found := await self._call("GET", "/api/v1/runs/{run}", **self._newest)).get("finished_at"):
                self.runs.append(found)
                await self._start_run()

    async def _download_reports(self):
        """The largest answer that the server gives."""
        while True:
            await asyncio.sleep(60)
            await self._call("GET", "/api/v1/runs/{run}/report")

    async def _browse(self, paths, seed):
        chance = random.Random(seed)
        while True:
            await asyncio.sleep(chance.uniform(0, 2 * PAUSE_S))
            await self._call("GET", chance.choice(paths))

    async def _chat(self):
        """Each stream stays open for five turns, and is then dropped as a closed tab would drop it."""
        while True:
            session = (await self._call("POST", "/api/v1/sessions", {"harness_name": "generic"}))["id"]
            async with self._http.get(
                f"/api/v1/sessions/{session}/sse", timeout=aiohttp.ClientTimeout()
            ) as stream:
                self.statuses[stream.status] += 1
                for _ in range(5):
                    await asyncio.sleep(3 * PAUSE_S)
                    await self._call(
                        "POST", "/api/v1/sessions/{session}/messages", saying("Hello"), session=session
                    )
                    self.turns[await _turn_end(stream)] += 1

    async def _watch_the_process(self):
        process, started = Path(f"/proc/{self._server.process.pid}"), time.monotonic()
        # On a slow machine it goes on until one whole run is done.
        while (minute := int((time.monotonic() - started) // 60)) < (MINUTES if self.runs else 3 * MINUTES):
            status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
            memory_mb = int(status["VmRSS"].split()[0]) / 1024
            self.samples[minute].append((memory_mb, int(status["Threads"]), len(os.listdir(process / "fd"))))
            await asyncio.sleep(1)


async def _turn_end(stream):
    try:
        async with asyncio.timeout(120):
            async for line in stream.content:
                if (kind := line.decode().removeprefix("event:").strip()) in TURN_ENDS:
                    return kind
    except TimeoutError:
        return "no ending in time"
    return "the stream closed"
