from typing import Annotated

from pydantic import StringConstraints

from harnesses_app.lib.text import Json
from harnesses_app.runtime.capabilities.base import Capability
from harnesses_app.runtime.context import Context
from harnesses_app.runtime.tools import Arguments, Tool, tool


class GetSessionInfo(Arguments):
    """This session's id, title, locale, agent and token use."""


def get_session_info(given: GetSessionInfo, context: Context) -> Json:
    session = context.session
    usage = session.earlier_usage + context.log.usage
    return {
        "session_id": session.id,
        "title": session.title,
        "locale": session.locale,
        "agent_name": session.agent_name,
        "usage": {"input_tokens": usage.all_input_tokens, "output_tokens": usage.output_tokens},
    }


class WriteSessionTitle(Arguments):
    """Give this session a title."""

    title: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2048)]


def write_session_title(given: WriteSessionTitle, context: Context) -> Json:
    context.session.title = given.title
    return {"session_id": context.session.id, "title": given.title, "updated": True}


class Session(Capability):
    """Read the session's details, and set its title."""

    name = "Session"
    category = "Session"

    def tools(self) -> list[Tool]:
        return [
            tool("get_session_info", GetSessionInfo, get_session_info),
            tool("write_session_title", WriteSessionTitle, write_session_title),
        ]
