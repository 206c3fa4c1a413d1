"""The address that a login attempt is counted against."""

import logging
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from django.http import HttpRequest

from harnesses_app.lib.environment import variable

logger = logging.getLogger(__name__)

# One subscriber usually has a whole network of this size, and can take any address in it.
IPV6_PREFIX = 64
_UNTRUSTED_PROXY = (
    "A login from %s has an X-Forwarded-For header, which was ignored. If that is your proxy's address, "
    "add it to FORWARDED_ALLOW_IPS. Until then, all its callers share one limit on failed logins."
)


def login_address(request: HttpRequest) -> str:
    """uvicorn has already put the caller's address in REMOTE_ADDR, if a trusted proxy forwarded it."""
    forwarded = [_parse(entry) for entry in request.headers.get("X-Forwarded-For", "").split(",")]
    has_header = "X-Forwarded-For" in request.headers
    address = _parse(request.META.get("REMOTE_ADDR", ""))
    if has_header and variable("FORWARDED_ALLOW_IPS") == "*":
        # uvicorn then takes the first entry, which the caller can write. The proxy wrote the last.
        address = forwarded[-1]
    elif has_header and address not in forwarded:
        logger.warning(_UNTRUSTED_PROXY, address)
    if isinstance(address, IPv6Address):
        return str(IPv6Network((int(address), IPV6_PREFIX), strict=False))
    return str(address or "unknown")


def _parse(written: str) -> IPv4Address | IPv6Address | None:
    """Read an address, which some proxies write with a port: `192.0.2.1:80` or `[2001:db8::1]:80`."""
    host = written.strip()
    if host.startswith("["):
        host = host[1:].partition("]")[0]
    elif host.count(":") == 1:
        host = host.partition(":")[0]
    try:
        address = ip_address(host)
    except ValueError:
        return None
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address
