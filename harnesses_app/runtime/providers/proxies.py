"""Choosing the proxy for an address, from the usual variables or the system's settings."""

import re
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import getproxies, proxy_bypass

from yarl import URL


def proxy_for(url: URL) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    if any(_exempts(entry, url) for entry in re.split(r"[,\s]+", proxies.get("no", ""))):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def proxy_address(proxy: str) -> str:
    """The proxy's host and port, without the password that its URL may hold."""
    without_scheme = proxy.partition("://")[2]
    return without_scheme.rpartition("@")[2].rstrip("/")


def _exempts(entry: str, url: URL) -> bool:
    """Whether an entry of NO_PROXY covers the URL, in one of the forms that `proxy_bypass` does not read."""
    host = url.host or ""
    entry = entry.lower().removesuffix(f"]:{url.port}").strip("[]")
    if entry == "*":
        return True
    if entry.startswith("*."):
        return host.endswith(entry[1:])
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    return False
