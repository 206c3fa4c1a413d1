"""The few calls that the backend makes. Only this module imports lightkube, which is an extra."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, Self, TypeVar

import httpx2
from lightkube import ApiError, AsyncClient, ConfigError, KubeConfig
from lightkube.config.client_adapter import ConnectionParams
from lightkube.config.kubeconfig import SingleConfig
from lightkube.resources.batch_v1 import Job
from lightkube.resources.core_v1 import Event, Pod, Secret
from lightkube.types import CascadeType

from evals_app.trials.backends.remote import BackendError, uninterrupted
from harnesses_app.lib.environment import path_list, variable
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, clip

# A trial that is under way is worth waiting out a restart of the API server for. Starting or ending one is not.
READ_PATIENCE_S = 60.0
WRITE_PATIENCE_S = 3.0
RETRY_WAIT_S = 1.0
_ADVICE = {
    401: ". Renew the credentials in the kubeconfig",
    403: ". deploy/kubernetes/rbac.yaml has the permissions that the backend needs",
    404: ". Check AGENTIC_K8S_NAMESPACE",
}

T = TypeVar("T")


def load_config() -> SingleConfig:
    """Raises UserError. KUBECONFIG wins over a Pod's own account, as it does for kubectl."""
    files = path_list(variable("KUBECONFIG"))
    try:
        config = (KubeConfig.from_file(files[0]) if files else KubeConfig.from_env()).get()
        if config is None or config.user is None:
            raise ConfigError("its context has no user")
        ConnectionParams().httpx_params(config)
    except Exception as error:  # A malformed file raises many kinds, whose text may quote a token.
        reason = error if isinstance(error, ConfigError | OSError) else "it is not a valid kubeconfig"
        raise UserError(
            f"The kubernetes backend cannot use {files[0] if files else 'the default kubeconfig'}: {reason}. "
            "Set KUBECONFIG to a kubeconfig file, or run in a Pod that has a service account."
        ) from None
    return config


class Cluster:
    """One namespace. Use it as an async context manager. Calls raise BackendError."""

    def __init__(self, config: SingleConfig, namespace: str) -> None:
        self._client = AsyncClient(config, namespace)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._client.close()

    async def create_job(self, manifest: Json) -> str:
        """Its uid."""
        job = await self._create("create a Job", Job.from_dict(manifest))
        job = job or await self.job(manifest["metadata"]["name"])
        if job is None:
            raise BackendError("no_result", "the Job was deleted as soon as it was created")
        return str(job["metadata"]["uid"])

    async def create_secret(self, manifest: Json) -> None:
        await self._create("create a Job's Secret", Secret.from_dict(manifest))

    async def job(self, name: str) -> Json | None:
        job = await _call("read a Job", lambda: self._client.get(Job, name), READ_PATIENCE_S, harmless=404)
        return job.to_dict() if job else None

    async def pod_of(self, job: str) -> Json | None:
        async def listed() -> list[Json]:
            return [pod.to_dict() async for pod in self._client.list(Pod, labels={"job-name": job})]

        return next(iter(await _call("list Pods", listed, READ_PATIENCE_S) or ()), None)

    async def warning_about(self, name: str) -> str:
        """The latest warning event of a Job or Pod, if there is one."""

        async def listed() -> list[str]:
            events = self._client.list(Event, fields={"involvedObject.name": name, "type": "Warning"})
            return [f"{event.reason}: {event.message}" async for event in events]

        return (await _call("list events", listed, 0) or [""])[-1]

    async def delete_job(self, name: str) -> None:
        def delete() -> Awaitable[None]:
            # Without a propagation policy, a Job's Pod would be left running.
            return self._client.delete(Job, name, cascade=CascadeType.BACKGROUND)

        await _call("delete a Job", delete, WRITE_PATIENCE_S, harmless=404)

    async def _create(self, doing: str, resource: Any) -> Json | None:
        """None if an earlier try arrived after all. A request that was sent is seen through, to be undone."""
        created = await _call(
            doing, lambda: uninterrupted(self._client.create(resource)), WRITE_PATIENCE_S, harmless=409
        )
        return created.to_dict() if created else None


async def _call(
    doing: str, request: Callable[[], Awaitable[T]], patience_s: float, harmless: int | None = None
) -> T | None:
    """None if the answer has the harmless status."""
    give_up_at = time.monotonic() + patience_s
    while True:
        try:
            return await request()
        except ApiError as error:
            status = error.response.status_code
            if status == harmless:
                return None
            problem = f"Kubernetes refused to {doing}: {clip(str(error), 500)}{_ADVICE.get(status, '')}"
            may_heal = status == 429 or status >= 500
        except httpx2.HTTPError as error:
            problem = f"could not reach Kubernetes to {doing}: {str(error) or type(error).__name__}"
            may_heal = True
        except (ConfigError, OSError) as error:
            problem, may_heal = f"could not log in to Kubernetes: {clip(str(error), 500)}", False
        if not may_heal or time.monotonic() >= give_up_at:
            raise BackendError("backend_unavailable", problem)
        await asyncio.sleep(RETRY_WAIT_S)
