"""Erasing what is older than the retention period."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

from core.clock import now
from core.errors import describe
from core.journal import Db, Journal, census, jobs, spending
from core.memory import forget
from core.worker import in_background

log = logging.getLogger(__name__)

SPENDING_KEPT = timedelta(days=90)
SWEEP_SECONDS = 3600
AT_ONCE = 10_000
_LANE = "retention"


@asynccontextmanager
async def enforced(journal: Journal, eraser: forget.Eraser, days: float | None) -> AsyncIterator[None]:
    """The first erasure is queued before this opens, so that a short command sees it through too."""

    async def queue_expired() -> bool:
        if days is None:
            return False
        old = await journal.read(census.stored_before, now() - timedelta(days=days), AT_ONCE)
        if old:
            await journal.write(_queue, old)
        return bool(old)

    async def sweep() -> None:
        while True:
            try:
                while await queue_expired():
                    await eraser.left_the_journal(_LANE)
                await journal.write(spending.drop_before, (now() - SPENDING_KEPT).date())
            except Exception as error:
                log.error("What has expired was not erased, and will be tried again. %s", describe(error))
            await asyncio.sleep(SWEEP_SECONDS)

    await queue_expired()
    async with in_background(sweep):
        yield


def _queue(db: Db, message_ids: list[int]) -> None:
    if not jobs.has_lane(db, jobs.ERASE, _LANE):
        forget.queue(db, forget.Targets(messages=message_ids), _LANE)
