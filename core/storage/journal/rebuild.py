"""The journal's part in rebuilding the graphs and in learning messages again."""

from sqlalchemy import delete, func, select

from core.domain.records import Message
from core.storage.journal import accounts, key_values, messages, schema, segments
from core.storage.journal.database import Db
from core.storage.journal.schema import IS_ORPHAN_ENTITY, entities, extraction_sources, facts

_IN_PROGRESS_KEY = "rebuild under way"


def begin_rebuild(db: Db, *, from_scratch: bool = False) -> bool:
    """Invalidate every graph, or return True to resume an interrupted rebuild, which keeps its finished graphs."""
    if key_values.put_value(db, _IN_PROGRESS_KEY, "") is not None and not from_scratch:
        return True
    for account in accounts.list_all(db):
        accounts.update_fields(db, [account.id], origin=accounts.random_id(), generation=accounts.random_id())
    return False


def end_rebuild(db: Db) -> None:
    key_values.put_value(db, _IN_PROGRESS_KEY, None)


def count_graph_items(db: Db) -> int:
    """How many entities, facts and episodes the graphs hold."""
    queries = [select(func.count()).select_from(entities), select(func.count()).select_from(facts)]
    return sum(db.execute(query).scalar_one() for query in [*queries, select(func.count(schema.messages.c.learned))])


def reset_learning(db: Db, account_id: int) -> list[Message]:
    """Delete the account's facts, and return their messages, which must be queued for learning again.

    Messages whose facts the person has corrected, restored or shared are left alone.
    """
    columns = schema.messages.c
    conditions = (columns.account_id == account_id, columns.learned.is_not(None), ~columns.settled)
    to_relearn, ids = messages.where(db, *conditions), select(columns.id).where(*conditions)
    segments.drop(db, account_id, ["fact"])
    db.execute(delete(facts).where(facts.c.message_id.in_(ids)))
    db.execute(delete(extraction_sources).where(extraction_sources.c.message_id.in_(ids)))
    db.execute(delete(entities).where(entities.c.account_id == account_id, IS_ORPHAN_ENTITY))
    messages.update_fields(db, [message.id for message in to_relearn], learned=None)
    accounts.bump_generation(db, account_id)
    return [message for message in to_relearn if not message.is_channel_memory]  # Those are batched later.
