from django.conf import settings

from evals_app.models import Run
from evals_app.packs.discovery import Sources, discover
from evals_app.preflight.plan import plan_run, with_environment
from evals_app.preflight.selection import select_packs
from evals_app.runs.create import create_run
from evals_app.trials.snapshot import RunOptions
from harnesses_app.registry.lookup import Registry


def queue_run(**options):
    """A run of the working directory's packs, as a worker would find it."""
    registry = Registry(settings.DEFAULT_ORGANISATION_ID)
    subjects, _ = select_packs(discover(Sources()), [], registry)
    return create_run(
        plan_run(registry, subjects, with_environment(RunOptions(**options))), Run.WorkedBy.WORKERS
    )
