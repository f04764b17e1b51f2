"""Backups. One is an SQLite journal in a single file, whichever database it was taken from."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import (
    JSON,
    Connection,
    MetaData,
    NullPool,
    Table,
    bindparam,
    create_engine,
    delete,
    event,
    func,
    select,
    text,
    update,
)
from sqlalchemy.exc import DBAPIError

from core.domain.errors import InputError
from core.storage.journal import migrations

type Report = Callable[[int, int], None]

_ROWS_AT_ONCE = 2000
_MARK = b"Whlm"
_SIGNATURE = b"SQLite format 3\0"


def write_backup(db: Connection, path: Path, report: Report = lambda done, total: None) -> int:
    """The file appears whole or not at all. Returns how many messages it holds."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".whilom-") as scratch:
        partial = Path(scratch) / path.name
        partial.touch(mode=0o600)
        with _opened(partial, "rw") as copy:
            migrations.upgrade(copy, migrations.version_of(db))
            copy.exec_driver_sql(f"PRAGMA application_id = {int.from_bytes(_MARK)}")
            _copy(db, copy, _tables(copy), report)
            count = int(copy.exec_driver_sql("SELECT count(*) FROM messages").scalar_one())
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    return count


@contextmanager
def open_backup(path: Path, scratch_folder: Path) -> Iterator[Connection]:
    """In today's format. The file itself is not changed."""
    if not _header(path).startswith(_SIGNATURE):
        raise InputError(f"{path} is no backup of Whilom's. Name a file that `whilom backup` wrote.")
    with _opened(path, "ro") as backup:
        version = migrations.require_known(migrations.version_of(backup), str(path))
        if not version or backup.exec_driver_sql("PRAGMA quick_check").scalar() != "ok":
            raise InputError(f"{path} is damaged, or is no backup of Whilom's. Use another copy.")
        if version == migrations.HEAD:
            yield backup
            return
    with (
        tempfile.TemporaryDirectory(dir=scratch_folder) as scratch,
        _opened(Path(shutil.copy(path, scratch)), "rw") as copy,
    ):
        migrations.upgrade(copy, migrations.HEAD)
        yield copy


def is_backup(path: Path) -> bool:
    """Not any SQLite file, and not a live journal, though `restore` reads that too."""
    return _header(path).startswith(_SIGNATURE) and _header(path).endswith(_MARK)


def _header(path: Path) -> bytes:
    """Up to the end of SQLite's `application_id`."""
    with path.open("rb") as file:
        return file.read(72)


def restore_backup(db: Connection, path: Path, scratch_folder: Path, report: Report) -> int:
    """Returns how many messages the journal now holds."""
    if db.exec_driver_sql("SELECT 1 FROM messages LIMIT 1").first():
        raise InputError(
            "This installation already holds memories, so nothing was restored. "
            "Name an empty WHILOM_DATA_DIR, or an empty database in WHILOM_DATABASE_URL."
        )
    with open_backup(path, scratch_folder) as backup:
        tables = _tables(backup)
        for table in reversed(tables):
            db.execute(delete(table))
        _copy(backup, db, tables, report)
    db.exec_driver_sql("UPDATE jobs SET worker = NULL")
    return int(db.exec_driver_sql("SELECT count(*) FROM messages").scalar_one())


@contextmanager
def _opened(path: Path, mode: str) -> Iterator[Connection]:
    address = f"{path.resolve().as_uri()}?mode={mode}"
    engine = create_engine("sqlite://", creator=lambda: sqlite3.connect(address, uri=True), poolclass=NullPool)
    own: list[object] = []
    event.listen(engine, "handle_error", lambda context: own.append(context.original_exception))
    try:
        with engine.begin() as db:
            yield db
    except DBAPIError as error:
        if error.orig not in own:
            raise
        fix = "Use another copy." if mode == "ro" else "Check the free space there."
        raise InputError(f"The backup {path.name} cannot be used ({error.orig}). {fix}") from None


def _tables(backup: Connection) -> list[Table]:
    """As the file has them, which may be an older format's. Those that are referred to come first."""
    found = MetaData()
    found.reflect(backup)
    for column in (column for table in found.tables.values() for column in table.c if isinstance(column.type, JSON)):
        column.type = JSON(none_as_null=True)
    return [table for table in found.sorted_tables if table.name != "alembic_version"]


def _copy(source: Connection, target: Connection, tables: list[Table], report: Report) -> None:
    done, total = 0, sum(source.execute(select(func.count()).select_from(table)).scalar_one() for table in tables)
    for table in tables:
        own = [key.parent.name for key in table.foreign_keys if key.column.table is table]
        forward: dict[str, list[dict[str, int]]] = {name: [] for name in own}
        rows = source.execute(select(table).order_by(*table.primary_key).execution_options(yield_per=_ROWS_AT_ONCE))
        for part in rows.mappings().partitions():
            copied = [dict(row) for row in part]
            for row, name in ((row, name) for row in copied for name in own if (row[name] or 0) > row["id"]):
                forward[name].append({"row": row["id"], "later": row[name]})
                row[name] = None
            target.execute(table.insert(), copied)
            report(done := done + len(copied), total)
        for name, links in forward.items():
            if links:
                target.execute(
                    update(table).where(table.c.id == bindparam("row")).values({name: bindparam("later")}), links
                )
    for name, last in _last_ids(source).items():
        if name in {table.name for table in tables}:
            _set_last_id(target, name, last)


def _last_ids(db: Connection) -> dict[str, int]:
    """An erased message's id must not come to name another."""
    if db.dialect.name == "sqlite":
        return {name: last for name, last in db.exec_driver_sql("SELECT name, seq FROM sqlite_sequence") if last}
    rows = db.exec_driver_sql("SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = current_schema()")
    return {name.removesuffix("_id_seq"): last for name, last in rows if last}


def _set_last_id(db: Connection, table: str, last: int) -> None:
    given = {"name": table, "last": last}
    if db.dialect.name == "sqlite":
        db.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), given)
        db.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), given)
    else:
        db.execute(text("SELECT setval(pg_get_serial_sequence(:name, 'id'), :last)"), given)
