"""The files of the project that a config becomes."""

from dataclasses import dataclass
from typing import Any

from evals_app.grading.scalars import Plain
from evals_app.packs.limits import MAX_ARMS, MIB
from evals_app.packs.problems import shown
from evals_app.packs.promptfoo.cases import CaseReader
from evals_app.packs.promptfoo.limits import MAX_AGENTS, MAX_WRITTEN_CHARACTERS
from evals_app.packs.promptfoo.names import UniqueNames, slug
from evals_app.packs.promptfoo.prompts import Prompt, read_prompts
from evals_app.packs.promptfoo.providers import Provider, read_providers, settings_of, shown_id
from evals_app.packs.promptfoo.scenarios import Scenarios, take_shared
from evals_app.packs.promptfoo.settings import read_settings
from evals_app.packs.promptfoo.source import REMOVED, Node, Source
from evals_app.packs.promptfoo.suite import Suite
from evals_app.packs.promptfoo.values import json_of
from evals_app.packs.scenarios.written import placeholders_in
from evals_app.packs.validation import NEEDS_DECISION
from evals_app.packs.yaml_text.writing import Layout, OneLine, written
from harnesses_app.lib.names import with_printable_characters
from harnesses_app.lib.text import Json, counted, map_strings

_ONE_LINE_CHARACTERS = 100


@dataclass
class Project:
    name: str
    # The first is the pack's own agent.
    agent_ids: list[str]
    # By their paths from the project's folder.
    files: dict[str, bytes]
    cases: int
    scenarios: int
    repeat: int
    notes: list[str]


def convert(source: Source) -> Project:
    config = source.data(source.config, has_refs=True)
    entries = config.entries("a promptfoo config")
    written_providers = entries.get("providers") or entries.get("targets")
    if written_providers is None:
        raise config.refusal(
            'there are no "providers", so this does not seem to be a whole promptfoo config.'
        )
    settings, suite = read_settings(entries), Suite(config, entries)
    if settings.judge:
        for test in suite.tests:
            test.options.setdefault("provider", settings.judge)
    providers = read_providers(written_providers)
    prompts = read_prompts(entries.get("prompts") or config.holding("{{prompt}}"))
    if len(prompts) * len(providers) > MAX_AGENTS:
        raise config.refusal(
            f"the prompts and providers make more arms than the limit of {MAX_AGENTS}. Split the config."
        )
    arms = [
        (prompt, provider, settings_of(provider, prompt.config))
        for provider in providers
        for prompt in prompts
    ]
    reader = CaseReader(prompts, suite.tests, [model.parses_answer for _, _, model in arms])

    name = _project_name(source, entries)
    agents, agent_ids = [], UniqueNames(("readme", "index", "null"))
    for prompt, provider, model in arms:
        templates = reader.message_templates(prompt) or [{"role": "user", "content": "{description}"}]
        agent_id = agent_ids.take(_agent_name(name, prompt, prompts, provider, providers))
        agents.append(
            {
                NEEDS_DECISION: prompt.lost + model.lost,
                "id": agent_id,
                **model.fields,
                "message_templates": templates,
            }
        )
    cases = reader.read()
    if unchecked := sum(not (case.assertions or case.criteria or case.lost) for case in cases):
        source.note(
            f"Any answer passes {counted(unchecked, 'case')}, as in promptfoo. Every run says so until you add checks."
        )
    lost = settings.lost + suite.lost + take_shared([case.lost for case in cases])
    scenarios = Scenarios(cases, _inputs_of(agents), reader.names)
    manifest = {
        NEEDS_DECISION: lost,
        "agent_provider_id": agents[0]["id"],
        "verbatim": True,
        "defaults": settings.defaults,
        "assertions": scenarios.shared_assertions,
    }
    pack = f"harnesses/{name}"
    documents = {f"agent_providers/{agent['id']}.yaml": agent for agent in agents}
    documents |= {f"{pack}/scenarios/{file}.yaml": scenario for file, scenario in scenarios.files.items()}
    documents[f"{pack}/harness.yaml"] = manifest
    code = {f"{pack}/{path}": content for path, content in reader.code.files.items()}
    _check_size(documents, config)
    _remove_secrets(source, documents, code, manifest)
    files = {path: _as_yaml(document) for path, document in documents.items()}
    ids = [agent["id"] for agent in agents]
    files[f"{pack}/harness.yaml"] = _heading(source, ids) + files[f"{pack}/harness.yaml"]
    return Project(
        name, ids, files | code, len(cases), len(scenarios.files), settings.repeat, list(source.notes)
    )


