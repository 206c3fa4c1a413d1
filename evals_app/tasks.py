from celery import shared_task

from evals_app.workers import RunWorker
from harnesses_app.waking import RUN_TASK

run_worker = RunWorker()


@shared_task(name=RUN_TASK)
def work_run(run_id: str) -> None:
    """Returns at once, so that a long run never holds a thread that a chat turn needs."""
    run_worker.join(run_id)
