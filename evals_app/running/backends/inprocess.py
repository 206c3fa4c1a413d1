from evals_app.running.backends.base import Backend
from evals_app.running.results import Answer
from evals_app.running.step import Step, run_step


class InProcess(Backend):
    async def run(self, step: Step) -> Answer:
        return await run_step(step, self.pool)
