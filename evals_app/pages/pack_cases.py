"""The Cases tab of a pack's page."""

from evals_app.authoring.scenario_files import FOLDER
from evals_app.models import StoredPack
from evals_app.packs.pack import IMAGE_KEY_PREFIX, Pack, Scenario
from evals_app.packs.storage.file_paths import is_scenario_path
from evals_app.stored_packs.files import latest_revision, why_no_files
from harnesses_app.lib.text import Json, clip
from harnesses_app.pages.paging import page_at

SCENARIOS_SHOWN = 25


def cases_context(stored: StoredPack, search: str, offset: int, first: str) -> Json:
    """The context of packs/cases.html. The scenario whose id is `first` leads the list."""
    pack = Pack(name=stored.name, agent_id=stored.agent_id)
    if stored.current:
        pack = Pack.model_validate(stored.current.content)
    revision = latest_revision(stored)
    files = revision.files if revision else {}
    # A broken pack keeps its last sound version, which may have scenarios that are gone and lack new ones.
    scenarios = [
        each for each in pack.scenarios if not (revision and stored.is_broken) or _path_of(each) in files
    ]
    with_errors = {problem["file"] for problem in stored.problems if problem["is_error"]}
    listed = {_path_of(each) for each in scenarios}
    unread = [
        (path, path in with_errors)
        for path in (files if stored.is_broken else ())
        if is_scenario_path(path) and (path in with_errors or path not in listed)
    ]
    wanted = search.lower()
    found = [each for each in scenarios if wanted in each.id.lower() or wanted in each.description.lower()]
    page = page_at(sorted(found, key=lambda each: each.id != first), offset, SCENARIOS_SHOWN)
    return {
        "page": page,
        "scenarios": [_card(pack, each) | {"has_file": _path_of(each) in files} for each in page.rows],
        "unread_files": sorted(unread, key=lambda file: not file[1])[:SCENARIOS_SHOWN],
        "revision": revision,
        "why_no_files": "" if revision else why_no_files(stored),
    }


def _path_of(scenario: Scenario) -> str:
    return f"{FOLDER}/{scenario.file}"


def _card(pack: Pack, scenario: Scenario) -> Json:
    return {
        "scenario": scenario,
        "path": _path_of(scenario),
        "usual_file": f"{scenario.id}.yaml",
        "checks": [
            (each["type"], {key: value for key, value in each.items() if key not in ("type", "frozen")})
            for each in scenario.assertions
        ],
        "expected": (pack.inputs | scenario.inputs).get("expected_output") or scenario.expected_output,
        "has_own_checks": any(variant.assertions for variant in scenario.variants),
        "tools": [tool.model_dump(exclude_defaults=True) for tool in scenario.tools],
        "fixtures": [
            (path, None if key.startswith(IMAGE_KEY_PREFIX) else clip(pack.texts[key], 20_000))
            for path, key in scenario.fixtures
        ],
        "state": clip(pack.texts.get(scenario.state_key or "", ""), 20_000),
        "variants": [(f"{scenario.id}[{variant.label}]", variant) for variant in scenario.variants[:100]],
    }
