"""The log's level and form, and keeping secrets out of it."""

import logging
import os
import re
import traceback
from logging.config import dictConfig
from textwrap import indent
from typing import Any
from urllib.parse import unquote

from django.conf import settings

from harnesses_app.core.outages import describe_outage, is_outage
from harnesses_app.lib.environment import variable
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.secrets import MASK, Masker
from harnesses_app.management.terminal import escape_controls

LEVELS = ("debug", "info", "warning", "error")
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
# A shorter value of such a variable is a switch or a placeholder.
_SHORTEST_KEY = 8
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:([^\s/]+)@")
_OWN_SECRET = re.compile(r"\b(?:tkr|whsec)_[\w+/=]{16,}|(?<=[?&]key=)[^\s&'\"]+")


def log_as_service(default_level: str = "info") -> None:
    """The level is for our own lines. Libraries stay at warnings, since below that they log addresses and bodies."""
    level = (variable("TACKROOM_LOG_LEVEL") or default_level).lower()
    if level not in LEVELS:
        raise UserError(f'TACKROOM_LOG_LEVEL is "{level}". Set it to one of: {", ".join(LEVELS)}.')
    # In the settings, because Celery has Django apply them again when a worker starts.
    config: dict[str, Any] = settings.LOGGING
    config["loggers"]["tackroom"]["level"] = level.upper()
    config["root"]["level"] = "ERROR" if level == "error" else "WARNING"
    dictConfig(config)


class Formatter(logging.Formatter):
    """One line for each record, so that text from a caller or a model cannot pass for another record."""

    def format(self, record: logging.LogRecord) -> str:
        said, frames = record.getMessage(), ""
        if error := record.exc_info and record.exc_info[1]:
            if is_outage(error):
                said += f": {describe_outage(error)}"
            else:
                frames = "\n" + indent(_frames(error), "  ").rstrip()
        line = _masked(said).replace("\n", "\\n") + _masked(frames)
        return escape_controls(f"{self.formatTime(record)} {record.levelname} {record.name}: {line}")


def _frames(error: BaseException) -> str:
    """An exception's own text may quote whatever was being handled, so it is left out unless the level is debug."""
    if logging.getLogger("tackroom").isEnabledFor(logging.DEBUG):
        return "".join(traceback.format_exception(error))
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return "".join(
        f"Traceback (most recent call last):\n{''.join(traceback.format_tb(each.__traceback__))}"
        f"{type(each).__name__}\n"
        for each in reversed(chain)
    )


def _masked(text: str) -> str:
    if not text:
        return text
    masker = Masker()
    for name, value in os.environ.items():
        secrets = [form for found in _URL_PASSWORD.findall(value) for form in (found, unquote(found))]
        secrets += [part.strip() for part in value.split(",")] if _SECRET_NAME.search(name) else []
        for secret in secrets:
            if len(secret) >= _SHORTEST_KEY:
                masker.add(secret)
    text = _URL_PASSWORD.sub(f"://{MASK}@", masker.text(text))
    return _OWN_SECRET.sub(MASK, text)
