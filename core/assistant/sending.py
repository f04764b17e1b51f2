"""Handing an answer to its adapter, again and again until it is through."""

import itertools
import logging
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from core.errors import LeaseLost, Undeliverable, describe
from core.journal import Journal, exchanges, jobs
from core.journal.records import Job
from core.messages import Deliver, Delivery, Event
from core.operating import metrics

log = logging.getLogger(__name__)

_LONGEST_WAIT = 60


async def attempt(journal: Journal, deliver: Deliver, job: Job, answer: AsyncGenerator[Event]) -> bool:
    """False if the job was put off for another attempt. The answer is made as the adapter reads it."""
    began = time.monotonic()
    try:
        async with aclosing(answer):
            await deliver(_delivery(journal, job, answer))
        metrics.REPLY.observe(time.monotonic() - began)
    except Undeliverable as error:
        metrics.ERRORS.labels("send").inc()
        log.warning("A reply cannot be sent; its message is kept. %s", error)
    except LeaseLost:
        raise
    except Exception as error:
        metrics.ERRORS.labels("send").inc()
        log.warning("A reply was not sent, and will be tried again. %s", describe(error))
        await journal.write(jobs.postpone, job, min(2 ** min(job.attempts, 6), _LONGEST_WAIT), describe(error))
        return False
    return True


def _delivery(journal: Journal, job: Job, answer: AsyncGenerator[Event]) -> Delivery:
    counted = itertools.count(job.parts_sent + 1)

    async def record_part(platform_id: str) -> None:
        await journal.write(exchanges.record_part, job, next(counted), platform_id)

    where = {name: job.payload[name] for name in ("id", "address", "locale")}
    return Delivery(events=answer, parts_sent=job.parts_sent, record_part=record_part, again=job.claims > 1, **where)
