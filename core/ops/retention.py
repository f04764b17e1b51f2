"""Erase what is older than the retention period."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

from core.domain.clock import now
from core.domain.errors import describe
from core.domain.jobs import Targets
from core.memory.erasure import Eraser, queue_erasure
from core.storage.journal import Db, Journal, jobs, spending, stats
from core.storage.queue import in_background

log = logging.getLogger(__name__)

SPENDING_RETENTION = timedelta(days=90)
SWEEP_SECONDS = 3600
RETENTION_BATCH_SIZE = 10_000
_LANE = "retention"


@asynccontextmanager
async def enforce_retention(journal: Journal, eraser: Eraser, days: float | None) -> AsyncIterator[None]:
    """Erase expired messages hourly. The first batch is queued on entry, so that a short command erases it too."""

    async def queue_expired() -> bool:
        if days is None:
            return False
        expired = await journal.read(
            stats.message_ids_stored_before, now() - timedelta(days=days), RETENTION_BATCH_SIZE
        )
        if expired:
            await journal.write(_queue_unless_pending, expired)
        return bool(expired)

    async def sweep() -> None:
        while True:
            try:
                while await queue_expired():
                    await eraser.wait_for_journal_erasure(_LANE)
                await journal.write(spending.drop_before, (now() - SPENDING_RETENTION).date())
            except Exception as error:
                log.error("What has expired was not erased, and will be tried again. %s", describe(error))
            await asyncio.sleep(SWEEP_SECONDS)

    await queue_expired()
    async with in_background(sweep):
        yield


def _queue_unless_pending(db: Db, message_ids: list[int]) -> None:
    if not jobs.has_lane(db, jobs.ERASE, _LANE):
        queue_erasure(db, Targets(messages=message_ids), _LANE)
