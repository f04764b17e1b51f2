"""Messages that a turn read from the platform. Only their ids are kept, so that a deletion can reach the reply."""

from collections.abc import Collection
from datetime import datetime
from itertools import batched

from sqlalchemy import insert, select

from core.clock import now
from core.journal import messages, schema
from core.journal.database import Db
from core.journal.records import Message
from core.journal.schema import overheard, receipts


def known(db: Db, platform_ids: Collection[str]) -> dict[str, Message | None]:
    """Those that were ever taken in or deleted, each with its message if that is stored."""
    seen = db.scalars(select(receipts.c.platform_id).where(receipts.c.platform_id.in_(platform_ids))).all()
    return {key: messages.by_platform_id(db, key) for key in seen}


def add(db: Db, message_id: int, platform_ids: Collection[str]) -> None:
    if platform_ids:
        db.execute(
            insert(overheard).values(read_at=now()),
            [{"message_id": message_id, "platform_id": key} for key in set(platform_ids)],
        )


def readers(db: Db, platform_id: str, before: datetime | None = None) -> list[int]:
    """The replies that read it, and the copies that people saved of it: all, or those from before an edit."""
    found = select(overheard.c.message_id).where(overheard.c.platform_id == platform_id)
    return list(
        db.scalars(found.where(overheard.c.read_at.is_(None) | (overheard.c.read_at < before)) if before else found)
    )


def readers_of_stored(db: Db, message_ids: Collection[int]) -> set[int]:
    """A message can be read from its thread before its own event has come, and so before it has a number."""
    stored = schema.messages.c
    found = select(overheard.c.message_id).join(schema.messages, stored.platform_id == overheard.c.platform_id)
    parts = batched(message_ids, messages.IDS_PER_QUERY)
    return {reader for part in parts for reader in db.scalars(found.where(stored.id.in_(part)))}
