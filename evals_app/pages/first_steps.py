"""The steps that lead a new organisation once round the loop. Each is ticked by what is stored.

They are shown on every refresh of the overview, so they read only a bounded number of rows.
"""

from typing import NamedTuple
from urllib.parse import urlencode

from django.db.models import Q
from django.utils.functional import cached_property

from evals_app.agreement.samples import count_unlabelled
from evals_app.agreement.standing import Standings
from evals_app.models import HiddenFirstSteps, Label, PackRun, Run, StoredPack, Study, chosen_model
from evals_app.models.runs import ACTIVE
from evals_app.packs.discovery import SHIPPED_EXAMPLES
from evals_app.pages.scenario_view import editor_address
from evals_app.pages.tags import pack_address
from evals_app.statistics.agreement import MIN_LABELS
from evals_app.stored_packs.versions import all_packs
from harnesses_app.core.actor import Actor

# An organisation with this many ordinary runs, or this many scheduled ones, knows its way.
LONG_HISTORY_RUNS = 20
_PACKS_READ = 50


class Step(NamedTuple):
    title: str
    text: str
    is_done: bool
    # The link's text and address. A step that needs an earlier one has none.
    label: str = ""
    address: str = ""
    is_optional: bool = False


class FirstSteps:
    def __init__(self, org_id: str) -> None:
        self._org_id = org_id

    @cached_property
    def steps(self) -> list[Step]:
        return [self._model(), self._pack(), self._run(), self._label(), self._judge(), self._compare()]

    @property
    def done_count(self) -> int:
        return sum(step.is_done for step in self.steps)

    @property
    def next(self) -> Step | None:
        """None once the loop has been gone round."""
        left = [step for step in self.steps if not (step.is_done or step.is_optional)]
        return next((step for step in left if step.address), None)

    def next_unless_hidden(self) -> Step | None:
        if HiddenFirstSteps.objects.filter(org=self._org_id).exists():
            return None
        if any(len(ids) == LONG_HISTORY_RUNS for ids in self._recent_run_ids):
            return None
        return self.next

    def _model(self) -> Step:
        title = "Choose a model"
        if self._chosen:
            return Step(title, f"{self._chosen} answered its check.", True, "Change the model", "/models")
        if self._own_graded:
            return Step(title, f"{self._own_graded.model} has been run.", True, "See the models", "/models")
        text = "See which providers have a key, and check a model with one small call."
        return Step(title, text, False, title, "/models")

    def _pack(self) -> Step:
        title = "Make a pack"
        stored = self._own_pack
        if stored and not stored.can_run and not self._own_graded:
            if stored.is_broken:
                text = f"The pack {stored} has an error, so it cannot run."
                return Step(title, text, False, "See the error", pack_address(stored))
            text = f"The pack {stored} has no case yet."
            return Step(title, text, False, "Write its first case", editor_address(stored))
        stored = self._own_graded.pack if self._own_graded else stored
        if stored:
            address = f"{pack_address(stored)}?tab=cases"
            return Step(title, f"You have the pack {stored}.", True, "See its cases", address)
        text = "Describe your own agent, and write or upload the cases that it must get right."
        return Step(title, text, False, title, "/new-pack")

    def _run(self) -> Step:
        title = "Run it"
        if graded := self._own_graded:
            text = f"{graded.passed:,} of {graded.trial_count:,} trials of {graded.pack} passed."
            return Step(title, text, True, "See the results", f"/runs/{graded.run_id}")
        text = "The agent answers each case, and each answer is checked."
        if not (self._own_pack and self._own_pack.can_run):
            return Step(title, text, False)
        query = {"pack": self._own_pack.agent_id} | ({"model": self._chosen} if self._chosen else {})
        return Step(title, text, False, "Run the pack", f"/runs/new?{urlencode(query)}")

    def _label(self) -> Step:
        title, text = "Read and label", "Read the answers one at a time, and mark each as a pass or a fail."
        is_done = Label.objects.filter(org=self._org_id, undone_at=None).exists()
        if reviewable := self._judged or self._latest:
            return Step(title, text, is_done, "Review answers", f"/runs/{reviewable.run_id}/review")
        return Step(title, text, is_done)

    def _judge(self) -> Step:
        title = "Check the judge"
        if not self._judged:
            text = "If a scenario has a rubric, a model judges its answers. Your labels show whether to trust it."
            if self._latest is None:
                return Step(title, text, False, is_optional=True)
            address = f"{pack_address(self._latest.pack)}?tab=cases"
            return Step(title, text, False, "Add a rubric", address, is_optional=True)
        standings = Standings(self._org_id)
        judges = standings.labels.pairs
        standing = standings.of_judges(judges)
        labelled_run = Run.objects.filter(pk=standings.labels.latest_run(judges)).first()
        if labelled_run and (standing.labelled >= MIN_LABELS or not count_unlabelled(labelled_run, "")):
            address = f"/runs/{labelled_run.pk}/agreement"
            return Step(title, f"The judge {standing}.", True, "Is the judge right?", address)
        text = f"Label {MIN_LABELS} judged answers, or all of a smaller run, to see how often the judge is right."
        return Step(title, text, False, "Is the judge right?", f"/runs/{self._judged.run_id}/agreement")

    def _compare(self) -> Step:
        title = "Try a change"
        for kind in (Study.Kind.EXPERIMENT, Study.Kind.COMPARISON):
            newest = Study.objects.filter(org=self._org_id, kind=kind).order_by("-id")
            for pk, status, packs in newest.values_list("pk", "status", "packs")[:LONG_HISTORY_RUNS]:
                if status == Run.Status.FINISHED and not self._example_ids.issuperset(packs):
                    return Step(
                        title, f"You have run a first {kind}.", True, "See the result", f"/{kind}s/{pk}"
                    )
        text = "Run other models or prompts on the same cases, to see which is best and which is worse."
        if not (self._own_pack and self._own_pack.can_run):
            return Step(title, text, False)
        query = {"pack": self._own_pack.agent_id} | ({"models": self._chosen} if self._chosen else {})
        return Step(title, text, False, "Start an experiment", f"/experiments?{urlencode(query)}")

    @cached_property
    def _chosen(self) -> str | None:
        return chosen_model(self._org_id)

    @cached_property
    def _example_ids(self) -> set[str]:
        """The shipped examples, which the demo loads and runs, are not the organisation's own work."""
        examples = all_packs(self._org_id).filter(folder__startswith=str(SHIPPED_EXAMPLES))
        return set(examples.values_list("agent_id", flat=True))

    @cached_property
    def _own_pack(self) -> StoredPack | None:
        """The newest that can run, or else the newest that has files in the console."""
        own = all_packs(self._org_id).exclude(source="").exclude(agent_id__in=self._example_ids)
        newest = list(own.order_by("-pk")[:_PACKS_READ])
        return next((each for each in newest if each.can_run), newest[0] if newest else None)

    @cached_property
    def _recent_run_ids(self) -> list[list[str]]:
        """A list for each purpose, since each is then read from an index."""
        newest = (
            Run.objects.filter(org=self._org_id).order_by("-created_at", "-id").values_list("pk", flat=True)
        )
        purposes = (Run.Purpose.ORDINARY, Run.Purpose.SCHEDULED)
        return [list(newest.filter(purpose=purpose)[:LONG_HISTORY_RUNS]) for purpose in purposes]

    @cached_property
    def _graded(self) -> list[PackRun]:
        """Newest first, with the organisation's own packs before the examples."""
        ids = [pk for each in self._recent_run_ids for pk in each]
        rows = PackRun.objects.filter(Q(passed__gt=0) | Q(failed__gt=0), run__in=ids)
        rows = rows.exclude(run__status__in=ACTIVE).select_related("pack").order_by("-created_at")
        rows = rows.only(
            "run", "model", "passed", "trial_count", "mean_score", "pack__agent_id", "pack__is_for_health"
        )
        return sorted(rows[:_PACKS_READ], key=lambda each: each.pack.agent_id in self._example_ids)

    @property
    def _latest(self) -> PackRun | None:
        return next(iter(self._graded), None)

    @property
    def _own_graded(self) -> PackRun | None:
        return next((each for each in self._graded if each.pack.agent_id not in self._example_ids), None)

    @property
    def _judged(self) -> PackRun | None:
        return next((each for each in self._graded if each.mean_score is not None), None)


def hide_first_steps(actor: Actor) -> None:
    HiddenFirstSteps.objects.get_or_create(org_id=actor.org_id, defaults={"created_by": actor.name})
