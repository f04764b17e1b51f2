"""Doing the erasures that stand in the journal's queue: first the journal and its files, then the graph."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from datetime import timedelta
from itertools import batched

from core.clock import now
from core.errors import Outage, describe
from core.journal import Db, Journal, accounts, erasure, jobs
from core.journal.erasure import Targets
from core.journal.records import Job
from core.memory.forget import removal
from core.worker import Worker, in_background

log = logging.getLogger(__name__)

type Purge = Callable[[Collection[int]], Awaitable[None]]
"""Takes out of these accounts' graphs, and out of the graph's files, what the journal no longer holds."""

AWAITED_ATTEMPTS = 4
"""How many tries of a graph database that is away a person waits for: enough for the embedded one to restart."""
IDLE_PAUSE = timedelta(hours=1)
_SWEEP_SECONDS = 60
_AT_ONCE = 4
_LOOK_SECONDS = 0.02
_LONGEST_WAIT = 30
_LAST_SECONDS = 60


def queue(db: Db, targets: Targets, lane: str = "", delay: timedelta = timedelta()) -> str:
    """Once this is committed, the erasure happens. Returns the lane by which to wait for it."""
    lane = lane or accounts.fresh()
    jobs.add(db, jobs.ERASE, lane, 0, [_payload(targets, ())], delay=delay)
    return lane


class Eraser:
    def __init__(self, journal: Journal, purge: Purge | None) -> None:
        """Without `purge`, the graph's part waits for a process that can reach the graph."""
        self._journal = journal
        self._purge = purge
        self._erasing = Worker(journal, jobs.ERASE, self._erase, _AT_ONCE)
        self._purging = Worker(journal, jobs.PURGE, self._purge_graph, 1 if purge else 0)

    @asynccontextmanager
    async def working(self) -> AsyncIterator["Eraser"]:
        await self._queue_fleeting()
        async with self._erasing.working(), self._purging.working(), in_background(self._sweep):
            yield self
            # A short command also finishes what a crash left half erased.
            with suppress(TimeoutError):
                queues = [jobs.ERASE, *([jobs.PURGE] if self._purge else [])]
                await asyncio.wait_for(self._while(jobs.any_due, queues), _LAST_SECONDS)

    async def erase(self, targets: Targets) -> bool:
        return await self.finished(await self._journal.write(queue, targets))

    async def end_pauses(self) -> None:
        """Erase what was said in each pause that has ended or fallen idle."""
        if lane := await self._queue_fleeting():
            await self.finished(lane)

    async def finished(self, lane: str) -> bool:
        """Wait for a queued erasure. False if the graph database is away: its part is done when it is back."""
        await self.left_the_journal(lane)
        if self._purge:
            await self._while(jobs.is_untroubled, jobs.PURGE, lane, AWAITED_ATTEMPTS)
        return not await self._journal.read(jobs.has_lane, jobs.PURGE, lane)

    async def left_the_journal(self, lane: str) -> None:
        self._erasing.wake()
        await self._while(jobs.has_lane, jobs.ERASE, lane)

    async def _queue_fleeting(self) -> str | None:
        over = await self._journal.read(erasure.fleeting, now() - IDLE_PAUSE)
        return await self._journal.write(queue, Targets(messages=over)) if over else None

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            with suppress(Outage):  # The workers report a journal that is away.
                await self.end_pauses()

    async def _while(self, query: Callable[..., bool], *args: object) -> None:
        while await self._journal.read(query, *args):  # noqa: ASYNC110
            await asyncio.sleep(_LOOK_SECONDS)

    async def _erase(self, job: Job) -> None:
        targets = await self._journal.write(_begin, job)
        while portion := await self._journal.read(removal.next_portion, targets):
            for ids in batched([*portion.dependents, *portion.roots], removal.AT_ONCE):
                await self._journal.write(_remove, job, targets, ids, portion.terms)
        await self._journal.write(erasure.clear_remains, targets)
        await self._journal.compact()
        await self._journal.write(_hand_over, job)
        self._purging.wake()

    async def _purge_graph(self, job: Job) -> None:
        assert self._purge
        try:
            await self._purge(job.payload["graphs"])
        except Exception as error:
            if not job.attempts or not isinstance(error, Outage):
                log.warning("An erasure has not reached the graph yet, and will be tried again. %s", describe(error))
            await self._journal.write(jobs.postpone, job, min(job.attempts + 1, _LONGEST_WAIT), describe(error))
        else:
            await self._journal.write(jobs.finish, job)


def _payload(targets: Targets, graphs: Collection[int]) -> dict[str, object]:
    return {"targets": asdict(targets), "graphs": sorted(graphs)}


def _begin(db: Db, job: Job) -> Targets:
    payload = jobs.payload_now(db, job)
    targets = removal.in_messages(db, Targets(**payload["targets"]))
    # The graph of an erased person goes whole, their user node too.
    jobs.set_payload(db, job, _payload(targets, {*payload["graphs"], *targets.accounts}))
    return targets


def _remove(db: Db, job: Job, targets: Targets, ids: Sequence[int], terms: set[str]) -> None:
    payload = jobs.payload_now(db, job)
    if targets.imports or targets.accounts:
        erasure.drop_import_receipts(db, ids, targets)
    graphs = removal.remove(db, ids, terms) - set(payload["graphs"])
    if graphs:
        jobs.set_payload(db, job, _payload(targets, {*payload["graphs"], *graphs}))


def _hand_over(db: Db, job: Job) -> None:
    if graphs := jobs.payload_now(db, job)["graphs"]:
        jobs.add(db, jobs.PURGE, job.lane, 0, [{"graphs": graphs}])
    jobs.finish(db, job)
