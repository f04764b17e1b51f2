"""Tokens spent and messages sent. Each change is one statement, so that several processes count as one."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Table, case, delete, func, select
from sqlalchemy.dialects import postgresql, sqlite

from core.clock import now
from core.journal.database import Db
from core.journal.locking import concurrent
from core.journal.schema import rates, spending

EVERYONE = 0
"""In place of an account's id: the whole installation."""
_MINUTE = 60


@dataclass(frozen=True)
class Spent:
    answers: int = 0
    learning: int = 0


@concurrent
def add(db: Db, account_id: int, more: Spent) -> None:
    for whose in (account_id, EVERYONE):
        row = {"day": now().date(), "account_id": whose, "answers": more.answers, "learning": more.learning}
        sums = {"answers": spending.c.answers + more.answers, "learning": spending.c.learning + more.learning}
        db.execute(
            _insert(db, spending).values(row).on_conflict_do_update(index_elements=["day", "account_id"], set_=sums)
        )


def today(db: Db, account_ids: Collection[int]) -> Spent:
    sums = select(func.sum(spending.c.answers), func.sum(spending.c.learning))
    row = db.execute(sums.where(spending.c.day == now().date(), spending.c.account_id.in_(account_ids))).one()
    return Spent(int(row[0] or 0), int(row[1] or 0))


def by_account(db: Db, since: date) -> dict[int, Spent]:
    sums = select(spending.c.account_id, func.sum(spending.c.answers), func.sum(spending.c.learning))
    rows = db.execute(sums.where(spending.c.day >= since).group_by(spending.c.account_id))
    return {row[0]: Spent(int(row[1]), int(row[2])) for row in rows}


@concurrent
def drop_before(db: Db, day: date) -> None:
    db.execute(delete(spending).where(spending.c.day < day))


def take_turn(db: Db, account_id: int, per_minute: int) -> bool:
    """From a bucket that holds a minute's turns and refills evenly. False if it is empty."""
    at, step = now().timestamp(), _MINUTE / per_minute
    taken = _insert(db, rates).values(account_id=account_id, full_at=at + step)
    taken = taken.on_conflict_do_update(
        index_elements=["account_id"],
        set_={"full_at": case((rates.c.full_at > at, rates.c.full_at), else_=at) + step},
        where=rates.c.full_at <= at + _MINUTE - step,
    )
    return db.execute(taken.returning(rates.c.account_id)).first() is not None


def _insert(db: Db, table: Table) -> postgresql.Insert | sqlite.Insert:
    return postgresql.insert(table) if db.dialect.name == "postgresql" else sqlite.insert(table)
