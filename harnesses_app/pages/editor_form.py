"""Between a harness's or agent's definition and the texts of its form. Neither way loses anything."""

import json
from collections.abc import Mapping
from itertools import count, takewhile

from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import Json, parse_json
from harnesses_app.models import StoredCapability
from harnesses_app.pages.base import lines_of
from harnesses_app.pages.config_forms import config_values, read_config

_TEXTS = ("name", "display_name", "description", "system_prompt")
_REFERENCES = ("default_model_id", "parent_harness_id", "harness_id")
_FILE = ("path", "content", "encoding", "is_readonly")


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
    prefixes = takewhile(lambda prefix: f"{prefix}.path" in values, (f"file.{index}" for index in count()))
    rows = [{name: values.get(f"{prefix}.{name}", "") for name in _FILE} for prefix in prefixes]
    return [row for row in rows if row["path"].strip()]


def read_form(typed: Mapping[str, str], capabilities: list[StoredCapability], base: Json) -> Json:
    """A field whose text was not touched keeps its value from `base`, even where a form could not show it exactly."""
    definition = _read(typed, capabilities)
    untouched = _read(
        {name: text.replace("\r\n", "\n") for name, text in form_values(base).items()}, capabilities
    )
    return {
        name: base[name] if definition[name] == untouched[name] else definition[name]
        for name in base.keys() & definition
    }


def _read(typed: Mapping[str, str], capabilities: list[StoredCapability]) -> Json:
    network = {name: lines_of(typed.get(f"network_access.{name}", "")) for name in ("allowed", "blocked")}
    files = [
        row | {"encoding": row["encoding"] or "text", "is_readonly": bool(row["is_readonly"])}
        for row in file_rows(typed)
    ]
    return {
        **{name: typed.get(name, "") for name in _TEXTS},
        **{name: typed.get(name, "").strip() or None for name in (*_REFERENCES, "max_iterations")},
        "name": typed.get("name", "").strip(),
        "tags": lines_of(typed.get("tags", ""), ","),
        "capabilities": _uses(typed, capabilities),
        "network_access": network if any(network.values()) else None,
        "initial_files": files,
        "tools": _tools(typed.get("tools", "")),
        "parallel_tool_calls": {"true": True, "false": False}.get(typed.get("parallel_tool_calls", "")),
    }


def _uses(typed: Mapping[str, str], capabilities: list[StoredCapability]) -> list[Json]:
    """In the order that they had, since that is their order in the prompt. New ones come last."""
    schemas = {row.ref: row.details.get("config_schema", {}) for row in capabilities}
    refs = dict.fromkeys([*typed.get("order", "").split(), *schemas])
    return [
        {"ref": ref, "config": read_config(ref, schemas.get(ref, {}), typed)}
        for ref in refs
        if typed.get(f"use.{ref}")
    ]


def _tools(text: str) -> object:
    try:
        return parse_json(text) if text.strip() else []
    except ValueError as error:
        raise UserError(f"The client-side tools are not valid JSON: {error}.", field="tools") from None
