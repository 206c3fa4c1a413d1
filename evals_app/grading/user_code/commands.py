"""Running a `command` check once."""

import json

from evals_app.grading.user_code.errors import CodeError, storable
from evals_app.grading.user_code.process import CheckProcess
from evals_app.grading.user_code.replies import Reply
from harnesses_app.lib.text import Json, parse_json, refuse_repeated_keys


async def run_command(process: CheckProcess, values: Json, timeout_s: float) -> Reply:
    """Send the values to a command that has just started, read its reply, and stop it."""
    try:
        process.stdin.write(json.dumps(values).encode() + b"\n")
        process.stdin.close()
        is_in_time = await process.wait_until(lambda: process.is_over or process.has_said_too_much, timeout_s)
    finally:
        await process.stop()
    if not is_in_time:
        raise CodeError("check_timeout", f"did not finish within {timeout_s:g} s")
    if process.has_said_too_much:
        raise CodeError("check_bad_reply", "wrote more than 1 MiB to stdout")
    if process.exit_code:
        raise CodeError("check_error", process.ending + process.last_words)
    written = process.stdout.decode("utf-8-sig", errors="replace")
    try:
        return Reply(parse_json(written, json.JSONDecoder(object_pairs_hook=refuse_repeated_keys)))
    except ValueError:
        shown = f'"{storable(written, 100)}"' if written.strip() else "nothing"
        advice = "Write one JSON value there, such as true, and anything else to stderr"
        raise CodeError("check_bad_reply", f"wrote {shown} to stdout. {advice}") from None
