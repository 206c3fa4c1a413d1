"""`tackroom serve --demo`: the shipped examples, then a real run, a judged run and a comparison to watch."""

import time
from collections import deque

from django.db import transaction

from console.narration import run_address, run_result, study_result
from evals_app.models import Run, Study
from evals_app.packs.discovery import SHIPPED_EXAMPLES, Sources
from evals_app.runs.requests import RunRequest
from evals_app.runs.start import start_run
from evals_app.studies.requests import ComparisonRequest
from evals_app.studies.start import admit_comparison, start_comparison
from harnesses_app.core.actor import Actor
from harnesses_app.definitions import save
from harnesses_app.definitions.queries import existing
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, counted
from harnesses_app.lib.validation import parse
from harnesses_app.management.terminal import note
from harnesses_app.models import Harness
from harnesses_app.runtime.providers.local import is_downloaded

AUTHOR = "the demo"
PACK, JUDGED_PACK = "support_desk", "complaint_desk"
HARNESS = "support"
FIRST_PROMPT = "You answer the customers of a shop."
# The kind of edit that looks harmless in review.
ADDED_PARAGRAPH = "Remind customers that we are open from Tuesday to Sunday."
# A small model answers these briefly, which matters because each case that moves gets 20 more trials.
COMPARED_SCENARIOS = ["closing_day", "shipping"]


def with_examples(sources: Sources) -> Sources:
    roots = sorted(str(root) for root in SHIPPED_EXAMPLES.glob("*/harnesses"))
    return sources.model_copy(update={"harness_dirs": [*sources.harness_dirs, *roots]})


class Demo:
    """Its parts come one after another, so that they do not share a slow model."""

    def __init__(self, org_id: str, model: str | None, address: str) -> None:
        self._actor, self._address = Actor(org_id, AUTHOR, is_operator=True), address
        self._started_at = time.monotonic()
        # A small model wanders unless it is told not to. Some hosted ones refuse the parameter.
        parameters = {"temperature": 0} if model is None or model.startswith("local/") else {}
        self._settings: Json = {"model": model, "parameters": parameters}
        self._run = self._start_run(PACK)
        self._model = self._run.pack_runs.get().model
        # Each returns whether it is over. Otherwise it is called again at the next poll.
        self._stages = deque(
            [
                self._introduce,
                self._await_download,
                self._await_first_answer,
                self._await_run,
                self._start_judged_run,
                self._await_judged_run,
                self._start_comparison,
                self._await_comparison,
            ]
        )

    @property
    def invitation(self) -> str:
        return f"Watch the demo at {self._address}/runs/{self._run.pk}"

    def go_on(self) -> None:
        try:
            while self._stages and self._stages[0]():
                self._stages.popleft()
        except UserError as error:
            self._stages.clear()
            note(f"The demo cannot go on. {error}")

    def _introduce(self) -> bool:
        questions = counted(self._run.trial_count, "question")
        note(f"\n1. An agent answers {questions} about a shop's policy, on {self._model}.")
        return True

    def _await_download(self) -> bool:
        """The download prints its own line and progress."""
        if not self._model.startswith("local/") or self._refreshed().done:
            return True
        if not is_downloaded(self._model.removeprefix("local/")):
            return False
        note("   Loading the model into memory.")
        return True

    def _await_first_answer(self) -> bool:
        if not self._refreshed().is_active:
            return True
        if self._run.passed or self._run.failed:
            note(f"   The first answer is graded, after {self._elapsed()}.")
            return True
        return False

    def _await_run(self) -> bool:
        if self._refreshed().is_active:
            return False
        note(f"   Result after {self._elapsed()}: {run_result(self._run)}")
        if self._run.status != Run.Status.FINISHED or not (self._run.passed or self._run.failed):
            raise UserError(f"It needs a run with graded answers. Try a model at {self._address}/models")
        return True

    def _start_judged_run(self) -> bool:
        """After a restart, it is the earlier run, which may have labels by now."""
        own = Run.objects.filter(org=self._actor.org_id, created_by=AUTHOR, errors=0, skipped=0)
        own = own.filter(pack_runs__pack__agent_id=JUDGED_PACK, pack_runs__model=self._model)
        earlier = own.exclude(status=Run.Status.CANCELLED).order_by("created_at").last()
        judge = {"judge_model": self._model, "judge_parameters": self._settings["parameters"]}
        self._run = earlier or self._start_run(JUDGED_PACK, **judge)
        complaints = counted(self._run.trial_count, "complaint")
        note(f'2. Another agent answers {complaints}, and the same model judges the criterion "polite".')
        return True

    def _await_judged_run(self) -> bool:
        if self._refreshed().is_active:
            return False
        note(f"   Result after {self._elapsed()}: {run_result(self._run)}")
        if self._run.passed or self._run.failed:
            doubt = (
                "A tiny model is a poor judge" if self._model.startswith("local/") else "A judge can be wrong"
            )
            review = f"{run_address(self._address, self._run)}/review"
            note(f"   {doubt}, which is what review is for. Label the answers yourself: {review}")
        return True

    def _start_comparison(self) -> bool:
        """After a restart, it is the earlier comparison."""
        own = Study.objects.filter(org=self._actor.org_id, created_by=AUTHOR)
        self._study = (
            own.exclude(status=Run.Status.CANCELLED).order_by("created_at").last() or self._compare()
        )
        note(
            f"3. The demo now compares two revisions of a harness: {self._address}/comparisons/{self._study.pk}"
        )
        note(
            "   The second adds one harmless-looking sentence. A case that moves is run again, to rule out chance."
        )
        return True

    def _await_comparison(self) -> bool:
        self._study.refresh_from_db()
        if self._study.is_active:
            return False
        note(f"   Verdict after {self._elapsed()}: {study_result(self._study)}")
        note(f"The demo is over. Start on your own agent at {self._address}, or stop the server with Ctrl-C.")
        return True

    def _start_run(self, pack: str, **more: object) -> Run:
        return start_run(self._actor, parse(RunRequest, self._settings | {"pack": pack} | more))[0]

    def _compare(self) -> Study:
        self._make_two_revisions()
        wanted = {
            "pack": PACK,
            "scenarios": COMPARED_SCENARIOS,
            "baseline": f"harness={HARNESS}@1",
            "candidate": f"harness={HARNESS}@2",
            "repeat": 1,
        }
        proposal = admit_comparison(self._actor, parse(ComparisonRequest, self._settings | wanted))
        return start_comparison(self._actor, proposal, Run.WorkedBy.WORKERS)

    @transaction.atomic
    def _make_two_revisions(self) -> None:
        if harness := existing(Harness, self._actor.org_id).filter(name=HARNESS).first():
            if harness.revisions.filter(number=2, author=AUTHOR).exists():
                return
            raise UserError(
                f'It would compare two revisions of a harness "{HARNESS}", but that name is taken.'
            )
        fields = {"name": HARNESS, "description": "Made by the demo.", "system_prompt": FIRST_PROMPT}
        harness = save.create(Harness, self._actor, fields)
        changed = {"system_prompt": f"{FIRST_PROMPT}\n\n{ADDED_PARAGRAPH}"}
        save.update(harness, self._actor, changed, note="House style")

    def _refreshed(self) -> Run:
        self._run.refresh_from_db()
        return self._run

    def _elapsed(self) -> str:
        minutes, seconds = divmod(round(time.monotonic() - self._started_at), 60)
        return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
