"""The Job of one trial, and its Secret."""

from evals_app.trials.backends.kubernetes.settings import Settings
from evals_app.trials.backends.remote import SECRETS_VARIABLE, RemoteStep
from evals_app.trials.backends.run_store import SPEC
from harnesses_app.lib.text import Json

CONTAINER = "step"
LABELS = {"app.kubernetes.io/name": "tackroom", "app.kubernetes.io/component": "trial"}


def job_manifest(name: str, settings: Settings, remote_step: RemoteStep) -> Json:
    step = remote_step.step
    agent = next((layer.name for layer in step.setup.layers if layer.kind == "agent"), "")
    needs_gpu = agent in settings.gpu_agents
    gpu_tolerations = settings.gpu_tolerations if needs_gpu else []
    pod = {
        "restartPolicy": "Never",
        # The agent has no business with the cluster.
        "automountServiceAccountToken": False,
        # A Service named `vllm` or `tackroom` would otherwise set variables that look like ours.
        "enableServiceLinks": False,
        "nodeSelector": settings.gpu_node_selector if needs_gpu else {},
        "tolerations": settings.tolerations + gpu_tolerations,
        "imagePullSecrets": [{"name": secret} for secret in settings.image_pull_secrets],
        "securityContext": {
            "runAsNonRoot": settings.run_as_user != 0,
            "runAsUser": settings.run_as_user,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [_container(name, settings, remote_step)],
        "volumes": [{"name": "run-store", "persistentVolumeClaim": {"claimName": settings.claim}}],
    }
    return {
        "metadata": {
            "name": name,
            "labels": LABELS,
            "annotations": {"tackroom/agent": agent, "tackroom/model": step.model.label},
        },
        "spec": {
            # A second Pod would call the model again, and hide the first one's failure.
            "backoffLimit": 0,
            "activeDeadlineSeconds": settings.job_timeout_s,
            "ttlSecondsAfterFinished": settings.ttl_s,
            "template": {"metadata": {"labels": LABELS}, "spec": pod},
        },
    }


def secret_manifest(name: str, job_uid: str, remote_step: RemoteStep) -> Json:
    """The Job owns it, so the cluster deletes it with the Job even if this process is gone."""
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job_uid}
    return {
        "metadata": {"name": name, "labels": LABELS, "ownerReferences": [owner]},
        "immutable": True,
        "stringData": {SECRETS_VARIABLE: remote_step.secrets.as_text()},
    }


def _container(name: str, settings: Settings, remote_step: RemoteStep) -> Json:
    return {
        "name": CONTAINER,
        "image": settings.image,
        "command": ["tackroom", "--execute-step"],
        "args": [str(settings.mount / remote_step.folder.path.name / SPEC)],
        "env": [
            {"name": SECRETS_VARIABLE, "valueFrom": {"secretKeyRef": {"name": name, "key": SECRETS_VARIABLE}}}
        ],
        "envFrom": [{"secretRef": {"name": settings.env_secret}}] if settings.env_secret else [],
        "resources": settings.resources,
        "volumeMounts": [{"name": "run-store", "mountPath": str(settings.mount)}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        # Puts the end of a failed container's log in the Pod's status.
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
