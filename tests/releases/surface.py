"""What a program can rely on, as lines that start with their kind. Each function asks a running checkout."""

import json
import re
import shlex

import redis
import yaml

from tests.releases.installation import HERE
from tests.releases.key_paths import schema_paths, value_paths
from tests.releases.recorded_calls import read_everything
from tests.releases.variables import variables
from tests.support.redis import Redis

ID = re.compile(r"\b[a-z]+_[0-9a-f]{32}\b")


def general_lines(history):
    """All but the queues, which need Redis, and the notice of a failed schedule, which needs a stored one."""
    it = history.it
    listing = it.python("-P", HERE / "registries.py")
    with it.serving():
        calls = [*history.log, *read_everything(it, history.facts).items()]
        lines = {*_calls(calls), *_openapi(it.get("/schema")), *_catalog(it)}
    lines |= {*_yaml(it), *_early_flags(it), *variables(it.checkout.root)}
    lines |= {line for notice in it.receiver.notices for line in _notice("webhook", notice)}
    out, err = listing.communicate(timeout=120)
    assert listing.returncode == 0, err
    return lines | set(out.splitlines())


def queue_lines(history):
    it = history.it
    with Redis() as server, it.serving(TACKROOM_REDIS_URL=server.url), redis.from_url(server.url) as broker:
        message = {"message": {"content": [{"type": "text", "text": "Hello."}]}}
        it.request("POST", f"/api/v1/sessions/{history.facts['session']}/messages", message)
        it.request("POST", "/api/v1/runs", {"pack": "assistant"})
        return {
            f"queue {queue.decode()} carries {json.loads(broker.lindex(queue, 0))['headers']['task']}"
            for queue in broker.scan_iter(_type="list")
        }


def failed_schedule_lines(installation):
    """Its worker must be running."""
    return set(_notice("schedule", installation.receiver.wait_for("schedule.failed")))


def _notice(kind, notice):
    name = f"{kind} notice {notice.json['type']}"
    yield from (f"{name} {path}" for path in value_paths(notice.json))
    yield from (f"{name} header {header}" for header in notice.headers if header.startswith("webhook-"))


def _calls(calls):
    for call, reply in calls:
        call = ID.sub("{}", f"GET {call}" if call.startswith("/") else call)
        is_request = re.match(r"[A-Z]+ /", call)
        yield f"{'status' if is_request else 'exit'} {call}: {reply.code}"
        if (is_request or "json" in call) and reply.text:
            yield from (
                f"json {_shortened(call)}: {ID.sub('{}', path)}" for path in value_paths(_parsed(reply.text))
            )


def _shortened(call):
    """Calls that differ only in what they are about share their keys."""
    if re.match(r"[A-Z]+ /", call):
        return re.sub(
            r"(/packs/|/revisions/|/harnesses/(?!preview|none))\w+", r"\1{}", call.partition("?")[0]
        )
    words = shlex.split(call)
    name = ["run"] if words[0] == "--harness-json" else ["health"] if words[0].startswith("-") else words[:1]
    action = [] if words[0] in ("run", "compare", "explain", "health", "plan") else words[1:2]
    shapes = [word for word in words if word in ("--dry-run", "--health")]
    return " ".join([*name, *(word for word in action if word.isalpha() and name == words[:1]), *shapes])


def _parsed(text):
    try:
        return json.loads(text)
    except ValueError:
        return [json.loads(line) for line in text.splitlines()]


def _openapi(document):
    for route, operations in document["paths"].items():
        for method, operation in operations.items():
            name = f"openapi {method.upper()} {re.sub(r'{[^}]*}', '{}', route)}"
            parts = [(f"{name} takes", operation.get("requestBody", {}))]
            for status, response in operation["responses"].items():
                parts.append(
                    ("openapi errors" if status == "default" else f"{name} gives {status}", response)
                )
            for label, part in parts:
                for content in part.get("content", {}).values():
                    yield from (f"{label} {path}" for path in schema_paths(content.get("schema"), document))
            for parameter in operation.get("parameters", ()):
                if parameter["in"] != "path":
                    yield (label := f"{name} {parameter['in']} {parameter['name']}")
                    yield from schema_paths(parameter["schema"], document, label)


def _catalog(it):
    for capability in it.get("/capabilities?limit=100")["data"]:
        if not (capability["is_custom"] or capability["is_mcp"]):
            yield (name := f"capability {capability['id']}")
            yield from schema_paths(config := capability["config_schema"], config, f"{name} config ")
            for tool in capability["tool_definitions"]:
                yield (label := f"{name} tool {tool['name']}")
                yield from schema_paths(tool["parameters"], tool["parameters"], f"{label} ")
    yield from (f"harness {row['name']}" for row in it.get("/harnesses")["data"] if row["is_built_in"])
    yield from (f"provider {row['name']}" for row in it.get("/providers")["data"])


def _yaml(it):
    for kind in ("scenario", "manifest", "agent", "mcp"):
        schema = it.command(f"schema {kind}").json
        yield from schema_paths(schema, schema, f"yaml {kind} ")
    # These have no schema. An unknown key in them is an error, and the history has loaded them without one.
    for kind, name in (
        ("profile", "agent_harnesses/billing.yaml"),
        ("harnesses", "definitions/harnesses.yaml"),
        ("agents", "definitions/agents.yaml"),
    ):
        yield from value_paths(yaml.safe_load((it.folder / name).read_bytes()), f"yaml {kind} ")


def _early_flags(it):
    """Those that are read before any parser is made."""
    yield from (f"flag {flag}" for flag in ("--help", "--version") if it.command(flag).code == 0)
    # With no backend behind it, a step refuses to start. A flag that is gone is refused by argparse instead.
    step = it.process("--execute-step spec.json")
    if step.code == 2 and "unrecognized arguments" not in step.err:
        yield "flag --execute-step VALUE"
