"""Events from a chat platform: a message arrives, is edited or deleted, or the app is removed."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from core.config.settings import Settings
from core.domain.accounts import Account
from core.domain.audience import Room, RoomKind
from core.domain.clock import now
from core.domain.errors import LeaseLost, NotAllowed
from core.domain.jobs import ReplyJob, Targets
from core.domain.messages import NO_TEXT_PLACEHOLDER, Attachment, Edit, Forwarded, Incoming, TextClassification
from core.domain.records import Message, MessageKind
from core.domain.repeats import only_fixes_typos
from core.memory import allow_lists, notes, reminder_questions
from core.memory.channels import edits as channel_edits
from core.memory.channels import posts
from core.memory.channels.events import ChannelEvents
from core.memory.erasure import Eraser, queue_erasure
from core.storage.journal import (
    Db,
    Journal,
    accounts,
    channels,
    confirmations,
    edits,
    exchanges,
    jobs,
    key_values,
    links,
    locking,
    messages,
    rooms,
    source_links,
    spending,
    third_party,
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

    async def preview_job(self, command: Incoming) -> ReplyJob | None:
        """The job that a command would get, without storing it. Returns None if its person is not stored."""
        return await self._journal.read(exchanges.build_transient_job, command, self._settings.whilom_timezone)

    def serves(self, space: str) -> bool:
        return allow_lists.allows_space(space, self._settings)

    async def holds(self, platform_id: str) -> bool:
        return await self._journal.read(_is_tracked, platform_id)

    async def edit(self, platform_id: str, edit: Edit) -> None:
        await self._wait_briefly(await self._journal.write(_apply_edit, platform_id, edit))

    async def add_transcript(self, job: ReplyJob, message: Message, transcript: str) -> int:
        """Store a voice message anew with its words as its last line, as an edit does. Returns the new message's id."""
        message_id, lane = await self._journal.write(_add_transcript, job, message, transcript)
        await self._wait_briefly(lane)
        return message_id

    async def delete(self, platform_ids: Collection[str]) -> None:
        await self._wait_briefly(await self._journal.write(_apply_deletion, platform_ids))

    async def removed_from(self, space: str) -> None:
        await self._journal.write(_schedule_removal, space, timedelta(hours=self._settings.whilom_removal_grace_hours))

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

    has_channel = message.room.kind is not RoomKind.DM and channels.find(db, message.room.id) is not None
    if classification.channel_command and settings.whilom_channel_memory and _may_catch_up(db, message, has_channel):
        message = replace(message, text=classification.channel_command)
        classification = replace(classification, is_command=True, is_rate_limited=True)
    earlier_copy = posts.release_platform_id(db, message.id) if has_channel else None
    is_new = exchanges.store_incoming(db, message, worker, settings.whilom_timezone, classification, exceeded_rate)
    if has_channel and settings.whilom_channel_memory:
        posts.copy_addressed(db, message, earlier_copy, settings.whilom_timezone)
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


def _exceeded_rate(db: Db, person_id: int, settings: Settings) -> str:
    """Count one message, and return the catalogue key of the rate limit that it exceeds, if any."""
    person_limit, total_limit = settings.whilom_person_messages_per_minute, settings.whilom_total_messages_per_minute
    if person_limit and not spending.try_acquire_rate_limit(db, person_id, person_limit):
        return "person_rate"
    if total_limit and not spending.try_acquire_rate_limit(db, spending.GLOBAL_ACCOUNT_ID, total_limit):
        return "total_rate"
    return ""


def _is_tracked(db: Db, platform_id: str) -> bool:
    return bool(messages.by_platform_id(db, platform_id) or third_party.dependents_of_platform_id(db, platform_id))


def _add_transcript(db: Db, job: ReplyJob, message: Message, transcript: str) -> tuple[int, str | None]:
    jobs.update_leased(db, job)
    if not (
        message.platform_id
        and (current := messages.by_platform_id(db, message.platform_id))
        and current.id == message.id
    ):
        raise LeaseLost  # It was edited meanwhile, and its job starts again with the new version.
    edit = Edit(
        time=now(),
        room=message.audience.as_room(),
        text=_with_transcript(message.text, transcript),
        note=None,
        attachments=[file for file in message.attachments if not file.is_voice],
        forwarded=None,
    )
    lane = _replace_message(db, message, message.platform_id, edit, [])
    transcribed = messages.by_platform_id(db, message.platform_id)
    assert transcribed
    return transcribed.id, lane


