import argparse
import sys
from collections.abc import Iterator
from contextlib import suppress

from console.management.chat import take_turn
from console.management.definitions import operator_with_catalogs
from console.management.flags import add_common_flags, confirm, operator, read_secret
from evals_app.management.flags import add_source_flags
from harnesses_app.api.sessions import session_json
from harnesses_app.core.actor import Actor
from harnesses_app.definitions.fields import SessionFields
from harnesses_app.lib.errors import NotFound, UserError
from harnesses_app.lib.text import Json, clip, parse_finite_json
from harnesses_app.lib.validation import parse
from harnesses_app.management.base import ProductCommand, actions
from harnesses_app.management.terminal import note, say, say_json, say_table
from harnesses_app.models import Session
from harnesses_app.registry.lookup import Registry
from harnesses_app.runtime.events import message_of
from harnesses_app.sessions import event_log, lifecycle
from harnesses_app.sessions.edits import Secrets, set_secrets


class Command(ProductCommand):
    help = "Create a session and chat in it. No server needs to run."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add = actions(parser)
        add_source_flags(new := add_common_flags(add(create)))
        new.add_argument(
            "--harness", "-H", metavar="NAME", help="a name or id (default: the agent's, else generic)"
        )
        new.add_argument("--agent", "-a", metavar="NAME", help="a name or id")
        new.add_argument("--model", metavar="PROVIDER/NAME")
        for flag in ("--title", "--locale", "--system-prompt", "--max-iterations"):
            new.add_argument(flag)
        new.add_argument("--capability", action="append", default=[], metavar="REF[=JSON]", help="repeatable")
        new.add_argument("--tag", action="append", default=[], help="repeatable")
        for flag in ("--network-allow", "--network-block"):
            new.add_argument(flag, action="append", default=[], metavar="PATTERN", help="repeatable")
        new.add_argument(
            "--secret",
            action="append",
            default=[],
            metavar="NAME",
            help="read from the terminal or stdin; repeatable",
        )
        talking = add_common_flags(add(chat))
        talking.add_argument(
            "words", nargs="*", metavar="[SESSION] [MESSAGE]", help="with no message, reads lines from stdin"
        )
        talking.add_argument("--session", metavar="ID", help="default: the newest")
        add_common_flags(add(list_sessions, "list"))
        for function in (show, delete):
            add_common_flags(add(function)).add_argument(
                "session", metavar="SESSION", help="an id, or `last`"
            )


def _find(actor: Actor, reference: str | None) -> Session:
    if reference not in (None, "last"):
        return lifecycle.find_session(actor.org_id, str(reference))
    if session := Session.objects.filter(org=actor.org_id).order_by("-created_at").first():
        return session
    raise NotFound("There are no sessions yet. Start one with `tackroom sessions create`.")


def create(options: argparse.Namespace) -> None:
    """Start a session, and print its id."""
    actor = operator_with_catalogs(options)
    written = {
        name: getattr(options, name) for name in ("title", "locale", "system_prompt", "max_iterations")
    }
    written |= {"harness_name": options.harness, "agent_name": options.agent, "model_id": options.model}
    written |= {"tags": options.tag, "capabilities": [_capability(text) for text in options.capability]}
    if options.network_allow or options.network_block:
        written["network_access"] = {"allowed": options.network_allow, "blocked": options.network_block}
    if any("=" in name for name in options.secret):
        raise UserError("Give --secret only the name. Its value is read from the terminal or stdin.")
    secrets = parse(Secrets, {"secrets": {name: read_secret(name) for name in options.secret}})
    session = lifecycle.create_session(actor, parse(SessionFields, written))
    set_secrets(session, secrets)
    say_json(session_json(session, Registry(actor.org_id))) if options.json else say(session.pk)


def _capability(text: str) -> Json:
    ref, _, config = text.partition("=")
    try:
        return {"ref": ref, "config": parse_finite_json(config or "{}")}
    except ValueError as error:
        raise UserError(f"The config of {ref} is not valid JSON: {error}.") from None


def chat(options: argparse.Namespace) -> int:
    """Send a message and print the reply as it arrives. Exits 3 if the turn does not complete."""
    actor, words = operator(options), list(options.words)
    # In `chat last night I slept badly`, the first word is part of the message.
    is_named = words and (words[0].startswith("session_") or (words[0] == "last" and len(words) <= 2))
    session = _find(actor, options.session or (words.pop(0) if is_named else None))
    completed = [
        take_turn(actor, session, text, as_json=options.json)
        for text in ([" ".join(words)] if words else _lines())
    ]
    return 0 if all(completed) else 3


def _lines() -> Iterator[str]:
    if sys.stdin.isatty():
        note("Type a message and press Enter. Ctrl-D ends the chat.")
    with suppress(EOFError):
        while True:
            if line := input("> " if sys.stdin.isatty() else "").strip():
                yield line


def list_sessions(options: argparse.Namespace) -> None:
    """List the newest 100."""
    actor = operator(options)
    rows = (
        Session.objects.filter(org=actor.org_id)
        .select_related("harness", "agent")
        .order_by("-created_at")[:100]
    )
    if options.json:
        registry = Registry(actor.org_id)
        return say_json([session_json(row, registry) for row in rows])
    cells = [
        (row.pk, row.status, row.harness, row.agent or "-", clip(row.title or row.preview, 50))
        for row in rows
    ]
    return say_table(("Session", "Status", "Harness", "Agent", "About"), cells)


def show(options: argparse.Namespace) -> None:
    """Print its messages."""
    messages = event_log.messages(_find(operator(options), options.session))
    if options.json:
        return say_json(messages)
    for message in (message_of("input.message", {"message": written}, None) for written in messages):
        say(
            f"{message.role}: {' '.join([message.text, *(f'[{call.name}]' for call in message.tool_calls)]).strip()}"
        )
    return None


def delete(options: argparse.Namespace) -> None:
    """Remove it, with its events, files and secrets."""
    lifecycle.delete_session(session := _find(operator(options), options.session))
    confirm(options, f"{session.pk} is deleted.", deleted=session.pk)
