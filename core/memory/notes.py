"""Store what a person asks to have remembered: messages, notes, room notes and corrections.

Each public function is one transaction.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import zip_longest

from core.domain.audience import Room, RoomKind, may_use
from core.domain.channels import Exclusion
from core.domain.memories import Correction, MemoryRefusal, Origin, Reason, Scope
from core.domain.messages import MAX_MESSAGE_CHARS, Forwarded, Overheard
from core.domain.records import KEPT_FILE_PREFIX, Fact, Message, MessageKind
from core.domain.repeats import only_fixes_typos
from core.memory import lookup, reminder_questions
from core.storage.journal import (
    Db,
    accounts,
    channels,
    confirmations,
    edits,
    exchanges,
    jobs,
    messages,
    moderation,
    rooms,
    source_links,
    third_party,
)

MAX_ROOM_NOTE_CHARS = 2000
MAX_NOTES_PER_ROOM = 500


def add_message(db: Db, scope: Scope, text: str) -> int:
    require_writable(db, scope)
    if earlier := _stored_earlier(db, scope):
        return earlier.id
    message_id = _add(db, scope, MessageKind.SAID, text)
    exchanges.queue_learning(db, scope.account_id, message_id)
    return message_id


def remember(db: Db, scope: Scope, text: str, forwarded: Sequence[Forwarded]) -> int:
    require_writable(db, scope)
    if not text:
        return _add_forwards(db, scope, scope.origin.id or accounts.random_id(), forwarded)[0]
    note_id = _add_note(db, scope, scope.account_id, text, scope.origin.id)
    if forwarded and not messages.forwards_of(db, [note_id]):
        third_party.add_forwards(db, note_id, forwarded)
    return note_id


def remember_quoted(db: Db, scope: Scope, quoted: Overheard) -> int:
    require_writable(db, scope)
    if not (quoted.text or quoted.forwarded) or len(quoted.text) > MAX_MESSAGE_CHARS:
        raise MemoryRefusal(Reason.QUOTED_MESSAGE_HAS_NO_TEXT)
    forward_ids = _add_forwards(db, scope, quoted.id, quoted.forwarded)
    if not quoted.text:
        return forward_ids[0]
    own_key = accounts.get(db, scope.account_id).key
    platform_id = third_party.saved_copy_key(quoted.id, own_key)
    if earlier := messages.by_platform_id(db, platform_id):
        return earlier.id
    kind, speaker = MessageKind.HEARD, quoted.name or "Someone"
    if quoted.from_bot:
        kind, speaker = MessageKind.REPLY, ""
    elif quoted.account and quoted.account.key == own_key:
        kind, speaker = MessageKind.NOTE, ""
    copy_id = messages.add(
        db,
        scope.account_id,
        scope.room,
        platform_id,
        kind,
        quoted.text,
        quoted.time,
        scope.zone,
        platform_id=platform_id,
        link=quoted.link,
        speaker=speaker,
    )
    original = messages.by_platform_id(db, quoted.id)
    if original_id := original.id if original else messages.reply_of_part(db, quoted.id):
        source_links.add_prompt_sources(db, copy_id, [original_id])
    third_party.record_overheard(db, copy_id, [quoted.id])
    if not quoted.from_bot:
        exchanges.queue_learning(db, scope.account_id, copy_id)
    return copy_id


def remember_files(
    db: Db, scope: Scope, post: Origin, files: Sequence[tuple[str, Sequence[str]]], source_ids: Collection[int]
) -> list[int]:
    """Store each file's name with its passages as forwards, so that erasing the name or the post erases them all."""
    require_writable(db, scope)
    post_id = post.id or accounts.random_id()
    original = messages.by_platform_id(db, post_id)
    sources = {*source_ids, original.id} if original else source_ids
    own_key, file_ids = accounts.get(db, scope.account_id).key, []
    for number, (name, passages) in enumerate(files, 1):
        key = third_party.saved_copy_key(f"{KEPT_FILE_PREFIX}{number} of {post_id}", own_key)
        if earlier := messages.by_platform_id(db, key):
            file_ids.append(earlier.id)
            continue
        said = (MessageKind.FORWARDED, name, scope.time, scope.zone)
        file_ids.append(messages.add(db, scope.account_id, scope.room, key, *said, platform_id=key, link=post.link))
        source_links.add_prompt_sources(db, file_ids[-1], messages.existing_ids(db, sources))
        third_party.record_overheard(db, file_ids[-1], [post_id])
        third_party.add_forwards(db, file_ids[-1], [Forwarded(name, passage) for passage in passages])
    return file_ids


def confirm_notes(
    db: Db, scope: Scope, agreed: bool, number: int | None, read_notes: Callable[[str], Sequence[str]]
) -> str | None:
    require_writable(db, scope)
    question = confirmations.pending(db, scope.account_id, "remember", number)
    if question is None:
        raise MemoryRefusal(Reason.NO_NOTE_AWAITS_CONFIRMATION)
    confirmations.drop(db, scope.account_id)
    proposals = [
        notice for notice in messages.by_ids(db, [question["proposal"]]) if notice.audience.number == scope.room.number
    ]
    if not (agreed and proposals):
        return None
    # The person has read the notes and made them their own, so they do not depend on what the model read.
    # They are not the person's typed words either, so they are stored without the command's platform id.
    scope = replace(scope, origin=replace(scope.origin, id=None))
    note_id = None
    for text, memory_id in zip_longest(read_notes(proposals[0].text), question.get("corrects", ())):
        note_id = correct(db, scope, memory_id, text).note_id if memory_id else f"m{remember(db, scope, text, ())}"
    return note_id


