"""What a turn reads beside the memory: the thread around its message, and files. Nothing is learned from it."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from core.agent.turn import Turn
from core.attachments import reading
from core.attachments.reading import Files
from core.audience import may_use
from core.errors import describe
from core.journal import Db, overheard
from core.journal.records import Message
from core.memory import secrets
from core.memory.text import storable
from core.messages import Overheard

log = logging.getLogger(__name__)

MOST_OVERHEARD = 50
_OVERHEARD_CHARS = 4000
_THREAD_SECONDS = 5
_FILES_SERVE_TURNS = 6


@dataclass(frozen=True)
class Material:
    thread: Sequence[Overheard] = ()
    stored: frozenset[int] = frozenset()
    """Those of the thread that the journal holds, and the earlier message whose files these are."""
    files: Files = field(default_factory=Files)

    def __bool__(self) -> bool:
        return bool(self.thread or self.files.texts or self.files.images)

    @property
    def overheard(self) -> list[str]:
        return [said.id for said in self.thread]


async def gather(turn: Turn, history: Sequence[Message]) -> Material:
    with_files = next(
        (each for each in (turn.asked, *history[: -_FILES_SERVE_TURNS - 1 : -1]) if each.attachments), None
    )
    if with_files is None:
        return await _thread(turn, history)
    material, files = await asyncio.gather(
        _thread(turn, history), reading.read(with_files.attachments, turn.outlet.fetch)
    )
    if with_files.id != turn.asked.id:  # A follow-up: the person has been told what failed.
        files.remarks.clear()
    return replace(material, files=files, stored=material.stored | {with_files.id})


async def _thread(turn: Turn, history: Sequence[Message]) -> Material:
    if turn.outlet.read_thread is None:
        return Material()
    try:
        earlier = await asyncio.wait_for(turn.outlet.read_thread(turn.job.payload["address"]), _THREAD_SECONDS)
    except Exception as error:
        log.warning("A thread was not read, so its message is answered without it. %s", describe(error))
        return Material()
    said = [each for each in earlier if each.text.strip() and not each.from_bot][-MOST_OVERHEARD:]
    return await turn.services.journal.read(_usable, turn.asked, history, said) if said else Material()


def _usable(db: Db, asked: Message, history: Sequence[Message], said: Sequence[Overheard]) -> Material:
    """Not what was erased, was a command, has been made private, or is in the prompt anyway."""
    known = overheard.known(db, [each.id for each in said])
    shown = {asked.id, *(each.id for each in history)}
    here = {key: m for key, m in known.items() if m and m.audience == asked.audience}
    stored = {key: m.id for key, m in here.items() if may_use(m.audience, asked.audience) and m.id not in shown}
    thread = [
        replace(each, text=secrets.mask(storable(each.text))[:_OVERHEARD_CHARS], name=storable(each.name))
        for each in said
        if each.id in stored or each.id not in known
    ]
    return Material(thread, frozenset(stored.values()))
