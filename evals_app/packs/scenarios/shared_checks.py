"""The manifest's `assertions`, `optional_eval` and `verbatim`, added to each scenario as if they had been written there."""

from copy import deepcopy
from typing import Any

from evals_app.packs.yaml_text.reader import Document, list_or_empty

_RUBRIC_KEYS = {"rubric", "rubric_file"}
# The manifest's other keys, such as `model`, only fill in for scenarios that have a judge anyway.
_KEYS_THAT_GRADE = {*_RUBRIC_KEYS, "criteria", "reference"}


def add_shared_checks(scenario: Document, manifest: Document) -> None:
    """A problem with an added value is reported at its line in the manifest."""
    if isinstance(scenario.data, dict) and isinstance(manifest.data, dict):
        _add_assertions(scenario, manifest)
        _add_optional_eval(scenario, manifest)
        if manifest.data.get("verbatim") is not None:
            _add_missing(scenario, manifest, (), scenario.data, {"verbatim": manifest.data["verbatim"]})


def _add_assertions(scenario: Document, manifest: Document) -> None:
    shared = list_or_empty(manifest.data.get("assertions"))
    if not shared:
        return
    if scenario.data.get("assertions") is None:
        scenario.data["assertions"] = []
        scenario.origins["assertions",] = (manifest, ("assertions",))
    own = scenario.data["assertions"]
    if isinstance(own, list):
        for index, assertion in enumerate(shared):
            scenario.origins["assertions", len(own)] = (manifest, ("assertions", index))
            own.append(assertion)


def _add_optional_eval(scenario: Document, manifest: Document) -> None:
    shared, own = manifest.data.get("optional_eval"), scenario.data.get("optional_eval")
    if not isinstance(shared, dict):
        return
    if not own:
        if _KEYS_THAT_GRADE & shared.keys():
            scenario.data["optional_eval"] = deepcopy(shared)
            scenario.origins["optional_eval",] = (manifest, ("optional_eval",))
        return
    if not isinstance(own, dict):
        return
    replaced_keys = _RUBRIC_KEYS if _RUBRIC_KEYS & own.keys() else set()
    if replaced_keys & shared.keys():
        message = 'this rubric replaces the manifest\'s. To apply both, give one a name under "criteria".'
        scenario.warning(("optional_eval", min(_RUBRIC_KEYS & own.keys())), message)
    if isinstance(own.get("criteria"), dict) and isinstance(shared.get("criteria"), dict):
        _add_missing(scenario, manifest, ("optional_eval", "criteria"), own["criteria"], shared["criteria"])
    kept = {key: value for key, value in shared.items() if key not in replaced_keys}
    _add_missing(scenario, manifest, ("optional_eval",), own, kept)


def _add_missing(
    scenario: Document,
    manifest: Document,
    where: tuple[str, ...],
    own: dict[str, Any],
    shared: dict[str, Any],
) -> None:
    for key, value in shared.items():
        if key not in own:
            own[key] = deepcopy(value)
            scenario.origins[*where, key] = (manifest, (*where, key))


def warn_about_unused_judge_settings(manifest: Document, scenarios: list[Document]) -> None:
    is_written = isinstance(manifest.data, dict) and "optional_eval" in manifest.data
    if is_written and scenarios and not any(each.data.get("optional_eval") for each in scenarios):
        manifest.warning(
            ("optional_eval",), 'no scenario is judged, so this has no effect. Add "rubric" or "criteria".'
        )
