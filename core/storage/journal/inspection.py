"""Opens a journal for reading, without creating, upgrading or changing it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from core.domain.errors import SetupError
from core.storage.journal import lost_journal, migrations
from core.storage.journal.database import Db

_RESTORE_HINT = "Check the folder's permissions, or restore a backup into a new folder with `whilom restore`."


class OutdatedSchemaError(SetupError):
    """The journal is valid, but must be migrated before it can be read."""


@contextmanager
def open_read_only(
    folder: Path, url: str | None, *, thorough: bool = False, any_format: bool = False
) -> Iterator[Db | None]:
    """Yield a connection, or None if there is no journal yet.

    `thorough` also checks that the journal is usable. `any_format` accepts one that is yet to be upgraded.
    """
    opening: AbstractContextManager[Db | None] = (
        _open_postgres(url, thorough) if url else _open_sqlite(folder, thorough)
    )
    with opening as db:
        version = migrations.require_known(migrations.version_of(db), "The journal") if db else ""
        if version and version != migrations.HEAD and not any_format:
            raise OutdatedSchemaError(
                "The journal is in an earlier format. The next `whilom run` or `whilom learn` upgrades it."
            )
        yield db if version else None


@contextmanager
def _open_sqlite(folder: Path, thorough: bool) -> Iterator[Db | None]:
    path = folder / "journal.db"
    if os.path.isdir(folder) and not os.access(folder, os.R_OK | os.X_OK):  # noqa: PTH112
        raise SetupError(f"WHILOM_DATA_DIR: {folder} belongs to another user. Run this as the user that runs Whilom.")
    lost_journal.require_not_lost(folder)
    if not os.path.exists(path):  # noqa: PTH110
        yield None
        return
    # A read-only connection would leave the files of the write-ahead log behind.
    address = f"{path.resolve().as_uri()}?mode=rw"
    engine = create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(address, uri=True, timeout=30), poolclass=NullPool
    )
    try:
        with engine.connect() as db:
            db.exec_driver_sql("PRAGMA query_only=ON")
            db.exec_driver_sql("BEGIN")
            if thorough and db.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
                raise SetupError(f"{path} is damaged. Restore a backup into a new folder with `whilom restore`.")
            yield db
    except DBAPIError as error:
        raise SetupError(f"{path} cannot be read ({error.orig}). {_RESTORE_HINT}") from None


@contextmanager
def _open_postgres(url: str, thorough: bool) -> Iterator[Db]:
    from core.storage.journal.postgres import Postgres, require_utf8

    with closing(Postgres(url)) as server:
        try:
            with server.reading() as db:
                if thorough:
                    require_utf8(db)
                    _require_create_privilege(db)
                yield db
        except DBAPIError as error:
            raise server.outage(error) from None


def _require_create_privilege(db: Db) -> None:
    if not db.exec_driver_sql("SELECT has_schema_privilege(current_schema(), 'CREATE')").scalar():
        raise SetupError("The user in WHILOM_DATABASE_URL may not create tables. Make it the database's owner.")
