"""Which bytes a tool may show to a model as an image."""

MAX_IMAGE_BYTES = 4 * 2**20
_SIGNATURES = {b"\x89PNG\r\n": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}


def image_type(content: bytes) -> str | None:
    """The media type of an image in one of the four formats that providers take, or None."""
    if content.startswith(b"RIFF") and content[8:12] == b"WEBP":
        return "image/webp"
    for signature, media_type in _SIGNATURES.items():
        if content.startswith(signature):
            return media_type
    return None
