"""The AGENTIC_K8S_* variables."""

import json
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self

from evals_app.trials.backends.run_store import configured_store
from harnesses_app.lib.environment import comma_list, positive_number, variable
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, quoted

REQUIRED = {
    "AGENTIC_K8S_WORKER_IMAGE": "the image that Jobs run",
    "AGENTIC_K8S_RUN_STORE_PVC": "the volume claim that Jobs share with this process",
    "AGENTIC_RUN_STORE_PATH": "where this process sees that volume",
}
_OBJECT_NAME = r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?"
_NAME_ADVICE = "a name of lower-case letters, digits and hyphens"
_TOLERATION_KEYS = {"key": str, "operator": str, "value": str, "effect": str, "tolerationSeconds": int}


@dataclass(frozen=True)
class Settings:
    image: str
    claim: str
    store: Path
    mount: PurePosixPath
    namespace: str
    job_timeout_s: int
    start_timeout_s: int
    ttl_s: int
    env_secret: str | None
    resources: dict[str, dict[str, str]]
    image_pull_secrets: list[str]
    tolerations: list[Json]
    gpu_tolerations: list[Json]
    gpu_node_selector: dict[str, str]
    gpu_agents: list[str]
    run_as_user: int | None

    @classmethod
    def read(cls) -> Self:
        """Raises UserError."""
        missing = [f"{name} ({meaning})" for name, meaning in REQUIRED.items() if not variable(name)]
        store = None if missing else configured_store()
        if store is None:
            raise UserError(f"The kubernetes backend lacks settings. Set {', '.join(missing)}.")
        ttl = _matching("JOB_TTL_SECONDS", "[0-9]{1,9}", "a whole number")
        user = _matching("WORKER_RUN_AS_USER", "[0-9]{1,10}", "a numeric user id")
        return cls(
            image=_matching("WORKER_IMAGE", r"\S+", "an image's name, with no spaces"),
            claim=_matching("RUN_STORE_PVC", _OBJECT_NAME, _NAME_ADVICE),
            store=store,
            mount=PurePosixPath(_matching("RUN_STORE_MOUNT", "/.+", "an absolute path") or "/run/store"),
            namespace=_matching("NAMESPACE", "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", _NAME_ADVICE)
            or "agentic-orchestration",
            job_timeout_s=positive_number("AGENTIC_K8S_JOB_TIMEOUT_SECONDS") or 3600,
            start_timeout_s=positive_number("AGENTIC_K8S_START_TIMEOUT_SECONDS") or 180,
            ttl_s=int(ttl or 3600),
            env_secret=_matching("ENV_SECRET", _OBJECT_NAME, _NAME_ADVICE) or None,
            resources=_resources(),
            image_pull_secrets=_object_names("IMAGE_PULL_SECRETS"),
            tolerations=_tolerations("TOLERATIONS"),
            gpu_tolerations=_tolerations("GPU_TOLERATIONS"),
            gpu_node_selector=_node_selector(),
            gpu_agents=comma_list("AGENTIC_K8S_GPU_PROVIDER_IDS"),
            run_as_user=int(user) if user else None,
        )


def _matching(suffix: str, pattern: str, wanted: str) -> str:
    """Empty if it is not set."""
    value = variable(f"AGENTIC_K8S_{suffix}") or ""
    if value and not re.fullmatch(pattern, value):
        raise _invalid(suffix, wanted)
    return value


def _resources() -> dict[str, dict[str, str]]:
    written = _json("WORKER_RESOURCES")
    if not (
        isinstance(written, dict)
        and written.keys() <= {"requests", "limits"}
        and all(map(_is_flat, written.values()))
    ):
        raise _invalid(
            "WORKER_RESOURCES", 'JSON such as {"requests": {"cpu": 1}, "limits": {"memory": "1Gi"}}'
        )
    return {kind: {name: str(amount) for name, amount in part.items()} for kind, part in written.items()}


def _node_selector() -> dict[str, str]:
    written = _json("GPU_NODE_SELECTOR")
    if not _is_flat(written):
        raise _invalid("GPU_NODE_SELECTOR", 'JSON such as {"nvidia.com/gpu.present": "true"}')
    return {label: str(value) for label, value in written.items()}


def _object_names(suffix: str) -> list[str]:
    names = comma_list(f"AGENTIC_K8S_{suffix}")
    if not all(re.fullmatch(_OBJECT_NAME, name) for name in names):
        raise _invalid(suffix, "names of lower-case letters, digits and hyphens, separated by commas")
    return names


def _tolerations(suffix: str) -> list[Json]:
    written = _json(suffix, default="[]")
    if not (isinstance(written, list) and all(map(_is_toleration, written))):
        example = '[{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]'
        raise _invalid(suffix, f"JSON such as {example}, with no keys but {', '.join(_TOLERATION_KEYS)}")
    return written


def _is_toleration(value: Any) -> bool:
    """The client would drop a misspelt key, and a toleration without its `key` tolerates every taint."""
    if not (isinstance(value, dict) and value):
        return False
    return all(type(item) is _TOLERATION_KEYS.get(key) for key, item in value.items())


def _json(suffix: str, default: str = "{}") -> Any:
    try:
        return json.loads(variable(f"AGENTIC_K8S_{suffix}") or default)
    except ValueError:
        return None


def _is_flat(value: Any) -> bool:
    return isinstance(value, dict) and all(type(item) in (str, int, float) for item in value.values())


def _invalid(suffix: str, wanted: str) -> UserError:
    name = f"AGENTIC_K8S_{suffix}"
    return UserError(f"{name} is {quoted(variable(name) or '')}. Set it to {wanted}.")
