"""An insert that another process may have made first, which each database spells in its own way."""

from functools import cache
from typing import TYPE_CHECKING

from sqlalchemy import Connection, Insert, Table
from sqlalchemy.dialects import sqlite

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql


def insert_or_ignore(db: Connection, table: Table) -> Insert:
    """Its `rowcount` tells whether it inserted."""
    return _ignoring(db.dialect.name, table)


def insert_in(dialect: str, table: Table) -> "postgresql.Insert | sqlite.Insert":
    if dialect == "postgresql":
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)
    return sqlite.insert(table)


@cache
def _ignoring(dialect: str, table: Table) -> Insert:
    return insert_in(dialect, table).on_conflict_do_nothing().execution_options(preserve_rowcount=True)
