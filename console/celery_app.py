"""The Celery app. Its messages are only wake-ups: what there is to do is in the database."""

from functools import cache

from celery import Celery
from django.conf import settings

from harnesses_app.worker.wakeups import send_wake_ups_with


@cache
def celery_app() -> Celery:
    app = Celery("tackroom", include=["harnesses_app.tasks", "evals_app.tasks"])
    redis_url = settings.TACKROOM_REDIS_URL
    app.conf.update(
        broker_url=redis_url or "memory://localhost/",
        broker_transport_options={"socket_connect_timeout": 2, "socket_timeout": 10}
        if redis_url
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
