"""What the routes that take a file share. It comes as the whole body, or as a form's field."""

from typing import IO, Any

from rest_framework.parsers import BaseParser

# For the OpenAPI document.
BINARY = {"type": "string", "format": "binary"}
FILE_FORM = {"multipart/form-data": {"type": "object", "properties": {"file": BINARY}}}


class RawParser(BaseParser):
    media_type = "*/*"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        return stream.read()
