"""Noticing that nothing is being learned, and telling the operator."""

import asyncio
import logging
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from core.chat.results import Result, to_json
from core.config.settings import Settings
from core.domain.accounts import Account
from core.domain.clock import local, now
from core.domain.errors import Outage
from core.domain.jobs import ReplyPayload
from core.storage.graph import availability
from core.storage.journal import Db, Journal, accounts, jobs, stalls, stats

log = logging.getLogger(__name__)

_LOOK_SECONDS = 10
"""Less than an exchange's attempts take, so that one is seen waiting before it is set aside."""


@dataclass(frozen=True)
class OperatorContact:
    account: Account
    outlet: str
    address: Mapping[str, str]


async def watch_for_stalls(
    journal: Journal, settings: Settings, operator: OperatorContact | None, why_not: Callable[[], str]
) -> None:
    """`why_not` gives the reason why this process cannot learn, if it knows one."""
    started, patience = now(), timedelta(minutes=settings.whilom_stall_minutes)
    reported = None
    while True:
        with suppress(Outage):  # The workers report a journal that is away.
            since = await journal.write(stalls.update_stall)
            # Time for which Whilom was off does not count.
            if since and since != reported and now() - max(since, started) >= patience:
                if operator:
                    cause = availability.unavailable_reason(settings) or why_not()
                    await journal.write(_tell, operator, since, settings.whilom_timezone, cause)
                log.warning(
                    "Nothing has been learned for %g min. `whilom doctor` says why.", settings.whilom_stall_minutes
                )
                reported = since
        await asyncio.sleep(min(_LOOK_SECONDS, patience.total_seconds() / 3))


def _tell(db: Db, operator: OperatorContact, since: datetime, default_zone: str, why_not: str) -> None:
    if not stalls.claim_stall_alert(db, since):
        return
    known, backlog = accounts.find(db, operator.account), jobs.backlog(db, jobs.LEARN)
    failures = [each for each in stats.failure_stats(db) if each.queue == stats.LEARNING_QUEUE]
    causes = [
        each.cause
        for each in sorted(failures, key=lambda each: each.set_aside)
        if each.cause != stalls.PERSON_BUDGET_SPENT
    ]
    cause = causes[0] if causes else why_not
    about = {
        "since": f"{local(since, (known and known.zone) or default_zone):%Y-%m-%d %H:%M %Z}",
        "waiting": str(backlog.waiting),
        "set_aside": str(backlog.set_aside),
    }
    notices = (Result("learning_stalled_cause", {"cause": cause}),) if cause else ()
    payload = ReplyPayload(
        id=f"stall:{uuid.uuid4().hex}",
        address=operator.address,
        locale=known.locale if known else "",
        result=to_json(Result("learning_stalled", about, notices=notices)),
    )
    jobs.add(db, operator.outlet, "to the operator", 0, [payload])
