"""Catalog entries for agents that the user runs: a Python function, or a service."""

import re

from evals_app.packs.catalog_schema import AgentEntry
from evals_app.packs.catalogs import Listed
from harnesses_app.lib.environment import variables_in
from harnesses_app.lib.text import strings_in
from harnesses_app.runtime.providers.choice import ExternalAgent
from harnesses_app.runtime.providers.table import holds_secret

EXTERNAL_TYPES = ("deterministic", "http")
_SECRET_HEADER = re.compile("auth|key|token|secret|cookie|passw", re.IGNORECASE)


def external_agent(agent: Listed[AgentEntry]) -> ExternalAgent:
    entry = agent.entry
    if (entry.type or "").lower() == "deterministic":
        folder = agent.document.path.absolute().parent
        return ExternalAgent(entrypoint=entry.entrypoint or "", folders=[str(folder), str(folder.parent)])
    return ExternalAgent(
        url=entry.url or "",
        headers=entry.headers,
        request_template=entry.request_template or {"message": "{message}"},
        answer_path=entry.answer_path or "",
    )


def check_external_agent(agent: Listed[AgentEntry], kind: str) -> None:
    entry = agent.entry
    for key in ("parameters", "capabilities"):
        if getattr(entry, key):
            agent.warning(key, f'"{key}" has no effect on an agent of type {kind}.')
    if kind == "http":
        _check_service(agent)
    elif not entry.entrypoint:
        agent.error("type", 'this type needs "entrypoint". Add it, as module:function.')


def _check_service(agent: Listed[AgentEntry]) -> None:
    entry, advice = agent.entry, "Write ${NAME} there, and set that variable."
    if not re.match(r"https?://|\$\{\w+\}", entry.url or ""):
        agent.error("url", 'this type needs a "url" that starts with http://, https:// or ${NAME}.')
    elif holds_secret(re.sub(r"[^?&/]*\$\{\w+\}@?", "", entry.url or "")):
        agent.error("url", f"runs store this address, so it cannot hold a password or key. {advice}")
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