def _with_transcript(text: str, transcript: str) -> str:
    return transcript if text == NO_TEXT_PLACEHOLDER else f"{text}\n{transcript}"


def _apply_edit(db: Db, platform_id: str, edit: Edit) -> str | None:
    """Returns the lane of the old text's erasure. An edit into a command, or into nothing, only erases."""
    old = messages.by_platform_id(db, platform_id)
    # Only what read the message before the edit is erased: Discord repeats an old edit when its message is pinned.
    readers = third_party.dependents_of_platform_id(db, platform_id, before=edit.time)
    if old is None:
        reminder_questions.cancel_after_edit(db, readers)
        return queue_erasure(db, Targets(messages=readers)) if readers else None
    if old.is_channel_memory:
        return channel_edits.apply(db, old, edit, readers)
    if not edits.record_edit_time(db, platform_id, edit.time):
        return None
    files = [file for file in edit.attachments or () if not file.is_voice]
    was_transcribed = old.kind is MessageKind.SAID and not any(file.is_voice for file in old.attachments)
    if edit.text and len(files) < len(edit.attachments or ()) and was_transcribed:
        edit = replace(edit, text=_with_transcript(edit.text, old.text.rpartition("\n")[2]), attachments=files)
    return _replace_message(db, old, platform_id, edit, readers)


def _replace_message(db: Db, old: Message, platform_id: str, edit: Edit, readers: Collection[int]) -> str | None:
    old_forwards = [Forwarded(row.speaker, row.text, row.link) for row in messages.forwards_of(db, [old.id])]
    is_note = old.kind is not MessageKind.SAID
    text = edit.note if is_note else edit.text
    if old.kind is MessageKind.ROOM_NOTE and text:
        text = notes.edited_room_note(db, old, text, edit.room)
    attachments = old.attachments if edit.attachments is None or is_note else edit.attachments
    forwards = old_forwards if edit.forwarded is None or old.kind is MessageKind.ROOM_NOTE else edit.forwarded
    if text == old.text and _visible_parts(attachments, forwards) == _visible_parts(old.attachments, old_forwards):
        return None
    if not only_fixes_typos(old.text, text or ""):
        reminder_questions.cancel_after_edit(db, [reader_id for _, reader_id in source_links.readers_of(db, [old.id])])
    new_id = edits.store_edit(db, old, platform_id, text, edit.room, attachments, forwards) if text else None
    for reader_id in readers:  # The platform id has passed to the new version.
        source_links.add_prompt_sources(db, reader_id, [old.id])
    if new_id and (copy := messages.by_platform_id(db, channels.copy_id(platform_id))):
        channel_edits.apply(db, copy, edit, original_id=new_id)
    # One lane for all edits of a message, because each is compared with the version that the next one erases.
    return queue_erasure(db, Targets(messages=[old.id], replaced_by=new_id), f"edit of {platform_id}")


def _visible_parts(attachments: Sequence[Attachment], forwards: Sequence[Forwarded]) -> list[object]:
    """What a reader sees of files and forwards. A file's URL is left out, because Discord signs it anew each time."""
    return [*((file.name, file.size) for file in attachments), *(forward.text for forward in forwards)]


def _apply_deletion(db: Db, platform_ids: Collection[str]) -> str | None:
    message_ids, reader_ids = edits.add_tombstones(db, platform_ids)
    # The readers go first and by themselves, since only their words can stand in for a message that is not stored.
    lane = ""
    for ids in filter(None, (reader_ids, message_ids)):
        lane = queue_erasure(db, Targets(messages=ids), lane)
    return lane or None


def _schedule_removal(db: Db, space: str, grace: timedelta) -> None:
    if not jobs.has_lane(db, jobs.ERASE, _removal_lane(space)):
        queue_erasure(db, Targets(space=space), _removal_lane(space), grace)


def _removal_lane(space: str) -> str:
    return f"removal from {space}"
