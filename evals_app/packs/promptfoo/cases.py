"""From each test to its cases, with their inputs and checks."""

from dataclasses import dataclass, replace
from pathlib import Path

from evals_app.packs.promptfoo.checks import CheckReader
from evals_app.packs.promptfoo.code_checks import CodeChecks
from evals_app.packs.promptfoo.judged_checks import Criterion
from evals_app.packs.promptfoo.names import UniqueNames, slug
from evals_app.packs.promptfoo.placeholders import Filler, InputNames
from evals_app.packs.promptfoo.prompts import Prompt, is_read_as_messages
from evals_app.packs.promptfoo.source import Lost, Node
from evals_app.packs.promptfoo.suite import Entry
from evals_app.packs.promptfoo.templates import rendered
from evals_app.packs.promptfoo.variables import combinations, read_variables
from harnesses_app.lib.text import Json

# Options that are read where they apply, or that change no prompt and no verdict.
_KNOWN_OPTIONS = {
    *(
        "prefix",
        "suffix",
        "provider",
        "rubricPrompt",
        "factuality",
        "disableVarExpansion",
        "disableDefaultAsserts",
    ),
    *("runSerially", "disableConversationVar", "showThinking"),
}
_OPTION_ADVICE = {
    **dict.fromkeys(
        ("transform", "postprocess"),
        "The checks now see the answer as it is. Write those that need the changed answer as code checks.",
    ),
    "transformVars": "The inputs are as they were before it. Write out what it gives.",
    "storeOutputAs": 'Cases do not see each other\'s answers. Write the conversation with "turns".',
    "repeat": "Use --repeat, which applies to every case.",
}


@dataclass
class Case:
    label: str
    group: str
    variables: Json
    inputs: dict[str, str]
    assertions: list[Json]
    criteria: list[Criterion]
    metadata: Json
    lost: list[str]


class CaseReader:
    def __init__(self, prompts: list[Prompt], tests: list[Entry], parses_answers: list[bool]) -> None:
        """`parses_answers` says of each arm whether promptfoo parses its answer as JSON."""
        self.names = InputNames()
        self.code = CodeChecks(
            prompts[0].at.source,
            has_chat_prompt=any(prompt.is_chat for prompt in prompts),
            parses_answer=all(parses_answers),
        )
        self._prompts, self._tests, self._parses_answers = prompts, tests, parses_answers
        self._labels = UniqueNames()
        # The input that holds each case's prefix or suffix, if any test has one.
        self._affixes = {
            option: self.names.new(option)
            for option in ("prefix", "suffix")
            if any(option in test.options and test.options[option].written for test in tests)
        }

    def message_templates(self, prompt: Prompt) -> list[Json]:
        messages = [
            {"role": role, "content": self.names.template(parts, prompt.at)}
            for role, parts in prompt.messages
        ]
        if messages and not prompt.is_chat:
            prefix, suffix = (
                f"{{{self._affixes[key]}}}" if key in self._affixes else "" for key in ("prefix", "suffix")
            )
            messages[0]["content"] = prefix + messages[0]["content"] + suffix
        return messages

    def read(self) -> list[Case]:
        cases: list[Case] = []
        for test in self._tests:
            for written in combinations(test, len(cases)):
                cases.append(self._case(test, written))
        return cases

    def _case(self, test: Entry, written: dict[str, Node]) -> Case:
        lost = list(test.lost)
        for key in sorted(test.options.keys() - _KNOWN_OPTIONS):
            advice = _OPTION_ADVICE.get(
                key, 'If it is a setting of the model, give it to an agent under "parameters".'
            )
            lost.append(f'{test.options[key].where}: the option "{key}" has no counterpart. {advice}')
        if "assert" in written:
            lost.append(
                f'{written["assert"].where}: "assert" is indented under "vars", so it checked nothing. Write its checks.'
            )
        filler = Filler(self.names, read_variables(written, lost))
        self._add_affixes(test, filler, lost)
        for prompt in self._prompts:
            self._add_prompt_inputs(prompt, filler, lost)
        reader = CheckReader(
            filler, test.options, self.code, any(self._parses_answers), all(self._parses_answers), lost
        )
        checks = reader.combined(test.assertions, test.threshold)
        if len({criterion.judge for criterion in checks.criteria}) > 1:
            lost.append(
                f"{test.at.where}: the checks have different judges, and a scenario has one. Accept the first one's."
            )
        criterion_names = UniqueNames()
        return Case(
            label=self._label(test, written),
            group=test.group,
            variables=filler.variables,
            inputs=filler.inputs,
            assertions=checks.assertions,
            criteria=[replace(each, name=criterion_names.take(each.name)) for each in checks.criteria],
            metadata={key: node.value() for key, node in test.metadata.items()},
            lost=list(dict.fromkeys(lost)),
        )

    def _add_affixes(self, test: Entry, filler: Filler, lost: list[str]) -> None:
        for option, name in self._affixes.items():
            filler.inputs[name] = ""
            node = test.options.get(option)
            try:
                if node and node.written:
                    filler.set(name, filler.text(node.text(f'"{option}"'), node), node)
                    if any(prompt.is_chat for prompt in self._prompts):
                        raise node.lost(
                            f'a "{option}" cannot be added to a list of messages. Write it into the prompt.'
                        )
            except Lost as loss:
                lost.append(str(loss))

    def _add_prompt_inputs(self, prompt: Prompt, filler: Filler, lost: list[str]) -> None:
        at = prompt.at
        for _, parts in prompt.messages:
            for piece in parts:
                try:
                    filler.add_inputs([piece], at)
                except Lost as loss:
                    lost.append(str(loss))
                    return
            text = rendered(parts, filler.variables, at)
            if not prompt.is_chat:
                prefix, suffix = (
                    filler.inputs.get(self._affixes.get(key, ""), "") for key in ("prefix", "suffix")
                )
                text = prefix + text + suffix
            if not text.strip():
                lost.append(f"{at.where}: a message is empty once it is filled in. Give the case its text.")
            elif not (prompt.is_chat or prompt.lost) and is_read_as_messages(text):
                lost.append(
                    f"{at.where}: promptfoo reads this prompt as a list of messages once it is filled in, and Tackroom "
                    'sends it as one. Write the earlier messages under "history".'
                )

    def _label(self, test: Entry, written: dict[str, Node]) -> str:
        """From the description, or else the values, so that adding a test does not rename the others."""
        varying = [node for name, node in written.items() if node is not test.variables[name]]
        own = [
            node
            for name, node in written.items()
            if node is test.variables[name] and node.path == test.at.path
        ]
        if not test.description:
            varying += [node for node in own if (node.line or 0) >= (test.at.line or 0)] or own
        values = [Path(node.written).stem if node.names_file else node.written for node in varying]
        texts = [
            test.at.source.without_secrets(text)
            for text in (test.description, *values)
            if isinstance(text, str)
        ]
        words = [slug(text, 40, is_ascii=False) for text in texts]
        return self._labels.take(slug(" ".join(words), 60, is_ascii=False) or "test")
