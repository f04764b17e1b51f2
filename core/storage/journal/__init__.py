"""The journal: the source of truth for messages, facts and work still to do.

Each query is a plain function of a connection. `Journal.read` and `Journal.write` run one as one
transaction in a thread, so that none can stay open across an `await`.

The statements that every message needs are module constants: SQLAlchemy takes longer to build one than the
database takes to answer it.
"""

from core.storage.journal.database import Db, Journal

__all__ = ["Db", "Journal"]
