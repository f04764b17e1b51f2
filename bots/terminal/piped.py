"""`whilom chat` in a pipe: a message or command on each line of stdin, and only replies on stdout."""

import logging
import sys

from bots.lines import read_lines
from bots.terminal import files
from bots.terminal.seat import LEFT_OVER, Seat, as_plain_text
from core import Assistant, Delivery, Done, Undeliverable

log = logging.getLogger(__name__)


async def chat(assistant: Assistant, seat: Seat) -> None:
    reader_left = False
    expected = ""

    async def deliver(delivery: Delivery) -> None:
        nonlocal reader_left
        async for event in delivery.events:
            if isinstance(event, Done) and not delivery.parts_sent:
                if delivery.id != expected:
                    log.warning(LEFT_OVER)
                try:
                    print(as_plain_text(files.saved(event.content)), flush=True)
                except BrokenPipeError:
                    reader_left = True
                    raise Undeliverable("Nothing reads the output any more.") from None
                await delivery.record_part("")

    async with assistant.answering(seat.conversation, deliver, files.fetch):
        await assistant.answered(seat.conversation)
        async for line in read_lines(sys.stdin.buffer):
            if line.strip():
                message = files.with_named_file(seat.says(line), assistant.naming.with_own_name(line))
                expected = message.id
                await assistant.receive(message)
                await assistant.answered(seat.conversation)
            if reader_left:
                raise BrokenPipeError
