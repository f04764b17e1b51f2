"""Run `whilom chat` in a pipe. Each line of stdin is a message or command, and stdout gets only the replies."""

import logging
import sys

from bots.lines import read_lines
from bots.terminal.local_user import (
    LATE_ANSWER_NOTICE,
    LocalUser,
    as_plain_text,
    attach_import_file,
    read_attachment,
    save_file,
)
from core import Assistant, Delivery, Done, Undeliverable

log = logging.getLogger(__name__)


async def chat(assistant: Assistant, user: LocalUser) -> None:
    stdout_closed = False
    current_message_id = ""

    async def deliver(delivery: Delivery) -> None:
        nonlocal stdout_closed
        async for event in delivery.events:
            if isinstance(event, Done) and not delivery.parts_sent:
                if delivery.id != current_message_id and not delivery.due:
                    log.warning(LATE_ANSWER_NOTICE)
                try:
                    print(as_plain_text(save_file(event.content)), flush=True)
                except BrokenPipeError:
                    stdout_closed = True
                    raise Undeliverable("Could not print the answer, because standard output was closed.") from None
                await delivery.record_part("")

    async with assistant.answering(user.conversation, deliver, read_attachment, readdress=user.readdress):
        await assistant.answered(user.conversation)
        async for line in read_lines(sys.stdin.buffer):
            if line.strip():
                message = attach_import_file(user.message(line), assistant.naming.with_own_name(line))
                current_message_id = message.id
                await assistant.receive(message)
                await assistant.answered(user.conversation)
            if stdout_closed:
                raise BrokenPipeError
