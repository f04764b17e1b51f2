"""The journal's schema versions. Each migration is an Alembic revision in `versions/`."""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from core.domain.errors import SetupError

HEAD = "0003"
SCRIPTS = Path(__file__).parent
_ALEMBIC_LOCK = threading.Lock()
"""Alembic keeps the running migration in module globals, so a process can run only one at a time."""


def upgrade(db: Connection, version: str) -> None:
    # Alembic is slow to import, and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
    with _ALEMBIC_LOCK:
        command.upgrade(config, version)


def version_of(db: Connection) -> str:
    """Return the journal's schema version, or "" for an empty database."""
    if not inspect(db).has_table("alembic_version"):
        return ""
    return str(db.scalar(text("SELECT version_num FROM alembic_version")) or "")


def require_known(version: str, what: str) -> str:
    """Return the version, or raise `SetupError` if a newer Whilom wrote it. `what` names the journal in the error."""
    if version > HEAD:
        raise SetupError(f"{what} is from a newer Whilom (format {version}), and is left untouched. Upgrade Whilom.")
    return version
