"""Giving an edited pack the code that was frozen from the operator's files. No file is looked for."""

import json
import posixpath
from typing import Any

from evals_app.grading.code_checks import values_named
from evals_app.grading.user_code.sources import file_keys
from evals_app.packs.allowance import AllowedCode
from evals_app.packs.pack import Pack, Scenario, StandIn
from evals_app.packs.scenarios.code_checks import (
    code_name,
    stored_code_checks,
    tool_locations,
    written_code_checks,
)
from evals_app.packs.yaml_text.reader import Document, Location
from harnesses_app.lib.text import Json

_OPERATOR_ONLY = "Only the server's operator can add or change code."
_NEW_CHECK = (
    f"this check is not in the server's files for this pack. {_OPERATOR_ONLY} "
    'Keep its "entrypoint" or "run", "include" and "reads" as they are there, or remove it.'
)
_NEW_TOOL = (
    f"this tool is not in the server's files for this pack. {_OPERATOR_ONLY} "
    'Keep its "entrypoint", "include" and "parameters" as they are there, or remove it.'
)
_NEW_SET = (
    f"no scenario in the server's files has these tools together. {_OPERATOR_ONLY} "
    "Use the tools of one such scenario."
)


def check_key(fields: Json, *, has_state: bool) -> str:
    """All that decides what a check runs, and what that is given."""
    return json.dumps(
        [code_name(fields), fields["type"], fields.get("include"), fields.get("reads"), has_state]
    )


def tool_key(tool: StandIn, code: Json) -> str:
    """The parameters count, since a further one could reach an argument that the operator left out."""
    return json.dumps([code["entrypoint"], code["include"], _undescribed(tool.parameters)], sort_keys=True)


def _undescribed(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {
        key: _undescribed(value)
        for key, value in schema.items()
        if not (key == "description" and isinstance(value, str))
    }


def code_of(pack: Pack, files: dict[str, str], unsound: set[str]) -> AllowedCode:
    """The code of a pack that was read from the operator's files, without the sources that had errors."""
    checks: dict[str, Json] = {}
    tool_sets: list[dict[str, Json]] = []
    sources: set[str] = set()
    included: set[str] = set()
    for scenario in pack.scenarios:
        for fields in stored_code_checks(scenario):
            included.update(fields.get("include", ()))
            if fields["frozen"]["source"] not in unsound:
                checks[check_key(fields, has_state=bool(scenario.state_key))] = fields["frozen"]
                sources.add(fields["frozen"]["source"])
        tools: dict[str, Json] = {}
        for tool in scenario.tools:
            if tool.code and tool.code["source"] not in unsound:
                tools[tool_key(tool, tool.code)] = {
                    key: tool.code[key] for key in ("installed", "source") if key in tool.code
                }
                included.update(tool.code["include"])
                sources.add(tool.code["source"])
        if tools and tools not in tool_sets:
            tool_sets.append(tools)
    keys = sources.union(*(file_keys(source, pack.texts) for source in sources))
    return AllowedCode(
        checks=checks,
        tool_sets=tool_sets,
        texts={key: text for key, text in pack.texts.items() if key in keys},
        files=files,
        included=sorted(map(posixpath.normpath, included)),
    )


def reuse_code(
    scenarios: list[tuple[Document, Scenario]], allowed: AllowedCode, texts: dict[str, str]
) -> None:
    """Add the frozen code to these scenarios, and report each check or tool that the operator did not write."""
    for document, scenario in scenarios:
        _reuse_checks(document, scenario, allowed, texts)
        _reuse_tools(document, scenario, allowed, texts)


def refuse_new_shared_checks(manifest: Document, allowed: AllowedCode) -> None:
    """The manifest's checks are otherwise seen only through a scenario, and the pack may have none."""
    names = {json.loads(key)[0] for key in allowed.checks}
    for where, item in written_code_checks(manifest.data):
        if code_name(item) not in names:
            manifest.error(where, _NEW_CHECK)


def _reuse_checks(
    document: Document, scenario: Scenario, allowed: AllowedCode, texts: dict[str, str]
) -> None:
    locations: dict[str, Location] = {}
    for where, item in written_code_checks(document.data):
        locations.setdefault(code_name(item), where)
    has_state = document.data.get("state") is not None
    for fields in stored_code_checks(scenario):
        where = locations.get(code_name(fields), ("assertions",))
        frozen = allowed.checks.get(check_key(fields, has_state=has_state))
        frozen = frozen or allowed.checks.get(check_key(fields, has_state=not has_state))
        # Whatever the file itself says about frozen code is never believed.
        fields.pop("frozen", None)
        if frozen is None:
            document.error(where, _NEW_CHECK)
            continue
        fields["frozen"] = frozen
        _add_texts(frozen["source"], allowed, texts)
        if not has_state and "state" in values_named(fields):
            document.error(where, 'the check reads "state", but the scenario has none. Add "state".')


def _reuse_tools(document: Document, scenario: Scenario, allowed: AllowedCode, texts: dict[str, str]) -> None:
    tools = [(tool, tool.code, tool_key(tool, tool.code)) for tool in scenario.tools if tool.code]
    if not tools:
        return
    keys = {key for _, _, key in tools}
    fitting = [each for each in allowed.tool_sets if keys <= each.keys()]
    if not fitting:
        known = {key for each in allowed.tool_sets for key in each}
        for tool, _, key in tools:
            if key not in known:
                document.error(tool_locations(document.data).get(tool.name, ("tools",)), _NEW_TOOL)
        if keys <= known:
            document.error(("tools",), _NEW_SET)
        return
    frozen = min(fitting, key=len)
    for index, (_, code, key) in enumerate(tools):
        found = dict(frozen[key])
        source = found.pop("source")
        if index == 0:
            _add_texts(source, allowed, texts)
            # A step is sent these texts, so one tool lists them for all.
            found["text_keys"] = [source, *file_keys(source, texts)]
        code.update(found, source=source)


def _add_texts(source: str, allowed: AllowedCode, texts: dict[str, str]) -> None:
    """They keep the order that they had, so that unchanged files give the same version."""
    keys = {source, *file_keys(source, allowed.texts)}
    if not keys <= texts.keys():
        texts.update({key: text for key, text in allowed.texts.items() if key in keys})