def _project_name(source: Source, entries: dict[str, Node]) -> str:
    description = entries["description"].text('"description"') if "description" in entries else ""
    return slug(description, 30) or slug(source.folder.name, 30) or "promptfoo"


def _agent_name(
    project: str, prompt: Prompt, prompts: list[Prompt], provider: Provider, providers: list[Provider]
) -> str:
    """Named by what sets it apart from the other arms."""
    parts = []
    if len(prompts) > 1:
        number = next(number for number, each in enumerate(prompts, 1) if each is prompt)
        parts.append(slug(prompt.label, 30) or f"prompt_{number}")
    if len(providers) > 1:
        parts.append(
            slug(provider.label, 30) or slug(shown_id(provider).rpartition(":")[2], 30) or "provider"
        )
    return "_".join(parts) or project


def _inputs_of(agents: list[Json]) -> list[str]:
    texts = [message["content"] for agent in agents for message in agent["message_templates"]]
    names = (name for text in texts for name in placeholders_in(text))
    return list(dict.fromkeys(name for name in names if name.isidentifier() and name != "description"))


def _check_size(documents: dict[str, Json], config: Node) -> None:
    size = 0
    for document in documents.values():
        size += len(json_of(document))
        if size > MAX_WRITTEN_CHARACTERS:
            raise config.refusal(
                f"the project would be over the limit of {MAX_WRITTEN_CHARACTERS // MIB} MiB. Split the config."
            )


def _remove_secrets(
    source: Source, documents: dict[str, Json], code: dict[str, bytes], manifest: Json
) -> None:
    """A key may also stand in a prompt, a variable or a check, as it does where an alias repeats it."""
    holders = []
    for path, document in documents.items():
        cleaned = map_strings(document, source.without_secrets) if source.secrets else document
        if cleaned != document:
            holders.append(path)
            document.update(cleaned)
    for path, content in code.items():
        code[path] = source.without_secrets(content.decode(errors="surrogateescape")).encode(
            errors="surrogateescape"
        )
        if code[path] != content:
            holders.append(path)
    for path in holders:
        manifest[NEEDS_DECISION].append(
            f"{path} held one of the config's keys, which now reads {REMOVED}. Write it without the key."
        )


def _heading(source: Source, agent_ids: list[str]) -> bytes:
    lines = [f"Imported from {shown(source.config)}. The prompt is in agent_providers/{agent_ids[0]}.yaml."]
    if len(agent_ids) > 1:
        lines += [
            "`tackroom run` runs that agent alone. To compare all the arms:",
            f"  {experiment_command(agent_ids)}",
        ]
    return "".join(f"# {with_printable_characters(line)}\n" for line in lines).encode(errors="replace")


def experiment_command(agent_ids: list[str]) -> str:
    return "tackroom experiment --arm current" + "".join(
        f" --arm agent={each}" for each in agent_ids[1:MAX_ARMS]
    )


def _as_yaml(document: Json) -> bytes:
    filled = {key: value for key, value in document.items() if value != []}
    return (written(_laid_out(filled), Layout()) + "\n").encode(errors="replace")


def _laid_out(value: Any, key: str = "") -> Any:
    """Numbers and booleans lose their quotes, and a short assertion gets one line."""
    if isinstance(value, list):
        return [_laid_out(item, key) for item in value]
    if isinstance(value, dict):
        mapping = {name: _laid_out(item, name) for name, item in value.items()}
        is_short = key in ("assertions", "parameters") and len(json_of(value)) <= _ONE_LINE_CHARACTERS
        return OneLine(mapping) if is_short else mapping
    return value if value is None or isinstance(value, str) else Plain(json_of(value))
