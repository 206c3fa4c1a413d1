"""The actions that `tackroom harnesses` and `tackroom agents` share."""

import argparse
import re
import sys
from pathlib import Path
from typing import Any

from console.management.apply import apply_files
from console.management.flags import add_common_flags, operator
from evals_app.management.flags import add_source_flags, sources
from evals_app.packs.discovery import discover
from evals_app.packs.problems import Problems, listing
from evals_app.stored_packs.agents import sync_catalogs
from harnesses_app.api.definitions import definition_json
from harnesses_app.core.actor import Actor
from harnesses_app.definitions import exchange, save
from harnesses_app.definitions.dependants import Change, broken_by, warning_about
from harnesses_app.definitions.preview import PreviewFields, preview
from harnesses_app.definitions.queries import existing, find, listed
from harnesses_app.definitions.revisions import find_revision
from harnesses_app.lib.errors import UserError
from harnesses_app.lib.yaml_dumping import to_yaml
from harnesses_app.management.base import ProductCommand, actions, whole_number
from harnesses_app.management.terminal import note, say, say_json, say_table
from harnesses_app.models import Agent, Harness, Status
from harnesses_app.registry.lookup import Registry

_REVISION = whole_number(1, 10**9)
_AT_REVISION = re.compile(r"(.+)@([0-9]{1,9})")


def operator_with_catalogs(options: argparse.Namespace) -> Actor:
    """The catalog files at hand are mirrored first, as a server would have done."""
    actor, library = operator(options), discover(sources(options), may_be_empty=True, with_packs=False)
    sync_catalogs(actor.org_id, library)
    for line in listing(library.problems.errors):
        note(line)
    return actor


