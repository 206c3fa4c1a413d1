"""What a pull or a push prints."""

from evals_app.management.pack_transfer.merge import Merge
from evals_app.packs.problems import shown
from harnesses_app.lib.text import clip, counted
from harnesses_app.management.terminal import note, say

_FILES_SHOWN, _OVERLAPS_SHOWN, _LINES_SHOWN = 50, 5, 6


def conflicts(merges: list[Merge]) -> bool:
    """Print the conflicts, and return whether there are any."""
    found = [(merge.sides.folder, conflict) for merge in merges for conflict in merge.conflicts]
    for folder, conflict in found:
        note(f"conflict: {shown(folder / conflict.path)}: {conflict.reason}.")
        for overlap in conflict.overlaps[:_OVERLAPS_SHOWN]:
            note(f"  near line {overlap.line}")
            _show_lines("folder", overlap.mine)
            _show_lines("console", overlap.theirs)
    if found:
        is_pull = merges[0].is_pull
        forced = "drops the folder's changes" if is_pull else "replaces the console's files with the folder's"
        note(
            f"error: nothing was {'pulled' if is_pull else 'pushed'}, because of {counted(len(found), 'conflict')}. "
            "Make the two sides agree there, or choose one with --prefer folder or --prefer console. "
            f"--force {forced}."
        )
    return bool(found)


def pulled(merge: Merge, *, dry_run: bool) -> None:
    sides = merge.sides
    if merge.changes:
        verb = "would pull" if dry_run else "pulled"
        say(f"{sides.agent_id}: {verb} revision {sides.history.latest} into {shown(sides.folder)}")
    else:
        say(f"{sides.agent_id}: {shown(sides.folder)} is up to date with revision {sides.history.latest}")
    _list_outcomes(merge)
    if merge.kept:
        say(f"  The folder has changes of its own in {_some(merge.kept)}. Push to send them.")


def pushed(merge: Merge, number: int, *, dry_run: bool) -> None:
    sides = merge.sides
    if merge.changes:
        verb = "would push" if dry_run else "pushed"
        say(f"{sides.agent_id}: {verb} {shown(sides.folder)} as revision {number}")
    else:
        say(f"{sides.agent_id}: nothing to push, the console is up to date at revision {number}")
    _list_outcomes(merge)
    if merge.kept:
        say(f"  The console has changes of its own in {_some(merge.kept)}. Pull to get them.")


def left_out(paths: list[str]) -> None:
    if paths:
        note(f"warning: left out {_some(paths)}, which no scenario reads and the console does not keep.")


def open_conflicts(agent_id: str, paths: list[str]) -> None:
    if paths:
        note(
            f"warning: {agent_id} does not run in the console, which disagrees with the server's folder about "
            f"{_some(paths)}. Choose on the pack's page, or make the server's folder agree."
        )


def _list_outcomes(merge: Merge) -> None:
    # What was overwritten or deleted comes first, so that a long list never hides it.
    outcomes = sorted(merge.outcomes.items(), key=lambda each: (each[1] in ("added", "changed"), each[0]))
    width = max((len(outcome) for _, outcome in outcomes), default=0)
    for path, outcome in outcomes[:_FILES_SHOWN]:
        say(f"  {outcome:<{width}}  {path}")
    if len(outcomes) > _FILES_SHOWN:
        say(f"  … and {len(outcomes) - _FILES_SHOWN:,} more")


def _show_lines(side: str, text: str) -> None:
    lines = text.split("\n") if text else ["(removed)"]
    for line in lines[:_LINES_SHOWN]:
        note(f"    {side:<7} | {clip(line, 200)}")
    if len(lines) > _LINES_SHOWN:
        note(f"    {side:<7} | … and {counted(len(lines) - _LINES_SHOWN, 'more line')}")


def _some(paths: list[str]) -> str:
    more = f" and {len(paths) - 3:,} more" if len(paths) > 3 else ""
    return ", ".join(paths[:3]) + more
