"""Fixtures that are images. A pack stores each once, as a `data:` URL among its texts."""

import base64
from pathlib import Path

from evals_app.packs.files import read_bytes
from evals_app.packs.limits import MIB
from evals_app.packs.pack import IMAGE_KEY_PREFIX, digest_of
from evals_app.packs.scenarios.attachments import Attachments
from evals_app.packs.yaml_text.reader import Document, Location
from harnesses_app.lib.text import quoted
from harnesses_app.runtime.images import MAX_IMAGE_BYTES, image_type
from harnesses_app.runtime.messages import Image

_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif")


def is_image_name(written: str) -> bool:
    return Path(written).suffix.lower() in _SUFFIXES


def read_image(
    document: Document, where: Location, written: str, attachments: Attachments, texts: dict[str, str]
) -> str | None:
    """Add the image to `texts` and return its key, or report why it cannot be sent."""
    path = attachments.locate(document, where, written)
    if path is None or not attachments.count(document, where, path):
        return None
    if path in attachments.image_keys:
        return attachments.image_keys[path]
    if path.stat().st_size > MAX_IMAGE_BYTES:
        limit = f"{MAX_IMAGE_BYTES // MIB} MiB"
        document.error(where, f"the image {quoted(written)} is over the limit of {limit}. Scale it down.")
        return None
    content = read_bytes(path, MAX_IMAGE_BYTES, document.problems)
    if content is None:
        return None
    # Providers refuse an image whose type is not what its bytes say, whatever its name is.
    media_type = image_type(content)
    if media_type is None:
        document.error(where, f"{quoted(written)} is not a PNG, JPEG, WebP or GIF image. Save it as one.")
        return None
    url = Image.inline(media_type, base64.b64encode(content).decode()).url
    key = IMAGE_KEY_PREFIX + digest_of(url)
    texts[key], attachments.image_keys[path] = url, key
    return key


def stored_image(text: str) -> tuple[str, bytes] | None:
    """The media type and bytes of an image among a pack's texts. None if a received pack has anything else there."""
    try:
        content = base64.b64decode(text.partition(";base64,")[2], validate=True)
    except ValueError:
        return None
    media_type = image_type(content)
    if media_type and text.startswith(f"data:{media_type};base64,") and len(content) <= MAX_IMAGE_BYTES:
        return media_type, content
    return None
