"""Clearing SQLite's files of deleted text."""

import sqlite3

_TABLES_WITH_TEXT = ("messages", "facts", "entities", "accounts", "jobs", "kept")
_READER_WAIT_MS = 20


def rewrite_text(connection: sqlite3.Connection) -> None:
    """`secure_delete` zeroes a deleted row, but not the copies that it left behind when SQLite moved it.

    VACUUM would clear those too, but it keeps every writer waiting while it copies the vectors and the
    provenance, which are most of the file.
    """
    connection.execute("PRAGMA secure_delete=ON")
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for table in _TABLES_WITH_TEXT:
            connection.execute(f"CREATE TABLE rewritten AS SELECT * FROM {table}")
            connection.execute(f"DELETE FROM {table}")
            connection.execute(f"INSERT INTO {table} SELECT * FROM rewritten")
            connection.execute("DROP TABLE rewritten")


def empty_log(connection: sqlite3.Connection) -> bool:
    """False if a reader still needs the write-ahead log. Writers wait behind this, so it gives up quickly."""
    connection.execute(f"PRAGMA busy_timeout={_READER_WAIT_MS}")
    connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
    busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not busy
