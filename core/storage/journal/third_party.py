"""Other people's words: the platform messages that a reply read, and forwards.

Each follows the message that carried it and names that as its source, so it is erased or made private with it.
None is ever queued for learning.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import batched

from sqlalchemy import insert, select

from core.domain.audience import Audience
from core.domain.clock import now
from core.domain.messages import Forwarded
from core.domain.records import Message, MessageKind
from core.storage.journal import messages, schema
from core.storage.journal.database import Db
from core.storage.journal.schema import overheard, receipts


def find_seen_messages(db: Db, platform_ids: Collection[str]) -> dict[str, Message | None]:
    """Those that were ever taken in or deleted, each with its message if that is stored."""
    seen = db.scalars(select(receipts.c.platform_id).where(receipts.c.platform_id.in_(platform_ids))).all()
    return {key: messages.by_platform_id(db, key) for key in seen}


def record_overheard(db: Db, message_id: int, platform_ids: Collection[str]) -> None:
    if platform_ids:
        db.execute(
            insert(overheard).values(read_at=now()),
            [{"message_id": message_id, "platform_id": key} for key in set(platform_ids)],
        )


def dependents_of_platform_id(db: Db, platform_id: str, before: datetime | None = None) -> list[int]:
    """The replies that read it, and the copies that people saved of it: all, or those from before an edit."""
    found = select(overheard.c.message_id).where(overheard.c.platform_id == platform_id)
    return list(
        db.scalars(found.where(overheard.c.read_at.is_(None) | (overheard.c.read_at < before)) if before else found)
    )


def overheard_dependents(db: Db, message_ids: Collection[int]) -> set[int]:
    """A message can be read from its thread before its own event has come, and so before it has a number."""
    stored = schema.messages.c
    found = select(overheard.c.message_id).join(schema.messages, stored.platform_id == overheard.c.platform_id)
    parts = batched(message_ids, messages.IDS_PER_QUERY)
    return {reader for part in parts for reader in db.scalars(found.where(stored.id.in_(part)))}


def add_forwards(db: Db, carrier_id: int, forwarded: Sequence[Forwarded]) -> None:
    if not forwarded:
        return
    [carrier] = messages.by_ids(db, [carrier_id])
    place = (carrier.account_id, carrier.audience, carrier.conversation)
    for each in forwarded:
        forward_id = messages.add(
            db,
            *place,
            MessageKind.FORWARDED,
            each.text,
            carrier.said_at,
            carrier.zone,
            speaker=each.author,
            link=each.link or carrier.link,
            follows_id=carrier.id,
            fleeting=carrier.fleeting,
            indexed=not carrier.fleeting,
        )
        messages.add_sources(db, schema.prompt_sources, forward_id, [carrier.id])


def add_standalone_forwards(
    db: Db,
    account_id: int,
    audience: Audience,
    platform_id: str,
    forwarded: Sequence[Forwarded],
    time: datetime,
    zone: str,
) -> list[int]:
    """Save the forwards of a message that is not stored itself. Editing or deleting that message erases them."""
    saved = []
    for number, each in enumerate(forwarded, 1):
        key = f"forward {number} of {platform_id} saved by {account_id}"
        if earlier := messages.by_platform_id(db, key):
            saved.append(earlier.id)
            continue
        said = (platform_id, MessageKind.FORWARDED, each.text, time, zone)
        saved.append(
            messages.add(db, account_id, audience, *said, platform_id=key, speaker=each.author, link=each.link)
        )
        record_overheard(db, saved[-1], [platform_id])
    return saved


def forwards_of(db: Db, message_ids: Collection[int]) -> list[Message]:
    columns = schema.messages.c
    return messages.where(db, columns.follows_id.in_(message_ids), columns.kind == MessageKind.FORWARDED)


def is_forward_of(forward: Message, carrier: Message) -> bool:
    """Whether it is part of that message, so that the answer may read it even where the room's kind is unknown."""
    return forward.kind is MessageKind.FORWARDED and (forward.follows_id, forward.audience) == (
        carrier.id,
        carrier.audience,
    )
