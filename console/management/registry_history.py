"""`providers history` and `models history`."""

import argparse

from console.management.flags import operator
from harnesses_app.management.terminal import say, say_json, say_table
from harnesses_app.registry.edits import edits_of


def say_history(options: argparse.Namespace, subject: str, name: str | None) -> None:
    edits = list(edits_of(operator(options).org_id, subject, name))
    if options.json:
        keys = ("name", "action", "fields", "is_key_changed", "author")
        say_json(
            [
                {key: getattr(edit, key) for key in keys} | {"created_at": edit.created_at.isoformat()}
                for edit in edits
            ]
        )
    elif edits:
        rows = [
            (f"{edit.created_at:%Y-%m-%d %H:%M}", edit.name, edit.action, edit.author, edit.details)
            for edit in edits
        ]
        say_table(("When (UTC)", "Name", "Action", "By", "Details"), rows)
    else:
        say(f"No edit of {f'the {subject} {name}' if name else f'a {subject}'} is recorded.")
