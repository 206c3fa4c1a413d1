"""Asking a model for a reply in a set form, with one more chance if the first reply cannot be read."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from harnesses_app.runtime.json_replies import Unreadable
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.providers.base import UNFINISHED, CallLog, ModelRequest, Stop
from harnesses_app.runtime.providers.client import ModelClient

Read = TypeVar("Read")


class UnusableReply(Exception):
    """The reply was cut off or refused, as `stop` says, or else it was unreadable twice."""

    def __init__(self, stop: Stop, detail: str, text: str) -> None:
        super().__init__(detail)
        self.stop = stop
        # The limit that cut it off, the words of the refusal, or what was wrong with it.
        self.detail = detail
        self.text = text


async def ask_for_usable_reply(
    model: ModelClient,
    request: ModelRequest,
    log: CallLog,
    *,
    read: Callable[[str], Read],
    correction: Callable[[Unreadable], str],
) -> Read:
    """What `read` makes of the reply. Raises UnusableReply or ProviderError.

    If `read` raises Unreadable, the model is shown its reply and the `correction`, and is asked once more.
    """
    text = await _whole_reply(model, request, log)
    try:
        return read(text)
    except Unreadable as problem:
        follow_up = [Message("agent", text or "(nothing)"), Message("user", correction(problem))]
    text = await _whole_reply(model, replace(request, messages=request.messages + follow_up), log)
    try:
        return read(text)
    except Unreadable as problem:
        raise UnusableReply(Stop.COMPLETE, str(problem), text) from None


async def _whole_reply(model: ModelClient, request: ModelRequest, log: CallLog) -> str:
    reply = await model.complete(request, log)
    if reply.stop in UNFINISHED:
        raise UnusableReply(reply.stop, reply.detail, reply.message.text)
    return reply.message.text.strip()
