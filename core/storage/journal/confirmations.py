"""The pending yes/no question of each account, such as whether to erase some memories."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, update

from core.domain.audience import Audience
from core.domain.clock import now
from core.storage.journal import prepared
from core.storage.journal.database import Db
from core.storage.journal.schema import confirmations

LIFETIME = timedelta(minutes=15)

_PENDING = select(confirmations).where(
    confirmations.c.account_id == bindparam("account_id"), confirmations.c.expires_at > bindparam("now")
)


def create(db: Db, account_id: int, audience: Audience, command: str, targets: Mapping[str, Any]) -> int:
    """Replace the pending question, which `/{command} yes` confirms. Returns its id, for use in buttons."""
    drop(db, account_id)
    row = {"account_id": account_id, "audience_id": audience.number, "command": command, "targets": targets}
    statement = insert(confirmations).values(expires_at=now() + LIFETIME, **row)
    return int(db.execute(statement.returning(confirmations.c.id)).scalar_one())


def resolve_yes_no(db: Db, account_id: int, audience: Audience, verdict: str) -> str | None:
    """Translate a plain yes or no into a command. Only the first message after the question can answer it so."""
    row = next(iter(prepared.rows(db, _PENDING, {"account_id": account_id, "now": now()})), None)
    if row is None or row.audience_id is None:
        return None
    db.execute(update(confirmations).where(confirmations.c.id == row.id).values(audience_id=None))
    return f"/{row.command} {verdict} {row.id}" if verdict and row.audience_id == audience.number else None


def pending(db: Db, account_id: int, command: str, number: int | None) -> Mapping[str, Any] | None:
    """Return the targets of the pending question, if it matches the command and any given number."""
    row = db.execute(_PENDING, {"account_id": account_id, "now": now()}).first()
    return row.targets if row and row.command == command and number in (None, row.id) else None


def drop(db: Db, account_id: int) -> None:
    db.execute(delete(confirmations).where(confirmations.c.account_id == account_id))
