"""Marking what is to be made anew from the journal."""

from collections.abc import Iterator, Sequence

from sqlalchemy import delete, func, select

from core.domain.jobs import LearnPayload
from core.domain.records import Message
from core.storage.journal import accounts, jobs, key_values, messages, schema
from core.storage.journal.database import Db
from core.storage.journal.schema import IS_ORPHAN_ENTITY, entities, extraction_sources, facts

_UNDER_WAY = "rebuild under way"


def begin_rebuild(db: Db, *, afresh: bool = False) -> bool:
    """Give every graph up, unless a rebuild was interrupted: then those that it finished stay. True if so."""
    if key_values.put_value(db, _UNDER_WAY, "") is not None and not afresh:
        return True
    for account in accounts.list_all(db):
        accounts.update_fields(db, [account.id], origin=accounts.random_id(), generation=accounts.random_id())
    return False


def end_rebuild(db: Db) -> None:
    key_values.put_value(db, _UNDER_WAY, None)


def count_graph_items(db: Db) -> int:
    """How many entities, facts and episodes the graphs hold."""
    counted = [select(func.count()).select_from(entities), select(func.count()).select_from(facts)]
    return sum(db.execute(each).scalar_one() for each in [*counted, select(func.count(schema.messages.c.learned))])


def reset_learning(db: Db, account_id: int, most_turns: int, most_chars: int) -> int:
    """Drop the account's facts and queue their messages again, but not what the person has settled."""
    said = schema.messages.c
    chosen = (said.account_id == account_id, said.learned.is_not(None), ~said.settled)
    again, ids = messages.where(db, *chosen), select(said.id).where(*chosen)
    db.execute(delete(facts).where(facts.c.message_id.in_(ids)))
    db.execute(delete(extraction_sources).where(extraction_sources.c.message_id.in_(ids)))
    db.execute(delete(entities).where(entities.c.account_id == account_id, IS_ORPHAN_ENTITY))
    messages.update_fields(db, [message.id for message in again], learned=None)
    accounts.bump_generation(db, account_id)
    again.sort(key=lambda message: (message.import_id or 0, message.id))
    batches = [LearnPayload(batch) for batch in _batches(again, most_turns, most_chars)]
    jobs.add(db, jobs.LEARN, str(account_id), account_id, batches)
    return len(batches)


def _batches(again: Sequence[Message], most_turns: int, most_chars: int) -> Iterator[list[int]]:
    """An exchange alone, and the turns of one imported conversation together."""
    batch: list[Message] = []
    for message in again:
        fits = len(batch) < most_turns and sum(len(each.text) for each in [*batch, message]) <= most_chars
        if batch and not (message.import_id and fits and message.conversation == batch[0].conversation):
            yield [each.id for each in batch]
            batch = []
        batch.append(message)
    if batch:
        yield [each.id for each in batch]
