"""The slow parts of an erasure, done for many erasures at once: scrubbing the journal's files and purging the graph.

Each erasure leaves a job for each part, so that a crash loses neither. Whichever job falls due first does the work of
all that were queued before it started.
"""

import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from pydantic import ValidationError

from core.domain.errors import Outage, describe
from core.domain.jobs import Job, PurgePayload
from core.storage.journal import Db, Journal, jobs
from core.storage.queue import Worker, wait_while

log = logging.getLogger(__name__)

type Purge = Callable[[Collection[int]], Awaitable[None]]
"""Removes from these accounts' graphs, and from the graph's files, whatever the journal no longer holds."""

AWAITED_ATTEMPTS = 4
"""How many attempts on an unavailable graph database a person waits for: enough for the embedded one to restart."""
MAX_DELAY_SECONDS = 300
_MIN_DELAY_SECONDS = 1
_DELAY_PER_SECOND_OF_WORK = 20
"""A job waits this many times as long as the last batch took, so that scrubbing takes a small share of the machine."""
_MAX_RETRY_DELAY_SECONDS = 30


class Scrubber:
    def __init__(self, journal: Journal, purge: Purge | None) -> None:
        """Without `purge`, purge jobs stay queued for a process that can reach the graph."""
        self._journal = journal
        self._purge = purge
        self._scrub_worker = Worker(journal, jobs.SCRUB, PurgePayload, self._scrub_journal, 1)
        self._purge_worker = Worker(journal, jobs.PURGE, PurgePayload, self._purge_graphs, 1 if purge else 0)
        self._workers = {jobs.SCRUB: self._scrub_worker} | ({jobs.PURGE: self._purge_worker} if purge else {})
        self.queues = list(self._workers)
        self._batch_seconds = {jobs.SCRUB: 0.0, jobs.PURGE: 0.0}

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        await self.start_now()
        async with self._scrub_worker.working(), self._purge_worker.working():
            yield

    def queue(self, db: Db, lane: str, graphs: Sequence[int]) -> None:
        """Queue the scrubbing after an erasure whose rows are deleted, and the purge of these accounts' graphs."""
        jobs.add(db, jobs.SCRUB, lane, 0, [PurgePayload()], delay=self._delay(jobs.SCRUB))
        if graphs:
            jobs.add(db, jobs.PURGE, lane, 0, [PurgePayload(graphs)], delay=self._delay(jobs.PURGE))

    async def start_now(self) -> None:
        """Start the waiting jobs without their delay."""
        for queue, worker in self._workers.items():
            if (await self._journal.read(jobs.backlog, queue)).waiting:
                await self._journal.write(jobs.make_due, queue)
                worker.wake()

    async def finish(self, lane: str) -> bool:
        """Scrub for one erasure now. Return False if the graph database is unavailable: it is purged on its return."""
        await self.start_now()
        await wait_while(self._journal, jobs.has_lane, jobs.SCRUB, lane)
        if self._purge:
            await wait_while(self._journal, jobs.has_attempts_left, jobs.PURGE, lane, AWAITED_ATTEMPTS)
        return not await self._journal.read(jobs.has_lane, jobs.PURGE, lane)

    async def finish_all(self) -> None:
        """Scrub for every erasure now. An unavailable graph database is tried once."""
        await self.start_now()
        await wait_while(self._journal, jobs.any_due, self.queues)

    def _delay(self, queue: str) -> timedelta:
        seconds = self._batch_seconds[queue] * _DELAY_PER_SECOND_OF_WORK
        return timedelta(seconds=min(max(seconds, _MIN_DELAY_SECONDS), MAX_DELAY_SECONDS))

    async def _scrub_journal(self, job: Job[PurgePayload]) -> None:
        batch = await self._journal.read(jobs.waiting_payloads, jobs.SCRUB)
        await self._run_batch(jobs.SCRUB, batch, self._journal.compact())

    async def _purge_graphs(self, job: Job[PurgePayload]) -> None:
        assert self._purge
        batch = {job.id: job.payload}
        # Every second attempt is made alone, so that a graph that cannot be purged does not hold back the others.
        if job.attempts % 2 == 0:
            batch |= await self._journal.read(_waiting_purges)
        account_ids = sorted({account_id for payload in batch.values() for account_id in payload.graphs})
        try:
            await self._run_batch(jobs.PURGE, batch, self._purge(account_ids))
        except Exception as error:
            if not job.attempts or not isinstance(error, Outage):
                log.warning("An erasure has not reached the graph yet, and will be tried again. %s", describe(error))
            await self._journal.write(
                jobs.postpone, job, min(job.attempts + 1, _MAX_RETRY_DELAY_SECONDS), describe(error)
            )

    async def _run_batch(self, queue: str, job_ids: Collection[int], work: Awaitable[None]) -> None:
        started = time.monotonic()
        await work
        self._batch_seconds[queue] = time.monotonic() - started
        await self._journal.write(jobs.finish_all, job_ids)


def _waiting_purges(db: Db) -> dict[int, PurgePayload]:
    purges = {}
    for job_id, stored in jobs.waiting_payloads(db, jobs.PURGE).items():
        with suppress(ValidationError):  # The worker sets such a job aside when it is due.
            purges[job_id] = jobs.parse_payload(PurgePayload, stored)
    return purges
