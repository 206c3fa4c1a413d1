"""What webhooks are told. A notice is queued in the same commit as what it tells of."""

from django.conf import settings
from django.db.models.functions import Now
from django.utils import timezone

from evals_app.grading.outcomes import Outcome
from evals_app.models import Delivery, PackRun, Run, Study, Webhook
from evals_app.statistics.run_verdict import RunVerdict
from harnesses_app.lib.text import Json, counted

EVENTS = {
    "run.finished": "A run finishes",
    "pack.failing": "A passing pack starts to fail",
    "comparison.finished": "A comparison reaches its verdict",
    "schedule.failed": "A schedule cannot start its run",
}
MOST_CASES_NAMED = 10
_STUDY_PURPOSES = (Run.Purpose.COMPARISON, Run.Purpose.EXPLAIN, Run.Purpose.EXPERIMENT)


def queue_notice(webhooks: list[Webhook], event: str, text: str, data: Json) -> None:
    """`text` is what Slack shows. Its three special characters are escaped, so a name can ping nobody."""
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    body = {"type": event, "timestamp": timezone.now().isoformat(), "text": text, "data": data}
    Delivery.objects.bulk_create(
        Delivery(webhook=each, event=event, body=body, due_at=Now()) for each in webhooks
    )


def listeners(org_id: str, event: str) -> list[Webhook]:
    return [
        webhook for webhook in Webhook.objects.filter(org=org_id, is_enabled=True) if event in webhook.events
    ]


def announce_study(study: Study) -> None:
    if study.kind != Study.Kind.COMPARISON or study.is_draft:
        return
    names = ("p_worse", "regressed", "fixed", "baseline_run_id", "candidate_run_id")
    data: Json = {"comparison_id": study.pk, "verdict": study.verdict, "summary": study.summary}
    data |= {name: (study.result or {}).get(name) for name in names}
    url = link_to(f"/comparisons/{study.pk}")
    if study.status == Run.Status.FINISHED:
        text = f"{', '.join(study.packs)}: {study.summary} {url or study.pk}"
        queue_notice(
            listeners(study.org_id, "comparison.finished"), "comparison.finished", text, data | {"url": url}
        )
    for run in study.runs.filter(purpose=Run.Purpose.SCHEDULED, status=Run.Status.FINISHED):
        announce_run(run, data)


def announce_run(run: Run, comparison: Json | None = None) -> None:
    # A scheduled run's notice waits for the verdict against its baseline.
    if run.study and run.study.is_active:
        return
    # Imported history is old news, and the runs of a study or a draft rubric say nothing of how a pack stands.
    if run.is_history or run.is_health_check or run.is_rubric_try or run.purpose in _STUDY_PURPOSES:
        return
    finished, failing = listeners(run.org_id, "run.finished"), listeners(run.org_id, "pack.failing")
    if not (finished or failing):
        return
    pack_runs = list(run.pack_runs.select_related("pack").defer("snapshot"))
    data: Json = _run_json(run, pack_runs) | (comparison or {"verdict": None})
    link = " ".join(filter(None, [data.get("summary"), data["url"] or run.pk]))
    queue_notice(
        finished, "run.finished", f"{', '.join(data['packs'])} {data['result']}: {_totals(run)}. {link}", data
    )
    for pack_run in filter(_starts_to_fail, pack_runs):
        failures = (
            pack_run.trials.filter(outcome=Outcome.FAIL).order_by("case").values_list("case", flat=True)
        )
        cases = list(failures.distinct()[:MOST_CASES_NAMED])
        text = f"{pack_run.pack} started to fail on {pack_run.model}: {', '.join(cases)}. {link}"
        facts = {"pack": pack_run.pack.agent_id, "model": pack_run.model, "failing_cases": cases}
        queue_notice(failing, "pack.failing", text, data | facts)


def link_to(path: str) -> str | None:
    return f"{settings.TACKROOM_URL}{path}" if settings.TACKROOM_URL else None


def _run_json(run: Run, pack_runs: list[PackRun]) -> Json:
    names = (
        "purpose",
        "trial_count",
        "passed",
        "failed",
        "errors",
        "skipped",
        "forgiven",
        "forgiven_skips",
        "reused",
        "git_commit",
        "git_branch",
        "ci_url",
    )
    return {
        "run_id": run.pk,
        "url": link_to(f"/runs/{run.pk}"),
        "result": run.result,
        "packs": [pack_run.pack.agent_id for pack_run in pack_runs],
        **{name: None if (value := getattr(run, name)) == "" else value for name in names},
    }


def _totals(run: Run) -> str:
    parts = [f"{run.passed:,} of {run.trial_count:,} passed"]
    if run.errors:
        parts.append(counted(run.errors, "error"))
    if run.skipped:
        parts.append(f"{run.skipped:,} skipped")
    if run.forgiven_skips and run.result is RunVerdict.PASSED:
        parts.append("which --allow-skips forgave")
    if run.reused:
        parts.append(f"{run.reused:,} reused")
    return ", ".join(parts)


def _starts_to_fail(pack_run: PackRun) -> bool:
    """Whether this run of the pack failed, and the last one that showed how the pack stood had passed."""
    if not (pack_run.is_in_trends and pack_run.result is RunVerdict.FAILED):
        return False
    earlier = PackRun.objects.filter(
        pack=pack_run.pack_id, model=pack_run.model, is_in_trends=True, created_at__lt=pack_run.created_at
    )
    for previous in earlier.order_by("-created_at").defer("snapshot").iterator(chunk_size=20):
        if previous.result is RunVerdict.FAILED:
            return False
        # An incomplete run, or a pass of only some cases, does not show how the pack stood.
        if previous.result is RunVerdict.PASSED and not previous.is_partial:
            return True
    return False
