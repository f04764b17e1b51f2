"""Runs the statements that every message needs directly on the database's driver.

SQLAlchemy still writes the SQL and converts the values, but its `execute` takes longer than the driver does.
Pass only statements that are built once, because each new one is compiled.
"""

from collections import namedtuple
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

from sqlalchemy import Connection, Delete, Dialect, Insert, Select, Update
from sqlalchemy.exc import DBAPIError

type Statement = Select[*tuple[Any, ...]] | Insert | Update | Delete
type Params = Mapping[str, Any]
type Arguments = Sequence[object] | Params

_MAX_STATEMENTS = 512
_MAX_PADDING = 1024
"""Doubling a long list could exceed the number of parameters that a statement may have."""
_MAX_ROWS_SENT_SINGLY = 2
"""Sending PostgreSQL a batch takes more processor time than this many separate statements."""
_FLOAT8_OID = 701
"""PostgreSQL's dialect asks for the server's type of a numeric column. The journal's are all `Double`."""


def rows(db: Connection, statement: Statement, params: Params) -> Sequence[Any]:
    """Return the statement's rows, as named tuples."""
    compiled = _compile(statement, db.dialect, tuple(params))
    return list(map(compiled.to_row, execute(db, *compiled.bind(params))[0]))


def value(db: Connection, statement: Statement, params: Params) -> Any:
    """Return the first value of the first row, or None if there is no row."""
    found = rows(db, statement, params)
    return found[0][0] if found else None


def change(db: Connection, statement: Statement, params: Params) -> int:
    """Run an INSERT, UPDATE or DELETE, and return how many rows it changed."""
    return execute(db, *_compile(statement, db.dialect, tuple(params)).bind(params))[1]


def change_each(db: Connection, statement: Statement, many: Sequence[Params]) -> None:
    if db.dialect.name == "sqlite" or len(many) <= _MAX_ROWS_SENT_SINGLY:
        for params in many:
            change(db, statement, params)
    else:
        db.execute(statement, many)


def driver_of(db: Connection) -> Any:
    """Return the connection of sqlite3 or psycopg."""
    return db.connection.dbapi_connection


def execute(db: Connection, sql: str, arguments: Arguments = ()) -> tuple[list[Any], int]:
    """Run SQL on the driver, and return its rows and how many it changed. Errors are raised as SQLAlchemy's."""
    driver = driver_of(db)
    try:
        cursor = driver.execute(sql, arguments)
        has_rows = db.dialect.name == "sqlite" or cursor.rownumber is not None  # psycopg refuses to fetch otherwise.
        return cursor.fetchall() if has_rows else [], cursor.rowcount
    except driver.Error as error:
        if db.dialect.is_disconnect(error, driver, None):
            db.invalidate(error)  # Otherwise the rollback would fail too, and hide the cause.
        raise DBAPIError.instance(sql, None, error, driver.Error) from error


class _Compiled:
    """A statement's SQL for one set of parameter names, with the conversions of its parameters and columns."""

    def __init__(self, statement: Statement, dialect: Dialect, names: tuple[str, ...]) -> None:
        self._compiled = compiled = statement.compile(dialect=dialect, column_keys=list(names))
        in_order = compiled.positiontup or dict.fromkeys(compiled.bind_names.values())
        binds = [(name, compiled.binds[name]) for name in in_order]
        self._binds = [
            (name, bind.expanding, bind.type.dialect_impl(dialect).bind_processor(dialect))
            for name, bind in binds
            if bind not in compiled.literal_execute_params  # Such a constant is written into the SQL.
        ]
        self._constants = {name: bind.effective_value for name, bind in binds if not bind.required}
        self._constants |= {column.key: cast(Any, column.default).arg for column in compiled.insert_prefetch}
        self._expanded_by_lengths: dict[tuple[int, ...], tuple[str, list[str]]] = {}
        columns = statement.exported_columns
        self._row = cast(Any, namedtuple("Row", map(str, columns.keys()), rename=True))
        converters = (column.type.dialect_impl(dialect).result_processor(dialect, _FLOAT8_OID) for column in columns)
        self._converters = [(position, convert) for position, convert in enumerate(converters) if convert]

    def bind(self, params: Params) -> tuple[str, Arguments]:
        """Return the SQL and its arguments, which SQLite takes by position and PostgreSQL by name."""
        values, lengths = {**self._constants, **params}, []
        arguments: list[object] = []
        for name, is_list, convert in self._binds:
            if is_list:
                items = values[name] = _padded(list(values[name]))
                lengths.append(len(items))
                arguments += map(convert, items) if convert else items
            else:
                arguments.append(convert(values[name]) if convert else values[name])
        if (key := tuple(lengths)) not in self._expanded_by_lengths:
            self._expanded_by_lengths[key] = self._expand(values)
        sql, names = self._expanded_by_lengths[key]
        return sql, dict(zip(names, arguments, strict=True)) if names else arguments

    def _expand(self, values: Params) -> tuple[str, list[str]]:
        """Return the SQL with a placeholder for each item of a list, and the placeholders' names if they have any."""
        state = self._compiled.construct_expanded_state(values)
        if self._compiled.positional:
            return state.statement, []
        return state.statement, [
            each for name, *_ in self._binds for each in state.parameter_expansion.get(name, [name])
        ]

    def to_row(self, stored: Sequence[Any]) -> Any:
        values = list(stored)
        for position, convert in self._converters:
            values[position] = convert(values[position])
        return self._row._make(values)


_compile = lru_cache(_MAX_STATEMENTS)(_Compiled)


def _padded(items: list[object]) -> list[object]:
    """Repeat an IN list's last item up to a round length, because each length is another statement to prepare."""
    step = min(1 << (len(items) - 1).bit_length(), _MAX_PADDING)
    return items + items[-1:] * (-len(items) % step)
