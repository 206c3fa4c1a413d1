"""`network_access`: which addresses a layer lets its agent fetch."""

import posixpath
from typing import Annotated
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, ConfigDict, Field

from harnesses_app.lib.frozen import Frozen

_PORTS = {"http": 80, "https": 443}


def _host(name: str) -> str:
    return name.rstrip(".").encode("idna").decode().lower()


def _parts(url: str) -> tuple[str, str, int | None, str]:
    parts = urlsplit(url)
    path = posixpath.normpath("/" + unquote(parts.path).lstrip("/"))
    path += "/" if parts.path.endswith("/") and path != "/" else ""
    return parts.scheme, _host(parts.hostname or ""), parts.port or _PORTS.get(parts.scheme), path


def _checked(pattern: str) -> str:
    pattern = pattern.strip()
    try:
        scheme, host, _, _ = _parts(pattern if "://" in pattern else "http://" + pattern.removeprefix("*."))
    except ValueError:
        scheme = host = ""
    is_bare_host = host and pattern.removeprefix("*.").strip("[]").rstrip(".").lower().count(
        ":"
    ) == host.count(":")
    is_sound = "://" in pattern or (is_bare_host and "/" not in pattern)
    if pattern != "*" and not (is_sound and scheme in _PORTS and host and not set(host) & set("* ")):
        raise ValueError("must be a host, *.host, or the start of an http or https URL")
    return pattern


Patterns = Annotated[
    list[Annotated[str, Field(max_length=2048), AfterValidator(_checked)]], Field(max_length=500)
]


class NetworkAccess(Frozen):
    """`blocked` wins, and an empty `allowed` restricts nothing."""

    model_config = ConfigDict(extra="forbid")

    allowed: Patterns = []
    blocked: Patterns = []

    def permits(self, url: str) -> bool:
        if any(_matches(pattern, url) for pattern in self.blocked):
            return False
        return not self.allowed or any(_matches(pattern, url) for pattern in self.allowed)


def _matches(pattern: str, url: str) -> bool:
    *origin, path = _parts(url)
    if "://" in pattern:
        *wanted_origin, wanted_path = _parts(pattern)
        return origin == wanted_origin and path.startswith(wanted_path)
    host, wanted = str(origin[1]), _host(pattern.removeprefix("*.").strip("[]"))
    return pattern == "*" or host == wanted or (pattern.startswith("*.") and host.endswith("." + wanted))
