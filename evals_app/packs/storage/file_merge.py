"""The three-way merge of one file. None stands for a file that is not there."""

from harnesses_app.lib.decoding import decode_text
from harnesses_app.lib.encoding import encode_like
from harnesses_app.lib.line_merge import merge_lines


class Unmergeable(Exception):
    """Both sides changed the file, and no result would keep both changes."""


def merge_file(base: bytes | None, mine: bytes | None, theirs: bytes | None) -> bytes | None:
    if mine in (base, theirs):
        return theirs
    if theirs == base:
        return mine
    base_text, my_text, their_text = map(mergeable_text, (base, mine, theirs))
    # A checkout on Windows changes the line ends and nothing else.
    if my_text is not None and my_text in (base_text, their_text):
        return theirs
    if their_text is not None and their_text == base_text:
        return mine
    if base_text is None or my_text is None or their_text is None:
        raise Unmergeable
    merged = merge_lines(base_text, my_text, their_text)
    if merged.overlaps:
        raise Unmergeable
    if merged.text == their_text:
        return theirs
    return encode_like(theirs or b"", merged.text)


def mergeable_text(content: bytes | None) -> str | None:
    """None unless the file is surely text, since merging anything else would damage it."""
    if content is None:
        return None
    try:
        decoded = decode_text(content)
    except ValueError:
        return None
    return None if decoded.is_guess else decoded.text
