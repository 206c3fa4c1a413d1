from celery import shared_task

from harnesses_app.activity import logger
from harnesses_app.sessions import working
from harnesses_app.waking import TURN_TASK


@shared_task(name=TURN_TASK)
def work_turn(session_id: str) -> None:
    try:
        working.work_turn(session_id)
    except Exception:  # Celery would log the exception's text, which may quote the conversation.
        logger.exception("The turn of %s could not be worked", session_id)
