"""What the operator's files name, and what an edited copy of the pack may therefore go on naming."""

from harnesses_app.lib.frozen import Frozen
from harnesses_app.lib.text import Json


class Outside(Frozen):
    """What a pack reads beyond its own files. Each name is a path from the pack's folder, or is absolute."""

    # The etag of each file's stored content.
    files: dict[str, str] = {}
    folders: list[str] = []
    # Names that leave the folder and come back into it, with the path that they reach.
    aliases: dict[str, str] = {}

    def __or__(self, newer: "Outside") -> "Outside":
        return Outside(
            files=self.files | newer.files,
            folders=sorted({*self.folders, *newer.folders}),
            aliases=self.aliases | newer.aliases,
        )


class AllowedCode(Frozen):
    """The code of a pack's checks and tools, as it was frozen from the operator's files."""

    # By `check_key`.
    checks: dict[str, Json] = {}
    # One scenario's tools share their files, so each such set is listed. A set is by `tool_key`.
    tool_sets: list[dict[str, Json]] = []
    texts: dict[str, str] = {}
    # The etag of each file in the pack's folder that the code runs or reads.
    files: dict[str, str] = {}
    # What `include` names.
    included: list[str] = []

    def covers(self, path: str) -> bool:
        """Whether a file is part of the code, or would become so."""
        return path in self.files or any(path.startswith(f"{folder}/") for folder in self.included)

    def __or__(self, newer: "AllowedCode") -> "AllowedCode":
        return AllowedCode(
            checks=self.checks | newer.checks,
            tool_sets=newer.tool_sets + [tools for tools in self.tool_sets if tools not in newer.tool_sets],
            texts=self.texts | newer.texts,
            files=self.files | newer.files,
            included=sorted({*self.included, *newer.included}),
        )


class Allowance(Frozen):
    code: AllowedCode = AllowedCode()
    outside: Outside = Outside()
    # Judges and embedding models. A `local/` one is downloaded to the server.
    models: list[str] = []
