"""Link accounts into one person with a one-time code, and unlink them."""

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
MAX_FAILED_ATTEMPTS = 5
FAILED_ATTEMPT_WINDOW = timedelta(hours=1)


def create_code(db: Db, account_id: int, code: str) -> None:
    """Store a link code, replacing the account's previous one."""
    db.execute(delete(link_codes).where((link_codes.c.account_id == account_id) | (link_codes.c.expires_at < now())))
    db.execute(insert(link_codes).values(account_id=account_id, digest=_digest(code), expires_at=now() + CODE_LIFETIME))


def redeem_code(db: Db, account_id: int, code: str) -> int | None:
    """Consume a code and return the account that created it. A wrong code counts as a failed attempt."""
    consume = delete(link_codes).where(link_codes.c.digest == _digest(code), link_codes.c.expires_at > now())
    creator_id = db.execute(consume.returning(link_codes.c.account_id)).scalar()
    if creator_id is None:
        db.execute(insert(link_failures).values(account_id=account_id, at=now()))
    return creator_id


def has_attempts_left(db: Db, account_id: int) -> bool:
    db.execute(delete(link_failures).where(link_failures.c.at < now() - FAILED_ATTEMPT_WINDOW))
    failures = select(func.count()).where(link_failures.c.account_id == account_id)
    return db.execute(failures).scalar_one() < MAX_FAILED_ATTEMPTS


def link_accounts(db: Db, account_id: int, other_id: int) -> None:
    linked = [*accounts.linked_accounts(db, account_id), *accounts.linked_accounts(db, other_id)]
    accounts.update_fields(
        db,
        [account.id for account in linked],
        person=linked[0].person,
        paused=any(account.paused for account in linked),
    )


def rekey(db: Db, old: Account, new: Account) -> None:
    """Give an account new platform ids, keeping its graph. If an account has those ids already, link the two."""
    old_row, new_row = accounts.find(db, old), accounts.find(db, new)
    if old_row and new_row:
        link_accounts(db, new_row.id, old_row.id)
    elif old_row:
        accounts.update_fields(db, [old_row.id], key=new.key)


def unlink_account(db: Db, account_id: int) -> list[int]:
    """Unlink an account. Returns the replies and notes on either side that used the other side's memory."""
    others = accounts.linked_ids(db, account_id)[1:]
    accounts.update_fields(db, [account_id], person=accounts.random_id())
    source = messages.alias()
    derived = select(messages.c.id).join(prompt_sources, prompt_sources.c.message_id == messages.c.id)
    derived = derived.join(source, source.c.id == prompt_sources.c.source_id).where(
        source.c.kind != MessageKind.ROOM_NOTE
    )
    uses_others = (messages.c.account_id == account_id) & source.c.account_id.in_(others)
    used_by_others = messages.c.account_id.in_(others) & (source.c.account_id == account_id)
    return list(db.scalars(derived.where(uses_others | used_by_others).distinct()))


def _digest(code: str) -> str:
    return hashlib.sha256(code.encode()).hexdigest()
