"""Events from a chat platform: a message arrives, is edited or deleted, or the app is removed."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from core.config.settings import Settings
from core.domain.accounts import Account
from core.domain.audience import Room, RoomKind
from core.domain.errors import NotAllowed
from core.domain.jobs import ReplyJob, Targets
from core.domain.messages import Edit, Incoming, TextClassification
from core.domain.records import Message
from core.memory import allow_lists, edits
from core.memory.channels import posts
from core.memory.channels.events import ChannelEvents
from core.memory.erasure import Eraser, queue_erasure
from core.storage.journal import (
    Db,
    Journal,
    accounts,
    channels,
    confirmations,
    exchanges,
    jobs,
    key_values,
    links,
    locking,
    messages,
    rooms,
    spending,
)

_ERASURE_WAIT_SECONDS = 1


class Inbox:
    """The methods that `core.Assistant` has too are documented there."""

    def __init__(self, journal: Journal, eraser: Eraser, settings: Settings) -> None:
        self._journal = journal
        self._eraser = eraser
        self._settings = settings
        self.channels = ChannelEvents(journal, settings)

    async def receive(self, message: Incoming, classification: TextClassification, worker: str | None) -> bool:
        """Store a message and queue its answer. Returns False for a duplicate, and may raise `NotAllowed`."""
        channel = None if message.room.kind is RoomKind.DM else await self._journal.read(channels.find, message.room.id)
        # The first message in an imported room gives all of the room's messages their real audience.
        receive = locking.short_if(not (channel and channel.is_assumed), _receive)
        return await self._journal.write(receive, message, classification, worker, self._settings)

    async def count_against_rates(self, account_id: int) -> bool:
        """Count a model call that a command makes as one message. Returns False if that is past a rate limit."""
        person_id = min(await self._journal.read(accounts.linked_ids, account_id))
        return not await self._journal.write(_exceeded_rate, person_id, self._settings)

    async def preview_job(self, command: Incoming) -> ReplyJob | None:
        """The job that a command would get, without storing it. Returns None if its person is not stored."""
        return await self._journal.read(exchanges.build_transient_job, command, self._settings.whilom_timezone)

    def serves(self, space: str) -> bool:
        return allow_lists.allows_space(space, self._settings)

    async def holds(self, platform_id: str) -> bool:
        return await self._journal.read(edits.is_tracked, platform_id)

    async def edit(self, platform_id: str, edit: Edit) -> None:
        await self._wait_briefly(await self._journal.write(edits.apply_edit, platform_id, edit))

    async def add_transcript(self, job: ReplyJob, message: Message, transcript: str) -> int:
        """Store a voice message anew with its words as its last line, as an edit does. Returns the new message's id."""
        message_id, lane = await self._journal.write(edits.add_transcript, job, message, transcript)
        await self._wait_briefly(lane)
        return message_id

    async def delete(self, platform_ids: Collection[str]) -> None:
        await self._wait_briefly(await self._journal.write(edits.apply_deletion, platform_ids))

    async def removed_from(self, space: str) -> bool:
        """Schedule a space's erasure. Returns False if it was scheduled already."""
        grace = timedelta(hours=self._settings.whilom_removal_grace_hours)
        return await self._journal.write(_schedule_removal, space, grace)

    async def added_to(self, space: str) -> None:
        # An erasure that has begun goes on to its end, since what it has deleted still has to leave the files.
        await self._journal.write(jobs.drop_lane, jobs.ERASE, _removal_lane(space), unless_due=True)

    async def record_readers(self, space: str, find_room: Callable[[str], Room | None]) -> None:
        if room_ids := await self._journal.read(rooms.rooms_without_readers, space):
            await self._journal.write(rooms.record_first_readers, {room_id: find_room(room_id) for room_id in room_ids})

    async def end_pauses(self) -> None:
        """Erase what was said during pauses that are over."""
        await self._eraser.erase_paused_messages()

    async def is_paused(self, account: Account) -> bool:
        row = await self._journal.read(accounts.find, account)
        return row is not None and row.paused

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

    async def idle_conversations(self, since: datetime) -> list[str]:
        return await self._journal.read(rooms.idle_conversations, since)

    async def mark_inactive(self, conversation: str) -> None:
        await self._journal.write(rooms.set_active, conversation, None)

    async def _wait_briefly(self, erasure_lane: str | None) -> None:
        """Wait a moment, so that the person's next message sees the change. The erasure goes on either way."""
        if erasure_lane:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._eraser.wait_for_journal_erasure(erasure_lane), _ERASURE_WAIT_SECONDS)


