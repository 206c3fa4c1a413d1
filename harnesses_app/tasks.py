from celery import shared_task

from harnesses_app.core.activity_log import logger
from harnesses_app.sessions import executor
from harnesses_app.worker.wakeups import TURN_TASK


@shared_task(name=TURN_TASK)
def work_turn(session_id: str) -> None:
    try:
        executor.work_turn(session_id)
    except Exception:  # Celery would log the exception's text, which may quote the conversation.
        logger.exception("The turn of %s could not be worked", session_id)
