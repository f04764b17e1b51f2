"""Forwarded words, stored as messages of their own so that they are recalled under their author's name.

Each follows the message that carried it and names that as its source, so it is erased or made private with it.
None is ever queued for learning.
"""

from collections.abc import Collection, Sequence
from datetime import datetime

from core.audience import Audience
from core.journal import messages, overheard, schema
from core.journal.database import Db
from core.journal.records import Kind, Message
from core.messages import Forwarded


def add(db: Db, carrier_id: int, forwarded: Sequence[Forwarded]) -> None:
    if not forwarded:
        return
    [carrier] = messages.by_ids(db, [carrier_id])
    place = (carrier.account_id, carrier.audience, carrier.conversation)
    for each in forwarded:
        forward_id = messages.add(
            db,
            *place,
            Kind.FORWARDED,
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


def add_without_carrier(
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
        said = (platform_id, Kind.FORWARDED, each.text, time, zone)
        saved.append(
            messages.add(db, account_id, audience, *said, platform_id=key, speaker=each.author, link=each.link)
        )
        overheard.add(db, saved[-1], [platform_id])
    return saved


def carried_by(db: Db, message_ids: Collection[int]) -> list[Message]:
    columns = schema.messages.c
    return messages.where(db, columns.follows_id.in_(message_ids), columns.kind == Kind.FORWARDED)


def came_with(forward: Message, carrier: Message) -> bool:
    """Whether it is part of that message, so that the answer may read it even where the room's kind is unknown."""
    return forward.kind is Kind.FORWARDED and (forward.follows_id, forward.audience) == (carrier.id, carrier.audience)
