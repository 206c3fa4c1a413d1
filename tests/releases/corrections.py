"""Values that a release got wrong. Correcting a wrong result breaks no promise, so the right value is expected."""


def correct(recorded):
    """Changes a release's recorded replies in place."""
    runs = list(recorded["/api/v1/runs?limit=100"]["json"]["data"])
    runs += [
        recorded[f"/api/v1/runs/{run['id']}"]["json"]
        for run in runs
        if f"/api/v1/runs/{run['id']}" in recorded
    ]
    for run in runs:
        # Format 1 called a run incomplete although --allow-skips had let it exit 0.
        if run["result"] == "incomplete" and run["options"]["allow_skips"] and _exit_code(recorded, run) == 0:
            run["result"] = "passed"
    return recorded


def _exit_code(recorded, run):
    return recorded[f"runs show {run['id']} --json"]["json"]["exit_code"]
