"""The `Assistant` that adapters are given. `core.messages` says what each of its methods promises."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import datetime, timedelta
from weakref import WeakValueDictionary

from core import commands
from core.agent.graph import Agent
from core.assistant import intake, revisions
from core.assistant.answering import Answering
from core.audience import Room
from core.commands import suggestions
from core.commands.request import Request
from core.identity import Account
from core.journal import accounts, exchanges, jobs, kept, links, messages, rooms
from core.memory.forget import Eraser
from core.messages import Attachment, Deliver, Fetch, Forwarded, Incoming, Outlet, ReadThread
from core.operating import admission, metrics
from core.operating.turning_away import TurningAway
from core.results import Item, Result, in_words_of
from core.settings import Settings
from core.worker import Worker

log = logging.getLogger(__name__)

_CONVERSATIONS_AT_ONCE = 512
_ERASURE_SECONDS = 1


class Whilom:
    def __init__(self, agent: Agent, eraser: Eraser, settings: Settings, wake_learner: Callable[[], None]) -> None:
        self._agent = agent
        self._eraser = eraser
        self._journal = agent.services.journal
        self._settings = settings
        self._wake_learner = wake_learner
        self._workers: dict[str, Worker] = {}
        self._turning_away: dict[str, TurningAway] = {}
        self._arriving: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.naming = agent.services.naming

    async def receive(self, message: Incoming) -> bool:
        message, reading = intake.admit(message, self.naming)
        worker = self._workers.get(message.outlet)
        taking = (worker.id if worker else None, reading, self._settings)
        try:
            # PostgreSQL runs writes side by side, so a conversation's later message could be stored first.
            async with self._arriving.setdefault(message.conversation, asyncio.Lock()):
                is_new = await self._journal.write(admission.take_in, message, *taking)
        except admission.NotAllowed:
            metrics.REFUSALS.labels("not_allowed").inc()
            if worker and message.text.startswith("/") and reading.is_command:
                self._turning_away[message.outlet].tell(message)
            return False
        if worker:
            worker.wake()
        return is_new

    @asynccontextmanager
    async def answering(
        self, outlet: str, deliver: Deliver, fetch: Fetch | None = None, read_thread: ReadThread | None = None
    ) -> AsyncIterator[None]:
        answering = Answering(self._agent, self._eraser, Outlet(deliver, fetch, read_thread), self._wake_learner)
        worker = self._workers[outlet] = Worker(self._journal, outlet, answering.handle, _CONVERSATIONS_AT_ONCE)
        self._turning_away[outlet] = TurningAway(deliver)
        try:
            async with worker.working(self._settings.whilom_stop_seconds), aclosing(self._turning_away[outlet]):
                with metrics.answering_on(outlet):
                    yield
        finally:
            del self._workers[outlet], self._turning_away[outlet]

    def serves(self, space: str) -> bool:
        return admission.serves(space, self._settings)

    async def answered(self, outlet: str) -> None:
        while (await self._journal.read(jobs.backlog, outlet)).waiting:  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    async def look(self, command: Incoming) -> Result:
        command, _ = intake.admit(command, self.naming)
        job = await self._journal.read(exchanges.unjournalled, command, self._settings.whilom_timezone)
        result = await commands.run(Request.of(job, self._agent, self._eraser, None), only_look=True) if job else None
        locale = job.payload["locale"] if job else command.locale
        result = result or Result("overview_empty", private=True)
        return in_words_of(result, locale, self.naming.whilom_commands)

    async def suggest(self, account: Account, typed: str) -> Sequence[Item]:
        return await self._journal.read(suggestions.own_memories, account, typed, self._settings.whilom_timezone)

    async def is_paused(self, account: Account) -> bool:
        known = await self._journal.read(accounts.find, account)
        return known is not None and known.paused

    async def holds(self, message_id: str) -> bool:
        return await self._journal.read(revisions.matters, message_id)

    async def edit(
        self,
        message_id: str,
        text: str,
        time: datetime,
        room: Room,
        *,
        attachments: Sequence[Attachment] | None = None,
        forwarded: Sequence[Forwarded] | None = None,
    ) -> None:
        files = attachments and intake.admit_attachments(attachments)
        forwards = forwarded and intake.admit_forwards(forwarded)[0]
        text = intake.admit_text(text, self.naming)[0] or intake.WITHOUT_TEXT * bool(files or forwards)
        erasure = await self._journal.write(revisions.edit, message_id, text, time, room, files, forwards)
        await self._see_through(erasure)

    async def delete(self, message_ids: Collection[str]) -> None:
        await self._see_through(await self._journal.write(revisions.delete, message_ids))

    async def removed_from(self, space: str) -> None:
        hours = self._settings.whilom_removal_grace_hours
        await self._journal.write(revisions.schedule_removal, space, timedelta(hours=hours))
        log.warning("The app was removed from %s. Its data is erased in %g hours, unless it is back.", space, hours)

    async def added_to(self, space: str) -> None:
        await self._journal.write(revisions.cancel_removal, space)

    async def rekey(self, old: Account, new: Account) -> None:
        if await self._journal.read(accounts.find, old):
            await self._journal.write(links.rekey, old, new)

    async def keep(self, key: str, value: str | None) -> str | None:
        return await self._journal.write(kept.put, key, value)

    async def kept(self, prefix: str) -> dict[str, str]:
        return await self._journal.read(kept.under, prefix)

    async def conversation_of(self, part_id: str) -> str | None:
        return await self._journal.read(messages.conversation_of_part, part_id)

    async def sole_asker(self, conversation: str) -> Account | None:
        return await self._journal.read(rooms.sole_asker, conversation)

    async def mark_shared(self, conversation: str) -> None:
        await self._journal.write(rooms.mark_shared, conversation)

    async def _see_through(self, erasure: str | None) -> None:
        """Briefly, so that the person's next message meets the change. The erasure goes on either way."""
        if erasure:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._eraser.left_the_journal(erasure), _ERASURE_SECONDS)
