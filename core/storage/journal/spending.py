"""Token usage and message rate limits. Each update is one atomic statement, so processes can share the counters."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from functools import cache

from sqlalchemy import Double, Insert, bindparam, case, delete, func, select

from core.domain.clock import CLOCK_TOLERANCE, now
from core.storage.journal import prepared
from core.storage.journal.database import Db, dialect_insert
from core.storage.journal.locking import concurrent, short
from core.storage.journal.schema import channels, rates, spending

GLOBAL_ACCOUNT_ID = 0
"""Used in place of an account id for the whole installation."""
_SECONDS_PER_MINUTE = 60
_COUNTS = ("answers", "learning", "answers_output", "learning_output")
_SUMS = [func.coalesce(func.sum(spending.c[name]), 0) for name in _COUNTS]
_USAGE_ON_DAY = select(*_SUMS).where(
    spending.c.day == bindparam("day"), spending.c.account_id.in_(bindparam("ids", expanding=True))
)


@dataclass(frozen=True)
class TokenUsage:
    answers: int = 0
    learning: int = 0
    answers_output: int = 0
    learning_output: int = 0
    """The part of each that the model wrote, which costs more."""


@concurrent
@short
def add(db: Db, account_id: int, more: TokenUsage, room_id: int | None = None) -> None:
    row = {"day": now().date()} | vars(more)
    prepared.change_each(
        db,
        _add_usage_statement(db.dialect.name),
        [
            row | {"account_id": owner_id}
            for owner_id in (account_id, GLOBAL_ACCOUNT_ID, room_id)
            if owner_id is not None
        ],
    )


def today(db: Db, account_ids: Collection[int]) -> TokenUsage:
    [row] = prepared.rows(db, _USAGE_ON_DAY, {"day": now().date(), "ids": list(account_ids)})
    return TokenUsage(*map(int, row))


def channels_today(db: Db) -> TokenUsage:
    of_channels = (spending.c.day == now().date(), spending.c.account_id.in_(select(channels.c.account_id)))
    return TokenUsage(*map(int, db.execute(select(*_SUMS).where(*of_channels)).one()))


def by_account(db: Db, since: date) -> dict[int, TokenUsage]:
    rows = db.execute(
        select(spending.c.account_id, *_SUMS).where(spending.c.day >= since).group_by(spending.c.account_id)
    )
    return {row[0]: TokenUsage(*map(int, row[1:])) for row in rows}


@concurrent
def drop_before(db: Db, day: date) -> None:
    db.execute(delete(spending).where(spending.c.day < day))


def try_acquire_rate_limit(db: Db, account_id: int, per_minute: int) -> bool:
    """Take a token from a bucket that holds a minute's allowance and refills evenly. Returns False if it is empty."""
    at, step = now().timestamp(), _SECONDS_PER_MINUTE / per_minute
    row = {"account_id": account_id, "full_at": at + step, "at": at, "step": step}
    return bool(prepared.rows(db, _take_token_statement(db.dialect.name), row))


def try_acquire_notice(db: Db, account_id: int) -> bool:
    """Whether to tell a person that they are past a rate limit, which is done once a minute."""
    return try_acquire_rate_limit(db, -account_id, 1)  # No account has a negative id, so that bucket is free.


@cache
def _add_usage_statement(dialect: str) -> Insert:
    new = dialect_insert(dialect, spending)
    sums = {name: spending.c[name] + new.excluded[name] for name in _COUNTS}
    return new.on_conflict_do_update(index_elements=["day", "account_id"], set_=sums)


@cache
def _take_token_statement(dialect: str) -> Insert:
    at, step = bindparam("at", type_=Double), bindparam("step", type_=Double)
    # Even an empty bucket is full within a minute. A later time is from before the clock was set back.
    is_stale = rates.c.full_at > at + _SECONDS_PER_MINUTE + CLOCK_TOLERANCE.total_seconds()
    statement = dialect_insert(dialect, rates).on_conflict_do_update(
        index_elements=["account_id"],
        set_={"full_at": case((is_stale, at), (rates.c.full_at > at, rates.c.full_at), else_=at) + step},
        where=is_stale | (rates.c.full_at <= at + _SECONDS_PER_MINUTE - step),
    )
    return statement.returning(rates.c.account_id)
