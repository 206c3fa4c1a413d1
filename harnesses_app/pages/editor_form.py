"""Between a harness's or agent's definition and the texts of its form. Neither way loses anything."""

import json
import re
from collections.abc import Mapping
from typing import Any

from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, parse_finite_json
from harnesses_app.models import StoredCapability
from harnesses_app.pages.base import lines_of
from harnesses_app.pages.config_forms import config_values, read_config

_TEXTS = ("name", "display_name", "description", "system_prompt")
_REFERENCES = ("default_model_id", "parent_harness_id", "harness_id")
_FILE = ("path", "content", "encoding", "is_readonly")
_FILE_FIELD = re.compile(r"file\.([0-9]{1,4})\.")


def form_values(definition: Json) -> dict[str, str]:
    network, uses = definition.get("network_access") or {}, definition.get("capabilities", [])
    values = {name: str(definition.get(name) or "") for name in (*_TEXTS, *_REFERENCES, "max_iterations")}
    values |= {f"network_access.{name}": "\n".join(network.get(name, ())) for name in ("allowed", "blocked")}
    values["tags"] = ", ".join(definition.get("tags", ()))
    values["tools"] = (
        json.dumps(definition["tools"], indent=2, ensure_ascii=False) if definition.get("tools") else ""
    )
    values["parallel_tool_calls"] = {"True": "true", "False": "false"}.get(
        str(definition.get("parallel_tool_calls")), ""
    )
    values["order"] = " ".join(use["ref"] for use in uses)
    for use in uses:
        values |= {f"use.{use['ref']}": "on", **config_values(use["ref"], use["config"])}
    for index, file in enumerate(definition.get("initial_files", ())):
        values |= {f"file.{index}.{name}": "on" if file[name] is True else file[name] or "" for name in _FILE}
    return values


def file_rows(values: Mapping[str, str]) -> list[Json]:
    """Those that have a path or content."""
    numbers = sorted({int(found[1]) for found in map(_FILE_FIELD.match, values) if found})
    rows = [{name: values.get(f"file.{n}.{name}", "") for name in (*_FILE, "is_removed")} for n in numbers]
    return [row for row in rows if row["path"].strip() or row["content"].strip()]


def ticked_refs(values: Mapping[str, str]) -> list[str]:
    return [name.removeprefix("use.") for name, text in values.items() if name.startswith("use.") and text]


def read_form(
    typed: Mapping[str, str], capabilities: list[StoredCapability], base: Json, inherited: Mapping[str, Json]
) -> Json:
    """What was not touched keeps its value, even where a form could not show it exactly.

    That value is the one in `base`, or for a newly ticked capability the config in `inherited`.
    """
    own = {use["ref"]: use["config"] for use in base["capabilities"]}
    uses = [{"ref": ref, "config": config} for ref, config in {**inherited, **own}.items()]
    exact = base | {"capabilities": uses}
    shown = _read(
        {name: text.replace("\r\n", "\n") for name, text in form_values(exact).items()}, capabilities
    )
    definition = _read(typed, capabilities)
    for name, key in (("capabilities", "ref"), ("initial_files", "path")):
        shown_items, exact_items = ({item[key]: item for item in side[name]} for side in (shown, exact))
        definition[name] = [
            _exact_if_untouched(item, shown_items.get(item[key]), exact_items.get(item[key]))
            for item in definition[name]
        ]
        del shown[name]
    return {
        name: _exact_if_untouched(value, shown[name], base[name]) if name in shown else value
        for name, value in definition.items()
        if name in base
    }


def _exact_if_untouched(read: Any, shown: Any, exact: Any) -> Any:
    if read == shown:
        return exact
    if all(isinstance(each, dict) for each in (read, shown, exact)):
        return {name: _exact_if_untouched(read[name], shown.get(name), exact.get(name)) for name in read}
    return read


def _read(typed: Mapping[str, str], capabilities: list[StoredCapability]) -> Json:
    network = {name: lines_of(typed.get(f"network_access.{name}", "")) for name in ("allowed", "blocked")}
    return {
        **{name: typed.get(name, "") for name in _TEXTS},
        **{name: typed.get(name, "").strip() or None for name in (*_REFERENCES, "max_iterations")},
        "name": typed.get("name", "").strip(),
        "tags": lines_of(typed.get("tags", ""), ","),
        "capabilities": _uses(typed, capabilities),
        "network_access": network if any(network.values()) else None,
        "initial_files": [_file(row) for row in file_rows(typed) if not row["is_removed"]],
        "tools": _tools(typed.get("tools", "")),
        "parallel_tool_calls": {"true": True, "false": False}.get(typed.get("parallel_tool_calls", "")),
    }


def _file(row: Json) -> Json:
    if not row["path"].strip():
        message = "An initial file has content but no path. Give it one, such as /AGENTS.md, or tick Remove."
        raise UserError(message, field="initial_files")
    return {
        "path": row["path"],
        "content": row["content"],
        "encoding": row["encoding"] or "text",
        "is_readonly": bool(row["is_readonly"]),
    }


def _uses(typed: Mapping[str, str], capabilities: list[StoredCapability]) -> list[Json]:
    """In the order that they had, since that is their order in the prompt. New ones come last."""
    schemas = {row.ref: row.details.get("config_schema", {}) for row in capabilities}
    refs = dict.fromkeys([*typed.get("order", "").split(), *schemas, *ticked_refs(typed)])
    return [
        {"ref": ref, "config": read_config(ref, schemas.get(ref, {}), typed)}
        for ref in refs
        if typed.get(f"use.{ref}")
    ]


def _tools(text: str) -> object:
    try:
        return parse_finite_json(text) if text.strip() else []
    except ValueError as error:
        raise UserError(f"The client-side tools are not valid JSON: {error}.", field="tools") from None
