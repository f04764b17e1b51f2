"""Alert the operator when nothing is being learned."""

import asyncio
import logging
import time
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

_POLL_SECONDS = 10
"""Shorter than a learning job's retries take, so that a failing job is seen waiting before it is set aside."""

type Route = Callable[[Account], tuple[str, Mapping[str, str]]]
"""Returns the outlet and the address of a DM to an account."""


@dataclass(frozen=True)
class OperatorContact:
    account: Account
    outlet: str
    address: Mapping[str, str]


def find_operator(settings: Settings, platforms: Mapping[str, Route]) -> OperatorContact | None:
    """Return where to send alerts, if WHILOM_OPERATOR is on one of the platforms that this process serves."""
    if not settings.whilom_operator:
        return None
    account = Account.parse(settings.whilom_operator)
    if account.platform in platforms:
        outlet, address = platforms[account.platform](account)
        return OperatorContact(account, outlet, address)
    if platforms:
        log.warning("WHILOM_OPERATOR is on %s, which this process does not serve.", account.platform.title())
    return None


async def watch_for_stalls(
    journal: Journal, settings: Settings, operator: OperatorContact | None, disabled_reason: Callable[[], str]
) -> None:
    """Report each stall once. `disabled_reason` returns why this process cannot learn, if it knows."""
    started, threshold = time.monotonic(), timedelta(minutes=settings.whilom_stall_minutes)
    reported = None
    while True:
        with suppress(Outage):  # The workers report a journal that is unavailable.
            since = await journal.write(stalls.update_stall)
            # Time for which Whilom was off does not count.
            uptime = timedelta(seconds=time.monotonic() - started)
            if since and since != reported and min(now() - since, uptime) >= threshold:
                if operator:
                    cause = availability.unavailable_reason(settings) or disabled_reason()
                    await journal.write(_queue_alert, operator, since, settings.whilom_timezone, cause)
                log.warning(
                    "Nothing has been learned for %g min. `whilom doctor` says why.", settings.whilom_stall_minutes
                )
                reported = since
        await asyncio.sleep(min(_POLL_SECONDS, threshold.total_seconds() / 3))


def _queue_alert(db: Db, operator: OperatorContact, since: datetime, default_zone: str, fallback_cause: str) -> None:
    if not stalls.claim_stall_alert(db, since):
        return
    account, backlog = accounts.find(db, operator.account), jobs.backlog(db, jobs.LEARN)
    failures = [failure for failure in stats.failure_stats(db) if failure.queue == stats.LEARNING_QUEUE]
    causes = [
        failure.cause
        for failure in sorted(failures, key=lambda failure: failure.set_aside)
        if failure.cause != stalls.PERSON_BUDGET_SPENT
    ]
    cause = causes[0] if causes else fallback_cause
    details = {
        "since": f"{local(since, (account and account.zone) or default_zone):%Y-%m-%d %H:%M %Z}",
        "waiting": str(backlog.waiting),
        "set_aside": str(backlog.set_aside),
    }
    notices = (Result("learning_stalled_cause", {"cause": cause}),) if cause else ()
    payload = ReplyPayload(
        id=f"stall:{uuid.uuid4().hex}",
        address=operator.address,
        locale=account.locale if account else "",
        result=to_json(Result("learning_stalled", details, notices=notices)),
    )
    jobs.add(db, operator.outlet, "to the operator", 0, [payload])
