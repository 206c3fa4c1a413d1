"""Runs that start by the clock. Every worker looks for due schedules, and a row lock lets one fire each."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone
from pydantic import Field, field_validator

from evals_app.models import Run, Schedule, Study
from evals_app.models.runs import ACTIVE
from evals_app.runs.admission import Admission
from evals_app.runs.requests import RunFields, RunRequest
from evals_app.runs.start import start_run
from evals_app.stored_packs.versions import all_packs
from evals_app.studies.requests import PINNED, ComparisonRequest
from evals_app.studies.rules import GateRules
from evals_app.studies.start import Proposal, admit_comparison, compare_with_pinned, start_comparison
from evals_app.trials.snapshot import RunOptions
from evals_app.webhooks.outbox import listeners, queue_notice
from harnesses_app.core.activity_log import log_activity
from harnesses_app.core.actor import Actor
from harnesses_app.lib.errors import Conflict, NotFound, UserError, closest
from harnesses_app.lib.text import Json
from harnesses_app.lib.validation import parse

MAX_SCHEDULES = 500
_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
_OWN = ("cron", "timezone", "is_enabled")


class ScheduleFields(RunFields, GateRules):
    cron: str = Field(
        max_length=200, description="Minute, hour, day, month and weekday, such as 0 6 * * 1-5."
    )
    timezone: str = Field("UTC", description="Such as Europe/Paris.")
    is_enabled: bool = True

    @field_validator("cron")
    @classmethod
    def _fires(cls, written: str) -> str:
        cron = _NICKNAMES.get(written.strip(), " ".join(written.split()))
        try:
            if len(cron.split()) != 5:
                raise CronSimError("needs five fields")
            next(CronSim(cron, datetime.now(UTC)))
        except (CronSimError, StopIteration, ValueError) as error:
            form = 'Write minute, hour, day, month and weekday: "0 6 * * 1-5" is 06:00 on working days'
            raise ValueError(f"{str(error).lower() or 'never fires'}. {form}") from None
        return cron

    @field_validator("timezone")
    @classmethod
    def _exists(cls, name: str) -> str:
        if name != "UTC" and name not in (known := available_timezones()):
            raise ValueError(
                f'is not a time zone. Write one such as "{closest(name, known, 0.5) or "Europe/Paris"}"'
            )
        return name


def all_schedules(org_id: str) -> QuerySet[Schedule]:
    return Schedule.objects.filter(org=org_id).order_by("pk")


def find_schedule(org_id: str, schedule_id: str) -> Schedule:
    if schedule := all_schedules(org_id).filter(pk=schedule_id).first():
        return schedule
    raise NotFound("There is no such schedule.")


def in_words(schedule: Schedule) -> str:
    return f"{CronSim(schedule.cron, timezone.now()).explain()} ({schedule.timezone})"


def create_schedule(actor: Actor, written: Json) -> Schedule:
    if all_schedules(actor.org_id).count() >= MAX_SCHEDULES:
        raise Conflict(f"An organisation can have {MAX_SCHEDULES} schedules. Delete one first.")
    return _save(Schedule(org_id=actor.org_id, created_by=actor.name), written)


def update_schedule(schedule: Schedule, changes: Json) -> Schedule:
    current = schedule.request | {name: getattr(schedule, name) for name in _OWN}
    return _save(schedule, current | ({"packs": []} if changes.get("pack") else {}) | changes)


def _save(schedule: Schedule, written: Json) -> Schedule:
    fields = parse(ScheduleFields, written)
    request = fields.model_dump(exclude={"pack", *_OWN}, exclude_defaults=True) | {"packs": fields.agent_ids}
    if fields.is_enabled:
        # What is wrong is said now, and not at three in the morning.
        Admission(_actor(schedule), fields).plan()
        _comparison_with_rules(_actor(schedule), request)
    vars(schedule).update(fields.model_dump(include=set(_OWN)))
    schedule.request = request
    schedule.next_at = _next_after(schedule, timezone.now()) if fields.is_enabled else None
    schedule.problem = ""
    schedule.save()
    return schedule


def fire_due_schedules() -> None:
    for schedule_id in Schedule.objects.filter(next_at__lte=Now()).values_list("pk", flat=True):
        _fire(schedule_id)


@transaction.atomic
def _fire(schedule_id: str) -> None:
    """The run and the next time are one commit. Firings that were missed while all was down become one."""
    due = Schedule.objects.select_for_update(skip_locked=True).filter(pk=schedule_id, next_at__lte=Now())
    if (schedule := due.annotate(now=Now()).first()) is None:
        return
    schedule.last_fired_at, schedule.next_at = schedule.now, _next_after(schedule, schedule.now)
    try:
        _start(schedule)
        schedule.problem = ""
    except UserError as error:
        if schedule.problem != str(error):
            text, facts = f"The schedule for {schedule} started no run. {error}", {"schedule_id": schedule.pk}
            queue_notice(listeners(schedule.org_id, "schedule.failed"), "schedule.failed", text, facts)
        schedule.problem = str(error)
        log_activity("%s started no run: %s", schedule.pk, error, is_failure=True)
    schedule.save()


def _start(schedule: Schedule) -> None:
    if unfinished := schedule.runs.filter(status__in=ACTIVE).first():
        raise Conflict(f"Its last run, {unfinished.pk}, was still going.")
    if study := Study.objects.filter(status__in=ACTIVE, runs__schedule=schedule).first():
        raise Conflict(f"Its last comparison, {study.pk}, was still going.")
    actor = _actor(schedule)
    proposal = _comparison_with_rules(actor, schedule.request)
    if proposal and proposal.rules.tolerance:
        start_comparison(actor, proposal, Run.WorkedBy.WORKERS, {"schedule": schedule})
        return
    run_fields = {
        name: value for name, value in schedule.request.items() if name not in GateRules.model_fields
    }
    run, _ = start_run(actor, parse(RunRequest, run_fields), purpose=Run.Purpose.SCHEDULED, schedule=schedule)
    study = compare_with_pinned(actor, run)
    if study and proposal:
        study.rules = proposal.rules.model_dump(exclude_defaults=True)
        study.save(update_fields=["rules"])


def _comparison_with_rules(actor: Actor, request: Json) -> Proposal | None:
    """The comparison that a schedule's tolerance and limits are for, or None if it has neither.

    They would check nothing in a pack that has no baseline, so that is an error.
    """
    given_rules = [name for name in GateRules.model_fields if name in request]
    if not given_rules:
        return None
    unpinned = all_packs(actor.org_id).filter(agent_id__in=request["packs"], baseline=None).first()
    if unpinned:
        raise UserError(
            f"A tolerance or a limit needs a baseline to compare with, and {unpinned.agent_id} has none. "
            "Pin one of its runs first.",
            field=given_rules[0],
        )
    comparison = request | {"baseline": PINNED}
    if "tolerance" not in request:
        # The candidate will be the scheduled run, which repeats less by default than a comparison does.
        comparison.setdefault("repeat", RunOptions().repeat)
    return admit_comparison(actor, parse(ComparisonRequest, comparison))


def _next_after(schedule: Schedule, moment: datetime) -> datetime | None:
    found = next(CronSim(schedule.cron, moment.astimezone(ZoneInfo(schedule.timezone))), None)
    return found and found.astimezone(UTC)


def _actor(schedule: Schedule) -> Actor:
    return Actor(schedule.org_id, f"{schedule.created_by} (schedule)", "editor")
