"""Workers that take jobs from the journal's queues and keep their leases alive."""

import asyncio
import logging
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import datetime
from itertools import batched
from typing import Any

from pydantic import ValidationError

from core.domain.errors import LeaseLost, describe
from core.domain.jobs import Job, ReplyJob, ReplyPayload, WaitingMessage
from core.storage.journal import Journal, clock_changes, exchanges, jobs, waiting
from core.storage.journal.locking import short_if

log = logging.getLogger(__name__)

_POLL_INTERVAL_SECONDS = 0.5
"""Polling finds postponed jobs, and jobs that another process added."""
_WAIT_POLL_SECONDS = 0.02
_ERROR_BACKOFF_SECONDS = 2
_CLOCK_CHECK_SECONDS = 2
_STARTS_PER_PASS = 4


class Worker[P]:
    """Runs the jobs of one queue. `handle` must finish or postpone each job, or the job is taken again."""

    def __init__(
        self,
        journal: Journal,
        queue: str,
        payload_type: type[P],
        handle: Callable[[Job[P]], Awaitable[None]],
        concurrency: int,
        reserved: int = 0,
    ) -> None:
        """`reserved` is how many commands may run beyond `concurrency`, in a queue of replies."""
        self.id = uuid.uuid4().hex
        self._journal = journal
        self._queue = queue
        self._payload_type = payload_type
        self._handle = handle
        self._concurrency = concurrency
        self._reserved = reserved
        self._running: dict[int, asyncio.Task[None]] = {}
        self._last_interrupted_id = 0
        """The highest id of a job that was interrupted here. Retrying such a job must count as a new claim."""
        self._wake = asyncio.Event()
        self._is_short = False

    def wake(self) -> None:
        self._wake.set()

    @asynccontextmanager
    async def working(self, grace: float = 0) -> AsyncIterator[None]:
        """Run jobs while the context is open. On exit, running jobs get `grace` seconds, and the rest are released."""
        taking, renewing = asyncio.create_task(self._take_jobs()), asyncio.create_task(self._renew_leases())
        try:
            yield
        finally:
            taking.cancel()
            try:
                if grace and self._running:
                    await asyncio.wait(self._running.values(), timeout=grace)
            finally:
                await cancel(taking, renewing, *self._running.values())
                with suppress(Exception):  # If this fails, the leases simply expire.
                    await self._journal.write(jobs.release, self.id)

    async def _take_jobs(self) -> None:
        next_clock_check, reported = time.monotonic(), ""
        while True:
            self._wake.clear()
            try:
                if time.monotonic() >= next_clock_check:
                    next_clock_check = time.monotonic() + _CLOCK_CHECK_SECONDS
                    self._is_short = await self._journal.read(jobs.is_short_queue, self._queue)
                    await self._repair_future_times()
                if len(self._running) < self._concurrency + self._reserved:
                    await self._take_ready()
            except Exception as error:
                if describe(error) != reported:
                    reported = describe(error)
                    log.error("Cannot read the job queue '%s', and will keep trying. %s", self._queue, reported)
                await asyncio.sleep(_ERROR_BACKOFF_SECONDS)
            else:
                if reported:
                    reported = ""
                    log.info("The job queue '%s' can be read again.", self._queue)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), _POLL_INTERVAL_SECONDS)

    async def _repair_future_times(self) -> None:
        if await self._journal.read(short_if(self._is_short, clock_changes.needs_repair), self._queue):
            log.warning("The system clock was set back. Waiting jobs and time limits now follow the new time.")
            await self._journal.write(clock_changes.repair, self._queue)

    async def _take_ready(self) -> None:
        """Start the runnable jobs. Those already leased to this worker need no claim, which saves a write."""
        ready, claim = short_if(self._is_short, jobs.ready), short_if(self._is_short, jobs.claim)
        leased, has_unclaimed = await self._journal.read(ready, *self._claim_arguments())
        await self._start(leased)
        if has_unclaimed:
            await self._start(await self._journal.write(claim, *self._claim_arguments()))

    def _claim_arguments(self) -> tuple[str, str, list[int], int, int, bool]:
        free = self._concurrency - len(self._running)
        only_commands = free <= 0
        limit = free + self._reserved if only_commands else free
        return self._queue, self.id, list(self._running), limit, self._last_interrupted_id, only_commands

    async def _start(self, taken: list[Job[Any]]) -> None:
        """Start a few jobs on each pass of the event loop.

        Started together, a crowd's jobs would advance in step, and all be as late as the last one.
        """
        for some in batched(taken, _STARTS_PER_PASS):
            self._running |= {job.id: asyncio.create_task(self._run_job(job)) for job in some}
            await asyncio.sleep(0)

    async def _run_job(self, job: Job[Any]) -> None:
        try:
            if payload := await self._parse_or_set_aside(job):
                await self._handle(replace(job, payload=payload))
        except LeaseLost:
            self._last_interrupted_id = max(self._last_interrupted_id, job.id)
            log.debug("Job %d was taken over by another process.", job.id)
        except Exception as error:
            self._last_interrupted_id = max(self._last_interrupted_id, job.id)
            log.error("Job %d failed, and will be retried. %s", job.id, describe(error))
            await asyncio.sleep(_ERROR_BACKOFF_SECONDS)
        finally:
            del self._running[job.id]
            self._wake.set()

    async def _parse_or_set_aside(self, job: Job[Any]) -> P | None:
        """Retrying a job with an unreadable payload would block its lane for ever."""
        try:
            return jobs.parse_payload(self._payload_type, job.payload)
        except ValidationError:
            log.error("Job %d was set aside, because its payload has a value of the wrong type.", job.id)
            await self._journal.write(jobs.set_aside, job, "The job's payload has a value of the wrong type.")
            return None

    async def _renew_leases(self) -> None:
        while True:
            await asyncio.sleep(jobs.LEASE.total_seconds() / 4)
            with suppress(Exception):  # `_take_jobs` logs an unavailable journal.
                if await self._journal.read(jobs.has_leases, self.id):
                    await self._journal.write(jobs.renew, self.id)


