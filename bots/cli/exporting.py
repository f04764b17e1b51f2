"""`whilom export`."""

import asyncio
import logging
import sys
from collections.abc import Iterable

from bots.cli.people import require_met
from bots.cli.progress import busy
from core.app import open_store
from core.config.settings import Settings
from core.domain.accounts import Account
from core.domain.errors import WhilomError
from core.memory.transfer.exports import writing
from core.memory.transfer.limits import MAX_FILE_BYTES, MAX_LINES, MEGABYTE

log = logging.getLogger(__name__)


async def export(settings: Settings, user: str) -> None:
    account = Account.parse(user)
    async with open_store(settings) as store:
        known = await require_met(store.journal, account)
        with busy("Gathering"):
            memory = await writing.create_export(store.journal, known.id)
    sizes = await asyncio.to_thread(_print, writing.serialize_export(memory))
    if sum(sizes) > MAX_FILE_BYTES or len(sizes) > MAX_LINES:
        log.warning(
            "The export is whole, but past the %d MB or %s lines that `whilom import` reads. "
            "`whilom backup` moves an installation of any size.",
            MAX_FILE_BYTES // MEGABYTE,
            f"{MAX_LINES:,}",
        )


def _print(lines: Iterable[bytes]) -> list[int]:
    try:
        sizes = list(map(sys.stdout.buffer.write, lines))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise WhilomError(f"The export is incomplete ({error.strerror}). Write it to another place.") from None
    return sizes