def add_room_note(db: Db, scope: Scope, text: str) -> int:
    if scope.room.kind is RoomKind.DM:
        raise MemoryRefusal(Reason.ROOM_NOTE_IN_A_DM)
    if scope.room.kind is RoomKind.UNKNOWN:
        raise MemoryRefusal(Reason.ROOM_NOTE_IN_AN_UNKNOWN_ROOM)
    if len(text) > MAX_ROOM_NOTE_CHARS:
        raise MemoryRefusal(Reason.ROOM_NOTE_IS_TOO_LONG, limit=f"{MAX_ROOM_NOTE_CHARS:,}")
    if not scope.moderator and (channel := channels.find(db, scope.room.room)) and channel.notes_need_moderator:
        raise MemoryRefusal(Reason.ROOM_NOTES_NEED_A_MODERATOR)
    require_writable(db, scope)
    if earlier := _stored_earlier(db, scope):
        return earlier.id
    if len(rooms.visible_room_notes(db, scope.room)) >= MAX_NOTES_PER_ROOM:
        raise MemoryRefusal(Reason.ROOM_HAS_TOO_MANY_NOTES, limit=str(MAX_NOTES_PER_ROOM))
    return _add(db, scope, MessageKind.ROOM_NOTE, text, indexed=False)


def edited_room_note(db: Db, note: Message, text: str, room: Room) -> str | None:
    """Return the text to store after an edit, or None if the author could not add it as a new note."""
    if (text := text[:MAX_ROOM_NOTE_CHARS]) == note.text:
        return text
    if note.audience.space in moderation.excluded_spaces(db, note.account_id, Exclusion.BLOCKED):
        return None
    channel = channels.find(db, room.id)
    if channel and channel.notes_need_moderator and not only_fixes_typos(note.text, text):
        return text if moderation.is_moderators_note(db, note, room) else None
    return text


def correct(db: Db, scope: Scope, memory_id: str, text: str) -> Correction:
    entry, source = lookup.select_one(db, scope, memory_id)
    require_writable(db, scope)
    if source.kind in (MessageKind.ROOM_NOTE, MessageKind.NOTICE, MessageKind.REMINDER):
        raise MemoryRefusal(Reason.CANNOT_BE_CORRECTED, id=memory_id)
    note_id = _add_note(db, scope, source.account_id, text, scope.origin.id)
    audience = scope.room
    # The new words may repeat the old ones, so they reach only those who may hear both.
    if not may_use(source.audience, scope.room):
        audience = rooms.private_audience(db)
        messages.set_audience(db, [note_id], audience)
    edits.apply_correction(db, entry, source.account_id, note_id)
    reminder_questions.ask_after_correction(db, entry, note_id)
    return Correction(f"m{note_id}", audience.kind is not source.audience.kind and not source.audience.is_private)


def restore(db: Db, scope: Scope, memory_id: str) -> None:
    entry, source = lookup.select_one(db, scope, memory_id)
    visible = lookup.load_visible(db, scope)
    stated = [entry] if isinstance(entry, Fact) else [f for f in visible.facts.values() if f.message_id == entry.id]
    if not (visible.correction(entry) or any(map(visible.end, stated))):
        raise MemoryRefusal(Reason.NOTHING_TO_RESTORE, id=memory_id)
    edits.restore_memory(db, entry, source.account_id)


def require_writable(db: Db, scope: Scope) -> None:
    scope.require_stored()
    if scope.paused:
        raise MemoryRefusal(Reason.MEMORY_IS_PAUSED)
    if scope.origin.job:
        jobs.update_leased(db, scope.origin.job)


def _stored_earlier(db: Db, scope: Scope) -> Message | None:
    return messages.by_platform_id(db, scope.origin.id) if scope.origin.id else None


def _add(db: Db, scope: Scope, kind: MessageKind, text: str, *, indexed: bool = True) -> int:
    origin = scope.origin
    return messages.add(
        db,
        scope.account_id,
        scope.room,
        origin.conversation,
        kind,
        text,
        scope.time,
        scope.zone,
        platform_id=origin.id,
        link=origin.link,
        indexed=indexed,
    )


def _add_note(db: Db, scope: Scope, owner_id: int, text: str, platform_id: str | None) -> int:
    conversation, link = scope.origin.conversation, scope.origin.link
    return exchanges.add_note(
        db, owner_id, scope.room, conversation, text, scope.time, scope.zone, platform_id=platform_id, link=link
    )


def _add_forwards(db: Db, scope: Scope, platform_id: str, forwarded: Sequence[Forwarded]) -> list[int]:
    return third_party.add_standalone_forwards(
        db, scope.account_id, scope.room, platform_id, forwarded, scope.time, scope.zone
    )
