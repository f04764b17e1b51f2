"""Importing this module spares a process of the tests the costs that prove nothing when they are paid again."""

import gc
from functools import cache

import httpcore2
from sqlalchemy import Engine, event
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.util import LRUCache

from core.storage.journal import migrations

_migrate, _recorded = migrations.upgrade, {}
_compiled_queries = LRUCache(2000)


def _migrate_or_replay(db, version):
    """Alembic builds a process's first new journal, and later ones get the same statements. Upgrades are left alone."""
    key, statements = (db.dialect.name, migrations.SCRIPTS, version), []

    def record(_connection, _cursor, statement, parameters, *_):
        if not statement.lstrip().startswith(("SELECT", "PRAGMA main.", "PRAGMA temp.")):
            statements.append((statement, parameters))

    if migrations.version_of(db):
        _migrate(db, version)
    elif key in _recorded:
        for statement, parameters in _recorded[key]:
            db.exec_driver_sql(statement, parameters)
    else:
        event.listen(db, "after_cursor_execute", record)
        try:
            _migrate(db, version)
        finally:
            event.remove(db, "after_cursor_execute", record)
        _recorded[key] = statements


migrations.upgrade = _migrate_or_replay
# A compiled query is cached under its engine's own dialect object, so each new journal would compile them all again.
DefaultDialect.__eq__ = lambda dialect, other: type(dialect) is type(other)
DefaultDialect.__hash__ = lambda dialect: hash(type(dialect))
event.listen(Engine, "engine_connect", lambda db: db.execution_options(compiled_cache=_compiled_queries))
# Each model client would read every root certificate again, though the tests talk plain HTTP on loopback.
httpcore2.default_ssl_context = cache(httpcore2.default_ssl_context)
httpcore2.default_ssl_context(_trust_env=True)
# A full collection walks every object of the imported libraries, which takes a fifth of a second each time.
gc.freeze()
