"""The form in which a pack's texts hold a check's files, and writing those files out again."""

import base64
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class SourceFile(NamedTuple):
    # Relative to the folder that the code runs in.
    path: str
    # In the pack's texts, where a file that is not text is in base64.
    key: str
    is_binary: bool


def listing_of(files: list[SourceFile]) -> str:
    return json.dumps(sorted(files))


def file_keys(source: str, texts: Mapping[str, str]) -> list[str]:
    return [SourceFile(*row).key for row in json.loads(texts[source])]


def write_files(source: str, texts: Mapping[str, str], folder: Path) -> None:
    """Write out the files that the text with the key `source` lists."""
    for row in json.loads(texts[source]):
        file = SourceFile(*row)
        text = texts[file.key]
        path = folder / file.path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(base64.b64decode(text) if file.is_binary else text.encode())
        # Any of them may be a command's program. Modes are not stored, since checkouts differ in them.
        path.chmod(0o700)
