"""A short log of what erasures removed, from which recall's index and the graph remove only the same.

Each entry leads from one generation of an account to the next. Any other change of generation leaves a gap in that
chain, and whatever was built before a gap has to be rebuilt or compared whole.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import delete, insert, select

from core.domain.records import AccountRow
from core.storage.journal import accounts
from core.storage.journal.database import Db
from core.storage.journal.schema import removals

_MAX_ENTRIES_PER_ACCOUNT = 1000


@dataclass(frozen=True)
class Removal:
    messages: Sequence[int]
    unlearned: Sequence[int]
    """Messages that stay, but leave the graph until they are learned again."""
    facts: Sequence[str]
    entities: Sequence[str]


def record(db: Db, before: AccountRow, removal: Removal) -> None:
    """Record that the removal is all that was deleted between `before` and the account's current generation."""
    generations = {"old_generation": before.generation, "new_generation": accounts.get(db, before.id).generation}
    db.execute(insert(removals), {"account_id": before.id, "removed": asdict(removal)} | generations)
    own = removals.c.account_id == before.id
    newest_first = select(removals.c.id).where(own).order_by(removals.c.id.desc())
    if last_dropped := db.scalar(newest_first.offset(_MAX_ENTRIES_PER_ACCOUNT).limit(1)):
        db.execute(delete(removals).where(own, removals.c.id <= last_dropped))


def since(db: Db, account: AccountRow, generation: str) -> list[Removal] | None:
    """Return what was removed since the account had that generation, or None if the log does not tell."""
    if generation == account.generation:
        return []
    own = removals.c.account_id == account.id
    first = select(removals.c.id).where(own, removals.c.old_generation == generation).scalar_subquery()
    found = []
    for row in db.execute(select(removals).where(own, removals.c.id >= first).order_by(removals.c.id)).all():
        if row.old_generation != generation:
            return None
        generation = row.new_generation
        found.append(Removal(**row.removed))
    return found if generation == account.generation else None
