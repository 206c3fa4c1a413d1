"""`tackroom serve --demo`: the shipped examples, then a real run and a real comparison to watch."""

from django.db import transaction

from evals_app.models import Run, Study
from evals_app.packs.discovery import SHIPPED_EXAMPLES, Sources
from evals_app.runs.requests import RunRequest
from evals_app.runs.start import start_run
from evals_app.studies.requests import ComparisonRequest
from evals_app.studies.start import admit_comparison, start_comparison
from harnesses_app.core.actor import Actor
from harnesses_app.definitions import save
from harnesses_app.definitions.queries import existing
from harnesses_app.lib.validation import parse
from harnesses_app.management.terminal import note
from harnesses_app.models import Harness

HARNESS = "support"
FIRST_PROMPT = "You answer the customers of a shop."
# The kind of edit that looks harmless in review.
ADDED_PARAGRAPH = "Write every number as a word, never as digits."


def with_examples(sources: Sources) -> Sources:
    roots = sorted(str(root) for root in SHIPPED_EXAMPLES.glob("*/harnesses"))
    return sources.model_copy(update={"harness_dirs": [*sources.harness_dirs, *roots]})


class Demo:
    def __init__(self, org_id: str, model: str | None, address: str) -> None:
        self._actor, self._address = Actor(org_id, "the demo", is_operator=True), address
        # A small model wanders unless it is told not to. Some hosted ones refuse the parameter.
        parameters = {"temperature": 0} if model is None or model.startswith("local/") else {}
        self._request = {"pack": "support_desk", "model": model, "parameters": parameters}
        self._run, _ = start_run(self._actor, parse(RunRequest, self._request))
        self._has_compared = False

    @property
    def invitation(self) -> str:
        return f"Watch the demo at {self._address}/runs/{self._run.pk}"

    def compare_when_run_ends(self) -> None:
        """Once the run has ended, so that the two do not share a slow model."""
        if self._has_compared or (run := Run.objects.get(pk=self._run.pk)).is_active:
            return
        self._has_compared = True
        earlier = Study.objects.filter(org=run.org_id, created_by=self._actor.name).exclude(
            status=Run.Status.CANCELLED
        )
        if (
            run.status == Run.Status.FINISHED
            and run.passed
            and not earlier.exists()
            and self._has_two_revisions()
        ):
            sides = {"baseline": f"harness={HARNESS}@1", "candidate": f"harness={HARNESS}@2", "repeat": 1}
            proposal = admit_comparison(self._actor, parse(ComparisonRequest, self._request | sides))
            study = start_comparison(self._actor, proposal, Run.WorkedBy.WORKERS)
            note(f"The demo now compares two revisions of a harness: {self._address}/comparisons/{study.pk}")

    @transaction.atomic
    def _has_two_revisions(self) -> bool:
        """A harness of that name that someone else made is left alone."""
        if harness := existing(Harness, self._actor.org_id).filter(name=HARNESS).first():
            return harness.revisions.filter(number=2, author=self._actor.name).exists()
        fields = {"name": HARNESS, "description": "Made by the demo.", "system_prompt": FIRST_PROMPT}
        harness = save.create(Harness, self._actor, fields)
        save.update(
            harness,
            self._actor,
            {"system_prompt": f"{FIRST_PROMPT}\n\n{ADDED_PARAGRAPH}"},
            note="House style",
        )
        return True
