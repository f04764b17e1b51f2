"""Writes and restores backups. A backup is a single SQLite file, even if the journal is in PostgreSQL."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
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
from core.storage.journal import migrations, scratch

type Report = Callable[[int, int], None]

_BATCH_SIZE = 2000
_APPLICATION_ID = b"Whlm"
_SQLITE_SIGNATURE = b"SQLite format 3\0"


def write_backup(db: Connection, path: Path, report: Report = lambda done, total: None) -> int:
    """Write a backup atomically, and return the number of messages in it."""
    with scratch.scratch_folder(path.parent) as folder:
        partial = folder / path.name
        partial.touch(mode=0o600)
        with _connect(partial, "rw") as backup:
            migrations.upgrade(backup, migrations.version_of(db))
            backup.exec_driver_sql(f"PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)}")
            _copy_tables(db, backup, _tables(backup), report)
            count = int(backup.exec_driver_sql("SELECT count(*) FROM messages").scalar_one())
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    return count


@contextmanager
def open_backup(path: Path, scratch_folder: Path) -> Iterator[Connection]:
    """Open a backup in the current schema. An older one is upgraded in a temporary copy, never in place."""
    if not _header(path).startswith(_SQLITE_SIGNATURE):
        raise InputError(f"{path} is not a Whilom backup. Name a file that `whilom backup` wrote.")
    with _connect(path, "ro") as backup:
        version = migrations.require_known(migrations.version_of(backup), str(path))
        if not version or backup.exec_driver_sql("PRAGMA quick_check").scalar() != "ok":
            raise InputError(f"{path} is damaged, or is not a Whilom backup. Use another copy.")
        if version == migrations.HEAD:
            yield backup
            return
    with (
        scratch.scratch_folder(scratch_folder) as folder,
        _connect(Path(shutil.copy(path, folder)), "rw") as copy,
    ):
        migrations.upgrade(copy, migrations.HEAD)
        yield copy


def is_backup(path: Path) -> bool:
    """Whether `write_backup` wrote the file. False for a live journal, although `restore_backup` accepts one."""
    return _header(path).startswith(_SQLITE_SIGNATURE) and _header(path).endswith(_APPLICATION_ID)


def _header(path: Path) -> bytes:
    """Read the file's header up to the end of SQLite's `application_id`."""
    with path.open("rb") as file:
        return file.read(72)


def restore_backup(db: Connection, path: Path, scratch_folder: Path, report: Report) -> int:
    """Restore a backup into a journal that has no messages, and return the number of messages restored."""
    if db.exec_driver_sql("SELECT 1 FROM messages LIMIT 1").first():
        raise InputError(
            "This installation already holds memories, so nothing was restored. "
            "Name an empty WHILOM_DATA_DIR, or an empty database in WHILOM_DATABASE_URL."
        )
    with open_backup(path, scratch_folder) as backup:
        tables = _tables(backup)
        for table in reversed(tables):
            db.execute(delete(table))
        _copy_tables(backup, db, tables, report)
    db.exec_driver_sql("UPDATE jobs SET worker = NULL")
    return int(db.exec_driver_sql("SELECT count(*) FROM messages").scalar_one())


@contextmanager
def _connect(path: Path, mode: str) -> Iterator[Connection]:
    """Open a backup file. Its errors become `InputError`, while those of another database pass through."""
    uri = f"{path.resolve().as_uri()}?mode={mode}"
    engine = create_engine("sqlite://", creator=lambda: sqlite3.connect(uri, uri=True), poolclass=NullPool)
    backup_errors: list[object] = []
    event.listen(engine, "handle_error", lambda context: backup_errors.append(context.original_exception))
    try:
        with engine.begin() as db:
            yield db
    except DBAPIError as error:
        if error.orig not in backup_errors:
            raise
        fix = "Use another copy." if mode == "ro" else "Check the free space there."
        raise InputError(f"The backup {path.name} cannot be used ({error.orig}). {fix}") from None


def _tables(backup: Connection) -> list[Table]:
    """Reflect the backup's tables, which may have an older schema. Referenced tables come first."""
    metadata = MetaData()
    metadata.reflect(backup)
    for table in metadata.tables.values():
        for column in table.c:
            if isinstance(column.type, JSON):
                column.type = JSON(none_as_null=True)
    return [table for table in metadata.sorted_tables if table.name != "alembic_version"]


def _copy_tables(source: Connection, target: Connection, tables: list[Table], report: Report) -> None:
    done, total = 0, sum(source.execute(select(func.count()).select_from(table)).scalar_one() for table in tables)
    for table in tables:
        self_references = [key.parent.name for key in table.foreign_keys if key.column.table is table]
        # A reference to a later row of the same table is filled in once that row exists.
        deferred: dict[str, list[dict[str, int]]] = {name: [] for name in self_references}
        rows = source.execute(select(table).order_by(*table.primary_key).execution_options(yield_per=_BATCH_SIZE))
        for batch in rows.mappings().partitions():
            copied = [dict(row) for row in batch]
            for row, name in product(copied, self_references):
                if (row[name] or 0) > row["id"]:
                    deferred[name].append({"row": row["id"], "later": row[name]})
                    row[name] = None
            target.execute(table.insert(), copied)
            done += len(copied)
            report(done, total)
        for name, links in deferred.items():
            if links:
                target.execute(
                    update(table).where(table.c.id == bindparam("row")).values({name: bindparam("later")}), links
                )
    for name, last in _last_ids(source).items():
        if name in {table.name for table in tables}:
            _set_last_id(target, name, last)


def _last_ids(db: Connection) -> dict[str, int]:
    """Return the last id that each table issued. Copying these keeps the id of an erased row from being reused."""
    if db.dialect.name == "sqlite":
        return {name: last for name, last in db.exec_driver_sql("SELECT name, seq FROM sqlite_sequence") if last}
    rows = db.exec_driver_sql("SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = current_schema()")
    return {name.removesuffix("_id_seq"): last for name, last in rows if last}


def _set_last_id(db: Connection, table: str, last: int) -> None:
    params = {"name": table, "last": last}
    if db.dialect.name == "sqlite":
        db.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), params)
        db.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), params)
    else:
        db.execute(text("SELECT setval(pg_get_serial_sequence(:name, 'id'), :last)"), params)
