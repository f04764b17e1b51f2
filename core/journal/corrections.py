"""A person's own word on their memory: that something was wrong, or is still true."""

from sqlalchemy import delete, update

from core.journal import accounts, facts, jobs, messages, schema
from core.journal.database import Db
from core.journal.records import Fact, Message
from core.journal.schema import endings


def correct(db: Db, entry: Message | Fact, account_id: int, note_id: int) -> None:
    """Nothing is destroyed: the fact is marked as never true, and the words that stated it as outdated."""
    wrong = [entry] if isinstance(entry, Fact) else facts.worded_by(db, [entry.id])
    messages.change(db, entry.sources if isinstance(entry, Fact) else [entry.id], corrected_by_id=note_id, settled=True)
    for fact in wrong:
        db.execute(delete(endings).filter_by(fact_id=fact.id, by_fact_id=fact.id))
        facts.add_ending(db, fact.id, fact.id, note_id, fact.valid_at)
    _changed(db, account_id, wrong)


def restore(db: Db, entry: Message | Fact, account_id: int) -> None:
    """Undo every ending and correction of the fact, or of the message and its facts."""
    standing = [entry] if isinstance(entry, Fact) else facts.worded_by(db, [entry.id])
    messages.change(db, entry.sources if isinstance(entry, Fact) else [entry.id], corrected_by_id=None, settled=True)
    ids = [fact.id for fact in standing]
    db.execute(update(endings).where(endings.c.fact_id.in_(ids)).values(undone=True))
    facts.change(db, ids, until=None)
    messages.change(db, {ending.message_id for fact in standing for ending in fact.endings}, settled=True)
    _changed(db, account_id, standing)


def reword(db: Db, note: Message, new_id: int) -> None:
    """The note was edited. What it corrected stays corrected."""
    wrong = schema.messages.c.corrected_by_id
    if db.execute(update(schema.messages).where(wrong == note.id).values(corrected_by_id=new_id)).rowcount:
        own = (endings.c.message_id == note.id, endings.c.fact_id == endings.c.by_fact_id)
        moved = db.scalars(update(endings).where(*own).values(message_id=new_id).returning(endings.c.fact_id)).all()
        _changed(db, note.account_id, facts.by_ids(db, moved))


def _changed(db: Db, account_id: int, changed: list[Fact]) -> None:
    facts.touch(db, account_id, [fact.id for fact in changed], accounts.start_generation(db, account_id))
    if changed:
        jobs.add(db, jobs.PURGE, accounts.fresh(), 0, [{"graphs": [account_id]}])
