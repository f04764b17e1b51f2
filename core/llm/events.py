"""Read a response as server-sent events. The SDK's own reader costs several times as much for each chunk."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import httpx2

from core.llm.failures import ErrorInBody
from core.llm.requests import Json

_DRAIN_SECONDS = 0.1
_FULL_BLOCK_BYTES = 16 * 1024
"""The SDK's transport hands over at most this much at a time."""


class EventReader:
    def __init__(self, response: httpx2.Response) -> None:
        self.received_done = False
        self.has_backlog = False
        """Whether more has probably arrived than the last batch held."""
        self._response = response
        self._partial_line = b""
        self._ends_in_cr = False
        self._data_lines: list[bytes] = []

    async def batches(self) -> AsyncGenerator[list[Json]]:
        """Yield the events that have arrived together, until `[DONE]` or the end of the response."""
        async with aclosing(self._response.aiter_bytes()) as blocks:
            async for block in blocks:
                self.has_backlog = len(block) >= _FULL_BLOCK_BYTES
                yield self._parse(block)
                if self.received_done:
                    break
            with suppress(Exception):  # The connection can be used again only if the response is read to its end.
                async with asyncio.timeout(_DRAIN_SECONDS):
                    async for _ in blocks:
                        await asyncio.sleep(0)

    def _parse(self, block: bytes) -> list[Json]:
        block = block.removeprefix(b"\n") if self._ends_in_cr else block
        self._ends_in_cr = block.endswith(b"\r")
        lines = (self._partial_line + block).splitlines()
        self._partial_line = lines.pop() if lines and not block.endswith((b"\n", b"\r")) else b""
        events = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data_lines.append(line[5:])
            elif not line and (data := b"\n".join(self._data_lines).strip()):
                self._data_lines.clear()
                if data.startswith(b"[DONE]"):
                    self.received_done = True
                    break
                event = json.loads(data.decode())
                if error := event.get("error"):
                    raise ErrorInBody(error)
                events.append(event)
        return events
