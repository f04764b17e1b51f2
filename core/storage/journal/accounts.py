"""Accounts, and the revision that counts the changes to each one's memory."""

import uuid
from collections.abc import Collection

from sqlalchemy import bindparam, insert, select, update

from core.domain.accounts import Account
from core.domain.audience import Audience
from core.domain.channels import is_room_account
from core.domain.errors import SourcesChanged
from core.domain.records import AccountRow
from core.storage.journal import prepared
from core.storage.journal.database import Db
from core.storage.journal.locking import short
from core.storage.journal.schema import accounts

_ID_MATCHES = accounts.c.id == bindparam("account_id")
_BY_ID = select(accounts).where(_ID_MATCHES)
_BY_IDS = select(accounts).where(accounts.c.id.in_(bindparam("ids", expanding=True))).order_by(accounts.c.id)
_BY_KEY = select(accounts).where(accounts.c.key == bindparam("key"))
_BUMP_REVISION = (
    update(accounts).where(_ID_MATCHES).values(revision=accounts.c.revision + 1).returning(accounts.c.revision)
)
_UPDATE = update(accounts).where(accounts.c.id.in_(bindparam("ids", expanding=True)))
_INSERT = insert(accounts).returning(*accounts.c)
_GROUP_TAKEN = select(accounts.c.id).where(accounts.c.group_id == bindparam("group_id"))
_SELF = accounts.alias()
_LINKED = select(accounts).join(_SELF, _SELF.c.person == accounts.c.person).where(_SELF.c.id == bindparam("account_id"))


@short
def get(db: Db, account_id: int) -> AccountRow:
    return AccountRow(*prepared.rows(db, _BY_ID, {"account_id": account_id})[0])


def by_ids(db: Db, ids: Collection[int]) -> list[AccountRow]:
    return [AccountRow(*row) for row in prepared.rows(db, _BY_IDS, {"ids": list(ids)})]


def revisions(db: Db) -> dict[int, int]:
    return {row.id: row.revision for row in db.execute(select(*accounts.c["id", "revision"]))}


@short
def find(db: Db, account: Account) -> AccountRow | None:
    rows = prepared.rows(db, _BY_KEY, {"key": account.key})
    return AccountRow(*rows[0]) if rows else None


def upsert(db: Db, account: Account, name: str = "", zone: str = "", locale: str = "") -> AccountRow:
    """Create the account's row, or update it with the profile that the platform now reports."""
    profile = {"name": name, "zone": zone, "locale": locale}
    existing = find(db, account)
    if existing is None:
        # A rekeyed account keeps its old group id, so the default one may be in use.
        taken = prepared.value(db, _GROUP_TAKEN, {"group_id": account.group_id})
        group_id = f"g{random_id()}" if taken else account.group_id
        row: dict[str, object] = {"key": account.key, "group_id": group_id, "revision": 0}
        row |= {name: random_id() for name in ("generation", "origin", "person")}
        return AccountRow(*prepared.rows(db, _INSERT, row | profile)[0])
    if existing.zone_chosen:
        del profile["zone"]
    changed = {field: value for field, value in profile.items() if value and value != getattr(existing, field)}
    if not changed:
        return existing
    update_fields(db, [existing.id], **changed)
    return get(db, existing.id)


def bump_revision(db: Db, account_id: int) -> int:
    return int(prepared.value(db, _BUMP_REVISION, {"account_id": account_id}))


def bump_generation(db: Db, account_id: int) -> int:
    """Record that memories were removed or rewritten, which invalidates caches. Returns the new revision."""
    update_fields(db, [account_id], generation=random_id())
    return bump_revision(db, account_id)


@short
def require_generation(db: Db, account: AccountRow) -> None:
    """Raise `SourcesChanged` if something has been erased or rewritten since the row was read."""
    if get(db, account.id).generation != account.generation:
        raise SourcesChanged


def update_fields(db: Db, ids: Collection[int], **values: object) -> None:
    prepared.change(db, _UPDATE, {"ids": list(ids)} | values)


def set_timezone(db: Db, account_id: int, zone: str) -> None:
    """Set the person's chosen time zone. An empty zone lets the platform's apply again."""
    update_fields(db, [account_id], zone=zone, zone_chosen=bool(zone))


def list_all(db: Db, key_prefix: str = "") -> list[AccountRow]:
    query = select(accounts).where(accounts.c.key.startswith(key_prefix, autoescape=True))
    return [AccountRow(*row) for row in db.execute(query.order_by(accounts.c.id))]


def list_people(db: Db) -> list[AccountRow]:
    """Return every account but those that own a room's memory."""
    return [account for account in list_all(db) if not is_room_account(account.key)]


def linked_accounts(db: Db, account_id: int) -> list[AccountRow]:
    """Return the account, followed by the accounts linked to it."""
    linked = (AccountRow(*row) for row in prepared.rows(db, _LINKED, {"account_id": account_id}))
    return sorted(linked, key=lambda account: (account.id != account_id, account.id))


def linked_ids(db: Db, account_id: int) -> list[int]:
    return [account.id for account in linked_accounts(db, account_id)]


def readable_accounts(db: Db, account_id: int, here: Audience) -> list[AccountRow]:
    """Return the accounts whose memory an answer may use. Linked accounts count only in a DM."""
    linked = linked_accounts(db, account_id)
    return linked if here.is_private else linked[:1]


def random_id() -> str:
    return uuid.uuid4().hex
