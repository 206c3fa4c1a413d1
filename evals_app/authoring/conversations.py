"""The three things that can become a case: a playground chat, a trial and a pasted conversation."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol

from django.utils.functional import cached_property

from evals_app.labels.lookup import label_history
from evals_app.models import Label, Trial
from evals_app.packs.limits import MAX_RECORDED_MESSAGES
from evals_app.packs.recordings.from_session import scenario_from
from evals_app.packs.recordings.from_trace import scenario_from_record
from evals_app.packs.recordings.from_trial import TrialRecord, scenario_from_trial
from evals_app.packs.recordings.new_scenarios import NewFiles, NewScenario
from evals_app.packs.recordings.trace_files import UnchosenTrace, read_record
from evals_app.packs.recordings.written_packs import WrittenPack, plain_name
from evals_app.runs.frozen import shared_frozen_pack
from evals_app.runs.results import read_result
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, counted
from harnesses_app.models import Session, Status
from harnesses_app.runtime.events import MESSAGE_EVENTS, message_of
from harnesses_app.runtime.messages import Message
from harnesses_app.sessions.event_log import events_of
from harnesses_app.sessions.lifecycle import session_layers

PASTED = "Pasted text"


class CaseSource(Protocol):
    @property
    def origin(self) -> str:
        """Where the case came from, for the note on the pack's revision."""

    @property
    def name(self) -> str:
        """What to name the case after. If it is blank, the task is used."""

    def scenario(self, target: WrittenPack, files: NewFiles) -> NewScenario:
        """The scenario for that pack. The files that it names are added to `files`. Raises UserError."""


@dataclass
class Chat:
    session: Session
    is_answer_right: bool = True
    origin = "a playground chat"

    @property
    def name(self) -> str:
        return self.session.title

    @property
    def agent_id(self) -> str:
        agent = self.session.agent
        return agent.name if agent and agent.status != Status.DELETED else ""

    def download(self, name: str = "") -> tuple[str, str]:
        """The name and text of a file that stands alone, and so has no images."""
        scenario = self.scenario(WrittenPack({}), None)
        name = plain_name(name) or plain_name(self.name) or plain_name(scenario.fields["description"])
        return f"{name or 'conversation'}.yaml", scenario.text

    def scenario(self, target: WrittenPack, files: NewFiles | None) -> NewScenario:
        session = self.session
        events = events_of(session.pk)
        completed = events.filter(type="turn.completed").values("turn_id")
        # In the order that the agent read them, since a message can be sent while the turn before it runs.
        kept = events.filter(type__in=MESSAGE_EVENTS, turn_id__in=completed).order_by("position")
        messages = [message_of(event.type, event.data, None) for event in kept[: MAX_RECORDED_MESSAGES + 1]]
        if len(messages) > MAX_RECORDED_MESSAGES:
            raise UserError(
                f"The conversation is over the limit of {MAX_RECORDED_MESSAGES:,} messages and tool results."
            )
        layers = session_layers(session)
        tools = {tool.name: tool for layer in layers for tool in layer.tools}
        scenario = scenario_from(messages, tools, files, is_answer_right=self.is_answer_right)
        if left_out := events.filter(type="input.message").exclude(turn_id__in=completed).count():
            scenario.notes.append(
                f"this leaves out {counted(left_out, 'message')} whose turn was stopped, failed or has not ended. "
                "Check that the last answer does not depend on what is missing."
            )
        if layers[-1].system_prompt or layers[-1].capabilities:
            scenario.notes.append(
                "the session had a prompt or capabilities of its own, which a case cannot have."
            )
        if files is not None:
            scenario.fields["workspace"] = {
                file.path: files.add_workspace_file(file) for file in layers[-1].initial_files
            }
        return scenario


@dataclass
class Paste:
    text: str
    trace_id: str = ""
    is_answer_right: bool = False
    origin = "a pasted conversation"
    name = agent_id = ""

    @cached_property
    def trace_choices(self) -> list[tuple[str, str]]:
        """If the text has several traces, the first ids, each with the trace's last user message."""
        try:
            read_record(self.text, PASTED)
        except UserError as error:
            return error.choices if isinstance(error, UnchosenTrace) else []
        return []

    def scenario(self, target: WrittenPack, files: NewFiles) -> NewScenario:
        if not self.text.strip():
            raise UserError("Paste a conversation first.", field="text")
        if self.trace_choices and self.trace_id not in dict(self.trace_choices):
            raise UserError("The text holds several traces. Choose one.", field="trace")
        recorded = read_record(self.text, PASTED, self.trace_id if self.trace_choices else None)
        scenario = scenario_from_record(recorded, PASTED, files, is_answer_right=self.is_answer_right)
        # The editor points to a todo, and that comment would outlive it.
        scenario.comments = {key: text for key, text in scenario.comments.items() if key != "assertions"}
        return scenario


@dataclass
class PastTrial:
    trial: Trial

    @property
    def origin(self) -> str:
        return f"a trial of {self.trial.case}"

    @property
    def name(self) -> str:
        return self.trial.case

    @property
    def agent_id(self) -> str:
        return self.trial.pack_run.pack.agent_id

    def scenario(self, target: WrittenPack, files: NewFiles) -> NewScenario:
        frozen = shared_frozen_pack(self.trial.pack_run)
        case, answer = frozen.case(self.trial.case), read_result(self.trial).answer
        if not case.scenario.description:
            raise UserError(
                "This run was imported from a report, which does not hold the task. So the trial cannot become a case."
            )
        messages, simulated_turns = _read_events(answer.events)
        record = TrialRecord(case, messages, simulated_turns, agent_inputs=frozen.agent_inputs(case))
        if self._is_approved and not answer.is_masked:
            record = replace(record, approved_answer=answer.text.strip())
        scenario = scenario_from_trial(record, target, files)
        if self.trial.outcome == "pass" and self._is_labelled_fail and case.can_fail:
            scenario.notes.append(
                "the answer passed these checks but was labelled a fail. Add a check that it fails."
            )
        return scenario

    @cached_property
    def _labels(self) -> list[Label]:
        return [label for label, state in label_history(self.trial) if state == "in_force"]

    @property
    def _is_labelled_fail(self) -> bool:
        return any(label.verdict == Label.Verdict.FAIL for label in self._labels)

    @property
    def _is_approved(self) -> bool:
        """A pass alone says nothing here, because the answer is used only where no check could fail."""
        is_labelled_whole = any(not label.criterion for label in self._labels)
        return self.trial.outcome == "pass" and is_labelled_whole and not self._is_labelled_fail


def _read_events(events: list[Json]) -> tuple[list[Message], list[str]]:
    """The messages that followed the history, and the texts of those that a simulated user wrote."""
    messages, simulated_turns = [], []
    for event in events:
        # A published run's events come from elsewhere, and may be of any shape.
        with suppress(LookupError, TypeError, AttributeError, ValueError):
            if event["type"] not in MESSAGE_EVENTS or event["data"].get("is_history"):
                continue
            message = message_of(event["type"], event["data"], None)
            if message.text.strip() and event["data"].get("is_simulated"):
                simulated_turns.append(message.text)
            ids = [call.id for call in (*message.tool_calls, message.answers) if call]
            has_arguments = all(isinstance(call.arguments, dict) for call in message.tool_calls)
            if has_arguments and all(isinstance(each, str) for each in ids):
                messages.append(message)
    return messages, simulated_turns
