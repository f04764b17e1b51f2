"""Read lines from a pipe or a file, however an editor or a shell wrote them."""

import asyncio
import io
import os
import re
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from typing import BinaryIO

from core import InputError, stream_decoder

MAX_LINE_CHARS = 200_000
"""Well above the longest message, so that the core can refuse a long one. The rest of a longer line is skipped."""

_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


async def read_lines(stream: BinaryIO) -> AsyncIterator[str]:
    """Yield each line as soon as it arrives. The text is UTF-8, UTF-16 or UTF-32, with any kind of line end."""
    chunk = await _read_chunk(stream)
    # Four bytes show the encoding, but the writer of a shorter line may be waiting for its answer.
    while 0 < len(chunk) < 4 and b"\n" not in chunk and (more := await _read_chunk(stream)):
        chunk += more
    decoder = io.IncrementalNewlineDecoder(stream_decoder(chunk), translate=True)
    unfinished, line_number = "", 0
    while True:
        at_end = not chunk
        *lines, unfinished = (unfinished + decoder.decode(chunk, final=at_end)).split("\n")
        unfinished = unfinished[:MAX_LINE_CHARS]
        if at_end and unfinished:
            lines.append(unfinished)
        for line in lines:
            line_number += 1
            if _NOT_TEXT.search(line, 0, MAX_LINE_CHARS):
                raise InputError(
                    f"Line {line_number} of the input is not UTF-8 text. "
                    "Save the input as UTF-8, and send it again from that line."
                )
            yield line[:MAX_LINE_CHARS]
        if at_end:
            return
        chunk = await _read_chunk(stream)


async def _read_chunk(stream: BinaryIO) -> bytes:
    """Wait for the next bytes. The result is empty at the end of the input, or if the input cannot be read."""
    chunk: Future[bytes] = Future()

    def wait_for_input() -> None:
        chunk.set_running_or_notify_cancel()
        try:
            chunk.set_result(os.read(stream.fileno(), 65536))
        except OSError:
            chunk.set_result(b"")

    # A daemon thread reads the bare descriptor, so that Ctrl-C does not have to wait for the next line.
    threading.Thread(target=wait_for_input, daemon=True).start()
    return await asyncio.wrap_future(chunk)
