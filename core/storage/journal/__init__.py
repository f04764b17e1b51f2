"""The journal: the source of truth for messages, facts and queued work.

Each query is a plain function that takes a connection. `Journal.read` and `Journal.write` run it as one transaction
in a thread, so that no transaction stays open across an `await`.

The statements that every message needs are module constants, because SQLAlchemy takes longer to build one than the
database takes to run it.
"""

from core.storage.journal.database import Db, Journal

__all__ = ["Db", "Journal"]
