"""The journal: the source of truth for messages, facts and work still to do.

Each query is a plain function of a connection. `Journal.read` and `Journal.write` run one as one
transaction in a thread, so that none can stay open across an `await`.
"""

from core.journal.database import Db, Journal

__all__ = ["Db", "Journal"]
