"""A scenario that Tackroom writes from a chat, a trace, a trial or a table, with the files that it names."""

import base64
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from evals_app.packs.placeholders import PLACEHOLDER
from evals_app.packs.scenarios.images import stored_image
from harnesses_app.lib.text import Json, map_strings
from harnesses_app.lib.yaml_dumping import to_yaml
from harnesses_app.runtime.layers import InitialFile

SCENARIOS, TABLES = "scenarios", "tables"
# The input that stands for "{" where recorded text would be taken for a placeholder.
BRACE = "open_brace"
# A path with ordinary names, in a folder of the pack, that the loader would not take for a scenario.
_PLAIN_PATH = re.compile(r"(?!scenarios/[^/]*$)(\w[\w .-]{0,80}/){1,8}\w[\w .-]{0,80}\.(?!ya?ml$)\w{1,8}")


@dataclass
class NewScenario:
    fields: Json
    # What was left out or guessed. Each starts in lower case.
    notes: list[str] = field(default_factory=list)
    # The comment above each key, and under "" the one above the file.
    comments: Mapping[str, str] = field(default_factory=dict)

    @property
    def text(self) -> str:
        text = f"# {self.comments['']}\n" if "" in self.comments else ""
        for key, value in self.fields.items():
            if key in self.comments and value:
                text += f"\n# {self.comments[key]}\n"
            if value or value is False:
                text += as_yaml({key: value})
        return text.lstrip("\n")


class NewFiles:
    """The files that a new scenario brings to a pack. None of the pack's own is ever replaced."""

    def __init__(self, existing: Mapping[str, bytes]) -> None:
        self._existing = existing
        self.added: dict[str, bytes] = {}

    def add(self, wished: str, content: bytes) -> str:
        """Keep a file at or near the wished path. Both that path and the result start at the scenarios' folder."""
        path = posixpath.normpath(posixpath.join(SCENARIOS, wished))
        if not (self._holds(path, content) or _PLAIN_PATH.fullmatch(path)):
            name = re.sub(r"[^\w.-]+", "_", posixpath.basename(path))[-80:].lstrip("._")
            path = f"fixtures/{name or 'file'}"
        stem, suffix = posixpath.splitext(path)
        taken = {name.casefold() for name in (*self._existing, *self.added)}
        for number in count(2):
            if path.casefold() not in taken:
                self.added[path] = content
                break
            if self._holds(path, content):
                break
            path = f"{stem}_{number}{suffix}"
        return posixpath.relpath(path, SCENARIOS)

    def add_workspace_file(self, file: InitialFile) -> str:
        content = base64.b64decode(file.content) if file.encoding == "base64" else file.content.encode()
        return self.add(f"../fixtures/{file.path.lstrip('/')}", content)

    def _holds(self, path: str, content: bytes) -> bool:
        held = self.added.get(path, self._existing.get(path))
        # A run stores a fixture's text trimmed, and with line feeds only.
        return held is not None and content in (held, held.replace(b"\r\n", b"\n").strip())

    def add_image(self, url: str, wished: str = "") -> str | None:
        """As `add`. None if the URL does not itself hold an image that a scenario can have."""
        image = stored_image(url)
        if image is None:
            return None
        media_type, content = image
        return self.add(wished or f"../fixtures/image.{media_type.removeprefix('image/')}", content)


class Literals:
    """Writes recorded text so that none of it is taken for a placeholder."""

    def __init__(self) -> None:
        # What the scenario's `inputs` need for that.
        self.inputs: Json = {}

    def __call__(self, value: Any) -> Any:
        return map_strings(value, lambda text: PLACEHOLDER.sub(self._escaped, text))

    def _escaped(self, match: re.Match[str]) -> str:
        # Braces around a quotation mark, as in JSON, are never a placeholder and can stay as they are.
        if '"' in match[1]:
            return match[0]
        self.inputs[BRACE] = "{"
        return f"{{{BRACE}}}{match[1]}}}"


def as_yaml(fields: Json) -> str:
    return to_yaml(fields, width=110)
