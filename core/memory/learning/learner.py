"""The learner: extracts the facts of each message and writes them to its person's graph, in the background."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Collection, Sequence

from core.config import metrics
from core.domain.channels import is_room_account
from core.domain.clock import now
from core.domain.errors import ContentFiltered, LeaseLost, ModelFailure, Outage, SourcesChanged, describe
from core.domain.jobs import Job, LearnPayload
from core.domain.records import AccountRow, ExtractionResult, Message, MessageKind
from core.llm import hooks
from core.llm.failures import Trouble
from core.memory import reminder_questions
from core.memory.learning.extraction import Extractor
from core.storage.budgets import Budgets, next_budget_reset
from core.storage.graph.sync import GraphSync
from core.storage.journal import Db, Journal, accounts, facts, jobs, locking, stalls

log = logging.getLogger(__name__)

RETRY_SECONDS = (1, 3, 9)
"""The delays between attempts to learn an exchange. After the last attempt, the job is dead-lettered."""
_MAX_OUTAGE_WAIT_SECONDS = 30
_MAX_UNUSABLE_MODEL_WAIT_SECONDS = 600
"""Longer than for other outages, because each probe costs tokens."""
_MAX_BUDGET_WAIT_SECONDS = 600
"""The operator may raise a budget before it resets."""
_MAX_DEFERRED_SYNCS = 3
"""How many of a person's waiting messages may leave their write to the graph to the next one."""


class _BudgetSpent(Exception):
    """A token budget is used up. The message is stored as the cause of the job's delay."""


class _UnusableModel(Outage):
    """The model fails even on a sample sentence. No exchange is sent to it until that probe succeeds."""


