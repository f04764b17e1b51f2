"""The adapter in docs/adapters.md, as it stands there."""

import asyncio
import re
import socket
from contextlib import suppress
from pathlib import Path

from core.storage.queue import in_background
from tests.support.waiting import eventually


async def test_the_documented_adapter_answers_and_remembers(bot):
    page = (Path(__file__).parents[2] / "docs" / "adapters.md").read_text(encoding="utf-8")
    example = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], example)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    async def connect():
        with suppress(OSError):
            return await asyncio.open_connection("127.0.0.1", port)

    async with in_background(lambda: example["serve"](bot.assistant, port)):
        reader, writer = await eventually(connect)
        writer.write(b"ann\n/remember I like tea\nwhat do I like?\n")

        assert (await reader.readuntil(b"I remember: I like tea\n")).startswith(b"Saved. I'll use it")
        writer.close()
