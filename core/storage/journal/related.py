"""The messages and facts around some others, for a search that loads only part of a memory."""

from collections.abc import Callable, Collection, Iterable
from itertools import batched
from typing import Any

from sqlalchemy import BindParameter, ColumnElement, Select, asc, bindparam, desc, select, tuple_

from core.domain.records import Fact, Message
from core.storage.journal import facts as journal_facts
from core.storage.journal import prepared
from core.storage.journal.database import Db
from core.storage.journal.messages import IDS_PER_QUERY
from core.storage.journal.schema import endings, fact_sources, facts, messages

type _Order = Callable[[ColumnElement[Any]], ColumnElement[Any]]

_MAX_MESSAGES_BETWEEN_TURNS = 100
"""A person's turns are looked for among so many messages on either side, which may be from other conversations."""

_IDS: BindParameter[list[int]] = bindparam("ids", expanding=True)
# Adding 0 to a column keeps the database from choosing that column's index, which would lead to far more rows.
_IS_HEARD = (messages.c.audience_id + 0).in_(bindparam("audiences", expanding=True))
_HEARD_FACTS = select(facts.c.id).join_from(facts, messages, facts.c.message_id == messages.c.id).where(_IS_HEARD)
_STATED_IN = _HEARD_FACTS.where(
    facts.c.id.in_(select(fact_sources.c.fact_id).where(fact_sources.c.message_id.in_(_IDS)))
)
_ENDED_BY = _HEARD_FACTS.where(facts.c.id.in_(select(endings.c.fact_id).where(endings.c.by_fact_id.in_(_IDS))))
_ABOUT = _HEARD_FACTS.where((facts.c.subject == bindparam("entity")) | (facts.c.object == bindparam("entity")))
_FIRST_ABOUT = _ABOUT.limit(bindparam("limit"))
_NEXT = select(endings.c.by_fact_id).where(endings.c.fact_id.in_(_IDS), ~endings.c.undone).cte(recursive=True)
_LATER = _NEXT.union(select(endings.c.by_fact_id).join(_NEXT, endings.c.fact_id == _NEXT.c[0]).where(~endings.c.undone))
_SUCCESSORS = select(_LATER.c[0])
_CORRECTED = select(*messages.c["id", "corrected_by_id"]).where(
    messages.c.corrected_by_id > 0, (messages.c.account_id + 0).in_(_IDS)
)


def _turns_by_id(is_on_side: ColumnElement[bool], order: _Order) -> Select[int]:
    heard = (messages.c.account_id == bindparam("account_id"), messages.c.indexed, _IS_HEARD, is_on_side)
    nearby = select(*messages.c["id", "conversation"]).where(*heard).order_by(order(messages.c.id))
    near = nearby.limit(_MAX_MESSAGES_BETWEEN_TURNS).subquery()
    turns = select(near.c.id).where(near.c.conversation == bindparam("conversation"))
    return turns.order_by(order(near.c.id)).limit(bindparam("limit"))


def _turns_by_time(is_on_side: ColumnElement[bool], order: _Order) -> Select[int]:
    """A channel's messages are not stored in the order in which they were sent."""
    in_thread = (messages.c.conversation == bindparam("conversation"), messages.c.author_id.is_not(None))
    heard = (messages.c.account_id + 0 == bindparam("account_id"), messages.c.indexed, _IS_HEARD, is_on_side)
    turns = select(messages.c.id).where(*in_thread, *heard)
    return turns.order_by(order(messages.c.said_at), order(messages.c.id)).limit(bindparam("limit"))


_PLACE = tuple_(messages.c.said_at, messages.c.id)
_OWN_PLACE = tuple_(bindparam("said_at", type_=messages.c.said_at.type), bindparam("id", type_=messages.c.id.type))
_TURNS_BY_TIME = (_turns_by_time(_PLACE < _OWN_PLACE, desc), _turns_by_time(_PLACE > _OWN_PLACE, asc))
_TURNS_BY_ID = (_turns_by_id(messages.c.id < bindparam("id"), desc), _turns_by_id(messages.c.id > bindparam("id"), asc))


def facts_stated_in(db: Db, message_ids: Iterable[int], audience_ids: Collection[int]) -> set[int]:
    return _find(db, _STATED_IN, message_ids, audience_ids)


def facts_ended_by(db: Db, fact_ids: Iterable[int], audience_ids: Collection[int]) -> set[int]:
    return _find(db, _ENDED_BY, fact_ids, audience_ids)


def facts_about(db: Db, entity: str, audience_ids: Collection[int], limit: int) -> list[int]:
    return sorted(db.scalars(_FIRST_ABOUT, {"entity": entity, "audiences": list(audience_ids), "limit": limit}))


def successors(db: Db, ended: Iterable[Fact]) -> list[Fact]:
    """Return the facts along the chains of endings that start at these, whatever their audiences."""
    return journal_facts.by_ids(db, _find(db, _SUCCESSORS, (fact.id for fact in ended if fact.endings), ()))


def corrections(db: Db, account_ids: Collection[int]) -> dict[int, int]:
    """Return the id of each corrected message in some accounts, with the id of the note that corrected it."""
    return dict(prepared.rows(db, _CORRECTED, {"ids": list(account_ids)}))


def turns_around(db: Db, message: Message, audience_ids: Collection[int], reach: int) -> list[int]:
    """Return a message's id between the ids of up to `reach` turns of its conversation on either side, in order."""
    values = {name: getattr(message, name) for name in ("id", "account_id", "conversation", "said_at")}
    values |= {"audiences": list(audience_ids), "limit": reach}
    sides = _TURNS_BY_TIME if message.is_channel_memory else _TURNS_BY_ID
    before, after = ([row.id for row in prepared.rows(db, side, values)] for side in sides)
    return [*reversed(before), message.id, *after]


def _find(db: Db, query: Select[int], ids: Iterable[int], audience_ids: Collection[int]) -> set[int]:
    parts = ({"ids": part, "audiences": list(audience_ids)} for part in batched(ids, IDS_PER_QUERY))
    return {number for values in parts for (number,) in prepared.rows(db, query, values)}
