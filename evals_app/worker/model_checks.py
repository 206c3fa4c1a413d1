"""How a worker tries the models that were chosen in the console. It has the keys that runs will use."""

import asyncio
import logging
import threading
from concurrent.futures import Future

from django.db import connections
from django.db.models import QuerySet

from evals_app.health.model_checks import WORKER_STOPPED
from evals_app.models import ModelCheck
from harnesses_app.core.connections import release_connection
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import clip
from harnesses_app.lib.threads import in_daemon_thread
from harnesses_app.models.base import in_seconds
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.providers.base import ProviderError
from harnesses_app.runtime.providers.local import is_downloaded
from harnesses_app.worker.database_thread import retry_on_outage

logger = logging.getLogger(__name__)
Status = ModelCheck.Status
CHECKS_AT_ONCE = 4
LEASE_S = 20
KEPT_CHARACTERS = 1000


class ModelCheckWorker:
    def __init__(self) -> None:
        # By each check's id: its work, and the event that tells it to stop.
        self._working: dict[int, tuple[Future[None], threading.Event]] = {}

    def look_for_checks(self) -> None:
        """Renew the leases of the checks that are under way here, and start those that wait."""
        self._working = {pk: each for pk, each in self._working.items() if not each[0].done()}
        for pk, (_, stop) in self._working.items():
            if not _running(pk).update(expires_at=in_seconds(LEASE_S)):
                # Another check has replaced it.
                stop.set()
        free = CHECKS_AT_ONCE - len(self._working)
        for check in ModelCheck.objects.filter(status=Status.QUEUED).order_by("pk")[:free]:
            queued = ModelCheck.objects.filter(pk=check.pk, status=Status.QUEUED)
            if queued.update(status=Status.RUNNING, expires_at=in_seconds(LEASE_S)):
                self._start(check)

    def stop(self) -> None:
        for _, stop in list(self._working.values()):
            stop.set()

    def _start(self, check: ModelCheck) -> None:
        stop = threading.Event()

        def work() -> None:
            try:
                work_model_check(check, stop)
            except Exception:
                logger.exception("The check of %s was dropped", check.model)
            finally:
                connections.close_all()

        self._working[check.pk] = (in_daemon_thread(work), stop)


def work_model_check(check: ModelCheck, stop: threading.Event) -> None:
    status, error_code = Status.FAILED, ""
    try:
        reply = _ask(check, stop)
        if reply is None:
            error_code, message = "worker_stopped", WORKER_STOPPED
        else:
            status, message = Status.PASSED, reply
    except ProviderError as error:
        error_code, message = error.code, str(error)
    except UserError as error:
        error_code, message = "misconfigured", str(error)
    ending = {"status": status, "error_code": error_code, "message": clip(message, KEPT_CHARACTERS)}
    retry_on_outage(lambda: _running(check.pk).update(**ending))


def _ask(check: ModelCheck, stop: threading.Event) -> str | None:
    # A worker that checks no model does not pay for importing an HTTP client.
    from evals_app.health.probes import try_model

    registry = Registry(check.org_id)
    model = registry.complete(registry.parse(check.model))
    if model.endpoint(registry.providers).protocol == "local" and not is_downloaded(model.name):
        _running(check.pk).update(is_downloading=True)
    # Somebody is waiting for the result, and can try again.
    pool = registry.pool(retries=0)
    release_connection()
    return asyncio.run(try_model(pool, model, stop))


def _running(pk: int) -> QuerySet[ModelCheck]:
    return ModelCheck.objects.filter(pk=pk, status=Status.RUNNING)
