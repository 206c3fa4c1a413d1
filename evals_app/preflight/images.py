"""Refusing a run in which a case's images would be left out, since it could then pass without them."""

from evals_app.packs.pack import Case
from evals_app.trials.snapshot import RunOptions, Snapshot
from harnesses_app.lib.errors import UserError


def check_images_are_seen(snapshot: Snapshot, options: RunOptions, cases: list[tuple[int, Case]]) -> None:
    for _, case in cases:
        if not case.image_keys:
            continue
        subject = f"{case.pack.agent_id}/{case.name} has an image among its fixtures"
        if snapshot.model.external:
            raise UserError(
                f"{subject}, and your own agent is sent only text. Give its path in an input instead."
            )
        models = [snapshot.model]
        if case.scenario.rubric and options.use_judge:
            models.append(snapshot.judge(case.scenario.rubric))
        for model in models:
            if model.provider == "local":
                raise UserError(f"{subject}, and {model.label} cannot see images. Choose a model that can.")
