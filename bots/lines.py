"""Lines from a pipe or a file, as people's editors and shells write them."""

import asyncio
import codecs
import io
import os
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from typing import BinaryIO

from core import InputError

LONGEST_LINE = 200_000
"""Well past the longest message, so that the core can refuse one. The rest of such a line is skipped."""


async def read_lines(stream: BinaryIO) -> AsyncIterator[str]:
    """UTF-8, or UTF-16 after its byte order mark, with any kind of line end."""
    start = await _read(stream)
    while start in (b"\xff", b"\xfe") and (more := await _read(stream)):
        start += more
    utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = codecs.getincrementaldecoder("utf-16" if utf16 else "utf-8-sig")(
        "surrogateescape" if not utf16 else "replace"
    )
    decoder = io.IncrementalNewlineDecoder(text, translate=True)
    chunk, begun, number = start, "", 0
    while True:
        *lines, begun = (begun + decoder.decode(chunk, final=not chunk)).split("\n")
        begun = begun[:LONGEST_LINE]
        for line in lines if chunk or not begun else [*lines, begun]:
            number += 1
            if any("\udc80" <= char <= "\udcff" or char == "\0" for char in line[: LONGEST_LINE - 4]):
                raise InputError(
                    f"Line {number} of the input is not UTF-8 text. Save it as UTF-8, and send it again from there."
                )
            yield line[:LONGEST_LINE]
        if not chunk:
            return
        chunk = await _read(stream)


async def _read(stream: BinaryIO) -> bytes:
    read: Future[bytes] = Future()

    def wait_for_input() -> None:
        read.set_running_or_notify_cancel()
        try:
            read.set_result(os.read(stream.fileno(), 65536))
        except OSError:
            read.set_result(b"")

    # A daemon thread on the bare descriptor: Ctrl-C must not have to wait for the next line.
    threading.Thread(target=wait_for_input, daemon=True).start()
    return await asyncio.wrap_future(read)
