"""Reading a conversation that was copied as text, with "User:" and "Assistant:" before the messages."""

import re

from harnesses_app.lib.text import counted, quoted
from harnesses_app.runtime.messages import Message, Role

_SPEAKERS: dict[str, Role] = {
    **dict.fromkeys(("user", "human", "customer", "client", "you", "me"), "user"),
    **dict.fromkeys(("assistant", "agent", "ai", "bot", "chatbot", "chatgpt", "claude"), "agent"),
    "system": "system",
}
# A name and a colon, with any Markdown around them and a time before or after the name.
_TIME = r"(?:[\[(][\d :./,-]{4,30}(?:[AP]M)?[\])] ?)?"
_SPEAKER = re.compile(
    rf"[ \t#*_]{{0,8}}{_TIME}\**(?P<name>[^\W\d_]{{1,20}})(?: said)?[*_ ]{{0,3}}{_TIME}[:\uff1a](?:[*_]{{1,2}}(?=\s|$))?",
    re.IGNORECASE,
)
_FENCE = re.compile(r"\s*(```|~~~)")


def read_plain_chat(text: str, notes: list[str]) -> list[Message]:
    """The messages, or none if no line names a speaker. What is left out or doubtful is added to `notes`."""
    lines = text.split("\n")
    spoken: list[tuple[Role, list[str]]] = []
    # Each side keeps its first name, so that "Customer: Ann" can be a line of a message from "User".
    names: dict[Role, str] = {}
    # The first line on which each other name stands before a colon.
    other_names: dict[str, int] = {}
    skipped = 0
    for number, (line, is_code) in enumerate(zip(lines, _in_code_blocks(lines), strict=True), 1):
        match = None if is_code else _SPEAKER.match(line)
        name = match["name"].lower() if match else ""
        role = _SPEAKERS.get(name)
        is_late_system = role == "system" and bool(spoken)
        if match and role and not is_late_system and names.setdefault(role, name) == name:
            spoken.append((role, [line[match.end() :]]))
        elif spoken:
            spoken[-1][1].append(line)
            # With no reply in sight, an unknown name may well be the agent's.
            if match and (role or "agent" not in names):
                other_names.setdefault(match["name"], number)
        elif line.strip():
            skipped += 1
    if spoken and skipped:
        notes.append(f"left out {counted(skipped, 'line')} before the first message.")
    for name, number in list(other_names.items())[:3]:
        notes.append(
            f"{quoted(f'{name}:')} on line {number} was read as part of the message above it. "
            'If it starts a message, write "User:" or "Assistant:" there.'
        )
    return [Message(role, "\n".join(said).strip()) for role, said in spoken]


def _in_code_blocks(lines: list[str]) -> list[bool]:
    """For each line, whether it is between two fences. A fence that is never closed hides nothing."""
    fences = [index for index, line in enumerate(lines) if _FENCE.match(_after_speaker(line))]
    is_code = [False] * len(lines)
    for start, end in zip(fences[::2], fences[1::2], strict=False):
        is_code[start + 1 : end] = [True] * (end - start - 1)
    return is_code


def _after_speaker(line: str) -> str:
    match = _SPEAKER.match(line)
    return line[match.end() :] if match else line
