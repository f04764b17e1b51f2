"""An insert that another process may have made first, which each database spells in its own way."""

from functools import cache

from sqlalchemy import Connection, Insert, Table
from sqlalchemy.dialects import postgresql, sqlite


def insert_or_ignore(db: Connection, table: Table) -> Insert:
    """Its `rowcount` tells whether it inserted."""
    return _ignoring(db.dialect.name, table)


def insert_in(dialect: str, table: Table) -> postgresql.Insert | sqlite.Insert:
    return postgresql.insert(table) if dialect == "postgresql" else sqlite.insert(table)


@cache
def _ignoring(dialect: str, table: Table) -> Insert:
    return insert_in(dialect, table).on_conflict_do_nothing().execution_options(preserve_rowcount=True)