class ReplyQueue:
    """The jobs that answer messages and commands. Each outlet, such as a Slack workspace, has a queue of its own."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def worker(
        self, outlet: str, handle: Callable[[ReplyJob], Awaitable[None]], concurrency: int, reserved: int
    ) -> Worker[ReplyPayload]:
        return Worker(self._journal, outlet, ReplyPayload, handle, concurrency, reserved)

    async def has_waiting(self, outlet: str) -> bool:
        """A reminder that is due counts, since it may be about to join the outlet's queue."""
        return await self._journal.read(
            lambda db: jobs.backlog(db, outlet).waiting > 0 or jobs.any_due(db, [jobs.REMIND])
        )

    async def waiting_from(self, job: ReplyJob, limit: int) -> list[WaitingMessage]:
        return await self._journal.read(waiting.from_job, job, limit)

    async def last_arrival_before(self, command: ReplyJob) -> datetime | None:
        return await self._journal.read(waiting.last_arrival_before, command)

    async def record_command(self, command: ReplyJob, *, ends_conversation: bool) -> None:
        await self._journal.write(waiting.record_command, command, ends_conversation)

    async def stored_payload(self, job: ReplyJob) -> ReplyPayload:
        return await self._journal.read(waiting.stored_payload, job)

    async def save_result(self, job: ReplyJob, result: str) -> None:
        """Replace a command by its result, so that a failed send does not run the command again."""
        old = job.payload
        payload = ReplyPayload(id=old.id, address=old.address, locale=old.locale, notices=old.notices, result=result)
        await self._journal.write(jobs.set_payload, job, payload)

    async def record_part(self, job: ReplyJob, parts_sent: int, platform_id: str) -> None:
        await self._journal.write(exchanges.record_part, job, parts_sent, platform_id)

    async def reload(self, job: ReplyJob) -> ReplyJob:
        return replace(job, payload=await self._journal.write(jobs.current_payload, job))

    async def is_blocking(self, job: ReplyJob) -> bool:
        return await self._journal.read(jobs.has_successor, job)

    async def move_to_own_lane(self, job: ReplyJob) -> None:
        await self._journal.write(exchanges.move_to_own_lane, job)

    async def postpone(self, job: ReplyJob, seconds: float, failure: str) -> None:
        await self._journal.write(jobs.postpone, job, seconds, failure)

    async def finish(self, job: ReplyJob) -> bool:
        """Returns whether the job's message was said during a pause."""
        was_paused = await self._journal.write(exchanges.finish, job)
        if job.message_id is None:
            await self._journal.truncate_wal(tries=3)  # The write-ahead log still holds the command's text.
        return was_paused


async def wait_while(journal: Journal, query: Callable[..., bool], *args: object) -> None:
    while await journal.read(query, *args):  # noqa: ASYNC110
        await asyncio.sleep(_WAIT_POLL_SECONDS)


async def cancel(*tasks: asyncio.Future[Any]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


@asynccontextmanager
async def in_background(work: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    task = asyncio.ensure_future(work())
    try:
        yield
    finally:
        await cancel(task)
