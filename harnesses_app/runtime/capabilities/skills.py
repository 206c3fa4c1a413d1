import re
import shlex
from contextlib import suppress
from html import escape
from typing import Annotated

import yaml
from pydantic import BaseModel, ConfigDict, Field

from harnesses_app.lib.decoding import decode_text
from harnesses_app.lib.errors import UserError, suggest
from harnesses_app.lib.ids import SLUG
from harnesses_app.lib.text import Json, clip
from harnesses_app.lib.validation import parse
from harnesses_app.runtime.capabilities.base import Capability
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.conversation import SKILL_TOOL
from harnesses_app.runtime.tools import Arguments, Tool, ToolError, tool
from harnesses_app.runtime.workspace import MOUNT, Entry, Workspace

HOME = "/.agents/skills"
MAX_BODY_BYTES = 100 * 1024
MAX_LISTED = 15
_FILE = re.compile(re.escape(HOME) + r"/([^/]+)/SKILL\.md")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.{0,8192}?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_PLACEHOLDER = re.compile(
    r"\$ARGUMENTS\[(\d{1,4})\]|\$(\d)(?![\d.,]\d|\d)|\$ARGUMENTS|\$\{(SESSION_ID|SKILL_DIR)\}"
)


class Metadata(BaseModel):
    version: str = "1.0"


class Skill(BaseModel):
    model_config = ConfigDict(defer_build=True, alias_generator=lambda name: name.replace("_", "-"))

    name: Annotated[str, Field(pattern=f"^{SLUG}$", max_length=64)]
    description: Annotated[str, Field(min_length=1, max_length=1024)]
    license: Annotated[str, Field(max_length=500)] = ""
    compatibility: Annotated[str, Field(max_length=500)] = ""
    metadata: Metadata = Metadata()
    user_invocable: bool = True
    disable_model_invocation: bool = False
    body: str


def _files(workspace: Workspace) -> dict[str, Entry]:
    """By directory name."""
    return {
        found[1]: entry
        for path, entry in sorted(workspace.entries.items())
        if (found := _FILE.fullmatch(path))
    }


def _read(entry: Entry) -> Skill:
    try:
        text = decode_text(entry.content).text
        if not (front := _FRONT_MATTER.match(text)):
            raise ValueError("does not start with front matter between --- lines")
        # The base loader keeps every scalar as text, and builds no objects.
        fields = yaml.load(front[1], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        advice = 'Put a value that holds ": " in quotes.'
        raise ToolError(f"SKILL.md has front matter that is not valid YAML. {advice}") from None
    except ValueError as error:
        raise ToolError(f"SKILL.md {error}.") from None
    body = text[front.end() :].strip()
    if len(body.encode()) > MAX_BODY_BYTES:
        raise ToolError("SKILL.md is over the limit of 100 KiB.")
    return parse(Skill, fields | {"body": body} if isinstance(fields, dict) else fields)


class ListSkills(Arguments):
    """List the skills in the workspace."""


def list_skills(given: ListSkills, context: Context) -> Json:
    skills: list[Json] = []
    for directory, entry in _files(context.workspace).items():
        skills.append({"name": directory, "path": entry.mounted})
        try:
            skill = _read(entry)
        except UserError as error:
            skills[-1]["error"] = str(error)
        else:
            skills[-1] |= skill.model_dump(
                include={"description", "user_invocable", "disable_model_invocation"}
            )
            skills[-1]["version"] = skill.metadata.version
    return {"skills": skills, "count": len(skills), "skills_path": MOUNT + HOME}


class ActivateSkill(Arguments):
    """Load a skill's instructions."""

    name: str
    arguments: str = ""


def activate_skill(given: ActivateSkill, context: Context) -> Json:
    files = _files(context.workspace)
    if given.name not in files:
        raise ToolError(f'There is no skill named "{clip(given.name, 80)}". {suggest(given.name, files)}')
    skill = _read(files[given.name])
    known = {"SESSION_ID": context.session.id, "SKILL_DIR": f"{MOUNT}{HOME}/{given.name}"}
    body = _filled(skill.body, given.arguments, known)
    instructions = f'<skill name="{escape(skill.name)}">\n{body}\n</skill>'
    return {"skill": given.name, "description": skill.description, "instructions": instructions}


def _filled(body: str, arguments: str, known: dict[str, str]) -> str:
    words = arguments.split()
    with suppress(ValueError):
        words = shlex.split(arguments)
    places = [match for match in _PLACEHOLDER.finditer(body) if not match[3]]
    if len(places) * len(arguments) > MAX_BODY_BYTES:
        raise ToolError("The arguments are too long for this skill.")

    def value(match: re.Match[str]) -> str:
        if match[3]:
            return known[match[3]]
        if (index := match[1] or match[2]) is None:
            return arguments
        # With no such argument, `$5` is more likely a price.
        return words[int(index)] if int(index) < len(words) else "" if match[1] else match[0]

    filled = _PLACEHOLDER.sub(value, body)
    return f"{filled}\n\nARGUMENTS: {arguments}" if arguments and not places else filled


class Skills(Capability):
    """Finds skills at /.agents/skills/NAME/SKILL.md. A skill's text loads only when it is activated, and is never run."""

    name = "Skills"
    category = "Skills"
    needs = ("session_file_system",)
    guidance = f"Skills are instructions for particular jobs. When one fits the task, call {SKILL_TOOL} and follow it."

    def tools(self) -> list[Tool]:
        return [tool("list_skills", ListSkills, list_skills), tool(SKILL_TOOL, ActivateSkill, activate_skill)]

    def prompt_block(self, workspace: Workspace) -> str:
        lines = []
        for directory, entry in _files(workspace).items():
            with suppress(UserError):
                if not (skill := _read(entry)).disable_model_invocation:
                    lines.append(f"- {directory}: {clip(' '.join(skill.description.split()), 76)}")
            if len(lines) > MAX_LISTED:
                lines[-1] = "- … list_skills shows the rest."
                break
        return self.block("\n".join([self.guidance, *lines]))
