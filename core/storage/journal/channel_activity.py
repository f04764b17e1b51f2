"""Read channel memory by time and by thread. Every query keeps to the audiences that may be read."""

from collections.abc import Collection
from datetime import datetime
from itertools import batched

from sqlalchemy import ColumnElement, and_, func, select

from core.domain.channels import ChannelAccess
from core.domain.records import Message, MessageKind
from core.storage.journal import messages, schema
from core.storage.journal.database import Db
from core.storage.journal.messages import IDS_PER_QUERY
from core.storage.journal.schema import IN_CHANNEL_MEMORY

_MESSAGE = schema.messages.c


def _readable(access: ChannelAccess) -> ColumnElement[bool]:
    audience_ids = frozenset[int]().union(*access.values())
    where = (_MESSAGE.account_id.in_(list(access)), _MESSAGE.audience_id.in_(audience_ids))
    return and_(*where, IN_CHANNEL_MEMORY, _MESSAGE.kind == MessageKind.HEARD)


def latest(db: Db, access: ChannelAccess, since: datetime, until: datetime, limit: int) -> list[Message]:
    """Return the last messages of a period, oldest first."""
    found = select(_MESSAGE.id).where(_readable(access), _MESSAGE.said_at >= since, _MESSAGE.said_at <= until)
    ids = db.scalars(found.order_by(_MESSAGE.said_at.desc(), _MESSAGE.id.desc()).limit(limit))
    return sorted(messages.by_ids(db, ids), key=lambda message: message.position)


def last_time(db: Db, access: ChannelAccess, until: datetime, author_ids: Collection[int] = ()) -> datetime | None:
    """Return when these authors, or else anybody, last wrote before that time."""
    found = select(func.max(_MESSAGE.said_at)).where(_readable(access), _MESSAGE.said_at <= until)
    time: datetime | None = db.scalar(found.where(_MESSAGE.author_id.in_(author_ids)) if author_ids else found)
    return time


def threads_joined(
    db: Db, access: ChannelAccess, author_ids: Collection[int], threads: Collection[str]
) -> set[tuple[int, str]]:
    """Return those of the threads in which the authors have written, each with its room's account id."""
    written = select(_MESSAGE.account_id, _MESSAGE.conversation).where(_MESSAGE.author_id.in_(author_ids))
    parts = (_MESSAGE.conversation.in_(part) for part in batched(threads, IDS_PER_QUERY))
    return {(room, thread) for part in parts for room, thread in db.execute(written.where(_readable(access), part))}


def first_of_threads(db: Db, access: ChannelAccess, threads: Collection[str]) -> list[Message]:
    parts = (_MESSAGE.platform_id.in_(part) for part in batched(threads, IDS_PER_QUERY))
    return [message for part in parts for message in messages.where(db, _readable(access), part)]
