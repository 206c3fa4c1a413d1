from celery import shared_task

from harnesses_app.sessions import working
from harnesses_app.waking import TURN_TASK


@shared_task(name=TURN_TASK)
def work_turn(session_id: str) -> None:
    working.work_turn(session_id)
