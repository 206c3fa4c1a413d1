"""The floor: the same calls and checks with no files, database or report."""

import asyncio
import os
import re
import sys

import aiohttp


async def main(trials):
    slots = asyncio.Semaphore(64)

    async def trial(session, number):
        body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": f"Question {number}"}]}
        async with (
            slots,
            session.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body) as response,
        ):
            text = (await response.json())["choices"][0]["message"]["content"]
        return len(text) >= 20 and "30 days" in text.lower() and not re.search(r"NCT\d{8}", text)

    async with aiohttp.ClientSession() as session:
        assert all(await asyncio.gather(*(trial(session, number) for number in range(trials))))


asyncio.run(main(int(sys.argv[1])))
