"""Catalog entries for agents that the user runs: a Python function, or a service."""

import re

from evals_app.packs.catalogs.reader import Listed
from evals_app.packs.catalogs.schema import AgentEntry
from harnesses_app.lib.environment import variables_in
from harnesses_app.lib.text import strings_in
from harnesses_app.runtime.providers.choice import ExternalAgent
from harnesses_app.runtime.providers.table import holds_secret

_SECRET_HEADER = re.compile("auth|key|token|secret|cookie|passw", re.IGNORECASE)


def external_agent(agent: Listed[AgentEntry]) -> ExternalAgent:
    entry = agent.entry
    shared = ExternalAgent(
        answer_path=entry.answer_path or "",
        messages_path=entry.messages_path or "",
        usage_path=entry.usage_path or "",
        model=entry.model or "",
    )
    if (entry.type or "").lower() == "deterministic":
        folder = agent.document.path.absolute().parent
        folders = [str(folder), str(folder.parent)]
        return shared.model_copy(
            update={"entrypoint": entry.entrypoint or "", "folders": folders, "traces": entry.traces}
        )
    template = entry.request_template or {"message": "{message}"}
    return shared.model_copy(
        update={"url": entry.url or "", "headers": entry.headers, "request_template": template}
    )


def check_external_agent(agent: Listed[AgentEntry], kind: str) -> None:
    entry = agent.entry
    if entry.capabilities:
        agent.warning("capabilities", f'"capabilities" has no effect on an agent of type {kind}.')
    for key in ("messages_path", "usage_path"):
        # The whole reply would be the answer, and a check on its text could pass on a tool's result.
        if getattr(entry, key) and not entry.answer_path:
            agent.error(key, f'"{key}" needs "answer_path", to say where the answer is. Add it.')
    if entry.price and not (entry.usage_path or entry.traces):
        agent.warning("price", '"price" has no effect, as the agent reports no usage. Add "usage_path".')
    if kind == "http":
        _check_service(agent)
        _check_settings_are_sent(agent)
    elif not entry.entrypoint:
        agent.error("type", 'this type needs "entrypoint". Add it, as module:function.')
    elif entry.traces and entry.messages_path:
        agent.error("traces", '"traces" and "messages_path" both give the tool calls. Remove one.')


def _check_settings_are_sent(agent: Listed[AgentEntry]) -> None:
    entry, slots = agent.entry, external_agent(agent).slots
    if entry.model and "model" not in slots and not entry.usage_path:
        agent.warning("model", '"model" has no effect. Write "{model}" in "request_template".')
    for name in entry.parameters:
        if slots.isdisjoint(("parameters", f"parameters.{name}")):
            advice = f'Write "{{parameters.{name}}}" in "request_template".'
            agent.warning("parameters", f'the parameter "{name}" has no effect. {advice}')
    if entry.system_prompt and "system_prompt" not in slots:
        agent.warning(
            "request_template", 'the prompt is never sent. Write "{system_prompt}" in "request_template".'
        )


def _check_service(agent: Listed[AgentEntry]) -> None:
    entry, advice = agent.entry, "Write ${NAME} there, and set that variable."
    if not re.match(r"https?://|\$\{\w+\}", entry.url or ""):
        agent.error("url", 'this type needs a "url" that starts with http://, https:// or ${NAME}.')
    elif holds_secret(re.sub(r"[^?&/]*\$\{\w+\}@?", "", entry.url or "")):
        agent.error("url", f"runs store this address, so it cannot hold a password or key. {advice}")
    if entry.traces:
        agent.error(
            "traces", 'only a Python function\'s spans can be read. Use "messages_path" for a service.'
        )
    for name, value in entry.headers.items():
        if _SECRET_HEADER.search(name) and not variables_in([value]):
            agent.error("headers", f'runs store the headers, so "{name}" cannot hold a secret. {advice}')
    texts = strings_in(entry.request_template)
    if texts and not any("{message}" in text or "{messages}" in text for text in texts):
        agent.error(
            "request_template", 'the task is never sent. Write "{message}" or "{messages}" in it, in quotes.'
        )
    if variables_in(texts):
        agent.error("request_template", 'variables are filled in only in "url" and "headers". Move it there.')
