"""Putting the deltas of a streamed Chat Completions reply together into one message."""

from harnesses_app.lib.text import Json, parse_reply_json

# These come whole, and some servers repeat them in every delta.
_WHOLE_FIELDS = ("id", "name", "role", "type", "format")


class StreamedMessage:
    def __init__(self) -> None:
        self._fields: Json = {}
        self._calls: list[Json] = []
        self._reasoning_details: list[Json] = []

    @property
    def content(self) -> str:
        content: str = self._fields.get("content", "")
        return content

    def add(self, delta: Json) -> None:
        for piece in delta.pop("tool_calls", None) or ():
            _add_piece(self._call_for(piece), piece)
        for piece in delta.pop("reasoning_details", None) or ():
            _add_piece(self._reasoning_detail_for(piece), piece)
        _add_piece(self._fields, delta)

    def whole(self) -> Json:
        return self._fields | {"tool_calls": self._calls, "reasoning_details": self._reasoning_details}

    def _call_for(self, piece: Json) -> Json:
        """Find the call that a piece belongs to, or start one.

        The index alone does not say, since Gemini leaves it out or gives 0 to every call.
        """
        index, call_id = piece.get("index"), piece.get("id")
        at_index = [call for call in self._calls if index is None or call.get("index") == index]
        with_id = [call for call in at_index if call_id and call.get("id") == call_id]
        candidates = with_id or at_index
        if candidates and not _starts_another_call(piece, candidates[-1]):
            return candidates[-1]
        self._calls.append({})
        return self._calls[-1]

    def _reasoning_detail_for(self, piece: Json) -> Json:
        """Find the block that a piece of OpenRouter's reasoning belongs to, or start one.

        A signature covers a block's whole text, so the provider refuses the pieces if they go back apart.
        """
        place = (piece.get("type"), piece.get("index"))
        blocks = [
            block for block in self._reasoning_details if (block.get("type"), block.get("index")) == place
        ]
        if blocks and not _starts_another_block(piece, blocks[-1]):
            return blocks[-1]
        self._reasoning_details.append({})
        return self._reasoning_details[-1]


def _starts_another_call(piece: Json, call: Json) -> bool:
    new, known = piece.get("function") or {}, call.get("function") or {}
    if not new.get("name"):
        # Some servers give a new id to each piece of one call's arguments.
        return _has_another_id(piece, call) and not new.get("arguments")
    if _has_another_id(piece, call):
        return True
    if known.get("name") and known["name"] != new["name"]:
        return True
    return _is_whole_object(new.get("arguments")) and _is_whole_object(known.get("arguments"))


def _starts_another_block(piece: Json, block: Json) -> bool:
    # Encrypted data comes whole, and a signature ends its block's text.
    is_more_data = piece.get("data") and block.get("data")
    is_text_after_signature = piece.get("text") and block.get("signature")
    return bool(is_more_data or is_text_after_signature) or _has_another_id(piece, block)


def _has_another_id(piece: Json, whole: Json) -> bool:
    return bool(piece.get("id") and whole.get("id")) and piece["id"] != whole["id"]


def _is_whole_object(arguments: object) -> bool:
    if not isinstance(arguments, str):
        return isinstance(arguments, dict)
    try:
        return isinstance(parse_reply_json(arguments), dict)
    except ValueError:
        return False


def _add_piece(whole: Json, piece: Json) -> None:
    for key, value in piece.items():
        if isinstance(value, dict):
            _add_piece(whole.setdefault(key, {}), value)
        elif isinstance(value, str | list) and key in whole and key not in _WHOLE_FIELDS:
            whole[key] += value
        elif value is not None and not whole.get(key):
            whole[key] = value
