"""Bringing a journal to today's schema. Each step is an Alembic revision in `versions/`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock
from sqlalchemy import Connection, inspect, text

from core.errors import SetupError

HEAD = "0001"


def migrate(folder: Path, transaction: Callable[[], AbstractContextManager[Connection]]) -> None:
    # Two commands that start at once on a new folder would both switch it to WAL, and one would fail.
    with FileLock(folder / "journal.lock"), transaction() as db:
        found = _version(db)
        if found == HEAD:
            return
        if found > HEAD:
            raise SetupError("WHILOM_DATA_DIR holds a journal from a newer Whilom. Upgrade Whilom to open it.")
        # Alembic is slow to import, and most starts have nothing to migrate.
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": db})
        config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        command.upgrade(config, HEAD)


def _version(db: Connection) -> str:
    if not inspect(db).has_table("alembic_version"):
        return ""
    return str(db.scalar(text("SELECT version_num FROM alembic_version")))