class Learner:
    def __init__(
        self, journal: Journal, for_people: Extractor, for_channels: Extractor, graph: GraphSync, budgets: Budgets
    ) -> None:
        self._journal = journal
        self._for_people = for_people
        self._for_channels = for_channels
        self._graph = graph
        self._budgets = budgets
        self._deferred_syncs = Counter[int]()
        self._last_budget_warning: object = None
        self._outage_since: float | None = None
        self.outage: Outage | None = None
        """The outage that currently blocks learning, if any."""

    async def handle(self, job: Job[LearnPayload]) -> None:
        try:
            await self._learn(job)
        except (SourcesChanged, LeaseLost):
            return
        except _BudgetSpent as spent:
            wait = min((next_budget_reset() - now()).total_seconds(), _MAX_BUDGET_WAIT_SECONDS)
            await self._journal.write(stalls.postpone_with_cause, job, wait, str(spent))
            if self._last_budget_warning != (notice := (str(spent), next_budget_reset())):
                self._last_budget_warning = notice
                log.warning("%s", spent)
        except Exception as error:
            metrics.ERRORS.labels("learning").inc()
            async with self._budgets.charge_usage(job.account_id, "learning"):
                outage = await self._diagnose_outage(error)
            await (self._wait_for_recovery(job, outage) if outage else self._retry_or_set_aside(job, error))
        else:
            await self._journal.write(jobs.finish, job)

    async def _learn(self, job: Job[LearnPayload]) -> None:
        """Store the extraction in the journal first and then sync the graph, so that a retry adds no duplicates.

        When the learner has fallen behind, a person's waiting messages share one sync.
        """
        try:
            await self._extract_and_store(job)
        except Exception:
            if self._deferred_syncs[job.account_id]:  # This job may not succeed for a long time.
                await self._sync_graph(job.account_id)
            raise
        may_defer = job.message_id and self._deferred_syncs[job.account_id] < _MAX_DEFERRED_SYNCS
        if may_defer and await self._journal.read(jobs.is_next_in_lane_due, jobs.LEARN, job):
            self._deferred_syncs[job.account_id] += 1
        else:
            await self._sync_graph(job.account_id)

    async def _sync_graph(self, account_id: int) -> None:
        await self._graph.sync_account(account_id)
        del self._deferred_syncs[account_id]

    async def _extract_and_store(self, job: Job[LearnPayload]) -> None:
        account = await self._journal.read(accounts.get, job.account_id)
        extractor = self._for_channels if is_room_account(account.key) else self._for_people
        turns = await extractor.load_turns(job)
        unlearned = [
            turn
            for turn in turns
            if turn.id in job.payload.messages and turn.kind is not MessageKind.REPLY and turn.learned is None
        ]
        # One message of an import may have been shared meanwhile, and its facts must not take words from the others.
        for audience in dict.fromkeys(turn.audience for turn in unlearned):
            new = [turn for turn in unlearned if turn.audience == audience]
            context = [turn for turn in turns if turn.audience == audience]
            informative = extractor.informative_ids(new, context)
            extraction = await self._extract(extractor, account, informative, context) if informative else None
            await self._journal.write(_store_extraction, job, account, [turn.id for turn in new], extraction)

    async def _extract(
        self, extractor: Extractor, account: AccountRow, new: Collection[int], turns: Sequence[Message]
    ) -> ExtractionResult:
        if budget := await self._budgets.spent(None if extractor.uses_channel_budget else account.id, "learning"):
            raise _BudgetSpent(stalls.BUDGET_CAUSES[budget])
        started = time.monotonic()
        async with self._budgets.charge_usage(account.id, "learning"):
            if isinstance(self.outage, _UnusableModel):
                await self._probe_model()
            with hooks.before_each_request(lambda: self._journal.read(accounts.require_generation, account)):
                extraction = await extractor.extract(account, new, turns)
        metrics.LEARNING_SECONDS.observe(time.monotonic() - started)
        self._end_outage()
        return extraction

    async def _probe_model(self) -> None:
        try:
            await self._for_people.probe_model()
        except ModelFailure as failure:
            raise _UnusableModel(str(failure)) from None

    def _end_outage(self) -> None:
        if self.outage:
            log.info("Learning has resumed.")
        self.outage = self._outage_since = None

    async def _diagnose_outage(self, error: Exception) -> Outage | None:
        """Return the outage that caused an error, or None if the exchange itself is at fault.

        A timeout, a server error or unusable output is blamed on the exchange only if the model passes a probe.
        """
        if not isinstance(error, Trouble | ModelFailure):
            return error if isinstance(error, Outage) else None
        try:
            await self._probe_model()
        except Outage as outage:
            return error if isinstance(error, Outage) else outage
        self._end_outage()
        return None

    async def _wait_for_recovery(self, job: Job[LearnPayload], outage: Outage) -> None:
        if self._outage_since is None or isinstance(outage, _UnusableModel) != isinstance(self.outage, _UnusableModel):
            log.warning("Learning is waiting and will resume by itself. Nothing is lost. %s", outage)
            self._outage_since = time.monotonic()
        self.outage = outage
        max_wait = _MAX_UNUSABLE_MODEL_WAIT_SECONDS if isinstance(outage, _UnusableModel) else _MAX_OUTAGE_WAIT_SECONDS
        wait = min(1 + (time.monotonic() - self._outage_since) / 2, max_wait)
        await self._journal.write(stalls.postpone_with_cause, job, wait, str(outage))
        # Holding the worker's slot avoids sending the failing service one request per waiting account.
        await asyncio.sleep(wait)

    async def _retry_or_set_aside(self, job: Job[LearnPayload], error: Exception) -> None:
        failure = describe(error)
        if job.attempts < len(RETRY_SECONDS) and not isinstance(error, ContentFiltered):
            log.info("Learning an exchange failed, and will be tried again. %s", failure)
            await self._journal.write(jobs.postpone, job, RETRY_SECONDS[job.attempts], failure)
        else:
            log.warning(
                "An exchange was set aside after %d attempts; it can still be recalled, and "
                "`whilom learn --retry` tries it again. %s",
                job.attempts + 1,
                failure,
            )
            await self._journal.write(jobs.set_aside, job, failure)


@locking.concurrent
@locking.short
def _store_extraction(
    db: Db, job: Job[LearnPayload], account: AccountRow, learned: Sequence[int], extraction: ExtractionResult | None
) -> None:
    """`extraction` is None if the messages needed no model, and so do not show that a stall is over."""
    facts.add_extraction(db, job, account, learned, extraction or ExtractionResult())
    if extraction:
        reminder_questions.ask_after_endings(db, account.id, extraction.endings)
        stalls.clear_stall(db)
