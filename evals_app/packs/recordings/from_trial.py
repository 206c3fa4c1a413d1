"""Writing the case that a trial ran as a scenario of its own, with its inputs filled in."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from evals_app.grading.assertions import with_inner
from evals_app.grading.code_checks import CODE_TYPES
from evals_app.grading.scalars import Plain, typed
from evals_app.packs import schema
from evals_app.packs.pack import DEFAULT_EXPECTED_OUTPUT, DEFAULT_TOPIC, IMAGE_KEY_PREFIX, Case, StandIn
from evals_app.packs.placeholders import FILLED_SETTINGS, fill
from evals_app.packs.recordings.from_session import (
    MIN_SCORE,
    REFERENCE_CHARACTERS,
    recorded_cases,
    with_arguments,
)
from evals_app.packs.recordings.new_scenarios import Literals, NewFiles, NewScenario
from evals_app.packs.recordings.written_packs import WrittenPack
from evals_app.packs.scenarios.presets import PRESETS
from harnesses_app.lib.text import Json, clip, counted, quoted
from harnesses_app.runtime.messages import Message

# Only tools in code can change a state, so its checks go with them.
_NEEDS_CODE = (*CODE_TYPES, "state_match")
_PRESET_NAMES = {text: name for name, text in PRESETS.items()}


@dataclass(frozen=True)
class TrialRecord:
    case: Case
    # What happened after the history. There is none once the run is pruned.
    messages: Sequence[Message] = ()
    # What a simulated user wrote.
    simulated_turns: Sequence[str] = ()
    # The answer, only if a person has said that it is right.
    approved_answer: str = ""
    # The inputs that the user's own agent was handed.
    agent_inputs: Json = field(default_factory=dict)


def scenario_from_trial(record: TrialRecord, target: WrittenPack, files: NewFiles) -> NewScenario:
    """What the manifest of the target pack adds to every scenario is not written a second time."""
    return _Writer(record, target, files).scenario()


class _Writer:
    def __init__(self, record: TrialRecord, target: WrittenPack, files: NewFiles) -> None:
        self._record, self._target, self._files = record, target, files
        self._case, self._task = record.case, record.case.task()
        self._literal = Literals()
        self._notes: list[str] = []

    def scenario(self) -> NewScenario:
        case, task, literal = self._case, self._task, self._literal
        description = fill("\n\n".join(case.templates(case.inputs)[0]), case.inputs)
        assertions = self._assertions()
        fields: Json = {
            "history": list(task.history),
            "description": literal(description),
            "expected_output": None,
            "verbatim": task.is_verbatim if task.is_verbatim or "verbatim" in self._target.manifest else None,
            "fixtures": self._fixtures(),
            "workspace": {
                file.path: self._files.add_workspace_file(file)
                for file in case.pack.initial_files(case.scenario)
            },
            "mcp_providers": list(task.mcp_providers),
            "tools": [self._tool(tool) for tool in task.tools],
            **self._conversation(assertions),
            "tags": case.scenario.tags,
            "assertions": [each for each in assertions if "turn" not in each],
            "optional_eval": self._judge(),
        }
        if task.expected_output != DEFAULT_EXPECTED_OUTPUT:
            fields["expected_output"] = literal(task.expected_output)
        if not case.can_fail:
            self._add_first_check(fields)
        fields["inputs"] = self._inputs()
        return NewScenario(fields, self._notes)

    def _inputs(self) -> Json:
        case = self._case
        own = case.inputs | case.structures
        wanted = {
            *self._record.agent_inputs,
            *self._target.shared_placeholders,
        } - schema.Inputs.model_fields.keys()
        inputs = {name: value for name, value in own.items() if name in wanted}
        # Fixtures and the agent's prompt may hold {topic}.
        if self._task.topic != self._target.defaults.get("topic", DEFAULT_TOPIC):
            inputs["topic"] = self._task.topic
        return inputs | self._settings() | self._literal.inputs

    def _settings(self) -> Json:
        """One that the target's defaults give is left to them, so that the case follows when they change."""
        shared = {name: typed(Plain(text)) for name, text in self._target.defaults.items()}
        return {name: value for name, value in self._case.settings.items() if value != shared.get(name)}

    def _fixtures(self) -> list[str]:
        paths = []
        for wished, key in self._case.fixtures:
            text = self._case.pack.texts[key]
            if not key.startswith(IMAGE_KEY_PREFIX):
                paths.append(self._files.add(wished, text.encode()))
            elif path := self._files.add_image(text, wished):
                paths.append(path)
            else:
                self._notes.append(f"left out the image {quoted(wished)}, which the run does not hold.")
        return paths

    def _tool(self, tool: StandIn) -> Json:
        written = tool.model_dump(include={"name", "description", "parameters"})
        if tool.code:
            results = with_arguments(self._record.messages)
            self._notes.append(
                f"the tool {quoted(tool.name)} ran code, which only the operator can add. "
                + (
                    "It now replays this trial's results."
                    if self._record.messages
                    else "Give it its results."
                )
            )
            cases = recorded_cases(tool.name, results)
        else:
            cases = [each.model_dump(exclude_defaults=True) for each in tool.cases]
        return written | {"cases": self._literal(cases)}

    def _conversation(self, assertions: list[Json]) -> Json:
        """The `turns`, and the `user` if what it said is not known."""
        turns = []
        for number, said in enumerate([*self._task.turns, *self._record.simulated_turns], 2):
            own = [each for each in assertions if each.get("turn") == number]
            checks = [{key: value for key, value in each.items() if key != "turn"} for each in own]
            turns.append({"say": self._literal(said), "assertions": checks} if own else self._literal(said))
        user = self._task.user
        if user and not self._record.simulated_turns:
            self._notes.append(
                "the trial holds no message from the simulated user, so a model plays the user again."
            )
            written = user.model_dump(exclude_none=True) | {"instructions": self._literal(user.instructions)}
            return {"turns": turns, "user": written}
        return {"turns": turns}

    def _assertions(self) -> list[Json]:
        case, shared = self._case, self._target.shared_assertions
        kept, lost = [], []
        for template, filled in zip(
            case.scenario.assertions + case.variant.assertions, case.assertions, strict=True
        ):
            if _without_code_files(template) in shared:
                continue
            if any(each["type"] in _NEEDS_CODE for each in with_inner([filled])):
                lost.append(filled["type"])
            else:
                kept.append(self._literal_assertion(filled))
        if lost:
            checks = f"{counted(len(lost), 'check')} ({', '.join(dict.fromkeys(lost))})"
            self._notes.append(f"left out {checks} that needed code, which only the operator can add.")
            kept.append({"type": "todo", "note": f"In place of {checks} that needed code."})
        return kept

    def _literal_assertion(self, fields: Json) -> Json:
        written = {
            key: self._literal(value) if key in FILLED_SETTINGS else value for key, value in fields.items()
        }
        if "assertions" in fields:
            written["assertions"] = [self._literal_assertion(inner) for inner in fields["assertions"]]
        return written

    def _judge(self) -> Json:
        case, literal = self._case, self._literal
        judge: Json = {"reference": literal(case.reference)}
        if case.scenario.rubric:
            rubric = case.scenario.rubric.filled(case.inputs)
            if case.scenario.rubric.text != self._target.shared_rubric:
                judge["rubric"] = literal(rubric.text)
            judge["criteria"] = {
                each.name: self._criterion(each.text, has_reference=bool(case.reference))
                | {"min_score": each.min_score}
                for each in rubric.criteria
            }
            judge |= {"min_score": rubric.min_score, "model": rubric.model}
        written = {key: value for key, value in judge.items() if value}
        if case.scenario.rubric and not written.keys() & {"rubric", "criteria"}:
            # Without this key, the judge would not be called.
            written.setdefault("min_score", 0)
        return written

    def _criterion(self, text: str, *, has_reference: bool) -> Json:
        preset = _PRESET_NAMES.get(text)
        if preset and (has_reference or preset != "correct"):
            return {"preset": preset}
        return {"rubric": self._literal(text)}

    def _add_first_check(self, fields: Json) -> None:
        """For a case that any answer passed."""
        judge = fields["optional_eval"]
        if self._record.approved_answer and "reference" not in judge:
            judge["reference"] = self._literal(clip(self._record.approved_answer, REFERENCE_CHARACTERS))
            judge.setdefault("criteria", {})["correct"] = {"preset": "correct", "min_score": MIN_SCORE}
            self._notes.append(
                "no check could fail this case, so the answer that was labelled a pass is now its reference."
            )
        else:
            fields["assertions"].append({"type": "todo"})
            self._notes.append("no check could fail this case.")


def _without_code_files(fields: Json) -> Json:
    """A stored assertion as it was before the loader noted where its code is."""
    written = {key: value for key, value in fields.items() if key != "frozen"}
    if "assertions" in fields:
        written["assertions"] = [_without_code_files(inner) for inner in fields["assertions"]]
    return written
