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

from evals_app.grading.findings import Findings, Judgement
from evals_app.labels.giving import LabelFields, give_label
from evals_app.labels.queue import draw_next
from evals_app.models import Run
from evals_app.preflight.plan import plan_run
from evals_app.preflight.selection import Subject
from evals_app.runs.create import create_run
from evals_app.runs.lifecycle import settle
from evals_app.runs.results import CLAIM_FIELDS
from evals_app.runs.store import record
from evals_app.stored_packs.edits import create_pack, save_edit
from evals_app.stored_packs.versions import find_pack, runnable_content
from evals_app.trials.frozen_pack import FrozenPack
from evals_app.trials.results import Answer, Claim, Result
from evals_app.trials.snapshot import RunOptions
from harnesses_app.core.actor import Actor
from harnesses_app.core.data_folder import prepare_database
from harnesses_app.definitions.queries import find
from harnesses_app.definitions.revisions import record_revision
from harnesses_app.models import Agent, Harness
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.layers import AgentProfile, Layer
from harnesses_app.runtime.providers.base import Stop

PACKS, CASES, REPEATS = 4, 25, 2
REVIEWED_RUNS, LABELS_PER_RUN = 100, 30
ORG = settings.DEFAULT_ORGANISATION_ID
EDITOR = Actor(ORG, "model-labelled", "editor")
SCENARIO = b"description: Ask %d.\noptional_eval: {rubric: Polite., min_score: 0.7}\n"
ANSWER = "Returns are accepted for 30 days. " * 12


def fill(trials):
    """A year of runs of four judged packs on two models, with 3,000 labels on their answers."""
    prepare_database()
    plans = [plan for number in range(PACKS) for plan in plans_of(f"pack{number}")]
    chance, runs = random.Random(1), trials // (CASES * REPEATS)
    for number in range(runs):
        at = datetime.now(UTC) - timedelta(days=360) * (1 - number / runs)
        plan = plans[number % len(plans)]
        frozen = FrozenPack(plan.packs[0].pack, plan.packs[0].snapshot, plan.options)
        with transaction.atomic():
            run = create_run(plan, Run.WorkedBy.CLI, created_at=at)
            claims = [Claim(*row) for row in run.trials.values_list(*CLAIM_FIELDS)]
            record(run, [judged_result(frozen, claim, at, chance) for claim in claims])
            settle(run)
            if number >= runs - REVIEWED_RUNS:
                review(run, chance)
    if connection.vendor == "postgresql":
        # What autovacuum would have done over that year.
        connection.cursor().execute("VACUUM ANALYZE")


def plans_of(name):
    record_revision(Agent(org_id=ORG, name=name, harness=find(Harness, ORG, "base")), "benchmark")
    files = {f"scenarios/case{number}.yaml": SCENARIO % number for number in range(CASES)}
    save_edit(EDITOR, create_pack(EDITOR, name), files, based_on=None, note="")
    pack = runnable_content(find_pack(ORG, name))
    subject = Subject(pack, AgentProfile(layer=Layer(kind="agent", name=name)))
    options = [RunOptions(model=f"openai/m{n}", judge_model="openai/judge", repeat=REPEATS) for n in (1, 2)]
    return [plan_run(Registry(ORG), [subject], each) for each in options]


def judged_result(frozen, claim, at, chance):
    """Answers recur, so that in the larger history each label holds for dozens of trials."""
    case = frozen.cases[claim.position]
    passed = claim.position > 0 and chance.random() > 0.05
    answer = Answer(f"{ANSWER}{chance.randrange(1000)}", Stop.COMPLETE, task_digest=frozen.task_digest(case))
    judgement = Judgement(
        score=0.9 if passed else 0.2, verdict="Polite.", model="openai/judge", min_score=0.7
    )
    result = Result(claim, at, answer, Findings(judgement=judgement), duration_ms=chance.randrange(2000))
    result.judge_key = frozen.judge_key(case)
    return result.end("pass" if passed else "fail")


def review(run, chance):
    for _ in range(LABELS_PER_RUN):
        trial = draw_next(run)
        agrees = chance.random() < 0.85
        give_label(EDITOR, trial, LabelFields(verdict="pass" if trial.judge_passed == agrees else "fail"))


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
        "run, with a trial open": f"/runs/{run.pk}?trial={first}",
        "run, by label": f"/runs/{run.pk}?label=disagrees",
        **{name: f"/runs/{run.pk}/{name}" for name in ("review", "labels", "agreement", "rubric", "regrade")},
        "scenario": "/scenario?pack=pack0&file=scenarios/case0.yaml",
        "case from a trial": f"/new-case?trial={first}",
        **{
            name: f"/{name}?pack=pack0"
            for name in ("spreadsheet", "pack-files", "pack-versions", "pack-conflicts")
        },
        "new pack": "/new-pack",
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
                "models",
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
        "API agreement": f"/api/v1/runs/{run.pk}/agreement",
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
