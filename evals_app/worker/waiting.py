"""Why a run or study that is under way is not getting on."""

from django.db.models.functions import Now
from django.utils.functional import cached_property

from evals_app.models import ProviderNotice, Run, Study, Worker

NO_WORKER = "No worker is alive. Start one with `tackroom worker`, and the run will go on."


class WaitingReasons:
    """Answers for any number of an organisation's runs and studies, in two queries at most."""

    def __init__(self, org_id: str) -> None:
        self._org_id = org_id

    def of(self, work: Run | Study) -> str | None:
        if not work.is_active:
            return None
        if work.worked_by == Run.WorkedBy.WORKERS and not self._is_any_worker_alive:
            return NO_WORKER
        return self._held_back_by_providers.get(work.pk)

    @cached_property
    def _is_any_worker_alive(self) -> bool:
        return Worker.objects.filter(expires_at__gte=Now()).exists()

    @cached_property
    def _held_back_by_providers(self) -> dict[str, str]:
        """By the id of the run, and by that of its study."""
        notices = ProviderNotice.objects.filter(run__org=self._org_id, expires_at__gte=Now())
        rows = notices.exclude(waiting_reason="").values_list("run", "run__study", "waiting_reason")
        return {key: reason for *keys, reason in rows for key in keys}
