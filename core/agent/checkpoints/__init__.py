"""LangGraph's checkpointer, in the same kind of database as the journal."""

from contextlib import AbstractAsyncContextManager

from core.agent.checkpoints import sqlite
from core.agent.checkpoints.latest import Latest
from core.settings import Settings


def open_checkpoints(settings: Settings) -> AbstractAsyncContextManager[Latest]:
    if settings.database_url:
        from core.agent.checkpoints import postgres

        return postgres.open_checkpoints(settings.database_url)
    return sqlite.open_checkpoints(settings.whilom_data_dir / "checkpoints.db")
