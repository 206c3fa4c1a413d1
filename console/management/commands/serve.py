import argparse
import os
import socket
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from ipaddress import ip_address
from types import FrameType

import uvicorn
from django.conf import settings

from console.accounts.access import LOOPBACK_NAMES
from console.accounts.one_time_links import startup_message
from console.demo import AUTHOR, Demo, with_examples
from console.logs import log_as_service
from console.narration import Narrator
from console.worker import polling, working
from evals_app.management import flags
from evals_app.stored_packs.watcher import FileWatcher
from harnesses_app.core.connections import release_connection
from harnesses_app.lib.environment import variable
from harnesses_app.lib.errors import UserError
from harnesses_app.management.base import ProductCommand, whole_number
from harnesses_app.management.terminal import note
from harnesses_app.registry.lookup import Registry
from harnesses_app.worker.wakeups import stopping


class Command(ProductCommand):
    help = (
        "Serve the console and the REST API, with a worker inside. On a loopback address no login is needed."
    )

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--host", default="127.0.0.1", help="any but a loopback address needs logins (default: 127.0.0.1)"
        )
        parser.add_argument("--port", type=whole_number(0, 65_535), default=9300, help="default: 9300")
        parser.add_argument(
            "--demo",
            action="store_true",
            help="load the examples, and run, judge and compare on a small local model",
        )
        parser.add_argument(
            "--model", metavar="PROVIDER/NAME", help="for the demo, and for whatever has no model"
        )
        parser.add_argument("--no-worker", action="store_true", help="leave all work to `tackroom worker`")
        flags.add_source_flags(parser)

    def run(self, options: argparse.Namespace) -> None:
        if options.no_worker and not settings.TACKROOM_REDIS_URL:
            raise UserError("--no-worker needs TACKROOM_REDIS_URL, through which workers hear of chat turns.")
        settings.TACKROOM_SOLO = _is_solo(options.host)
        name = f"[{options.host}]" if ":" in options.host else options.host
        others = LOOPBACK_NAMES if settings.TACKROOM_SOLO else (*settings.ALLOWED_HOSTS, socket.gethostname())
        settings.ALLOWED_HOSTS = [name, *others]
        org_id, sources = settings.DEFAULT_ORGANISATION_ID, flags.sources(options)
        if options.model:
            os.environ["TACKROOM_MODEL"] = Registry(org_id).parse(options.model).label
        watcher = FileWatcher(org_id, with_examples(sources) if options.demo else sources)
        watcher.sync_files()
        listener = _listen(options.host, options.port)
        address = f"http://{name}:{listener.getsockname()[1]}"
        settings.TACKROOM_URL = settings.TACKROOM_URL or (address if settings.TACKROOM_SOLO else "")
        config = uvicorn.Config(
            "console.asgi:application",
            lifespan="off",
            ws="none",
            log_config=None,
            server_header=False,
            proxy_headers=not settings.TACKROOM_SOLO,
            timeout_graceful_shutdown=5,
        )
        config.load()
        chores: list[Callable[[], None]] = [watcher.sync_files]
        if _is_for_a_person(is_demo=options.demo):
            log_as_service("warning")
            chores.append(Narrator(org_id, address, silent_about=AUTHOR).tell_news)
        demo = Demo(org_id, options.model, address) if options.demo else None
        if demo:
            chores.append(demo.go_on)
        with listener, nullcontext() if options.no_worker else working():
            mode = (
                "Solo mode: no login." if settings.TACKROOM_SOLO else "Team mode: a login or token is needed."
            )
            note(f"Tackroom is at {address}  {mode}")
            for line in filter(
                None,
                [demo.invitation if demo else None, startup_message(settings.TACKROOM_URL or address)],
            ):
                note(line)
            # Only now, so that the addresses are the first lines.
            with polling(*chores):
                release_connection()
                _Server(config).run([listener])
        note("Stopped.")


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # Open streams end by themselves once this is set. uvicorn's own handler would raise the signal again.
        stopping.set()
        self.force_exit, self.should_exit = self.should_exit, True


def _is_for_a_person(*, is_demo: bool) -> bool:
    """Whether plain sentences take the place of the log's `info` lines. An operator always gets the log."""
    if not settings.TACKROOM_SOLO or variable("TACKROOM_LOG_LEVEL"):
        return False
    return is_demo or sys.stderr.isatty()


def _is_solo(host: str) -> bool:
    setting = (variable("TACKROOM_AUTH") or "").lower()
    if setting in ("on", "1", "true", "yes"):
        return False
    if setting not in ("", "off", "0", "false", "no"):
        raise UserError(f'TACKROOM_AUTH is "{setting}". Set it to on, or leave it unset.')
    is_loopback = host == "localhost"
    with suppress(ValueError):
        is_loopback = ip_address(host).is_loopback
    if setting and not is_loopback:
        raise UserError(
            f"TACKROOM_AUTH cannot be off on {host}: anyone who could reach it would be an admin."
        )
    return is_loopback


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from None
    # Otherwise a reply's body waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
