"""Reading request bodies."""

from typing import IO, Any

from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.request import Request

from harnesses_app.lib.decoding import decode_text
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import MAX_JSON_VALUES, has_too_many_values, is_deeper_than, parse_finite_json

MAX_JSON_DEPTH = 64


class JsonParser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        try:
            text = decode_text(stream.read()).text
            if has_too_many_values(text):
                raise UserError(
                    f"The body is over the limit of {MAX_JSON_VALUES:,} values. Send less at a time."
                )
            value = parse_finite_json(text)
        except ValueError as error:
            raise UserError(f"The body is not valid JSON: {error}.") from None
        if is_deeper_than(value, MAX_JSON_DEPTH):
            raise UserError(f"The body nests deeper than the limit of {MAX_JSON_DEPTH} levels.")
        return value


class AnyAccept(DefaultContentNegotiation):
    """Each route has one format, whatever a client says that it accepts."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type
