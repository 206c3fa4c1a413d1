"""Profiles: the task, checks and rubric that L2 and L3 give to one kind of agent."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from evals_app.packs.fields import Name, Section, Text, Words
from evals_app.packs.files import yaml_files
from evals_app.packs.limits import MAX_ASSERTIONS, MAX_NAME
from evals_app.packs.problems import Problems, shown
from evals_app.packs.scenarios.assertions import assertion_errors, read_assertions
from evals_app.packs.scenarios.code_checks import written_assertions, written_code_checks
from evals_app.packs.validation import validate
from evals_app.packs.yaml_text.reader import Document, Location, read_yaml
from harnesses_app.lib.names import is_printable
from harnesses_app.lib.text import Json

SHIPPED = Path(__file__).resolve().parent / "shipped"
# The validator's own advice about these keys is for scenarios, where they have other homes.
_HOMES = {
    **dict.fromkeys(("rubric", "min_score"), 'It belongs under "capability": check the indentation.'),
    **dict.fromkeys(("topic", "expected_output"), 'It belongs under "smoke": check the indentation.'),
    **dict.fromkeys(("optional_eval", "rubric_file"), 'Write the rubric itself under "capability".'),
    **dict.fromkeys(
        ("fixtures", "inputs", "mcp_providers", "workspace", "tools", "turns", "tags"),
        "Only a pack's scenario can have it.",
    ),
}
# The first that fits: a profile, the words that choose it in an id, and those that do in a role.
_RULES = (
    ("vision", "vision vlm visual", "vision vlm visual"),
    ("detection", "detect yolo bounding", "detect yolo bounding"),
    ("coding", "coder devstral", "code"),
    ("research", "", "research"),
    ("write", "", "writer writing"),
    ("reason", "reason", "engineer architect"),
    ("domain", "garden agri logistics healthcare hc_ lg_", ""),
)


class SmokeFields(Section):
    """Each replaces the same field of the profile's task."""

    other_keys = "error"

    topic: Words | None = Field(None, description="Fills {topic}, also in the agent's prompt.")
    description: Words | None = Field(None, description="The task.")
    expected_output: Text | None = Field(None, description="Shown to the agent and the judge.")


class Smoke(SmokeFields):
    """The task of L2 and L3."""

    description: Words = Field(description="The task.")


class Capability(Section):
    """How L3 scores the answer."""

    other_keys = "error"

    rubric: Text = ""
    min_score: float = Field(0.5, ge=0, le=1, allow_inf_nan=False, description="A lower score fails.")


class ProfileFile(Section):
    id: Name | None = Field(None, description="Defaults to the file's name.")
    description: Text | None = Field(None, description="For whoever reads the file.")
    smoke: Smoke | None = None
    assertions: list[Any] = Field([], max_length=MAX_ASSERTIONS, description="All must pass.")
    capability: Capability | None = None


@dataclass(frozen=True)
class Profile:
    id: str
    path: Path
    smoke: Smoke
    assertions: list[Json]
    capability: Capability


def read_profiles(folders: Sequence[Path], problems: Problems) -> dict[str, Profile]:
    """The shipped profiles and those in `folders`, which replace shipped ones with the same id."""
    return _read_folders([SHIPPED], problems) | _read_folders(folders, problems)


def fitting_profile(agent_id: str, role: str, kind: str = "") -> str:
    agent_id, role = agent_id.lower(), role.lower()
    also = {"detection": kind == "object_detection", "research": "analyst" in role and "engineer" not in role}
    for profile, in_id, in_role in _RULES:
        is_named = any(word in agent_id for word in in_id.split())
        if is_named or any(word in role for word in in_role.split()) or also.get(profile):
            return profile
    return "general"


def warn_about_placeholders(document: Document, where: Location, smoke: SmokeFields) -> None:
    for key in ("description", "expected_output"):
        for name in re.findall(r"\{([A-Za-z_]\w*)\}", getattr(smoke, key) or ""):
            if name != "topic":
                document.warning(
                    (*where, key), f"{{{name}}} is sent as it is. Only {{topic}} is filled here."
                )


def _read_folders(folders: Sequence[Path], problems: Problems) -> dict[str, Profile]:
    found: dict[str, Profile] = {}
    for path in (path for folder in folders for path in yaml_files(folder, problems)):
        document = read_yaml(path, problems)
        profile = document and _read_profile(document)
        if document and profile and (other := found.setdefault(profile.id, profile)) is not profile:
            document.error(("id",), f'the id "{profile.id}" is also used by {shown(other.path)}. Rename one.')
    return found


def _read_profile(document: Document) -> Profile | None:
    data = document.data if isinstance(document.data, dict) else {}
    for key in data.keys() & _HOMES.keys():
        document.error((key,), f'"{key}" has no effect here. {_HOMES[key]}')
    placed = {key: value for key, value in data.items() if key not in _HOMES} if data else document.data
    has_checks = bool(data.get("assertions"))
    written = validate(ProfileFile, document, (), placed, name="a profile", no_other_keys=not has_checks)
    assertions = read_assertions(document, ("assertions",), data.get("assertions"))
    for fault in (fault for fields in assertions for fault in assertion_errors(fields)):
        document.error(("assertions",), f"{fault} A profile has no inputs to fill it.")
    for where, _ in written_code_checks(data):
        document.error(where, "a profile cannot run code. Move this check to a pack.")
    for where, _ in written_assertions(data, ("state_match",)):
        document.error(where, "a profile has no state. Move this check to a pack.")
    if written is None:
        return None
    if written.smoke is None:
        document.error((), 'a profile needs "smoke", with the task as its "description". Add it.')
        return None
    name = written.id or document.path.stem.strip()
    if len(name) > MAX_NAME or not is_printable(name):
        document.error((), 'the file\'s name cannot serve as an id. Add "id".')
    profile = Profile(name, document.path, written.smoke, assertions, written.capability or Capability())
    _warn_about_doubts(document, profile, has_checks=has_checks)
    return profile


def _warn_about_doubts(document: Document, profile: Profile, *, has_checks: bool) -> None:
    smoke = profile.smoke
    warn_about_placeholders(document, ("smoke",), smoke)
    if smoke.topic and "{topic}" not in f"{smoke.description}{smoke.expected_output}":
        message = 'the task has no {topic}, so "topic" reaches only an agent whose own prompt has it.'
        document.warning(("smoke", "topic"), message)
    if not has_checks:
        document.warning((), "the profile has no assertions, so any answer passes L2. Add some.")
    if not profile.capability.rubric:
        message = 'there is no rubric, so L3 scores general quality. Add "rubric" under "capability".'
        document.warning(("capability",), message)
    if not profile.capability.min_score:
        document.warning(("capability", "min_score"), "no score can fail L3. Set it above 0.")
