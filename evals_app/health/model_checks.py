"""Choosing a model in the console: asking the workers to try it, and reading what they found."""

from django.db import transaction
from django.db.models.functions import Now

from evals_app.models import ModelCheck
from harnesses_app.core.activity_log import log_activity
from harnesses_app.core.actor import Actor
from harnesses_app.definitions.save import lock_definitions
from harnesses_app.lib.errors import UserError
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.providers.example_model import EXAMPLE_MODEL

Status = ModelCheck.Status
WORKER_STOPPED = "The worker stopped before the model had answered."
MAX_LABEL_CHARACTERS = 320


@transaction.atomic
def start_model_check(actor: Actor, name: str) -> ModelCheck:
    """The new check replaces any that is under way. The chosen model stays until this one has passed."""
    if "/" not in name or len(name) > MAX_LABEL_CHARACTERS:
        raise UserError(f"Write the model as provider/name, such as {EXAMPLE_MODEL}.", field="model")
    label = Registry(actor.org_id).label_for(actor, name, "model")
    lock_definitions(actor.org_id)
    checks = ModelCheck.objects.filter(org=actor.org_id)
    if chosen := checks.filter(status=Status.PASSED).order_by("pk").last():
        checks = checks.exclude(pk=chosen.pk)
    checks.delete()
    log_activity("A check of the model %s was started by %s", label, actor.name)
    return ModelCheck.objects.create(org_id=actor.org_id, model=label, created_by=actor.name)


def latest_model_check(org_id: str) -> ModelCheck | None:
    """A check whose worker has died is ended here."""
    checks = ModelCheck.objects.filter(org=org_id)
    lapsed = checks.filter(status=Status.RUNNING, expires_at__lt=Now())
    if lapsed.exists():
        lapsed.update(status=Status.FAILED, error_code="worker_stopped", message=WORKER_STOPPED)
    return checks.order_by("pk").last()


def forget_chosen_model(org_id: str) -> None:
    ModelCheck.objects.filter(org=org_id, status=Status.PASSED).delete()
