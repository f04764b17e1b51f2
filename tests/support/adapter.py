"""Runs the source of the manual's example adapter, which serves lines over TCP."""

import asyncio
import socket
from contextlib import suppress

from core.storage.queue import in_background
from tests.support.waiting import eventually


async def check_adapter(source, assistant):
    example = {}
    exec(source, example)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    async def connect():
        with suppress(OSError):
            return await asyncio.open_connection("127.0.0.1", port)

    async with in_background(lambda: example["serve"](assistant, port)):
        reader, writer = await eventually(connect)
        writer.write(b"ann\n/remember I like tea\nwhat do I like?\n")

        assert (await reader.readuntil(b"I remember: I like tea\n")).startswith(b"Saved. I'll use it")
        writer.close()