@locking.concurrent
def _receive(
    db: Db, message: Incoming, classification: TextClassification, worker: str | None, settings: Settings
) -> bool:
    if not allow_lists.allows_message(db, message, settings):
        message = _as_export_or_forget(db, message, classification)
        classification = TextClassification(is_command=True, locale=classification.locale)

    def exceeded_rate(account_id: int) -> tuple[str, bool]:
        if message.local:
            return "", False
        person_id = min(accounts.linked_ids(db, account_id))
        rate = _exceeded_rate(db, person_id, settings)
        return rate, bool(rate) and not spending.try_acquire_notice(db, person_id)

    channel = None if message.room.kind is RoomKind.DM else channels.find(db, message.room.id)
    has_channel = channel is not None
    if classification.channel_command and settings.whilom_channel_memory and _may_catch_up(db, message, has_channel):
        message = replace(message, text=classification.channel_command)
        classification = replace(classification, is_command=True, is_rate_limited=True)
    earlier_copy = posts.release_platform_id(db, message.id) if has_channel else None
    is_new = exchanges.store_incoming(db, message, worker, settings.whilom_timezone, classification, exceeded_rate)
    if channel and settings.whilom_channel_memory:
        posts.copy_addressed(db, channel, message, earlier_copy, settings.whilom_timezone)
    return is_new


def _may_catch_up(db: Db, message: Incoming, has_channel: bool) -> bool:
    """Whether the message may be about a channel. With a file or a forward, "what did I miss?" is about that."""
    room = message.room
    if message.attachments or message.forwarded:
        return False
    if room.kind is not RoomKind.DM:
        return has_channel
    return bool(channels.in_space(db, room.space)) if room.space else channels.any_exist(db)


def _as_export_or_forget(db: Db, message: Incoming, classification: TextClassification) -> Incoming:
    """A stored person who is blocked or not on an allow-list can still export and erase, but adds nothing."""
    account = accounts.find(db, message.account)
    if account is None:
        raise NotAllowed
    room = rooms.peek_audience(db, message.room)
    confirmed = confirmations.resolve_yes_no(db, account.id, room, classification.verdict)
    if confirmed and not classification.is_command:
        text, is_permitted = confirmed, confirmed.startswith("/forget ")
    else:
        text, is_permitted = message.text, classification.is_export_or_forget
    if not is_permitted:
        raise NotAllowed
    return replace(message, text=text, name="", zone="", attachments=(), forwarded=(), quoted=None)


@locking.concurrent
def _exceeded_rate(db: Db, person_id: int, settings: Settings) -> str:
    """Count one message, and return the catalogue key of the rate limit that it exceeds, if any."""
    person_limit, total_limit = settings.whilom_person_messages_per_minute, settings.whilom_total_messages_per_minute
    if person_limit and not spending.try_acquire_rate_limit(db, person_id, person_limit):
        return "person_rate"
    if total_limit and not spending.try_acquire_rate_limit(db, spending.GLOBAL_ACCOUNT_ID, total_limit):
        return "total_rate"
    return ""


def _schedule_removal(db: Db, space: str, grace: timedelta) -> bool:
    if is_new := not jobs.has_lane(db, jobs.ERASE, _removal_lane(space)):
        queue_erasure(db, Targets(space=space), _removal_lane(space), grace)
    return is_new


def _removal_lane(space: str) -> str:
    return f"removal from {space}"
