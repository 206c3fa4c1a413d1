"""A registry of fictional trials, as an MCP server on stdio. It imports no SDK, so any Python 3 can run it."""

from __future__ import annotations

import json
import sys
from typing import Any

TRIALS = {
    "DEMO-1041": "Home weight monitoring in heart failure, 410 patients: no change in admissions after a year.",
    "DEMO-1187": "Nurse-led home monitoring in heart failure, 960 patients: fewer days in hospital.",
    "DEMO-1302": "Connected inhalers in asthma, 220 patients: better adherence, and as many attacks.",
}
SEARCH = {
    "name": "search_trials",
    "description": "Find registered trials that mention any of these words.",
    "inputSchema": {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
}


def search(query: str) -> str:
    words = [word for word in query.lower().split() if len(word) > 3]
    found = [
        f"{key}: {summary}" for key, summary in TRIALS.items() if any(w in summary.lower() for w in words)
    ]
    return "\n".join(found) or "No trial matches."


def respond(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        server = {"name": "trial_registry", "version": "1"}
        return {
            "result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}
        }
    if method == "tools/list":
        return {"result": {"tools": [SEARCH]}}
    if method == "tools/call":
        text = search(str(params.get("arguments", {}).get("query", "")))
        return {"result": {"content": [{"type": "text", "text": text}]}}
    return {"result": {}} if method == "ping" else {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    # Messages are UTF-8, which is not the encoding of sys.stdin on Windows.
    for request in map(json.loads, sys.stdin.buffer):
        if "id" in request:
            reply = respond(request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
