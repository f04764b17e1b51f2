"""Choose which messages of a channel are learned together, so that one model call serves at least twenty."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta

from core.domain.channels import Channel
from core.domain.clock import now
from core.domain.errors import Outage, describe
from core.domain.jobs import LearnPayload
from core.domain.records import Message
from core.llm.tokens import estimate_tokens
from core.memory.learning.channel_extraction import LINE_TOKENS, ChannelExtractor
from core.storage.journal import Db, Journal, channels, jobs

log = logging.getLogger(__name__)

MESSAGES_PER_CALL = 20
_MAX_BATCH_MESSAGES = 40
"""Models overlook decisions in a longer chat."""
_MAX_CREDIT = 200
_MAX_PLANNED_MESSAGES = 1000
_MAX_QUIET_PERIODS = 6
"""A thread that never falls quiet has its older messages learned after this many quiet periods."""
_MAX_POLL_SECONDS = 30


class ChannelPlanner:
    """Queues learning jobs for the threads that have fallen quiet."""

    def __init__(self, journal: Journal, extractor: ChannelExtractor, quiet: timedelta) -> None:
        self._journal = journal
        self._extractor = extractor
        self._quiet = quiet

    async def plan(self) -> bool:
        """Queue the next batches of each channel that has none waiting, and return whether there were any."""
        has_planned = False
        for channel in await self._journal.read(channels.with_unlearned):
            max_tokens = await self._extractor.text_tokens()
            if await self._journal.read(_next_batches, channel, self._quiet, max_tokens):
                has_planned |= await self._journal.write(_queue, channel.account_id, self._quiet, max_tokens)
        return has_planned

    async def run(self, wake: Callable[[], None]) -> None:
        while True:
            await asyncio.sleep(min(max(self._quiet.total_seconds(), 1), _MAX_POLL_SECONDS))
            try:
                if await self.plan():
                    wake()
            except Exception as error:
                log.log(logging.DEBUG if isinstance(error, Outage) else logging.ERROR, "%s", describe(error))


def _queue(db: Db, account_id: int, quiet: timedelta, max_tokens: int) -> bool:
    for channel in channels.by_accounts(db, [account_id]):
        if batches := _next_batches(db, channel, quiet, max_tokens):
            jobs.add(db, jobs.LEARN, str(account_id), account_id, list(map(LearnPayload, batches)))
            credit = channel.learning_credit + sum(len(batch) - MESSAGES_PER_CALL for batch in batches)
            channels.update_fields(db, channel, learning_credit=min(credit, _MAX_CREDIT))
            return True
    return False


def _next_batches(db: Db, channel: Channel, quiet: timedelta, max_tokens: int) -> list[list[int]]:
    """A batch may be smaller than twenty as far as earlier ones were larger."""
    is_waiting, set_aside = jobs.learning_in_lane(db, str(channel.account_id))
    # A history is read from its end, and a decision is understood only after the ones that it replaces.
    if is_waiting or jobs.history_payload(db, channel.outlet, channel.audience.room):
        return []
    unlearned = [
        m for m in channels.unlearned(db, channel, _MAX_PLANNED_MESSAGES + len(set_aside)) if m.id not in set_aside
    ]
    active, overdue = channels.threads_since(db, channel, now() - quiet), now() - quiet * _MAX_QUIET_PERIODS
    ready = [message for message in unlearned if message.conversation not in active or message.said_at < overdue]
    batches, credit = [], channel.learning_credit
    for audience in dict.fromkeys(message.audience for message in ready):
        for batch in _split([message for message in ready if message.audience == audience], max_tokens):
            if len(batch) + credit >= MESSAGES_PER_CALL:
                batches.append(batch)
                credit += len(batch) - MESSAGES_PER_CALL
    return batches


def _split(ready: Sequence[Message], max_tokens: int) -> Iterator[list[int]]:
    """Fill each batch up to the tokens, but never with fewer than twenty messages. Long ones are then shortened."""
    batch: list[int] = []
    used = 0
    for message in ready:
        cost = estimate_tokens(message.text) + LINE_TOKENS
        if len(batch) == _MAX_BATCH_MESSAGES or (len(batch) >= MESSAGES_PER_CALL and used + cost > max_tokens):
            yield batch
            batch, used = [], 0
        batch.append(message.id)
        used += cost
    if batch:
        yield batch
