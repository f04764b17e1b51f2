"""Recall: the messages and facts that bear on a query, out of those that the audience may hear."""

from core.memory.recall.query import Query
from core.memory.recall.search import Recall

__all__ = ["Query", "Recall"]
