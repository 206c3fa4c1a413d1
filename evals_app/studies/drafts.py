"""Testing an editor's unsaved draft against the saved revision."""

from dataclasses import replace

from pydantic import Field

from evals_app.preflight.plan import harness_of
from evals_app.preflight.selection import Subject
from evals_app.runs.admission import Admission
from evals_app.runs.requests import RunFields
from evals_app.studies.requests import DEFAULT_REPEAT
from evals_app.studies.rules import GateRules
from evals_app.studies.start import Proposal, Side, share_judges
from evals_app.trials.snapshot import MAX_REPEAT
from harnesses_app.core.actor import Actor
from harnesses_app.definitions.revisions import layers_at
from harnesses_app.lib.errors import UserError
from harnesses_app.models import Agent, Harness
from harnesses_app.runtime.layers import Layer


class DraftRequest(RunFields, GateRules):
    repeat: int = Field(DEFAULT_REPEAT, ge=1, le=MAX_REPEAT)


def propose_draft(actor: Actor, row: Harness | Agent, draft: list[Layer], request: DraftRequest) -> Proposal:
    """`draft` is the layers that it stands on, then its own."""
    admission = Admission(actor, request)
    # The draft's model was checked when its layers were made.
    admission.registry.trusted.update(layer.model.label for layer in draft if layer.model)
    (subject,) = admission.subjects
    subjects = (
        _with_harness(subject, row, draft) if isinstance(row, Harness) else _with_agent(subject, row, draft)
    )
    saved, unsaved = (admission.plan(subjects=[each]) for each in subjects)
    share_judges(saved, unsaved)
    return Proposal(
        saved.options, Side(f"{row.name}@{row.revision}", saved), Side("the draft", unsaved), request.rules
    )


def _with_harness(subject: Subject, harness: Harness, draft: list[Layer]) -> tuple[Subject, Subject]:
    """If the pack runs on a child of this harness, the child stays on top."""
    usual = harness_of(harness.org_id, subject)
    names = [layer.name for layer in usual]
    above = usual[names.index(harness.name) + 1 :] if harness.name in names else []
    saved = replace(subject, harness_layers=[*layers_at(harness), *above])
    unsaved = replace(subject, harness_layers=[*draft, *above])
    return saved, unsaved


def _with_agent(subject: Subject, agent: Agent, draft: list[Layer]) -> tuple[Subject, Subject]:
    if subject.agent.layer.name != agent.name:
        raise UserError(f"The pack {subject.pack.agent_id} checks another agent.", field="pack")
    *below, own = draft
    edited = subject.agent.model_copy(update={"layer": own})
    return subject, replace(subject, agent=edited, harness_layers=() if subject.pack.harness_name else below)
