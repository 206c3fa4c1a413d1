import argparse
import signal

from django.conf import settings

from console.logs import log_as_service
from console.worker import working
from harnesses_app.lib.errors import UserError
from harnesses_app.management.base import ProductCommand
from harnesses_app.management.terminal import note
from harnesses_app.worker.wakeups import stopping


class Command(ProductCommand):
    help = "Work runs, chat turns, schedules and webhooks. Start as many as you like, on any machine."

    def run(self, options: argparse.Namespace) -> None:
        if not settings.TACKROOM_REDIS_URL:
            raise UserError(
                "A worker needs TACKROOM_REDIS_URL, and the server's TACKROOM_DATABASE_URL and "
                "TACKROOM_SECRET_KEY. On one machine, `tackroom serve` has a worker inside."
            )
        log_as_service()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())
        with working():
            note("The worker is ready.")
            # With a timeout, because Windows delivers no signal during an endless wait.
            while not stopping.wait(1):
                pass
        note("Stopped.")
