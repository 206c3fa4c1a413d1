"""Waiting for a Job's result, and saying why when none comes."""

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from evals_app.trials.backends.kubernetes.manifests import CONTAINER
from evals_app.trials.backends.kubernetes.settings import Settings
from evals_app.trials.backends.remote import BackendError, RemoteStep
from evals_app.trials.backends.run_store import RESULT, STARTED
from harnesses_app.lib.text import Json, clip

if TYPE_CHECKING:
    from evals_app.trials.backends.kubernetes.cluster import Cluster

FIRST_POLL_S = 0.1
LONGEST_POLL_S = 2.0
# A network file system may show a file a little after its writer has exited.
STORE_LAG_S = 5.0
# Any other reason for waiting may pass: a node is added, or a registry comes back.
HOPELESS = ("InvalidImageName", "ErrImageNeverPull")
ROUTINE = ("ContainerCreating", "PodInitializing")


class JobWatch:
    def __init__(self, cluster: "Cluster", name: str, settings: Settings, remote_step: RemoteStep) -> None:
        self._cluster, self._name, self._settings, self._remote_step = cluster, name, settings, remote_step
        self._created_at = time.monotonic()
        self._succeeded_at: float | None = None
        # As last seen: the Job controller deletes the Pod when the deadline passes.
        self._pod: Json = {}

    async def until_result(self) -> None:
        """Raises BackendError."""
        wait_s, folder = FIRST_POLL_S, self._remote_step.folder
        while not folder.has(RESULT):
            try:
                await self._look()
            except BackendError:
                if not folder.has(RESULT):
                    raise
            await asyncio.sleep(wait_s)
            wait_s = min(wait_s * 1.2, LONGEST_POLL_S)

    async def _look(self) -> None:
        job = await self._cluster.job(self._name)
        if job is None:
            raise BackendError("no_result", f"the Job {self._name} was deleted before it left a result")
        failure = _condition(job, "FailureTarget", "True") or _condition(job, "Failed", "True")
        waited_s = time.monotonic() - self._created_at
        if failure.get("reason") == "DeadlineExceeded" or waited_s > self._settings.job_timeout_s:
            await self._fail_at_deadline()
        self._pod = await self._cluster.pod_of(self._name) or self._pod
        if self._phase == "Succeeded":
            self._succeeded_at = self._succeeded_at or time.monotonic()
            if time.monotonic() - self._succeeded_at > STORE_LAG_S:
                raise self._no_result(
                    f". Check that {self._settings.store} is the volume {self._settings.claim}"
                )
        elif self._phase == "Failed" or failure:
            raise self._no_result()
        elif self._has_started:
            self._remote_step.enforce_limit()
        elif self._container("waiting").get("reason") in HOPELESS:
            raise await self._not_started("cannot start")
        elif waited_s > self._settings.start_timeout_s:
            limit = f"{self._settings.start_timeout_s} s (AGENTIC_K8S_START_TIMEOUT_SECONDS)"
            raise await self._not_started(f"did not start within {limit}")

    @property
    def _phase(self) -> str:
        return str(self._pod.get("status", {}).get("phase", "Pending"))

    @property
    def _has_started(self) -> bool:
        return self._phase != "Pending" or self._remote_step.folder.has(STARTED)

    def _container(self, state: str) -> Json:
        statuses = self._pod.get("status", {}).get("containerStatuses", [])
        # A service mesh may add containers of its own.
        return next((s.get("state", {}).get(state, {}) for s in statuses if s["name"] == CONTAINER), {})

    async def _fail_at_deadline(self) -> None:
        limit = f"{self._settings.job_timeout_s} s (AGENTIC_K8S_JOB_TIMEOUT_SECONDS)"
        if not self._has_started:
            raise await self._not_started(f"did not start within {limit}")
        raise BackendError("timeout", f"the Job {self._name} did not finish within its deadline of {limit}")

    def _no_result(self, advice: str = "") -> BackendError:
        ended, status = self._container("terminated"), self._pod.get("status", {})
        disruption = _condition(self._pod, "DisruptionTarget", "True")
        how = f"exited with code {ended['exitCode']}" if "exitCode" in ended else "ended"
        if reason := _reason(status) or _reason(disruption) or ended.get("reason"):
            how += f" ({reason})"
        elif self._phase not in ("Succeeded", "Failed"):
            how = "was deleted"
        said = self._remote_step.output_excerpt(ended.get("message", ""))
        return BackendError(
            "no_result", f"the Pod of the Job {self._name} {how} and left no result{said}{advice}"
        )

    async def _not_started(self, what: str) -> BackendError:
        waiting = self._container("waiting")
        reason = _reason(_condition(self._pod, "PodScheduled", "False"))
        reason = reason or ("" if waiting.get("reason") in ROUTINE else _reason(waiting))
        if not reason:
            # A volume that will not mount, or a Pod that admission refuses, is told of only in events.
            with suppress(BackendError):
                reason = await self._cluster.warning_about(
                    self._pod.get("metadata", {}).get("name", self._name)
                )
        reason = (
            reason or _reason(waiting) or ("it is still pending" if self._pod else "it was never created")
        )
        return BackendError("pod_not_started", f"the Pod of the Job {self._name} {what}: {clip(reason, 600)}")


def _condition(resource: Json, kind: str, status: str) -> Json:
    conditions = resource.get("status", {}).get("conditions", [])
    return next((found for found in conditions if (found["type"], found["status"]) == (kind, status)), {})


def _reason(status: Json) -> str:
    return ": ".join(filter(None, [status.get("reason"), status.get("message")]))
