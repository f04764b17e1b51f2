"""Bringing a journal to today's schema. Each step is an Alembic revision in `versions/`."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from core.domain.errors import SetupError, describe

log = logging.getLogger(__name__)

HEAD = "0001"
SCRIPTS = Path(__file__).parent


def migrate(folder: Path, transaction: Callable[[], AbstractContextManager[Connection]]) -> None:
    """In one transaction, and beside a backup that stays unless that succeeds."""
    from core.storage.journal import backups

    backup = folder / "before-upgrade.backup"
    with transaction() as db:
        found = require_known(version_of(db), "The journal")
        if found and found != HEAD:
            log.warning("Upgrading the journal from format %s to %s, after a backup.", found, HEAD)
            backups.write_backup(db, backup)
        try:
            if found != HEAD:
                upgrade(db, HEAD)
        except Exception as error:
            if not found:
                raise
            raise SetupError(
                f"The journal could not be upgraded ({describe(error)}), and is unchanged: the earlier Whilom "
                f"still opens it. {backup} is a backup of it, for `whilom restore`."
            ) from None
    # It would keep what is erased from now on.
    backup.unlink(missing_ok=True)


def upgrade(db: Connection, version: str) -> None:
    # Alembic is slow to import, and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
    command.upgrade(config, version)


def version_of(db: Connection) -> str:
    if not inspect(db).has_table("alembic_version"):
        return ""
    return str(db.scalar(text("SELECT version_num FROM alembic_version")) or "")


def require_known(version: str, what: str) -> str:
    if version > HEAD:
        raise SetupError(f"{what} is from a newer Whilom (format {version}), and is left untouched. Upgrade Whilom.")
    return version
