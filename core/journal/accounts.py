"""Accounts, and the revision that counts the changes to each one's memory."""

import uuid

from sqlalchemy import insert, select, update

from core.identity import Account
from core.journal.database import Db
from core.journal.records import AccountRow
from core.journal.schema import accounts


def get(db: Db, account_id: int) -> AccountRow:
    return AccountRow(*db.execute(select(accounts).where(accounts.c.id == account_id)).one())


def find(db: Db, account: Account) -> AccountRow | None:
    row = db.execute(select(accounts).where(accounts.c.key == account.key)).first()
    return AccountRow(*row) if row else None


def meet(db: Db, account: Account, name: str = "", zone: str = "", locale: str = "") -> AccountRow:
    """The account's row, made if it is new, with whatever the platform now says of it."""
    profile = {"name": name, "zone": zone, "locale": locale}
    known = find(db, account)
    if known is None:
        row = {
            "key": account.key,
            "group_id": account.group_id,
            "revision": 0,
            "generation": uuid.uuid4().hex,
        }
        return get(db, db.execute(insert(accounts).values(row | profile).returning(accounts.c.id)).scalar_one())
    changed = {field: value for field, value in profile.items() if value and value != getattr(known, field)}
    if not changed:
        return known
    db.execute(update(accounts).where(accounts.c.id == known.id).values(changed))
    return get(db, known.id)


def revise(db: Db, account_id: int) -> int:
    change = update(accounts).where(accounts.c.id == account_id).values(revision=accounts.c.revision + 1)
    return int(db.execute(change.returning(accounts.c.revision)).scalar_one())
