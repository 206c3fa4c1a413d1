"""The Celery app. Its messages are only wake-ups: what there is to do is in the database.

CELERY_* variables belong to the user's own application. They have no effect here, and stay in the environment for
the user's agents and MCP servers.
"""

from functools import cache
from typing import Any

from django.conf import settings

from harnesses_app.lib.environment import hidden_variables
from harnesses_app.worker.wakeups import send_wake_ups_with

# These modules read their variables when they are imported.
with hidden_variables("CELERY_"):
    import celery.worker.state  # noqa: F401
    from celery import Celery
    from celery.loaders.app import AppLoader


class Loader(AppLoader):
    """Reads no settings from the module that CELERY_CONFIG_MODULE names."""

    def read_configuration(self, env: str = "") -> dict[str, Any]:
        return {}


class _Celery(Celery):
    """Celery prefers CELERY_BROKER_URL and its relatives to any setting, unless each connection is given a URL."""

    def connection_for_read(self, url: str | None = None, **options: Any) -> Any:
        return super().connection_for_read(url or _broker_url(), **options)

    def connection_for_write(self, url: str | None = None, **options: Any) -> Any:
        return super().connection_for_write(url or _broker_url(), **options)


def _broker_url() -> str:
    return settings.TACKROOM_REDIS_URL or "memory://localhost/"


@cache
def celery_app() -> Celery:
    # The loader and the backend are named, or else Celery would take them from its variables.
    app = _Celery("tackroom", include=["harnesses_app.tasks", "evals_app.tasks"], loader=f"{__name__}:Loader")
    app.backend_cls = "disabled"
    app.set_default()
    app.conf.update(
        broker_url=_broker_url(),
        broker_transport_options={"socket_connect_timeout": 2, "socket_timeout": 10}
        if settings.TACKROOM_REDIS_URL
        else {"polling_interval": 0.02},
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        task_publish_retry=False,
        task_ignore_result=True,
        task_routes=(lambda name, *arguments, **options: {"queue": name},),
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
    )
    return app


def connect_to_queue() -> None:
    send_wake_ups_with(_send)


def _send(task: str, key: str) -> None:
    # A wake-up that has waited this long has been repeated by a poll.
    celery_app().send_task(task, [key], expires=30)
