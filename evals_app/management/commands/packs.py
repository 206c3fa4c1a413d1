import argparse

from evals_app.management import flags
from evals_app.management.pack_transfer.consoles import Console, LocalConsole, RemoteConsole
from evals_app.management.pack_transfer.merge import Choices
from evals_app.management.pack_transfer.targets import pull_targets, push_targets, roots_from
from evals_app.management.pack_transfer.transfer import pull_packs, push_packs
from evals_app.packs.limits import MAX_NOTE
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.text import clip
from harnesses_app.management.base import ProductCommand, actions
from harnesses_app.management.terminal import say, say_json, say_table


class Command(ProductCommand):
    help = "Move packs between folders and the console, merging what each has changed. Conflicts exit 1."
    needs_database = False

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add = actions(parser)
        listed = add(list_packs, "list")
        listed.add_argument("--json", action="store_true", help="print JSON")
        flags.add_server_flag(listed, "a team's console, instead of this machine's")
        _add_transfer_flags(add(pull), "take the console's files, and drop the folder's changes to them")
        pushing = add(push)
        _add_transfer_flags(
            pushing, "make the console's files those of the folder, whatever was edited there"
        )
        pushing.add_argument(
            "-m", "--note", "--message", default="", metavar="TEXT", help="the revision's note"
        )


def _add_transfer_flags(parser: argparse.ArgumentParser, force_help: str) -> None:
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="AGENT|DIR",
        help="agents, packs' folders, folders of packs, or one agent and then its folder (default: all packs)",
    )
    add(
        "--harness-dir",
        action="append",
        default=[],
        metavar="PATH",
        help="a folder of packs (default: ./harnesses); repeatable",
    )
    add("--harness-agent", action="append", default=[], metavar="ID", help="the same as AGENT; repeatable")
    flags.add_server_flag(parser, "a team's console, instead of this machine's")
    add("-n", "--dry-run", action="store_true", help="only say what would change")
    either = parser.add_mutually_exclusive_group().add_argument
    either(
        "--prefer", choices=["folder", "console"], help="the side to take where both changed the same lines"
    )
    either("-f", "--force", action="store_true", help=force_help)


def list_packs(options: argparse.Namespace) -> None:
    """List the console's packs, each with its latest revision."""
    console = _console(options)
    packs = [(pack, console.latest(pack.id)) for pack in console.packs()]
    if options.json:
        rows = [
            pack.model_dump() | {"revision": latest and latest.model_dump(exclude={"changes"})}
            for pack, latest in packs
        ]
        return say_json(rows)
    if not packs:
        return say("The console has no packs yet. Create one there, or send one with `tackroom packs push`.")
    table = []
    for pack, latest in packs:
        cells: list[object] = [pack.id, pack.case_count or 0, "yes" if pack.can_run else "no"]
        if latest:
            saved_at = f"{latest.created_at:%Y-%m-%d %H:%M}"
            table.append([*cells, latest.number, saved_at, latest.created_by, clip(latest.note, 60)])
        else:
            table.append([*cells, "none", "", "", ""])
    return say_table(["Agent", "Cases", "Can run", "Revision", "Saved (UTC)", "By", "Note"], table)


def pull(options: argparse.Namespace) -> int:
    """Merge the console's changes into the packs' folders. Local changes stay."""
    roots, console = roots_from(options.harness_dir), _console(options)
    targets = pull_targets(_names(options), roots, {pack.id: pack.name for pack in console.packs()})
    choices = Choices("folder", options.force, options.prefer)
    return pull_packs(console, targets, choices, dry_run=options.dry_run)


def push(options: argparse.Namespace) -> int:
    """Merge the folders' changes into the console, as one revision of each pack. Edits made there stay."""
    if len(options.note) > MAX_NOTE:
        raise UserError(f"The note is over the limit of {MAX_NOTE:,} characters. Shorten it.")
    targets = push_targets(_names(options), roots_from(options.harness_dir))
    choices = Choices("console", options.force, options.prefer)
    return push_packs(_console(options), targets, choices, options.note, dry_run=options.dry_run)


def _names(options: argparse.Namespace) -> list[str]:
    names = [*options.harness_agent, *options.names]
    # An unset variable in a script must not come to mean every pack.
    if any(not name.strip() for name in names):
        raise UserError("A name is blank. Give an agent or a folder, or no name at all for every pack.")
    return names


def _console(options: argparse.Namespace) -> Console:
    return RemoteConsole(options.server) if options.server else LocalConsole()
