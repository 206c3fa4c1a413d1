"""Choosing the root certificates that an HTTPS connection trusts.

Each function returns a value for aiohttp's `ssl` argument, where True stands for OpenSSL's own roots.
"""

import ssl
from functools import cache
from pathlib import Path
from typing import Literal

from harnesses_app.lib.environment import variable

Roots = ssl.SSLContext | Literal[True]


def provider_roots() -> Roots:
    """The roots for an address that the operator configured, which may have a private authority."""
    bundle = variable("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
    if bundle and bundle != variable("SSL_CERT_FILE"):
        return _bundle_context(bundle)
    return default_roots()


def default_roots() -> Roots:
    """OpenSSL's roots, or the operating system's if OpenSSL has none, as in python.org's macOS build."""
    if variable("SSL_CERT_FILE", "SSL_CERT_DIR") or _openssl_has_roots():
        return True
    return _system_context()


@cache
def _openssl_has_roots() -> bool:
    paths = ssl.get_default_verify_paths()
    if paths.cafile:
        return True
    return bool(paths.capath and any(Path(paths.capath).iterdir()))


@cache
def _system_context() -> ssl.SSLContext:
    # It is only the fallback, because on Linux it reads every root again for each connection.
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@cache
def _bundle_context(bundle: str) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=bundle)
