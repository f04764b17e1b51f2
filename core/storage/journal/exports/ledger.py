"""Which of an export's messages a person has, or once had.

Each message that is exported or imported leaves a receipt with its key. The receipt counts for as long as its row in
`imports` stands. So what was erased singly stays out, and an import or a person that was erased whole can come back.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import batched

from sqlalchemy import insert, or_, select

from core.domain.clock import now
from core.storage.journal import imports as journal_imports
from core.storage.journal.database import Db
from core.storage.journal.schema import imports, messages, receipts

EXPORT_RECEIPT_PREFIX = "export:"
_AT_ONCE = 200


@dataclass(frozen=True, slots=True)
class StoredMessage:
    id: int
    account_id: int
    import_id: int | None = None


def export_key(platform_id: str) -> str:
    if platform_id.startswith(EXPORT_RECEIPT_PREFIX):
        return platform_id.rpartition(":")[2]
    return hashlib.sha256(platform_id.encode()).hexdigest()[:32]


def export_receipt_id(import_id: int, key: str) -> str:
    return f"{EXPORT_RECEIPT_PREFIX}{import_id}:{key}"


def messages_by_export_key(db: Db, account_ids: Collection[int]) -> dict[str, StoredMessage]:
    """The messages by their keys, which are made of no text, because they outlive them."""
    columns = messages.c["id", "platform_id", "said_at", "account_id", "import_id"]
    found: dict[str, StoredMessage] = {}
    for row in db.execute(select(*columns).where(messages.c.account_id.in_(account_ids)).order_by(messages.c.id)):
        key = export_key(row.platform_id or f"{row.id} {row.said_at.isoformat()}")
        while key in found:  # One account imported the other's export before they were linked.
            key = export_key(key)
        found[key] = StoredMessage(row.id, row.account_id, row.import_id)
    return found


def recorded_export_keys(db: Db, account_ids: Collection[int]) -> set[str]:
    standing = db.scalars(select(imports.c.id).where(imports.c.account_id.in_(account_ids))).all()
    chosen = (
        or_(*(receipts.c.platform_id.like(export_receipt_id(n, "%")) for n in part))
        for part in batched(standing, _AT_ONCE)
    )
    return {export_key(each) for some in chosen for each in db.scalars(select(receipts.c.platform_id).where(some))}


def insert_receipts(db: Db, platform_ids: Iterable[str]) -> None:
    time = now()
    if rows := [{"platform_id": each, "received_at": time} for each in sorted(platform_ids)]:
        db.execute(insert(receipts), rows)


def record_exported(db: Db, account_ids: Collection[int], sent: Mapping[str, StoredMessage]) -> None:
    """A message that belongs to no import is recorded under a row that stands for all of its account's exports."""
    known = recorded_export_keys(db, account_ids)
    new = {key: message for key, message in sent.items() if key not in known}
    rows = {each: _row_for_sent(db, each) for each in {m.account_id for m in new.values() if not m.import_id}}
    wanted = {export_receipt_id(message.import_id or rows[message.account_id], key) for key, message in new.items()}
    insert_receipts(db, wanted - journal_imports.existing_platform_ids(db, receipts, wanted))


def _row_for_sent(db: Db, account_id: int) -> int:
    row = {"account_id": account_id, "format": journal_imports.EXPORT_LEDGER_FORMAT}
    return db.scalar(select(imports.c.id).filter_by(**row)) or journal_imports.create(
        db, account_id, journal_imports.EXPORT_LEDGER_FORMAT
    )
