"""LangGraph's checkpointer, in the same kind of database as the journal."""

from contextlib import AbstractAsyncContextManager

from core.chat.agent.checkpoints import sqlite
from core.chat.agent.checkpoints.latest import LatestOnlySaver
from core.config.settings import Settings


def open_checkpoints(settings: Settings) -> AbstractAsyncContextManager[LatestOnlySaver]:
    if settings.database_url:
        from core.chat.agent.checkpoints import postgres

        return postgres.open_postgres_checkpoints(settings.database_url)
    return sqlite.open_sqlite_checkpoints(settings.whilom_data_dir / "checkpoints.db")
