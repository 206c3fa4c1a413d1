"""Writing files for a pack of which only the loaded form is left. Load them again to see whether they are exact."""

import base64
import posixpath
from dataclasses import dataclass, field

from evals_app.packs.loader import MANIFEST
from evals_app.packs.pack import DEFAULT_EXPECTED_OUTPUT, IMAGE_KEY_PREFIX, Pack, Scenario, StandIn, Variant
from evals_app.packs.scenarios.images import stored_image
from harnesses_app.lib.text import Json

# These may stand at the top of a scenario. The other settings are among its inputs, as text.
_TOP_SETTINGS = ("allow_truncated", "min_pass_rate")


@dataclass
class RebuiltFiles:
    """By path from the pack's folder."""

    documents: dict[str, Json] = field(default_factory=dict)
    attachments: dict[str, bytes] = field(default_factory=dict)


def rebuilt_files(pack: Pack) -> RebuiltFiles:
    files = RebuiltFiles()
    manifest = {
        "agent_provider_id": pack.agent_id,
        "defaults": pack.inputs | pack.structures,
        "min_pack_pass_rate": pack.min_pack_pass_rate,
    }
    files.documents[MANIFEST] = _given(manifest | _top_settings(pack.settings, pack.inputs))
    for scenario in pack.scenarios:
        written = _scenario(scenario)
        written["fixtures"] = _fixtures(pack, scenario, files.attachments)
        written["workspace"] = _workspace(pack, scenario, files.attachments)
        files.documents[f"scenarios/{scenario.file}"] = _given(written)
    return files


def _given(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}


def _top_settings(settings: Json, inputs: dict[str, str]) -> Json:
    return {name: settings[name] for name in _TOP_SETTINGS if name in settings and name not in inputs}


def _scenario(scenario: Scenario) -> Json:
    matrix = [_variant(variant) for variant in scenario.variants]
    is_expected = scenario.expected_output != DEFAULT_EXPECTED_OUTPUT
    return {
        "id": scenario.id,
        "description": scenario.description,
        "expected_output": scenario.expected_output if is_expected else None,
        "verbatim": scenario.is_verbatim or None,
        "tags": scenario.tags,
        "history": scenario.history,
        "fixtures": None,
        "workspace": None,
        "mcp_providers": scenario.mcp_providers,
        "tools": [_tool(tool) for tool in scenario.tools],
        "turns": [
            _given({"say": say, "assertions": _assertions(scenario, number)})
            for number, say in enumerate(scenario.turns, 2)
        ],
        "user": scenario.user and scenario.user.model_dump(exclude_none=True),
        "assertions": _assertions(scenario, None),
        "optional_eval": _optional_eval(scenario),
        **_top_settings(scenario.settings, scenario.inputs),
        "inputs": scenario.inputs | scenario.structures | _given({"matrix": matrix}),
    }


def _variant(variant: Variant) -> Json:
    checks = _given({"assertions": variant.assertions})
    return {"label": variant.label, **variant.inputs, **variant.structures, **checks}


def _assertions(scenario: Scenario, turn: int | None) -> list[Json]:
    of_turn = (fields for fields in scenario.assertions if fields.get("turn") == turn)
    return [{key: value for key, value in fields.items() if key != "turn"} for fields in of_turn]


def _tool(tool: StandIn) -> Json:
    cases = [case.model_dump(exclude_defaults=True) for case in tool.cases]
    return _given(tool.model_dump(include={"name", "description", "parameters"}) | {"cases": cases})


def _optional_eval(scenario: Scenario) -> Json:
    written: Json = {"reference": scenario.reference}
    if rubric := scenario.rubric:
        criteria = {each.name: {"rubric": each.text, "min_score": each.min_score} for each in rubric.criteria}
        written |= {
            "rubric": rubric.text,
            "min_score": rubric.min_score,
            "model": rubric.model,
            "criteria": criteria,
        }
    return _given(written)


def _fixtures(pack: Pack, scenario: Scenario, attachments: dict[str, bytes]) -> list[str]:
    cases = pack.cases_of(scenario)
    for case in cases:
        for path, key in case.fixtures:
            image = stored_image(pack.texts[key]) if key.startswith(IMAGE_KEY_PREFIX) else None
            name = posixpath.normpath(posixpath.join("scenarios", path.replace("\\", "/")))
            attachments[name.removeprefix(f"../{pack.name}/")] = (
                image[1] if image else f"{pack.texts[key]}\n".encode()
            )
    written = []
    for index, fixture in enumerate(cases[0].fixtures):
        if fixture in scenario.fixtures:
            written.append(fixture[0])
        else:
            written.append(_chosen_path([(case.fixtures[index][0], case.inputs) for case in cases]))
    return written


def _chosen_path(paths: list[tuple[str, dict[str, str]]]) -> str:
    """The path with a placeholder that gives each case's path from that case's inputs, if one input does."""
    first_path, first_inputs = paths[0]
    for name, value in first_inputs.items():
        before, found, after = first_path.rpartition(value.strip() or "\0")
        if found and all(path == before + inputs.get(name, "").strip() + after for path, inputs in paths):
            return f"{before}{{{name}}}{after}"
    return first_path


def _workspace(pack: Pack, scenario: Scenario, attachments: dict[str, bytes]) -> dict[str, str]:
    written = {}
    for file in scenario.workspace:
        # Scenarios may have different files at one path, and may share the same file.
        name = f"fixtures/workspace/{file.key[:8]}/{posixpath.basename(file.path).lstrip('.') or 'file'}"
        text = pack.texts[file.key]
        attachments[name] = base64.b64decode(text) if file.is_binary else text.encode()
        written[file.path] = f"../{name}"
    return written
