"""The assistant that adapters are given. `core.chat.adapter` says what each of its methods promises."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from weakref import WeakValueDictionary

from core.chat import intake
from core.chat.adapter import ChannelPlatform, Deliver, Delivery, Done, Event, Fetch, Outlet, Readdress, ReadThread
from core.chat.agent.graph import Agent
from core.chat.backfill import Backfill
from core.chat.bursts import Bursts
from core.chat.items import message_item
from core.chat.replies import ReplyWorker, run_command
from core.chat.results import Item, Result, localize
from core.config import metrics
from core.config.settings import Naming
from core.domain.accounts import Account
from core.domain.audience import Room, RoomKind
from core.domain.clock import format_date
from core.domain.errors import NotAllowed, describe
from core.domain.jobs import ReplyPayload
from core.domain.memories import short_id
from core.domain.messages import Attachment, Forwarded, Incoming, Overheard
from core.domain.records import Fact
from core.storage.queue import ReplyQueue, Worker, cancel

log = logging.getLogger(__name__)

_MAX_CONCURRENT_CONVERSATIONS = 512
_RESERVED_FOR_COMMANDS = 64
_MAX_CONCURRENT_REJECTIONS = 16
_REJECTIONS_REMEMBERED = 256


class Whilom:
    def __init__(self, agent: Agent, queue: ReplyQueue, wake_learner: Callable[[], None]) -> None:
        self._agent = agent
        self._queue = queue
        self._wake_learner = wake_learner
        self._settings = agent.services.settings
        self._memory = agent.services.memory
        self._inbox = self._memory.inbox
        self._outlets: dict[str, _OpenOutlet] = {}
        self._arrival_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.naming: Naming = self._settings

    async def receive(self, message: Incoming) -> bool:
        message, classification = intake.sanitize_incoming(message, self.naming)
        outlet = self._outlets.get(message.outlet)
        try:
            # PostgreSQL runs writes side by side, so without the lock a later message could be stored first.
            async with self._arrival_locks.setdefault(message.conversation, asyncio.Lock()):
                is_new = await self._inbox.receive(message, classification, outlet.worker.id if outlet else None)
        except NotAllowed:
            metrics.REFUSALS.labels("not_allowed").inc()
            if outlet and message.text.startswith("/") and classification.is_command:
                outlet.rejections.notify(message)
            return False
        if outlet:
            outlet.worker.wake()
            outlet.bursts.notify(message.conversation)
        return is_new

    @asynccontextmanager
    async def answering(
        self,
        outlet: str,
        deliver: Deliver,
        fetch: Fetch | None = None,
        read_thread: ReadThread | None = None,
        *,
        merge_bursts: bool = False,
        channels: ChannelPlatform | None = None,
        readdress: Readdress | None = None,
    ) -> AsyncIterator[None]:
        bursts = Bursts(self._queue, merges=merge_bursts)
        readdress = readdress or (lambda address, _: (outlet, address))
        callbacks = Outlet(deliver, fetch, read_thread, readdress, channels, outlet)
        replies = ReplyWorker(self._agent, self._queue, callbacks, bursts, self._wake_learner)
        worker = self._queue.worker(outlet, replies.handle, _MAX_CONCURRENT_CONVERSATIONS, _RESERVED_FOR_COMMANDS)
        opened = self._outlets[outlet] = _OpenOutlet(callbacks, worker, bursts, _RejectionNotifier(deliver))
        try:
            async with (
                worker.working(self._settings.whilom_stop_seconds),
                aclosing(opened.rejections),
                self._reading_history(outlet, channels),
                self._memory.reminders.working(worker.wake),
            ):
                with metrics.track_outlet(outlet):
                    yield
        finally:
            del self._outlets[outlet]

    @asynccontextmanager
    async def _reading_history(self, outlet: str, platform: ChannelPlatform | None) -> AsyncIterator[None]:
        if platform is None:
            yield
            return
        await self.catch_up_channels(outlet)
        backfill = Backfill(self._inbox.channels, platform, self.naming)
        async with self._inbox.channels.history_worker(outlet, backfill.handle).working():
            yield

    async def is_listening(self, room_id: str) -> bool:
        return await self._inbox.channels.is_listening(room_id)

    async def listening_room(self, room_id: str) -> Room | None:
        return await self._inbox.channels.listening_room(room_id)

    async def overhear(self, room: Room, name: str, post: Overheard) -> bool:
        return bool(await self._inbox.channels.overhear(room, name, [post]))

    async def room_changed(self, room: Room, name: str = "") -> None:
        await self._inbox.channels.room_changed(room, name)

    async def delete_room(self, room_id: str) -> None:
        await self._inbox.channels.delete_room(room_id)

    async def delete_replies(self, room_id: str, thread: str) -> None:
        if ids := await self._inbox.channels.reply_ids(room_id, thread):
            await self._inbox.delete(ids)

    async def channel_rooms(self, space: str) -> list[Room]:
        return await self._inbox.channels.rooms(space)

    async def catch_up_channels(self, outlet: str) -> None:
        await self._inbox.channels.catch_up(outlet)

    async def answered(self, outlet: str) -> None:
        while await self._queue.has_waiting(outlet):  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    async def look(self, command: Incoming) -> Result:
        command, _ = intake.sanitize_incoming(command, self.naming)
        job = await self._inbox.preview_job(command)
        if job is None:
            return localize(Result("overview_empty", private=True), command.locale, self.naming.whilom_commands)
        opened = self._outlets.get(command.outlet)
        result = await run_command(self._agent, job, opened.callbacks if opened else None, read_only=True)
        return localize(result, job.payload.locale, self.naming.whilom_commands)

    async def suggest(self, account: Account, typed: str) -> Sequence[Item]:
        scope = await self._memory.scope(account, Room("", "", RoomKind.DM), create=False)
        return [
            Item(short_id(entry), entry.text, format_date(entry.valid_at, scope.zone))
            if isinstance(entry, Fact)
            else message_item(entry, scope.zone)
            for entry in await self._memory.suggest(scope, typed)
        ]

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
        await self._inbox.edit(message_id, intake.sanitize_edit(text, time, room, attachments, forwarded, self.naming))

    async def delete(self, message_ids: Collection[str]) -> None:
        await self._inbox.delete(message_ids)

    async def removed_from(self, space: str) -> None:
        if await self._inbox.removed_from(space):
            hours = self._settings.whilom_removal_grace_hours
            log.warning(
                "The app was removed from %s. Unless it is added again, its data is erased in %g h.", space, hours
            )

    async def added_to(self, space: str) -> None:
        await self._inbox.added_to(space)

    async def record_readers(self, space: str, find_room: Callable[[str], Room | None]) -> None:
        await self._inbox.record_readers(space, find_room)

    def serves(self, space: str) -> bool:
        return self._inbox.serves(space)

    async def is_paused(self, account: Account) -> bool:
        return await self._inbox.is_paused(account)

    async def holds(self, message_id: str) -> bool:
        return await self._inbox.holds(message_id)

    async def rekey(self, old: Account, new: Account) -> None:
        await self._inbox.rekey(old, new)

    async def keep(self, key: str, value: str | None) -> str | None:
        return await self._inbox.keep(key, value)

    async def kept(self, prefix: str) -> dict[str, str]:
        return await self._inbox.kept(prefix)

    async def conversation_of(self, part_id: str) -> str | None:
        return await self._inbox.conversation_of(part_id)

    async def sole_asker(self, conversation: str) -> Account | None:
        return await self._inbox.sole_asker(conversation)

    async def mark_shared(self, conversation: str) -> None:
        await self._inbox.mark_shared(conversation)


class _RejectionNotifier:
    """Answers the commands of people whom an allow-list keeps out, without storing anything.

    A platform shows a slash command as pending, or as broken, until it gets an answer.
    """

    def __init__(self, deliver: Deliver) -> None:
        self._deliver = deliver
        self._sending: set[asyncio.Task[None]] = set()
        self._notified: deque[str] = deque(maxlen=_REJECTIONS_REMEMBERED)

    def notify(self, command: Incoming) -> None:
        if command.id not in self._notified and len(self._sending) < _MAX_CONCURRENT_REJECTIONS:
            self._notified.append(command.id)
            task = asyncio.create_task(self._send(command))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    async def aclose(self) -> None:
        await cancel(*self._sending)

    async def _send(self, command: Incoming) -> None:
        async def events() -> AsyncIterator[Event]:
            yield Done(localize(Result("not_allowed", private=True), command.locale, {}))

        async def record_nothing(_: str) -> None:
            pass

        delivery = Delivery(
            id=command.id,
            address=command.address,
            locale=command.locale,
            events=events(),
            parts_sent=0,
            record_part=record_nothing,
        )
        try:
            await self._deliver(delivery)
        except Exception as error:
            log.debug("A refusal was not sent. %s", describe(error))


@dataclass(frozen=True)
class _OpenOutlet:
    callbacks: Outlet
    worker: Worker[ReplyPayload]
    bursts: Bursts
    rejections: _RejectionNotifier
