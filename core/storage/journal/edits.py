"""Changes to stored messages: corrections by their owner, and edits and deletions on the platform."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from datetime import datetime

from sqlalchemy import delete, select, update

from core.domain.audience import Audience, Room, narrower_audience
from core.domain.jobs import PurgePayload
from core.domain.messages import Attachment, Forwarded
from core.domain.records import EndReason, Fact, Message, MessageKind
from core.domain.repeats import only_fixes_typos
from core.storage.journal import (
    accounts,
    channels,
    exchanges,
    facts,
    jobs,
    messages,
    removals,
    rooms,
    schema,
    third_party,
)
from core.storage.journal.database import Db
from core.storage.journal.schema import endings, receipts


def facts_of(db: Db, entry: Message | Fact) -> list[Fact]:
    return [entry] if isinstance(entry, Fact) else facts.by_primary_source(db, [entry.id])


def _message_ids(entry: Message | Fact) -> Sequence[int]:
    return entry.sources if isinstance(entry, Fact) else [entry.id]


def change_audience(db: Db, moved: Sequence[Message], audience: Audience) -> None:
    """Give messages, and with them their facts, another audience. Recall rebuilds their accounts' indexes."""
    messages.set_audience(db, [message.id for message in moved], audience)
    for account_id in sorted({message.account_id for message in moved}):
        accounts.bump_generation(db, account_id)


def apply_correction(db: Db, entry: Message | Fact, account_id: int, note_id: int) -> None:
    """Mark a fact as never true and its source messages as outdated. Nothing is deleted."""
    corrected = facts_of(db, entry)
    messages.update_fields(db, _message_ids(entry), corrected_by_id=note_id, settled=True)
    for fact in corrected:
        is_replaced = (endings.c.reason == EndReason.WRONG) | (endings.c.message_id == note_id)
        db.execute(delete(endings).filter_by(fact_id=fact.id, by_fact_id=fact.id).where(is_replaced))
        facts.add_ending(db, fact.id, fact.id, note_id, fact.valid_at, EndReason.WRONG)
    _queue_graph_update(db, account_id, corrected)


def restore_memory(db: Db, entry: Message | Fact, account_id: int) -> None:
    """Undo every ending and correction of the fact, or of the message and its facts."""
    restored = facts_of(db, entry)
    messages.update_fields(db, _message_ids(entry), corrected_by_id=None, settled=True)
    ids = [fact.id for fact in restored]
    db.execute(update(endings).where(endings.c.fact_id.in_(ids)).values(undone=True))
    facts.update_fields(db, ids, until=None)
    messages.update_fields(db, {ending.message_id for fact in restored for ending in fact.endings}, settled=True)
    _queue_graph_update(db, account_id, restored)


def move_corrections(db: Db, note: Message, new_id: int) -> None:
    """Point the corrections made by an edited note at its new version."""
    corrected_by = schema.messages.c.corrected_by_id
    if db.execute(update(schema.messages).where(corrected_by == note.id).values(corrected_by_id=new_id)).rowcount:
        is_correction = (endings.c.message_id == note.id, endings.c.fact_id == endings.c.by_fact_id)
        corrections = update(endings).where(*is_correction).filter_by(reason=EndReason.WRONG)
        moved = db.scalars(corrections.values(message_id=new_id).returning(endings.c.fact_id)).all()
        _queue_graph_update(db, note.account_id, facts.by_ids(db, moved))


def _queue_graph_update(db: Db, account_id: int, changed: list[Fact]) -> None:
    before = accounts.get(db, account_id)
    facts.touch(db, account_id, [fact.id for fact in changed], accounts.bump_generation(db, account_id))
    # Logging that nothing was deleted spares recall's index and the graph from being built again.
    removals.record(db, before, removals.Removal(messages=[], unlearned=[], facts=[], entities=[]))
    if changed:
        jobs.add(db, jobs.PURGE, accounts.random_id(), 0, [PurgePayload([account_id])])


def store_edit(
    db: Db,
    old: Message,
    platform_id: str,
    text: str,
    room: Room,
    attachments: Sequence[Attachment],
    forwarded: Sequence[Forwarded],
) -> int:
    """Store the edited text as a new message with the same platform id, and return its id. The caller erases `old`."""
    room_audience = rooms.get_or_create_audience(db, room)
    audience = narrower_audience(old.audience, room_audience) or rooms.private_audience(db)
    was_moved = old.audience.number != messages.original_audience_id(db, old.id)
    if was_moved and not (attachments or forwarded) and only_fixes_typos(old.text, text):
        audience = old.audience  # What was shared stays shared, since the edit adds no words.
    fleeting = old.kind is not MessageKind.ROOM_NOTE and (old.fleeting or accounts.get(db, old.account_id).paused)
    indexed = not fleeting and old.kind is not MessageKind.ROOM_NOTE
    messages.update_fields(db, [old.id], platform_id=None)
    new_id = messages.add(
        db,
        old.account_id,
        audience,
        old.conversation,
        old.kind,
        text,
        old.said_at,
        old.zone,
        platform_id=platform_id,
        link=old.link,
        speaker=old.speaker,
        source_id=old.source_id,
        author_id=old.author_id,
        follows_id=old.follows_id,
        fleeting=fleeting,
        indexed=indexed,
        said_to_id=room_audience.number,
        attachments=[asdict(attachment) for attachment in attachments] or None,
    )
    third_party.add_forwards(db, new_id, forwarded)
    if audience == room_audience:
        jobs.reassign_reply(db, old.id, new_id)
    if indexed and not old.is_channel_memory:
        move_corrections(db, old, new_id)
        exchanges.queue_learning(db, old.account_id, new_id)
    return new_id


def record_edit_time(db: Db, platform_id: str, time: datetime) -> bool:
    """Record the time of an edit. Returns False if this edit or a later one was already recorded."""
    receipt = receipts.c.platform_id == platform_id
    last_edit = db.scalar(select(receipts.c.edited_at).where(receipt))
    if last_edit and last_edit >= time:
        return False
    db.execute(update(receipts).where(receipt).values(edited_at=time))
    return True


def add_tombstones(db: Db, platform_ids: Collection[str]) -> tuple[list[int], list[int]]:
    """Add a tombstone for each id, even an unseen one.

    Returns the ids of their stored messages, and of the texts that read or copied one that is not stored.
    """
    message_ids, reader_ids = [], []
    for platform_id in platform_ids:
        messages.add_receipt(db, platform_id)
        message = messages.by_platform_id(db, platform_id)
        message = message or messages.by_platform_id(db, channels.copy_id(platform_id))
        message_ids.append(message.id if message else messages.reply_of_part(db, platform_id))
        if message is None:
            reader_ids += third_party.dependents_of_platform_id(db, platform_id)
        jobs.drop_command(db, platform_id)
    return [message_id for message_id in message_ids if message_id], reader_ids
