"""Follow an edit or a deletion that was made on the platform. Each change returns the lane of the erasure it queued."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from core.domain.clock import now
from core.domain.errors import LeaseLost
from core.domain.jobs import ReplyJob, Targets
from core.domain.messages import NO_TEXT_PLACEHOLDER, Attachment, Edit, Forwarded
from core.domain.records import Message, MessageKind
from core.domain.repeats import only_fixes_typos
from core.memory import notes, reminder_questions
from core.memory.channels import edits as channel_edits
from core.memory.erasure import queue_erasure
from core.storage.journal import (
    Db,
    channels,
    edits,
    jobs,
    messages,
    source_links,
    third_party,
)


def is_tracked(db: Db, platform_id: str) -> bool:
    return bool(messages.by_platform_id(db, platform_id) or third_party.dependents_of_platform_id(db, platform_id))


def add_transcript(db: Db, job: ReplyJob, message: Message, transcript: str) -> tuple[int, str | None]:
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


def apply_edit(db: Db, platform_id: str, edit: Edit) -> str | None:
    """An edit into a command, or into nothing, only erases."""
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


def apply_deletion(db: Db, platform_ids: Collection[str]) -> str | None:
    message_ids, reader_ids = edits.add_tombstones(db, platform_ids)
    # The readers go first and by themselves, since only their words can stand in for a message that is not stored.
    lane = ""
    for ids in filter(None, (reader_ids, message_ids)):
        lane = queue_erasure(db, Targets(messages=ids), lane)
    return lane or None
