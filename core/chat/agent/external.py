"""Load what a turn reads beside the memory: the thread around its message, forwards and files. Keep files if asked."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace

from core.chat.agent.state import ExternalContext, State, Turn
from core.chat.attachments.keep import asks_to_keep, keep_files
from core.chat.attachments.reader import read_attachments
from core.chat.results import Result
from core.domain.errors import describe
from core.domain.memories import MemoryRefusal, Origin
from core.domain.messages import Attachment, Overheard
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
    transcribe = turn.services.transcriber(turn.message.account_id)
    if turn.message.attachments:
        return replace(context, files=await read_attachments(turn.message.attachments, turn.outlet.fetch, transcribe))

    own = next((message for message in reversed(recent) if message.attachments), None)
    others = next((post for post in reversed(usable.thread) if post.attachments), None)
    attachments = [file for holder in (others, own) if holder for file in holder.attachments]
    # If an earlier reply read the files, the person knows what is wrong with them, and has paid for their transcript.
    was_read = others is None or await turn.memory.was_read(others.id, history)
    files = await read_attachments(attachments, turn.outlet.fetch, None if was_read else transcribe)
    if was_read:
        files.notices.clear()
    return replace(context, files=files, message_ids=context.message_ids | ({own.id} if own else set()))


def files_to_keep(turn: Turn, state: State) -> tuple[Sequence[Attachment], Origin] | None:
    """Return the files that the message asks to have remembered, and the message that they came with."""
    message, thread = turn.message, state["external"].thread
    posts: list[Message | Overheard] = [*thread, *state["history"][-2:], message]
    post = next((post for post in reversed(posts) if post.attachments), None)
    if post is None or not asks_to_keep(message.text, has_files=post is message):
        return None
    platform_id = post.platform_id if isinstance(post, Message) else post.id
    return post.attachments, Origin(id=platform_id, conversation=message.conversation, link=post.link)


async def keep_requested_files(turn: Turn, state: State) -> Result | None:
    if (request := files_to_keep(turn, state)) is None:
        return None
    (attachments, post), files = request, state["external"].files
    if not (turn.message.attachments and turn.services.model):
        files = await read_attachments(
            attachments, turn.outlet.fetch, turn.services.transcriber(turn.message.account_id)
        )
    source_ids = turn.memory.message_ids if turn.message.attachments else ()
    try:
        return await keep_files(turn.services.memory, turn.memory.scope, files, post, source_ids)
    except MemoryRefusal as refusal:
        return Result(refusal.reason.value, refusal.details)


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
