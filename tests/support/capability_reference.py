"""Writes docs/capabilities.md from the code's table: python -m tests.support.capability_reference"""

import json
import os
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/capabilities.md"
MARK = "<!-- The rest is generated: python -m tests.support.capability_reference -->"


def _fields(schema, prefix=""):
    for name, field in schema.get("properties", {}).items():
        if "properties" in field:
            yield from _fields(field, f"{prefix}{name}.")
        else:
            yield prefix + name, field, name in schema.get("required", ())


def _parameter(name, field, is_required):
    default = f"={json.dumps(field['default'])}" if "default" in field else ""
    choices = f" ({', '.join(field['enum'])})" if "enum" in field else ""
    return f"`{name}{'*' if is_required else default}`{choices}"


def generated():
    from harnesses_app.definitions.capabilities import built_in_capabilities

    lines = [PAGE.read_text().partition(MARK)[0] + MARK]
    for ref, capability in built_in_capabilities().items():
        details = capability["details"]
        needs = "".join(f" Adding it also adds `{needed}`." for needed in details["dependencies"])
        lines += ["", f"### `{ref}`", "", capability["description"] + needs]
        if tools := details["tool_definitions"]:
            lines += ["", "| Tool | Description | Parameters |", "|---|---|---|"]
            for tool in tools:
                parameters = ", ".join(_parameter(*field) for field in _fields(tool["parameters"]))
                lines.append(
                    f"| `{tool['name']}` | {tool['description'].replace('|', chr(92) + '|')} | {parameters} |"
                )
        if settings := list(_fields(details["config_schema"])):
            lines += ["", "| Setting | Meaning |", "|---|---|"]
            lines += [f"| {_parameter(*setting)} | {setting[1]['description']} |" for setting in settings]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    django.setup()
    PAGE.write_text(generated())
