"""Each step in a Job of its own, over a volume that this process shares."""

import logging
from importlib.util import find_spec
from typing import TYPE_CHECKING

from evals_app.trials.backends.kubernetes.manifests import job_manifest, secret_manifest
from evals_app.trials.backends.kubernetes.settings import Settings
from evals_app.trials.backends.kubernetes.watcher import JobWatch
from evals_app.trials.backends.remote import BackendError, RemoteBackend, RemoteStep, uninterrupted
from harnesses_app.lib.errors import UserError
from harnesses_app.runtime.providers.client import ClientPool

if TYPE_CHECKING:
    from lightkube.config.kubeconfig import SingleConfig

    from evals_app.trials.backends.kubernetes.cluster import Cluster

logger = logging.getLogger(__name__)


class Kubernetes(RemoteBackend):
    # The Pod may run as any user. The store's own permissions say who gets this far.
    folder_mode = 0o777

    def __init__(self, pool: ClientPool, retries: int) -> None:
        self._settings, self._config = _configuration()
        super().__init__(pool, retries, self._settings.store, self._settings.job_timeout_s)
        self.has_own_keys = self._settings.env_secret is not None

    @classmethod
    def check(cls) -> None:
        _configuration()

    async def execute(self, remote_step: RemoteStep) -> None:
        from evals_app.trials.backends.kubernetes.cluster import Cluster

        name = remote_step.folder.path.name
        async with Cluster(self._config, self._settings.namespace) as cluster:
            was_created = False
            try:
                uid = await cluster.create_job(job_manifest(name, self._settings, remote_step))
                was_created = True
                await cluster.create_secret(secret_manifest(name, uid, remote_step))
                await JobWatch(cluster, name, self._settings, remote_step).until_result()
            finally:
                # Also when creating it failed: the request may have arrived all the same.
                await uninterrupted(_delete(cluster, name, was_created))


def _configuration() -> "tuple[Settings, SingleConfig]":
    if not find_spec("lightkube"):
        raise UserError(
            'The kubernetes backend needs the "kubernetes" extra. '
            'In a Tackroom checkout, run: pip install ".[kubernetes]"'
        )
    settings = Settings.read()

    from evals_app.trials.backends.kubernetes.cluster import load_config

    return settings, load_config()


async def _delete(cluster: "Cluster", name: str, was_created: bool) -> None:
    try:
        await cluster.delete_job(name)
    except BackendError as error:
        if was_created:
            logger.warning("The Job %s is left for its deadline and time to live to remove: %s", name, error)
