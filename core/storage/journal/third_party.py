"""Other people's words: forwards, and the platform messages that a reply read.

A forward has its parent message as a source, so it is erased or made private with the parent. Nothing here is ever
queued for learning.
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

_SAVED_BY = " saved by "


def find_seen_messages(db: Db, platform_ids: Collection[str]) -> dict[str, Message | None]:
    """Map each id that was ever received or deleted to its stored message, or to None if there is none."""
    ids = {receipt: key for key in platform_ids for receipt in (key, overheard_receipt(key))}
    seen = db.scalars(select(receipts.c.platform_id).where(receipts.c.platform_id.in_(ids))).all()
    return {ids[receipt]: messages.by_platform_id(db, ids[receipt]) for receipt in seen}


def overheard_receipt(platform_id: str) -> str:
    """Channel memory has receipts of its own, so that a message which it has stored can still be answered."""
    return platform_id + schema.OVERHEARD_RECEIPT_SUFFIX


def record_overheard(db: Db, message_id: int, platform_ids: Collection[str]) -> None:
    if platform_ids:
        db.execute(
            insert(overheard).values(read_at=now()),
            [{"message_id": message_id, "platform_id": key} for key in set(platform_ids)],
        )


def dependents_of_platform_id(db: Db, platform_id: str, before: datetime | None = None) -> list[int]:
    """Return the replies that read a platform message and its saved copies, or only those from `before` an edit."""
    query = select(overheard.c.message_id).where(overheard.c.platform_id == platform_id)
    if before:
        query = query.where(overheard.c.read_at.is_(None) | (overheard.c.read_at < before))
    return list(db.scalars(query))


def overheard_dependents(db: Db, message_ids: Collection[int]) -> set[int]:
    """Return the messages that depend on these ones by platform id.

    A message can be read from its thread before its own event arrives, when it has no journal id yet.
    """
    columns = schema.messages.c
    query = select(overheard.c.message_id).join(schema.messages, columns.platform_id == overheard.c.platform_id)
    parts = batched(message_ids, messages.IDS_PER_QUERY)
    return {dependent_id for part in parts for dependent_id in db.scalars(query.where(columns.id.in_(part)))}


def add_forwards(db: Db, parent_id: int, forwarded: Sequence[Forwarded]) -> None:
    if not forwarded:
        return
    [parent] = messages.by_ids(db, [parent_id])
    for forward in forwarded:
        forward_id = messages.add(
            db,
            parent.account_id,
            parent.audience,
            parent.conversation,
            MessageKind.FORWARDED,
            forward.text,
            parent.said_at,
            parent.zone,
            speaker=forward.author,
            link=forward.link or parent.link,
            follows_id=parent.id,
            fleeting=parent.fleeting,
            indexed=not parent.fleeting,
        )
        messages.add_sources(db, schema.prompt_sources, forward_id, [parent.id])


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
    for number, forward in enumerate(forwarded, 1):
        key = saved_copy_key(f"forward {number} of {platform_id}", str(account_id))
        if existing := messages.by_platform_id(db, key):
            saved.append(existing.id)
            continue
        saved.append(
            messages.add(
                db,
                account_id,
                audience,
                platform_id,
                MessageKind.FORWARDED,
                forward.text,
                time,
                zone,
                platform_id=key,
                speaker=forward.author,
                link=forward.link,
            )
        )
        record_overheard(db, saved[-1], [platform_id])
    return saved


def saved_copy_key(platform_id: str, account_key: str) -> str:
    """The platform id and conversation under which a person's saved copy of a platform message is stored."""
    return f"{platform_id}{_SAVED_BY}{account_key}"


def is_saved_copy(message: Message) -> bool:
    return _SAVED_BY in message.conversation


def is_forward_of(forward: Message, parent_ids: Collection[int], audience: Audience) -> bool:
    """Whether a forward is part of these messages. Their answer may then read it, even in a room of unknown kind."""
    return forward.kind is MessageKind.FORWARDED and forward.follows_id in parent_ids and forward.audience == audience
