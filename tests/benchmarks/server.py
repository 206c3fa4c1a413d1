"""A Chat Completions server that does as little as it can. The first path segment is its latency in ms."""

import asyncio
import json
import sys

from aiohttp import web

from tests.support import wire
from tests.support.model_server import Says, calls

ANSWER = "- Returns are accepted for 30 days.\n- Keep the receipt.\n- Refunds take five working days."
PLAIN = json.dumps(wire.chat_completion(Says(ANSWER))[0])
TOOL_CALL = json.dumps(wire.chat_completion(calls("bash", commands="echo 30 days > note; wc -w < note"))[0])


async def answer(request):
    body = await request.read()
    wants_tool = b'"name": "bash"' in body and b'"role": "tool"' not in body
    if latency_ms := int(request.match_info["latency"]):
        await asyncio.sleep(latency_ms / 1000)
    return web.Response(text=TOOL_CALL if wants_tool else PLAIN, content_type="application/json")


if __name__ == "__main__":
    application = web.Application()
    application.router.add_post("/{latency}/v1/chat/completions", answer)
    web.run_app(
        application, host="127.0.0.1", port=int(sys.argv[1]), print=None, access_log=None, backlog=1024
    )
