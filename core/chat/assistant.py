"""The assistant that adapters are given. `core.chat.adapter` says what each of its methods promises."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import datetime, timedelta
from weakref import WeakValueDictionary

from core.chat import commands, intake
from core.chat.adapter import Deliver, Delivery, Done, Event, Fetch, Outlet, ReadThread
from core.chat.agent.graph import Agent
from core.chat.commands import suggestions
from core.chat.commands.context import CommandContext
from core.chat.replies import ReplyWorker
from core.chat.results import Item, Result, localize
from core.config import metrics
from core.config.settings import Settings
from core.domain.accounts import Account
from core.domain.audience import Room
from core.domain.errors import describe
from core.domain.messages import Attachment, Forwarded, Incoming
from core.memory import inbox
from core.memory.erasure import Eraser
from core.storage.journal import accounts, exchanges, jobs, key_values, links, messages, rooms
from core.storage.queue import Worker, cancel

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
        self._turning_away: dict[str, RejectionNotifier] = {}
        self._arriving: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.naming = agent.services.naming

    async def receive(self, message: Incoming) -> bool:
        message, reading = intake.sanitize_incoming(message, self.naming)
        worker = self._workers.get(message.outlet)
        taking = (worker.id if worker else None, reading, self._settings)
        try:
            # PostgreSQL runs writes side by side, so a conversation's later message could be stored first.
            async with self._arriving.setdefault(message.conversation, asyncio.Lock()):
                is_new = await self._journal.write(inbox.admit_incoming, message, *taking)
        except inbox.NotAllowed:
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
        answering = ReplyWorker(self._agent, self._eraser, Outlet(deliver, fetch, read_thread), self._wake_learner)
        worker = self._workers[outlet] = Worker(self._journal, outlet, answering.handle, _CONVERSATIONS_AT_ONCE)
        self._turning_away[outlet] = RejectionNotifier(deliver)
        try:
            async with worker.working(self._settings.whilom_stop_seconds), aclosing(self._turning_away[outlet]):
                with metrics.track_outlet(outlet):
                    yield
        finally:
            del self._workers[outlet], self._turning_away[outlet]

    def serves(self, space: str) -> bool:
        return inbox.is_space_allowed(space, self._settings)

    async def answered(self, outlet: str) -> None:
        while (await self._journal.read(jobs.backlog, outlet)).waiting:  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    async def look(self, command: Incoming) -> Result:
        command, _ = intake.sanitize_incoming(command, self.naming)
        job = await self._journal.read(exchanges.build_transient_job, command, self._settings.whilom_timezone)
        result = (
            await commands.run(CommandContext.of(job, self._agent, self._eraser, None), only_look=True) if job else None
        )
        locale = job.payload["locale"] if job else command.locale
        result = result or Result("overview_empty", private=True)
        return localize(result, locale, self.naming.whilom_commands)

    async def suggest(self, account: Account, typed: str) -> Sequence[Item]:
        return await self._journal.read(suggestions.suggest_memories, account, typed, self._settings.whilom_timezone)

    async def is_paused(self, account: Account) -> bool:
        known = await self._journal.read(accounts.find, account)
        return known is not None and known.paused

    async def holds(self, message_id: str) -> bool:
        return await self._journal.read(inbox.is_message_tracked, message_id)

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
        files = attachments and intake.sanitize_attachments(attachments)
        forwards = forwarded and intake.sanitize_forwards(forwarded)[0]
        text = intake.sanitize_text(text, self.naming)[0] or intake.NO_TEXT_PLACEHOLDER * bool(files or forwards)
        erasure = await self._journal.write(inbox.apply_edit, message_id, text, time, room, files, forwards)
        await self._see_through(erasure)

    async def delete(self, message_ids: Collection[str]) -> None:
        await self._see_through(await self._journal.write(inbox.apply_deletion, message_ids))

    async def removed_from(self, space: str) -> None:
        hours = self._settings.whilom_removal_grace_hours
        await self._journal.write(inbox.schedule_removal, space, timedelta(hours=hours))
        log.warning("The app was removed from %s. Its data is erased in %g hours, unless it is back.", space, hours)

    async def added_to(self, space: str) -> None:
        await self._journal.write(inbox.cancel_removal, space)

    async def rekey(self, old: Account, new: Account) -> None:
        if await self._journal.read(accounts.find, old):
            await self._journal.write(links.rekey, old, new)

    async def keep(self, key: str, value: str | None) -> str | None:
        return await self._journal.write(key_values.put_value, key, value)

    async def kept(self, prefix: str) -> dict[str, str]:
        return await self._journal.read(key_values.values_with_prefix, prefix)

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
                await asyncio.wait_for(self._eraser.wait_for_journal_erasure(erasure), _ERASURE_SECONDS)


_MOST_AT_ONCE = 16
_REMEMBERED = 256


class RejectionNotifier:
    """A platform shows a slash command as pending, or as broken, until it is answered."""

    def __init__(self, deliver: Deliver) -> None:
        self._deliver = deliver
        self._sending: set[asyncio.Task[None]] = set()
        self._told: deque[str] = deque(maxlen=_REMEMBERED)

    def tell(self, command: Incoming) -> None:
        if command.id not in self._told and len(self._sending) < _MOST_AT_ONCE:
            self._told.append(command.id)
            task = asyncio.create_task(self._send(command))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    async def aclose(self) -> None:
        await cancel(*self._sending)

    async def _send(self, command: Incoming) -> None:
        async def events() -> AsyncIterator[Event]:
            yield Done(localize(Result("not_allowed", private=True), command.locale, {}))

        async def keep_nothing(_: str) -> None:
            pass

        delivery = Delivery(
            id=command.id,
            address=command.address,
            locale=command.locale,
            events=events(),
            parts_sent=0,
            record_part=keep_nothing,
        )
        try:
            await self._deliver(delivery)
        except Exception as error:
            log.debug("A refusal was not sent. %s", describe(error))
