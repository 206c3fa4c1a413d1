"""`fill N` stores N trials, through the code that stores a real run's. `time` prints each page's time and queries."""

# ruff: noqa: E402
import json
import random
import sys
import time
from datetime import UTC, datetime, timedelta
from statistics import median

import django

django.setup()

from django.conf import settings
from django.db import connection, transaction
from django.test import Client

from evals_app.models import Run, StoredPack
from evals_app.packs.pack import Pack, Scenario
from evals_app.preflight.plan import plan_run
from evals_app.preflight.selection import Subject
from evals_app.runs.create import create_run
from evals_app.runs.lifecycle import settle
from evals_app.runs.results import CLAIM_FIELDS
from evals_app.runs.store import record
from evals_app.stored_packs.versions import make_current, stored_pack
from evals_app.trials.results import Answer, Claim, Result
from evals_app.trials.snapshot import RunOptions
from harnesses_app.core.data_folder import prepare_database
from harnesses_app.definitions.queries import find
from harnesses_app.definitions.revisions import record_revision
from harnesses_app.models import Agent, Harness
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.layers import AgentProfile, Layer

PACKS, CASES, REPEATS = 4, 25, 2
ORG = settings.DEFAULT_ORGANISATION_ID
ANSWER = "Returns are accepted for 30 days. " * 12


def fill(trials):
    """A year of runs of four packs on two models."""
    prepare_database()
    chance, plans = random.Random(1), []
    scenarios = [Scenario(id=f"case{n}", file="", description="Ask.") for n in range(CASES)]
    for name in (f"pack{n}" for n in range(PACKS)):
        pack = Pack(name=name, agent_id=name, scenarios=scenarios)
        record_revision(Agent(org_id=ORG, name=name, harness=find(Harness, ORG, "base")), "benchmark")
        make_current(stored_pack(ORG, pack), pack, StoredPack.Source.UPLOAD, [])
        subject = Subject(pack, AgentProfile(layer=Layer(kind="agent", name=name)))
        plans += [
            plan_run(Registry(ORG), [subject], RunOptions(model=f"openai/m{n}", repeat=REPEATS))
            for n in (1, 2)
        ]
    runs = trials // (CASES * REPEATS)
    for number in range(runs):
        at = datetime.now(UTC) - timedelta(days=360) * (1 - number / runs)
        with transaction.atomic():
            run = create_run(plans[number % len(plans)], Run.WorkedBy.CLI, created_at=at)
            results = [
                Result(Claim(*row), at, Answer(ANSWER), duration_ms=chance.randrange(2000)).end(
                    "fail" if row[2] == 0 or chance.random() < 0.05 else "pass"
                )
                for row in run.trials.values_list(*CLAIM_FIELDS)
            ]
            record(run, results)
            settle(run)
    if connection.vendor == "postgresql":
        # What autovacuum would have done over that year.
        connection.cursor().execute("VACUUM ANALYZE")


def timings():
    settings.TACKROOM_SOLO = True
    client = Client(headers={"Host": "localhost"})
    run = Run.objects.latest("created_at")
    first, second = (trial.public_id for trial in run.trials.order_by("pk")[:2])
    pages = {
        "overview": "/",
        "packs": "/packs",
        "pack": "/packs/pack0",
        "pack, a year": "/packs/pack0?days=365",
        "pack, one model": "/packs/pack0?model=openai/m1",
        "pack's cases": "/packs/pack0?tab=cases",
        "pack's schedules": "/packs/pack0?tab=schedules",
        "runs": "/runs",
        "runs of a pack": "/runs?pack=pack0&model=openai/m1",
        "runs, none matching": "/runs?status=cancelled",
        "new run": "/runs/new",
        "run": f"/runs/{run.pk}",
        "trial": f"/trials/{first}",
        "history": "/history?pack=pack0&case=case0",
        "answers": f"/answers?trial={first}&trial={second}",
        "statistics": "/stats",
        **{
            name: f"/{name}"
            for name in (
                "harnesses",
                "agents",
                "capabilities",
                "playground",
                "settings/webhooks",
                "comparisons",
                "health",
                "plans",
            )
        },
        "editor": "/harnesses/generic",
        "revisions": "/harnesses/base/revisions",
        "used by": "/harnesses/base/usage",
        **{
            f"API {name}": f"/api/v1/{name}"
            for name in (
                "packs",
                "runs",
                "user-harness-stats",
                "schedules",
                "sessions",
                "comparisons",
                "planner-hints",
            )
        },
        "API runs of a pack": "/api/v1/runs?pack=pack0",
        "API trials": f"/api/v1/runs/{run.pk}/trials",
    }
    calls = {name: lambda path=path: client.get(path) for name, path in pages.items()}
    calls["preview"] = lambda: client.post("/harnesses/generic/preview")
    calls["API preview"] = lambda: client.post(
        "/api/v1/harnesses/preview", {"harness_id": "generic"}, "application/json"
    )
    return {name: measure(call) for name, call in calls.items()}


def measure(call):
    times, queries = [], []

    def count(execute, *query):
        queries.append(query)
        return execute(*query)

    for _ in range(9):
        queries.clear()
        started = time.perf_counter()
        with connection.execute_wrapper(count):
            assert call().status_code == 200
        times.append(1000 * (time.perf_counter() - started))
    return median(times), len(queries)


if sys.argv[1] == "fill":
    fill(int(sys.argv[2]))
else:
    print(json.dumps(timings()))
