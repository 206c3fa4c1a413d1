"""Reading everything that a history stored, and comparing two such readings."""

import json

# Reading changes it.
CHANGING_KEYS = {"last_used_at"}
# A study has dozens of like trials.
TRIALS_OPENED = 2


def read_everything(installation, facts):
    """Each call's reply. What ships with a release, such as built-in harnesses, may change and is left out."""
    calls = [*(f"/api/v1{path}" for path in _paths(installation, facts)), *_commands(facts)]
    replies = {call: installation.read(call) for call in calls}
    assert not (refused := {call: r for call, r in replies.items() if r.code not in (0, 1, 3, 200)}), refused
    return replies


def _paths(installation, facts):
    def ids(path):
        return [row["id"] for row in installation.get(f"{path}?limit=100")["data"]]

    yield from ("/me", "/tokens", "/members", "/models", "/capabilities/house_style", "/harnesses/retired")
    yield from ("/user-harness-stats", "/harness-stats", "/planner-hints", "/harnesses/shop")
    for path in ("/harnesses/desk", "/agents/assistant"):
        yield from (path, f"{path}/revisions", f"{path}/revisions/2/diff")
        yield from (f"{path}/revisions/{n}" for n in range(1, installation.get(path)["revision"] + 1))
    for part in ("messages", "events", "storage/secrets", "storage/keys", "fs", "fs/notes.md"):
        yield f"/sessions/{facts['session']}/{part}"
    for kind in (
        "agents",
        "sessions",
        "packs",
        "runs",
        "comparisons",
        "explanations",
        "plans",
        "schedules",
        "webhooks",
    ):
        yield f"/{kind}?limit=100"
        yield from (f"/{kind}/{each}" for each in ids(f"/{kind}"))
    yield from (f"/packs/{pack}/versions" for pack in ids("/packs"))
    yield f"/webhooks/{facts['webhook']}/deliveries?limit=100"
    for study in set(ids("/comparisons")) - {facts["unfinished_comparison"]}:
        yield f"/comparisons/{study}/report"
    for run in ids("/runs"):
        yield from (f"/runs/{run}/report", f"/runs/{run}/trials?limit=100")
        most = None if run in facts["runs"].values() else TRIALS_OPENED
        yield from (f"/trials/{trial}" for trial in ids(f"/runs/{run}/trials")[:most])


def _commands(facts):
    lines = ["runs list --limit 100", "stats", "stats --health", f"sessions show {facts['session']}"]
    lines += [f"{kind} list" for kind in ("sessions", "tokens", "users", "models")]
    lines += [f"runs show {run}" for run in facts["runs"].values()]
    for kind, name in (("harnesses", "desk"), ("agents", "assistant")):
        lines += [f"{kind} {action} {name}" for action in ("show", "export", "revisions")]
        lines += [f"{kind} show {name}@1", f"{kind} diff {name} 1 2"]
    return [f"{line} --json" for line in lines]


def losses(then, now, path=""):
    """Where `now` lacks a key or a value of `then`. It may have more keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            if key not in now:
                yield f"{path}.{key} is gone"
            elif key not in CHANGING_KEYS:
                yield from losses(value, now[key], f"{path}.{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from losses(*pair, f"{path}[{index}]")
    elif then != now or isinstance(then, bool) != isinstance(now, bool):
        yield f"{path} was {json.dumps(then):.200}, and is {json.dumps(now):.200}"
