"""What the platform says has become of a message: it was edited, or deleted."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

from sqlalchemy import select, update

from core.audience import Room, narrower
from core.journal import accounts, corrections, exchanges, forwards, jobs, messages, overheard, rooms
from core.journal.database import Db
from core.journal.records import Kind, Message
from core.journal.schema import receipts
from core.messages import Attachment, Forwarded


def replace(
    db: Db,
    old: Message,
    platform_id: str,
    text: str,
    room: Room,
    attachments: Sequence[Attachment],
    forwarded: Sequence[Forwarded],
) -> None:
    """Store the new text as a message of its own, which takes the platform's id. The old one is then to be erased."""
    now_heard_by = rooms.audience_of(db, room)
    audience = narrower(old.audience, now_heard_by) or rooms.owner_alone(db)
    fleeting = old.kind is not Kind.ROOM_NOTE and (old.fleeting or accounts.get(db, old.account_id).paused)
    indexed = not fleeting and old.kind is not Kind.ROOM_NOTE
    messages.change(db, [old.id], platform_id=None)
    more: dict[str, Any] = {"platform_id": platform_id, "link": old.link, "follows_id": old.follows_id}
    more |= {"fleeting": fleeting, "indexed": indexed, "said_to_id": now_heard_by.number}
    more["attachments"] = [asdict(each) for each in attachments] or None
    new_id = messages.add(db, old.account_id, audience, old.conversation, old.kind, text, old.said_at, old.zone, **more)
    forwards.add(db, new_id, forwarded)
    if audience == now_heard_by:
        jobs.answer_instead(db, old.id, new_id)
    if indexed:
        corrections.reword(db, old, new_id)
        exchanges.queue_learning(db, old.account_id, new_id)


def is_latest(db: Db, platform_id: str, time: datetime) -> bool:
    """Note the time of an edit. False if this one, or a later one, has come before."""
    receipt = receipts.c.platform_id == platform_id
    before = db.scalar(select(receipts.c.edited_at).where(receipt))
    if before and before >= time:
        return False
    db.execute(update(receipts).where(receipt).values(edited_at=time))
    return True


def bury(db: Db, platform_ids: Collection[str]) -> list[int]:
    """Leave a tombstone for each id, seen or not. Returns what they name, and the replies that read them."""
    found = []
    for platform_id in platform_ids:
        messages.take_receipt(db, platform_id)
        said = messages.by_platform_id(db, platform_id)
        found += [said.id if said else messages.reply_of_part(db, platform_id), *overheard.readers(db, platform_id)]
        jobs.drop_command(db, platform_id)
    return [number for number in found if number]
