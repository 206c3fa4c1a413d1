"""Reading a pack's files from disk."""

from pathlib import Path

from evals_app.packs.limits import MIB
from evals_app.packs.problems import Problems
from harnesses_app.lib.decoding import decode_text

YAML_SUFFIXES = (".yaml", ".yml")
NOT_UTF8 = "the file is not UTF-8, so it was read as Windows-1252. Save it as UTF-8."


def read_bytes(path: Path, limit: int, problems: Problems) -> bytes | None:
    try:
        # A device or a pipe would block for ever.
        if not path.is_file():
            problems.error(path, None, "this is not a file, or is a link to a file that is gone. Replace it.")
            return None
        with path.open("rb") as file:
            raw = file.read(limit + 1) if path.stat().st_size > limit else file.read()
    except OSError as error:
        problems.error(path, None, f"the file cannot be read: {error.strerror}.")
        return None
    if len(raw) > limit:
        problems.error(path, None, f"the file is over the limit of {limit // MIB} MiB. Split it.")
        return None
    return raw


def read_text(path: Path, limit: int, problems: Problems) -> str | None:
    raw = read_bytes(path, limit, problems)
    if raw is None:
        return None
    try:
        decoded = decode_text(raw)
    except ValueError as error:
        problems.error(path, None, f"the file {error}. Save it as UTF-8 text.")
        return None
    if decoded.is_guess:
        problems.warning(path, None, NOT_UTF8)
    return decoded.text


def entries(folder: Path, problems: Problems) -> list[Path]:
    """List a folder in order of name, without hidden entries and those switched off with a leading `_`."""
    try:
        return sorted(
            (p for p in folder.iterdir() if not p.name.startswith(("_", "."))), key=lambda p: p.name
        )
    except OSError as error:
        problems.error(folder, None, f"the folder cannot be read: {error.strerror}.")
        return []


def yaml_files(folder: Path, problems: Problems) -> list[Path]:
    """List a folder's YAML files, and report any that a misspelt suffix would leave out."""
    found = entries(folder, problems)
    for path in found:
        looks_like_yaml = path.name.lower().removesuffix(".txt").endswith(YAML_SUFFIXES)
        if looks_like_yaml and path.suffix not in YAML_SUFFIXES:
            problems.error(
                path, None, "this file would not be read. End its name with .yaml, or start it with _."
            )
    return [path for suffix in YAML_SUFFIXES for path in found if path.suffix == suffix]
