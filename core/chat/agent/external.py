"""Load what a turn reads beside the memory: the thread around its message, forwards and files."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace

from core.chat.agent.state import ExternalContext, Turn
from core.chat.attachments.reader import read_attachments
from core.domain.errors import describe
from core.domain.messages import Overheard
from core.domain.records import Message
from core.domain.secrets import sanitize
from core.domain.text import make_storable

log = logging.getLogger(__name__)

_MAX_THREAD_MESSAGES = 50
_MAX_THREAD_MESSAGE_CHARS = 4000
_THREAD_TIMEOUT_SECONDS = 5
_RECENT_TURNS = 6
"""Files and forwards stay in the prompt for this many turns."""


async def load_external_context(turn: Turn, history: Sequence[Message]) -> ExternalContext:
    recent = history[-_RECENT_TURNS:]
    usable = await turn.memory.filter_context(history, recent, await _read_thread(turn))
    context = ExternalContext(list(map(_sanitize, usable.thread)), usable.forwards, message_ids=usable.message_ids)
    if turn.message.attachments:
        return replace(context, files=await read_attachments(turn.message.attachments, turn.outlet.fetch))

    own = next((message for message in reversed(recent) if message.attachments), None)
    others = next((post for post in reversed(usable.thread) if post.attachments), None)
    attachments = [file for holder in (others, own) if holder for file in holder.attachments]
    files = await read_attachments(attachments, turn.outlet.fetch)
    # The person has already been told what is wrong with a file that an earlier reply read.
    if others is None or await turn.memory.was_read(others.id, history):
        files.notices.clear()
    return replace(context, files=files, message_ids=context.message_ids | ({own.id} if own else set()))


async def _read_thread(turn: Turn) -> list[Overheard]:
    if turn.outlet.read_thread is None:
        return []
    try:
        # Each message of a burst may reply to a different post.
        reading = asyncio.gather(*map(turn.outlet.read_thread, turn.memory.addresses))
        threads = await asyncio.wait_for(reading, _THREAD_TIMEOUT_SECONDS)
    except Exception as error:
        log.warning("A thread was not read, so its message is answered without it. %s", describe(error))
        return []
    posts = {post.id: post for thread in threads for post in thread}.values()
    return [post for post in posts if post.full_text and not post.from_bot][-_MAX_THREAD_MESSAGES:]


def _sanitize(post: Overheard) -> Overheard:
    text = sanitize(post.full_text)[:_MAX_THREAD_MESSAGE_CHARS]
    return replace(post, text=text, name=make_storable(post.name))
