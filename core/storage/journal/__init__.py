"""The journal: the source of truth for messages, facts and queued work.

Each query is a plain function that takes a connection. `Journal.read` and `Journal.write` run it as one transaction
in a thread, so that no transaction stays open while its caller waits. On SQLite, those marked `locking.short` run on
the event loop.

The statements that every message needs are module constants, because SQLAlchemy takes longer to build one than the
database takes to run it, and they are run through `prepared`.
"""

from core.storage.journal.database import Db, Journal

__all__ = ["Db", "Journal"]
