from celery import shared_task

from evals_app.worker.run_pool import RunWorker
from harnesses_app.worker.wakeups import RUN_TASK

run_worker = RunWorker()


@shared_task(name=RUN_TASK)
def work_run(run_id: str) -> None:
    """Returns at once, so that a long run never holds a thread that a chat turn needs."""
    run_worker.join(run_id)
