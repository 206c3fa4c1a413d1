"""Checking TACKROOM_REDIS_URL."""

from urllib.parse import parse_qsl, urlencode

from harnesses_app.lib.errors import UserError

_CERTIFICATE_RULES = ("required", "optional", "none", "CERT_REQUIRED", "CERT_OPTIONAL", "CERT_NONE")


def checked_redis_url(url: str | None) -> str | None:
    """The URL, with TLS's checks turned on unless it says otherwise. By itself, Celery accepts any certificate."""
    if not url or url.startswith("redis://"):
        return url
    if not url.startswith("rediss://"):
        raise UserError("TACKROOM_REDIS_URL must look like redis://:password@host:6379/0.")
    address, _, query = url.partition("?")
    options = dict(parse_qsl(query))
    rule = options.setdefault("ssl_cert_reqs", "required")
    if rule not in _CERTIFICATE_RULES:
        raise UserError(f'ssl_cert_reqs in TACKROOM_REDIS_URL is "{rule}". Set it to required or none.')
    options.setdefault("ssl_check_hostname", "false" if rule in ("none", "CERT_NONE") else "true")
    return f"{address}?{urlencode(options)}"
