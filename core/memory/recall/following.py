"""Bringing a cached index up to date with the journal."""

from collections.abc import Callable, Sequence
from typing import Literal

from core.journal import Db, accounts, facts, messages
from core.journal.records import AccountRow, Message
from core.memory.recall.index import Index
from core.memory.recall.query import Query

type Indexes = dict[Literal["own", "joint"], Index]
"""An account's own, and one with the accounts that are linked to it, which only private recall reads."""

type Follow = Callable[[Db, Indexes, Query], tuple[Index, Sequence[AccountRow]]]
"""Gives the index for a query, and the accounts whose memory it holds."""


def empty() -> Indexes:
    return {"own": Index(""), "joint": Index("")}


def person(db: Db, indexes: Indexes, query: Query) -> tuple[Index, Sequence[AccountRow]]:
    assert query.account_id is not None
    owners = accounts.read_together(db, query.account_id, query.here)
    which: Literal["own", "joint"] = "joint" if len(owners) > 1 else "own"
    generation = " ".join(owner.generation for owner in owners)
    if indexes[which].generation != generation:
        indexes[which] = Index(generation)
    index = indexes[which]
    for owner in owners:
        revision, last_id = index.followed.get(owner.id, (-1, 0))
        if revision != owner.revision:
            new = messages.indexed_after(db, owner.id, last_id)
            index.extend(new, *facts.revised_after(db, owner.id, revision))
            index.followed[owner.id] = (owner.revision, new[-1].id if new else last_id)
    return index, owners


def notes(usable: Sequence[Message], db: Db, indexes: Indexes, query: Query) -> tuple[Index, Sequence[AccountRow]]:
    generation = " ".join(f"{note.id}:{note.audience.number}" for note in usable)
    if indexes["own"].generation != generation:
        indexes["own"] = Index(generation)
        indexes["own"].extend(usable, [], [])
    return indexes["own"], []
