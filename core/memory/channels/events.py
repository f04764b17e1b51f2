"""What a platform reports for channel memory: members' messages, a room's history, and changes to a room."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import timedelta

from core.config.settings import Settings
from core.domain.accounts import sanitize_name
from core.domain.audience import Room, RoomKind
from core.domain.channels import HistoryPage
from core.domain.clock import now
from core.domain.jobs import HistoryPayload, Job, Targets
from core.domain.messages import Overheard
from core.memory import allow_lists
from core.memory.channels import posts
from core.memory.erasure import queue_erasure
from core.storage.journal import Db, Journal, channels, jobs
from core.storage.queue import Worker

_CONCURRENT_HISTORIES = 2
_MAX_GAP = timedelta(days=7)
"""How far back the messages that were sent while the bot was down are read, if `history_days` is less."""
_OVERLAP = timedelta(minutes=10)
"""A gap is taken to start before the messages of this last while, because they may have arrived after it."""
_POSTS_PER_TRANSACTION = 500

type HistoryJob = Job[HistoryPayload]


class ChannelEvents:
    """The methods that `core.Assistant` has too are documented there."""

    def __init__(self, journal: Journal, settings: Settings) -> None:
        self._journal = journal
        self._settings = settings

    async def is_listening(self, room_id: str) -> bool:
        return await self.listening_room(room_id) is not None

    async def listening_room(self, room_id: str) -> Room | None:
        channel = await self._journal.read(channels.find, room_id) if self._settings.whilom_channel_memory else None
        return channel.room if channel and channel.listening and self._allows(channel.room) else None

    async def overhear(self, room: Room, name: str, heard: Sequence[Overheard], *, are_past: bool = False) -> int:
        if not self._allows(room):
            return 0
        members = [post for post in heard if post.account and allow_lists.allows_person(post.account, self._settings)]
        cleaned = await asyncio.to_thread(posts.clean, members) if len(members) > 1 else posts.clean(members)
        where = (room, sanitize_name(name), cleaned, self._settings.whilom_timezone)
        return (await self._journal.write(posts.overhear, *where, are_past=are_past)).added

    async def room_changed(self, room: Room, name: str) -> None:
        if await self._journal.read(channels.find, room.id):
            await self._journal.write(_record_state, room, sanitize_name(name))

    async def delete_room(self, room_id: str) -> None:
        if await self._journal.read(channels.find, room_id):
            await self._journal.write(_delete_room, room_id)

    async def reply_ids(self, room_id: str, thread: str) -> list[str]:
        """Return the platform ids of a thread's stored messages, without its first."""
        return await self._journal.read(channels.reply_ids, room_id, thread)

    async def rooms(self, space: str) -> list[Room]:
        return [channel.room for channel in await self._journal.read(channels.in_space, space)]

    async def catch_up(self, outlet: str) -> None:
        if self._settings.whilom_channel_memory and await self._journal.read(channels.any_exist):
            await self._journal.write(_queue_gaps, outlet, self._settings)

    def history_worker(self, outlet: str, handle: Callable[[HistoryJob], Awaitable[None]]) -> Worker[HistoryPayload]:
        return Worker(self._journal, jobs.history_queue(outlet), HistoryPayload, handle, _CONCURRENT_HISTORIES)

    async def add_history(self, job: HistoryJob, page: HistoryPage) -> HistoryPayload:
        """Store a page and return the job's next payload. After a crash the page is read again, and adds nothing."""
        recent = [post for post in page.posts if post.time >= job.payload.since]
        for start in range(0, max(len(recent), 1), _POSTS_PER_TRANSACTION):
            await self.overhear(page.room, page.name, recent[start : start + _POSTS_PER_TRANSACTION], are_past=True)
        read = sum(1 for post in recent if post.account and not post.from_bot)
        return replace(job.payload, cursor=page.cursor, read=job.payload.read + read)

    async def continue_history(self, job: HistoryJob, payload: HistoryPayload) -> None:
        """Save the progress, and let the other rooms take a turn."""
        await self._journal.write(_continue_history, job, payload)

    async def retry_history(self, job: HistoryJob, seconds: float, failure: str) -> None:
        await self._journal.write(jobs.postpone, job, seconds, failure)

    async def finish_history(self, job: HistoryJob) -> None:
        await self._journal.write(jobs.finish, job)

    def _allows(self, room: Room) -> bool:
        settings = self._settings
        is_listed = allow_lists.allows_room(room, settings) and allow_lists.allows_space(room.space, settings)
        return settings.whilom_channel_memory and is_listed


def _record_state(db: Db, room: Room, name: str) -> None:
    if channel := channels.find(db, room.id):
        channels.record_state(db, channel, room, name)


def _delete_room(db: Db, room_id: str) -> None:
    if channel := channels.find(db, room_id):
        channels.update_fields(db, channel, listening_since=None, instructions_id=None)
        channels.record_state(db, channel, Room(channel.room.space, room_id, RoomKind.UNKNOWN))
        instructions = [channel.instructions_id] if channel.instructions_id else []
        queue_erasure(db, Targets(messages=instructions, channel=channel.account_id))


def _continue_history(db: Db, job: HistoryJob, payload: HistoryPayload) -> None:
    jobs.set_payload(db, job, payload)
    jobs.update_leased(db, job, worker=None, due_at=now(), attempts=0, failure=None)


def _queue_gaps(db: Db, outlet: str, settings: Settings) -> None:
    """Queue the reading of what each listening room has got since its last stored message."""
    oldest = now() - max(_MAX_GAP, timedelta(days=settings.whilom_channel_history_days))
    for channel in channels.list_all(db):
        if channel.listening_since and channel.outlet == outlet and channel.audience.kind is not RoomKind.OUTSIDERS:
            start = max(oldest, channel.listening_since)
            since = channels.last_heard_time(db, channel, start, now() - _OVERLAP) or start
            jobs.add_history(db, outlet, channel.account_id, HistoryPayload(room=channel.audience.room, since=since))
