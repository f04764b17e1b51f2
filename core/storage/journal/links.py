"""Joining accounts into one person with a code, and parting them."""

import hashlib
from datetime import timedelta

from sqlalchemy import delete, func, insert, select

from core.domain.accounts import Account
from core.domain.clock import now
from core.domain.records import MessageKind
from core.storage.journal import accounts
from core.storage.journal.database import Db
from core.storage.journal.schema import link_codes, link_failures, messages, prompt_sources

CODE_LIFETIME = timedelta(minutes=10)
MOST_WRONG_TRIES = 5
WRONG_TRIES_COUNT_FOR = timedelta(hours=1)


def create_code(db: Db, account_id: int, code: str) -> None:
    """The account's earlier code stops working."""
    db.execute(delete(link_codes).where((link_codes.c.account_id == account_id) | (link_codes.c.expires_at < now())))
    db.execute(insert(link_codes).values(account_id=account_id, digest=_digest(code), expires_at=now() + CODE_LIFETIME))


def redeem_code(db: Db, account_id: int, code: str) -> int | None:
    """Use the code up, and return the account that offered it. A wrong one counts against the one that tried."""
    used = delete(link_codes).where(link_codes.c.digest == _digest(code), link_codes.c.expires_at > now())
    offered_by = db.execute(used.returning(link_codes.c.account_id)).scalar()
    if offered_by is None:
        db.execute(insert(link_failures).values(account_id=account_id, at=now()))
    return offered_by


def has_attempts_left(db: Db, account_id: int) -> bool:
    db.execute(delete(link_failures).where(link_failures.c.at < now() - WRONG_TRIES_COUNT_FOR))
    tries = select(func.count()).where(link_failures.c.account_id == account_id)
    return db.execute(tries).scalar_one() < MOST_WRONG_TRIES


def link_accounts(db: Db, account_id: int, other_id: int) -> None:
    both = [*accounts.linked_accounts(db, account_id), *accounts.linked_accounts(db, other_id)]
    accounts.update_fields(
        db, [each.id for each in both], person=both[0].person, paused=any(each.paused for each in both)
    )


def rekey(db: Db, old: Account, new: Account) -> None:
    """The account keeps its graph. If the new ids have been met already, the two are linked."""
    before, after = accounts.find(db, old), accounts.find(db, new)
    if before and after:
        link_accounts(db, after.id, before.id)
    elif before:
        accounts.update_fields(db, [before.id], key=new.key)


def unlink_account(db: Db, account_id: int) -> list[int]:
    """Take the account out of its person. Returns what the model wrote on either side from the other's memory."""
    others = [each.id for each in accounts.linked_accounts(db, account_id)[1:]]
    accounts.update_fields(db, [account_id], person=accounts.random_id())
    source = messages.alias()
    drew = select(messages.c.id).join(prompt_sources, prompt_sources.c.message_id == messages.c.id)
    drew = drew.join(source, source.c.id == prompt_sources.c.source_id).where(source.c.kind != MessageKind.ROOM_NOTE)
    across = (messages.c.account_id == account_id) & source.c.account_id.in_(others)
    back = messages.c.account_id.in_(others) & (source.c.account_id == account_id)
    return list(db.scalars(drew.where(across | back).distinct()))


def _digest(code: str) -> str:
    return hashlib.sha256(code.encode()).hexdigest()
