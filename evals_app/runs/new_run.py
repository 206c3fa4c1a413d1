"""From a plan to an estimate or a stored run, with what `--only-failed` and `--reuse` take from earlier runs.

The modules for those options and for estimates are imported only when they are used, so that a plain run starts sooner.
"""

from typing import TYPE_CHECKING, Any

from evals_app.models import Run
from evals_app.preflight.plan import RunPlan
from evals_app.runs.create import create_run
from evals_app.runs.lifecycle import find_run, refuse_active, refuse_health_check
from harnesses_app.lib.errors import Conflict
from harnesses_app.lib.text import Json

if TYPE_CHECKING:
    from evals_app.runs.reuse.plan import ReusePlan


class NewRun:
    def __init__(self, plan: RunPlan) -> None:
        """It changes `plan`: its cases, its warnings, and `last` in its options to that run's id."""
        self._plan = plan
        self._reuse: ReusePlan | None = None
        if plan.options.only_failed:
            from evals_app.runs.only_failed import keep_only_failed

            keep_only_failed(plan, self._earlier_run("only_failed", "searched for failures"))
        if plan.options.reuse:
            from evals_app.runs.reuse.plan import plan_reuse

            source = self._earlier_run("reuse", "reused")
            if source.is_history:
                raise Conflict(
                    f"{source.pk} was published or imported, so what its agent saw cannot be checked. "
                    "Reuse a run that was made here."
                )
            self._reuse = plan_reuse(plan, source)

    def _earlier_run(self, option: str, doing: str) -> Run:
        run = find_run(self._plan.org_id, getattr(self._plan.options, option))
        refuse_health_check(run, doing)
        refuse_active(run, doing)
        self._plan.options = self._plan.options.model_copy(update={option: run.pk})
        return run

    def estimate(self) -> Json:
        if self._reuse is None:
            from evals_app.preflight.estimate import estimate

            return estimate([self._plan])
        from evals_app.runs.reuse.estimate import estimate_with_reuse

        return estimate_with_reuse(self._plan, self._reuse)

    def create(self, worked_by: Run.WorkedBy, **fields: Any) -> Run:
        if self._reuse is None:
            return create_run(self._plan, worked_by, **fields)
        from evals_app.runs.reuse.create import create_with_reuse

        return create_with_reuse(self._plan, self._reuse, worked_by, **fields)
