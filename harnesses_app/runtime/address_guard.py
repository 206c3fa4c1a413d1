"""The one way out for an address that a model or an editor chose.

The name is resolved once, only public addresses are kept, and the connection goes to those very
addresses. Every redirect is checked again. Proxy variables are ignored, since a proxy would resolve
the name itself.
"""

import asyncio
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from harnesses_app.lib.environment import comma_list
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import quoted
from harnesses_app.runtime.certificates import default_roots
from harnesses_app.runtime.network import NetworkAccess

MAX_REDIRECTS = 10
FIRST_BYTE_S = 15
_REDIRECTS = (301, 302, 303, 307, 308)
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")


class Refused(UserError):
    pass


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[4][0]) for address in found))


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast and address not in _PROTOCOL_ASSIGNMENTS
    inner = address.ipv4_mapped or address.sixtofour
    inner = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else inner
    return is_public(inner) if inner else address.is_global and address in _GLOBAL_UNICAST


def _is_allowed_by_operator(host: str, address: IPv4Address | IPv6Address) -> bool:
    for entry in map(str.lower, comma_list("TACKROOM_FETCH_ALLOW")):
        with suppress(ValueError):
            if address in ip_network(entry, strict=False):
                return True
        if entry == host.rstrip("."):
            return True
    return False


def parse_url(written: str) -> URL:
    with suppress(ValueError):
        url = URL(written.strip())
        if url.scheme in ("http", "https") and url.raw_host and url.port:
            return url
    raise Refused(f"{quoted(written)} is not an http or https URL.", field="url")


async def checked_addresses(url: URL, rules: Sequence[NetworkAccess] = ()) -> list[str]:
    host = str(url.raw_host)
    try:
        if not all(rule.permits(str(url)) for rule in rules):
            raise Refused(f"network_access does not allow {quoted(str(url.with_user(None)))}.", field="url")
        try:
            found = [str(ip_address(host))]
        except ValueError:
            found = await resolve(host)
    except (OSError, UnicodeError):
        raise Refused(f"The name {quoted(host)} could not be resolved.", field="url") from None
    usable = [text for text in found if is_public(a := ip_address(text)) or _is_allowed_by_operator(host, a)]
    if not usable:
        raise Refused(
            f"{host} is not a public address. The operator can allow it with TACKROOM_FETCH_ALLOW.",
            field="url",
        )
    return usable


class _Pinned(AbstractResolver):
    def __init__(self, addresses: list[str]) -> None:
        self._addresses = addresses

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in self._addresses
        ]

    async def close(self) -> None:
        return None


@asynccontextmanager
async def guarded_request(
    method: str, address: str, rules: Sequence[NetworkAccess] = (), **options: Any
) -> AsyncIterator[aiohttp.ClientResponse]:
    """Only GET and HEAD follow redirects. Raises Refused, or aiohttp's own errors."""
    url = parse_url(address)
    timeout = aiohttp.ClientTimeout(sock_connect=FIRST_BYTE_S, sock_read=FIRST_BYTE_S)
    for _ in range(MAX_REDIRECTS + 1):
        resolver = _Pinned(await checked_addresses(url, rules))
        connector = aiohttp.TCPConnector(resolver=resolver, ssl=default_roots())
        async with (
            aiohttp.ClientSession(
                connector=connector, timeout=timeout, headers={"User-Agent": "tackroom"}
            ) as session,
            session.request(method, url, allow_redirects=False, **options) as response,
        ):
            location = response.headers.get("Location")
            if not (location and response.status in _REDIRECTS and method in ("GET", "HEAD")):
                yield response
                return
        try:
            url = parse_url(str(url.join(URL(location))))
        except ValueError:
            raise Refused("The server redirected to an address that is not valid.") from None
    raise Refused(f"The server redirected more than {MAX_REDIRECTS} times.")
