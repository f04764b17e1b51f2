"""What a turn reads beside the memory: forwards, the thread around its message, and files. None of it is learned."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from core.chat.agent.turn import Turn
from core.chat.attachments import reader
from core.chat.attachments.reader import AttachmentContents
from core.domain import secrets
from core.domain.audience import may_use
from core.domain.errors import describe
from core.domain.messages import Overheard
from core.domain.records import Message
from core.domain.text import make_storable
from core.storage.journal import Db, third_party
from core.storage.journal import third_party as forwards

log = logging.getLogger(__name__)

MOST_OVERHEARD = 50
_OVERHEARD_CHARS = 4000
_THREAD_SECONDS = 5
_FILES_SERVE_TURNS = 6


@dataclass(frozen=True)
class ExternalContext:
    thread: Sequence[Overheard] = ()
    stored: frozenset[int] = frozenset()
    """The journal's ids of the thread's messages, of the forwards, and of the message whose files these are."""
    files: AttachmentContents = field(default_factory=AttachmentContents)
    forwards: Sequence[Message] = ()
    """What was forwarded with this message or earlier in the conversation, oldest first."""

    def __bool__(self) -> bool:
        return bool(self.thread or self.forwards or self.files.texts or self.files.images)

    @property
    def overheard(self) -> list[str]:
        return [said.id for said in self.thread]


async def load_external_context(turn: Turn, history: Sequence[Message]) -> ExternalContext:
    journal, fetch = turn.services.journal, turn.outlet.fetch
    material = await journal.read(_usable, turn.asked, history, await _thread(turn))
    if turn.asked.attachments:
        return replace(material, files=await reader.read_attachments(turn.asked.attachments, fetch))
    own = next((each for each in reversed(history[-_FILES_SERVE_TURNS:]) if each.attachments), None)
    others = next((each for each in reversed(material.thread) if each.attachments), None)
    files = await reader.read_attachments([file for each in (others, own) if each for file in each.attachments], fetch)
    # The person has been told what is wrong with a file that an earlier reply read.
    if others is None or await journal.read(_was_read, others, history):
        files.remarks.clear()
    return replace(material, files=files, stored=material.stored | ({own.id} if own else set()))


def _was_read(db: Db, said: Overheard, history: Sequence[Message]) -> bool:
    return not {each.id for each in history}.isdisjoint(third_party.dependents_of_platform_id(db, said.id))


async def _thread(turn: Turn) -> list[Overheard]:
    if turn.outlet.read_thread is None:
        return []
    try:
        earlier = await asyncio.wait_for(turn.outlet.read_thread(turn.job.payload["address"]), _THREAD_SECONDS)
    except Exception as error:
        log.warning("A thread was not read, so its message is answered without it. %s", describe(error))
        return []
    return [each for each in earlier if _as_text(each) and not each.from_bot][-MOST_OVERHEARD:]


def _as_text(said: Overheard) -> str:
    forwarded = (f"[forwarded from {each.author or 'someone'}] {each.text}" for each in said.forwarded)
    files = (f"[file: {each.name}]" for each in said.attachments)
    return "\n".join([said.text, *forwarded, *files]).strip()


def _may_read(asked: Message, forward: Message) -> bool:
    heard = forward.account_id == asked.account_id or forward.audience == asked.audience
    return forwards.is_forward_of(forward, asked) or (heard and may_use(forward.audience, asked.audience))


def _usable(db: Db, asked: Message, history: Sequence[Message], said: Sequence[Overheard]) -> ExternalContext:
    """Leave out what was erased, was a command, has been made private, or is in the prompt anyway."""
    known = third_party.find_seen_messages(db, [each.id for each in said]) if said else {}
    shown = {asked.id, *(each.id for each in history)}
    here = {key: m for key, m in known.items() if m and m.audience == asked.audience}
    stored = {key: m.id for key, m in here.items() if may_use(m.audience, asked.audience) and m.id not in shown}
    # The forwards of a stored message come from the journal, where each can be erased by itself.
    usable = [replace(each, forwarded=()) if each.id in stored else each for each in said]
    thread = [
        replace(
            each,
            text=secrets.mask_secrets(make_storable(_as_text(each)))[:_OVERHEARD_CHARS],
            name=make_storable(each.name),
        )
        for each in usable
        if each.id in stored or each.id not in known
    ]
    carriers = [asked.id, *(each.id for each in history[-_FILES_SERVE_TURNS:]), *stored.values()]
    carried = [each for each in forwards.forwards_of(db, carriers) if _may_read(asked, each)]
    return ExternalContext(thread, frozenset([*stored.values(), *(each.id for each in carried)]), forwards=carried)
