"""`tackroom runs list`."""

import argparse

from django.conf import settings
from django.db.models import Prefetch

from evals_app.agreement.standing import Standings
from evals_app.models import PackRun, Run
from evals_app.models.runs import UNLISTED
from evals_app.reports.wording import dollars
from evals_app.runs.lifecycle import sweep_all
from evals_app.runs.results import read_summaries
from evals_app.trials import figures
from harnesses_app.lib.text import Json, duration_in_words
from harnesses_app.management.terminal import say, say_json, say_table

_HEADINGS = (
    "Run",
    "Started (UTC)",
    "Status",
    "Passed",
    "Failed",
    "Errors",
    "Skipped",
    "Packs",
    "Models",
    "Harnesses",
    "Cost",
    "Median time",
)


def list_runs(options: argparse.Namespace) -> None:
    """List the newest runs."""
    sweep_all()
    packs = Prefetch("pack_runs", PackRun.objects.select_related("pack").defer("snapshot"))
    runs = (
        Run.objects.filter(org=settings.DEFAULT_ORGANISATION_ID)
        .exclude(purpose__in=UNLISTED)
        .order_by("-created_at")
        .prefetch_related(packs)
    )
    listed, standings = list(runs[: options.limit]), Standings(settings.DEFAULT_ORGANISATION_ID)
    standings.prepare(pack_run for run in listed for pack_run in run.pack_runs.all())
    rows = [_as_json(run, standings) for run in listed]
    if options.json:
        say_json(rows)
    elif any(row["judge_standing"] for row in rows):
        say_table((*_HEADINGS, "Judge"), [(*_cells(row), _standing(row)) for row in rows])
    elif rows:
        say_table(_HEADINGS, [_cells(row) for row in rows])
    else:
        say("There are no runs yet. Start one with `tackroom run`.")


def _as_json(run: Run, standings: Standings) -> Json:
    pack_runs = list(run.pack_runs.all())
    # Cost and time are worked out when a run stops.
    has_figures = not run.is_active
    return {
        "id": run.pk,
        "created_at": run.created_at,
        "status": run.status,
        "purpose": run.purpose,
        **{name: getattr(run, name) for name in ("trial_count", "passed", "failed", "errors", "skipped")},
        "packs": [pack_run.pack.agent_id for pack_run in pack_runs],
        "models": sorted({pack_run.model for pack_run in pack_runs}),
        "harnesses": sorted({pack_run.harness for pack_run in pack_runs}),
        "cost_usd": figures.total_cost(pack_run.cost_usd for pack_run in pack_runs) if has_figures else None,
        "median_ms": _median_ms(run, pack_runs) if has_figures else None,
        "judge_standing": standings.json_of(pack_runs),
    }


def _standing(row: Json) -> str:
    return row["judge_standing"]["text"] if row["judge_standing"] else ""


def _median_ms(run: Run, pack_runs: list[PackRun]) -> float | None:
    if len(pack_runs) == 1:
        return pack_runs[0].median_ms
    return figures.median_ms(read_summaries(run.trials.all()))


def _cells(row: Json) -> tuple[object, ...]:
    return (
        row["id"],
        f"{row['created_at']:%Y-%m-%d %H:%M}",
        row["status"] + ("" if row["purpose"] == "ordinary" else f" ({row['purpose']})"),
        f"{row['passed']}/{row['trial_count']}",
        *(row[name] for name in ("failed", "errors", "skipped")),
        *(", ".join(row[name]) for name in ("packs", "models", "harnesses")),
        "unknown" if row["cost_usd"] is None else dollars(row["cost_usd"]),
        "" if row["median_ms"] is None else duration_in_words(row["median_ms"]),
    )
