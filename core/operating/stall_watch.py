"""Noticing that nothing is being learned, and telling the operator."""

import asyncio
import logging
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from core.clock import local, now
from core.errors import Outage
from core.graph import availability
from core.identity import Account
from core.journal import Db, Journal, accounts, census, jobs, stalls
from core.results import Result, to_json
from core.settings import Settings

log = logging.getLogger(__name__)

_LOOK_SECONDS = 10
"""Less than an exchange's attempts take, so that one is seen waiting before it is set aside."""


@dataclass(frozen=True)
class Operator:
    account: Account
    outlet: str
    address: Mapping[str, str]


async def watch(journal: Journal, settings: Settings, operator: Operator | None, why_not: Callable[[], str]) -> None:
    """`why_not` gives the reason why this process cannot learn, if it knows one."""
    started, patience = now(), timedelta(minutes=settings.whilom_stall_minutes)
    reported = None
    while True:
        with suppress(Outage):  # The workers report a journal that is away.
            since = await journal.write(stalls.begin_or_end)
            # Time for which Whilom was off does not count.
            if since and since != reported and now() - max(since, started) >= patience:
                if operator:
                    cause = availability.why_missing(settings) or why_not()
                    await journal.write(_tell, operator, since, settings.whilom_timezone, cause)
                log.warning(
                    "Nothing has been learned for %g min. `whilom doctor` says why.", settings.whilom_stall_minutes
                )
                reported = since
        await asyncio.sleep(min(_LOOK_SECONDS, patience.total_seconds() / 3))


def _tell(db: Db, operator: Operator, since: datetime, default_zone: str, why_not: str) -> None:
    if not stalls.claim_telling(db, since):
        return
    known, backlog = accounts.find(db, operator.account), jobs.backlog(db, jobs.LEARN)
    failures = [each for each in census.failures(db) if each.queue == census.LEARNING]
    causes = [
        each.cause for each in sorted(failures, key=lambda each: each.set_aside) if each.cause != stalls.PERSON_SPENT
    ]
    cause = causes[0] if causes else why_not
    about = {
        "since": f"{local(since, (known and known.zone) or default_zone):%Y-%m-%d %H:%M %Z}",
        "waiting": str(backlog.waiting),
        "set_aside": str(backlog.set_aside),
    }
    notices = (Result("learning_stalled_cause", {"cause": cause}),) if cause else ()
    payload = {
        "id": f"stall:{uuid.uuid4().hex}",
        "address": dict(operator.address),
        "locale": known.locale if known else "",
        "notices": [],
        "result": to_json(Result("learning_stalled", about, notices=notices)),
    }
    jobs.add(db, operator.outlet, "to the operator", 0, [payload])
