"""Where a test's journal is: in its data folder, or with `pytest --postgresql` in a database of its own."""

import json
import sqlite3
from contextlib import closing, contextmanager, nullcontext
from datetime import date, datetime

import psycopg

_server = None
_urls = {}
_connections = {}
"""Kept by URL or data folder for tests that poll, since opening a connection costs more than their queries."""


@contextmanager
def on(server):
    global _server
    _server = server
    try:
        yield
    finally:
        while _connections:
            _connections.popitem()[1].close()
        while _urls:
            server.drop_database(_urls.popitem()[1])
        _server = None


def url_for(data):
    if _server and data not in _urls:
        url = _urls[data] = _server.new_database()
        _connections[url] = _connect(url)
    return _urls.get(data)


def env_for(data):
    return {"WHILOM_DATABASE_URL": url} if (url := url_for(data)) else {}


def rows(data, url, sql, *parameters):
    """In the same form from both databases."""
    if not url:
        with nullcontext(_connections[data]) if data in _connections else closing(_open(data)) as db, db:
            return db.execute(sql, parameters).fetchall()
    with nullcontext(_connections[url]) if url in _connections else _connect(url) as db:
        found = db.execute(sql.replace("%", "%%").replace("?", "%s"), parameters)
        return [tuple(map(_as_in_sqlite, row)) for row in found] if found.description else []


@contextmanager
def kept_open(data):
    """Only on request for SQLite, whose files stay in use meanwhile."""
    if url_for(data):
        yield
        return
    with closing(_open(data)) as _connections[data]:
        try:
            yield
        finally:
            del _connections[data]


def holds(url, words):
    """Whether any row of any table has one of the words."""
    with psycopg.connect(url) as db:
        for (table,) in db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall():
            dump = str(db.execute(f"SELECT * FROM {table}").fetchall()).lower()
            if any(word.lower() in dump for word in words):
                return True
    return False


def _open(data):
    return sqlite3.connect(data / "journal.db", timeout=30)


def _connect(url):
    return psycopg.connect(url, cursor_factory=psycopg.ClientCursor, autocommit=True)


def _as_in_sqlite(value):
    if isinstance(value, dict | list):
        return json.dumps(value)
    if isinstance(value, datetime):
        return value.isoformat(" ", "microseconds")
    return value.isoformat() if isinstance(value, date) else value
