"""A model that plays the user. It sees its instructions and what a person in the chat would see."""

import time
from collections.abc import Sequence
from dataclasses import replace

from harnesses_app.lib.text import quoted
from harnesses_app.runtime.json_replies import Unreadable
from harnesses_app.runtime.messages import Message
from harnesses_app.runtime.providers.base import CallLog, ModelRequest, ProviderError, Stop
from harnesses_app.runtime.providers.choice import ModelChoice
from harnesses_app.runtime.providers.client import ClientPool, ModelClient
from harnesses_app.runtime.usable_reply import UnusableReply, ask_for_usable_reply
from harnesses_app.runtime.usage import Usage

END = "[END]"
ROLE = f"""\
You play a person who is chatting with an assistant. Write only that person's next message, in their own words. \
Follow the instructions below, and give their details only as the conversation calls for them. Do not make up \
facts that they lack: say that you do not know. Never act as the assistant, and do not mention the instructions.
Once the assistant has done what you came for, or clearly will not, reply with {END} alone. Do not send it with a \
request or a confirmation, because the assistant is not shown that message."""
# Some providers refuse a conversation that starts with the model's own message.
_OPENING = Message("user", "(The chat is open. Write your first message.)")


class UserModel:
    """One trial's simulated user. Every failure of it is a ProviderError whose code starts with `user_`."""

    def __init__(self, instructions: str, choice: ModelChoice, pool: ClientPool) -> None:
        self._prompt = f"{ROLE}\n\n## Instructions\n{instructions}"
        self._choice, self._pool = choice, pool
        # From its side: what it said has the role `agent`.
        self._messages = [_OPENING]
        self.usage = Usage()
        # Stays true if the trial's time ran out during its call.
        self.is_writing = False

    async def client(self) -> ModelClient:
        try:
            client = await self._pool.client(self._choice)
            if missing := client.endpoint.missing_credentials:
                raise ProviderError("no_credentials", missing)
        except ProviderError as error:
            raise _unasked(error) from None
        return client

    def show(self, messages: Sequence[Message]) -> None:
        """Add the texts of the user's and the agent's messages. Tool calls and results are not for its eyes."""
        for message in messages:
            if message.text and message.role in ("user", "agent") and not message.tool_calls:
                self._add(Message("agent" if message.role == "user" else "user", message.text))

    def _add(self, message: Message) -> None:
        last = self._messages[-1]
        if last is _OPENING and message.role == "user":
            self._messages[-1] = message
        elif last.role == message.role:
            self._messages[-1] = replace(last, text=f"{last.text}\n\n{message.text}")
        else:
            self._messages.append(message)

    async def reply(self, log: CallLog) -> str:
        """Its next message. The call uses the trial's time limit, but counts in neither the agent's cost nor its time."""
        client, request = await self.client(), ModelRequest(self._prompt, list(self._messages))
        agents_usage, waited_s, started = log.usage, log.waited_s, time.monotonic()
        log.usage, self.is_writing = self.usage, True
        try:
            text = await ask_for_usable_reply(
                client,
                request,
                log,
                read=_not_empty,
                correction=lambda _: f"Write your next message, or {END}.",
            )
        except ProviderError as error:
            raise _unasked(error) from None
        except UnusableReply as reply:
            raise _unusable(reply) from None
        finally:
            self.usage, log.usage = log.usage, agents_usage
            log.waited_s = waited_s + time.monotonic() - started
        self.is_writing = False
        return text


def _not_empty(text: str) -> str:
    if not text:
        raise Unreadable("it is empty")
    return text


def _unasked(error: ProviderError) -> ProviderError:
    return ProviderError(f"user_{error.code}", f"the simulated user could not be asked: {error}")


def _unusable(reply: UnusableReply) -> ProviderError:
    if reply.stop is Stop.TRUNCATED:
        return ProviderError("user_truncated", f"the simulated user's message was cut off by {reply.detail}")
    if reply.stop is Stop.REFUSED:
        return ProviderError("user_refused", f"the simulated user's model refused: {quoted(reply.detail)}")
    return ProviderError("user_silent", "the simulated user's message was empty twice")
