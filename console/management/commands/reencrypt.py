import argparse

from harnesses_app.core.key_rotation import reencrypt
from harnesses_app.lib.text import counted
from harnesses_app.management.base import INCOMPLETE, ProductCommand
from harnesses_app.management.terminal import note, say

MOST_LISTED = 20


class Command(ProductCommand):
    help = (
        "Encrypt every stored secret under the current key. "
        "Exits 0 once nothing stored needs TACKROOM_OLD_SECRET_KEYS, else 3."
    )

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="only count what is under an earlier key")

    def run(self, options: argparse.Namespace) -> int:
        tally = reencrypt(dry_run=options.dry_run)
        done = "Would re-encrypt" if options.dry_run else "Re-encrypted"
        say(f"{done} {counted(tally.earlier, 'secret')}. Already under the current key: {tally.current:,}.")
        if tally.unreadable:
            note(
                f"error: none of the keys opens {counted(len(tally.unreadable), 'secret')}. Add the key that "
                "did to TACKROOM_OLD_SECRET_KEYS, or enter these again:"
            )
            for place in tally.unreadable[:MOST_LISTED]:
                note(f"  {place}")
        if tally.unreadable or (options.dry_run and tally.earlier):
            return INCOMPLETE
        say("Nothing stored needs TACKROOM_OLD_SECRET_KEYS now. Earlier backups still do.")
        return 0
