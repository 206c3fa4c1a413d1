"""Sockets with TCP keepalive.

An unstreamed call can be silent for minutes, and a NAT or load balancer drops a connection that looks idle.
"""

import socket
from contextlib import suppress

from aiohttp import AddrInfoType

PROBE_AFTER_S = 60
PROBES = 5
# Each system has only some of these. macOS calls the idle time TCP_KEEPALIVE.
_TCP_OPTIONS = {
    "TCP_KEEPIDLE": PROBE_AFTER_S,
    "TCP_KEEPALIVE": PROBE_AFTER_S,
    "TCP_KEEPINTVL": PROBE_AFTER_S,
    "TCP_KEEPCNT": PROBES,
}


def keepalive_socket(address: AddrInfoType) -> socket.socket:
    family, kind, protocol, _, _ = address
    created = socket.socket(family, kind, protocol)
    created.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _TCP_OPTIONS.items():
        with suppress(AttributeError, OSError):
            created.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return created
