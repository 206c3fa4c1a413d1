"""A form made from a capability's config schema, and the config that comes back from it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from harnesses_app.lib.text import Json, parse_finite_json
from harnesses_app.pages.base import lines_of

Path = tuple[str, ...]


def controls(ref: str, schema: Json, values: Mapping[str, str]) -> list[Json]:
    """A blank control leaves its setting at the default."""
    found = []
    for path, setting in _settings(schema):
        default = _as_text(setting.get("default"))
        is_choice = setting.get("type") == "boolean" or "enum" in setting
        found.append(
            {
                "name": _control_name(ref, path),
                "label": ": ".join(path).replace("_", " ").capitalize(),
                "help": setting.get("description", ""),
                "default": f"Default: {default}" if default else "",
                # A one-line field would drop the line breaks.
                "kind": "textarea" if "\n" in values.get(_control_name(ref, path), "") else "text",
                "options": setting.get("enum", ["true", "false"]) if is_choice else None,
            }
        )
    return found


def config_values(ref: str, config: Json, path: Path = ()) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, value in config.items():
        if isinstance(value, dict):
            values |= config_values(ref, value, (*path, name))
        else:
            values[_control_name(ref, (*path, name))] = _as_text(value)
    return values


def read_config(ref: str, schema: Json, typed: Mapping[str, str]) -> Json:
    """Text that is not of the right type is kept, so that the capability's own check can say so."""
    config: Json = {}
    for path, setting in _settings(schema):
        if text := typed.get(_control_name(ref, path), "").strip():
            owner = config
            for name in path[:-1]:
                owner = owner.setdefault(name, {})
            owner[path[-1]] = _from_text(text, setting.get("type"))
    return config


def _settings(schema: Json, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    for name, setting in schema.get("properties", {}).items():
        if "properties" in setting:
            yield from _settings(setting, (*path, name))
        else:
            yield (*path, name), setting


def _control_name(ref: str, path: Path) -> str:
    return ".".join((ref, "config", *path))


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or ","
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)


def _from_text(text: str, kind: str | None) -> Any:
    if kind == "array":
        return lines_of(text, ",")
    with suppress(ValueError):
        return text if kind == "string" else parse_finite_json(text)
    return text
