from evals_app.trials.backends.base import Backend
from evals_app.trials.results import Answer
from evals_app.trials.step import Step, run_step


class InProcess(Backend):
    async def run(self, step: Step) -> Answer:
        return await run_step(step, self.pool)