class DefinitionCommand(ProductCommand):
    kind: Any

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        add = actions(parser)
        listing = add(self.list_all, "list")
        listing.add_argument("--search", default="", metavar="TEXT")
        listing.add_argument("--include-archived", action="store_true")
        exporting = add(self.export)
        exporting.add_argument("names", nargs="*", metavar="NAME", help="default: all that can be edited")
        exporting.add_argument(
            "--to", type=Path, metavar="FOLDER", help="write one NAME.yaml each, instead of printing"
        )
        applying = add(self.apply)
        applying.add_argument(
            "paths", nargs="+", type=Path, metavar="PATH", help="YAML files, or folders of them"
        )
        named = {
            f.__name__: add(f)
            for f in (
                self.show,
                self.preview,
                self.revisions,
                self.diff,
                self.restore,
                self.copy,
                self.archive,
                self.unarchive,
            )
        }
        for action in named.values():
            action.add_argument("name", metavar="NAME", help="a name or id")
        named["diff"].add_argument("before", type=_REVISION, metavar="FROM")
        named["diff"].add_argument(
            "after", type=_REVISION, nargs="?", metavar="TO", help="default: the newest"
        )
        named["restore"].add_argument("number", type=_REVISION, metavar="REVISION")
        for action in (listing, exporting, applying, *named.values()):
            add_source_flags(add_common_flags(action))

    def run(self, options: argparse.Namespace) -> int | None:
        self.actor = operator_with_catalogs(options)
        self.registry = Registry(self.actor.org_id)
        if "name" in options:
            name, self.number = options.name, None
            if options.action in (self.show, self.preview) and (past := _AT_REVISION.fullmatch(name)):
                name, self.number = past[1], int(past[2])
            self.row = find(self.kind, self.actor.org_id, name)
        return super().run(options)

    def list_all(self, options: argparse.Namespace) -> None:
        """List them."""
        rows = listed(self.kind, self.actor.org_id, options.search, include_archived=options.include_archived)
        if options.json:
            return say_json([definition_json(row, self.registry) for row in rows])
        cells = [
            (r.name, r.revision, _origin(r), r.model or "-", len(r.capabilities), r.display_name)
            for r in rows
        ]
        return say_table(("Name", "Revision", "Kind", "Model", "Capabilities", "Display name"), cells)

    def show(self, options: argparse.Namespace) -> None:
        """Print one, or NAME@REVISION."""
        if not options.json:
            say(_yaml(self.row, self.number).rstrip())
        elif self.number is None:
            say_json(definition_json(self.row, self.registry))
        else:
            say_json(find_revision(self.row, self.number).definition)

    def preview(self, options: argparse.Namespace) -> None:
        """Print the prompt and tools that a session would send."""
        if self.number is not None and self.kind is Agent:
            raise UserError(f"Only an agent's newest revision can be previewed. Leave out @{self.number}.")
        reference = self.row.pk if self.number is None else f"{self.row.pk}@{self.number}"
        merged = preview(self.actor, PreviewFields(**{f"{self.kind.__name__.lower()}_id": reference}))
        if options.json:
            return say_json(merged)
        say(merged["system_prompt"])
        names = ", ".join(tool["name"] for tool in merged["tools"]) or "none"
        return note(
            "\n".join(
                [f"\nTools: {names}", f"About {merged['tokens']['total']:,} tokens", *merged["warnings"]]
            )
        )

    def export(self, options: argparse.Namespace) -> None:
        """Write them as YAML, for git."""
        rows = [find(self.kind, self.actor.org_id, name) for name in options.names]
        rows = rows or [row for row in listed(self.kind, self.actor.org_id) if _origin(row) == "editable"]
        if not options.to:
            documents = [exchange.portable(row) for row in rows]
            exported = documents[0] if len(options.names) == 1 else documents
            return say_json(exported) if options.json else _print_file(to_yaml(exported))
        options.to.mkdir(parents=True, exist_ok=True)
        for row in rows:
            (path := options.to / f"{row.name.replace('/', '_')}.yaml").write_text(
                _yaml(row), encoding="utf-8"
            )
            say(f"Wrote {path}")
        return None

    def apply(self, options: argparse.Namespace) -> None:
        """Create or replace them from YAML: all, or none if any is wrong."""
        before = {row.pk: row for row in existing(self.kind, self.actor.org_id).only("org", "name", "status")}
        applied = apply_files(self.kind, self.actor, options.paths, problems := Problems())
        for line in listing(problems.all):
            note(line)
        for row, _ in applied:
            _warn_about_dependants(before.get(row.pk, row), row)
        if options.json:
            say_json([{"name": row.name, "revision": row.revision, "change": how} for row, how in applied])
        else:
            say(
                "\n".join(f"{row.name}@{row.revision}: {how}" for row, how in applied)
                or "The files are empty."
            )

    def revisions(self, options: argparse.Namespace) -> None:
        """List its revisions."""
        rows = list(self.row.revisions.order_by("-number").values("number", "created_at", "author", "note"))
        if options.json:
            return say_json(rows)
        cells = [(r["number"], f"{r['created_at']:%Y-%m-%d %H:%M}", r["author"], r["note"]) for r in rows]
        return say_table(("Revision", "Saved (UTC)", "Author", "Note"), cells)

    def diff(self, options: argparse.Namespace) -> None:
        """Show what differs between two revisions."""
        difference = exchange.diff_revisions(self.row, options.before, options.after or self.row.revision)
        say_json(difference) if options.json else say(difference["diff"] or "They are the same.")

    def restore(self, options: argparse.Namespace) -> None:
        """Save an earlier revision again, as a new one."""
        row = save.restore(self.row, self.actor, options.number)
        self._answer(options, row, f"{row.name} is at revision {row.revision}.")

    def copy(self, options: argparse.Namespace) -> None:
        """Make an editable copy, and print its name."""
        row = save.copy(self.row, self.actor)
        self._answer(options, row, row.name)

    def archive(self, options: argparse.Namespace) -> None:
        """Take it out of use. Its revisions stay."""
        save.archive(self.row, self.actor)
        archived = find(self.kind, self.actor.org_id, self.row.pk)
        _warn_about_dependants(self.row, archived)
        self._answer(options, archived, f"{archived.name} is archived.")

    def unarchive(self, options: argparse.Namespace) -> None:
        """Put it back in use."""
        row = save.update(self.row, self.actor, {"status": "active"}, note="Unarchived")
        self._answer(options, row, f"{row.name} is active.")

    def _answer(self, options: argparse.Namespace, row: Harness | Agent, sentence: str) -> None:
        say_json(definition_json(row, self.registry)) if options.json else say(sentence)


def _warn_about_dependants(before: Harness | Agent, after: Harness | Agent) -> None:
    lines = []
    if after.name != before.name:
        heading = f"these still need the name {before.name}, and will not run until they use {after.name}:"
        lines += warning_about(broken_by(Change.RENAME, before), heading)
    if (before.status, after.status) == (Status.ACTIVE, Status.ARCHIVED):
        heading = f"these will not run while {after.name} is archived:"
        lines += warning_about(broken_by(Change.ARCHIVE, after), heading)
    for line in lines:
        note(line)


def _yaml(row: Harness | Agent, number: int | None = None) -> str:
    return to_yaml(exchange.portable(row, number))


def _print_file(text: str) -> None:
    """As UTF-8 whatever the terminal's encoding, which would turn what it lacks into question marks."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def _origin(row: Harness | Agent) -> str:
    if row.status != "active":
        return row.status
    return (
        "built in"
        if getattr(row, "is_built_in", False)
        else "catalog"
        if getattr(row, "catalog_file", "")
        else "editable"
    )
