"""Runs the statements that every message needs directly on SQLite's driver.

SQLAlchemy still writes the SQL and converts the values, but its `execute` takes several times as long as SQLite does.
Pass only statements that are built once, because each new one is compiled. PostgreSQL gets the ordinary `execute`.
"""

import sqlite3
from collections import namedtuple
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

from sqlalchemy import Connection, Delete, Dialect, Insert, Select, Update
from sqlalchemy.exc import DBAPIError

type Statement = Select[*tuple[Any, ...]] | Insert | Update | Delete
type Params = Mapping[str, Any]

_MAX_STATEMENTS = 512


def rows(db: Connection, statement: Statement, params: Params) -> Sequence[Any]:
    """Return the statement's rows, as named tuples."""
    if db.dialect.name != "sqlite":
        return db.execute(statement, params).all()
    compiled = _compile(statement, db.dialect, tuple(params))
    return list(map(compiled.to_row, execute(db, *compiled.bind(params))[0]))


def value(db: Connection, statement: Statement, params: Params) -> Any:
    """Return the first value of the first row, or None if there is no row."""
    found = rows(db, statement, params)
    return found[0][0] if found else None


def change(db: Connection, statement: Statement, params: Params) -> int:
    """Run an INSERT, UPDATE or DELETE, and return how many rows it changed."""
    if db.dialect.name != "sqlite":
        return db.execute(statement, params).rowcount
    return execute(db, *_compile(statement, db.dialect, tuple(params)).bind(params))[1]


def change_each(db: Connection, statement: Statement, many: Sequence[Params]) -> None:
    if db.dialect.name == "sqlite":
        for params in many:
            change(db, statement, params)
    elif many:
        db.execute(statement, many)


def driver_of(db: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, db.connection.dbapi_connection)


def execute(db: Connection, sql: str, arguments: Sequence[object] = ()) -> tuple[list[Any], int]:
    """Run SQL on SQLite's driver, and return its rows and how many it changed. Errors are raised as SQLAlchemy's."""
    try:
        cursor = driver_of(db).execute(sql, arguments)
        return cursor.fetchall(), cursor.rowcount
    except sqlite3.Error as error:
        raise DBAPIError.instance(sql, None, error, sqlite3.Error) from error


class _Compiled:
    """A statement's SQL for one set of parameter names, with the conversions of its parameters and columns."""

    def __init__(self, statement: Statement, dialect: Dialect, names: tuple[str, ...]) -> None:
        self._compiled = compiled = statement.compile(dialect=dialect, column_keys=list(names))
        binds = [(name, compiled.binds[name]) for name in compiled.positiontup or ()]
        self._binds = [
            (name, bind.expanding, bind.type.dialect_impl(dialect).bind_processor(dialect))
            for name, bind in binds
            if bind not in compiled.literal_execute_params  # Such a constant is written into the SQL.
        ]
        self._constants = {name: bind.effective_value for name, bind in binds if not bind.required}
        self._constants |= {column.key: cast(Any, column.default).arg for column in compiled.insert_prefetch}
        self._sql_by_lengths: dict[tuple[int, ...], str] = {}
        columns = statement.exported_columns
        self._row = cast(Any, namedtuple("Row", map(str, columns.keys()), rename=True))
        converters = (column.type.dialect_impl(dialect).result_processor(dialect, None) for column in columns)
        self._converters = [(position, convert) for position, convert in enumerate(converters) if convert]

    def bind(self, params: Params) -> tuple[str, list[object]]:
        """Return the SQL and its positional arguments."""
        values, lengths = {**self._constants, **params}, []
        arguments: list[object] = []
        for name, is_list, convert in self._binds:
            if is_list:
                items = values[name] = _padded(list(values[name]))
                lengths.append(len(items))
                arguments += map(convert, items) if convert else items
            else:
                arguments.append(convert(values[name]) if convert else values[name])
        if (key := tuple(lengths)) not in self._sql_by_lengths:
            self._sql_by_lengths[key] = self._compiled.construct_expanded_state(values).statement
        return self._sql_by_lengths[key], arguments

    def to_row(self, stored: Sequence[Any]) -> Any:
        values = list(stored)
        for position, convert in self._converters:
            values[position] = convert(values[position])
        return self._row._make(values)


_compile = lru_cache(_MAX_STATEMENTS)(_Compiled)


def _padded(items: list[object]) -> list[object]:
    """Repeat an IN list's last item up to a power of two, because each length is another statement to prepare."""
    return items + items[-1:] * ((1 << (len(items) - 1).bit_length()) - len(items))
