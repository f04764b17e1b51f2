"""The learner: turns each exchange into an episode of its person's graph, in the background."""

import asyncio
import logging
import re
import time
from collections.abc import Sequence
from dataclasses import replace

from core.config import metrics
from core.domain.clock import now
from core.domain.errors import ContentFiltered, LeaseLost, ModelFailure, Outage, SourcesChanged, describe
from core.domain.jobs import Job, LearnPayload
from core.domain.records import AccountRow, ExtractionResult, Message, MessageKind
from core.llm import hooks
from core.llm.failures import Trouble
from core.memory.learning.small_talk import contains_question, is_small_talk
from core.storage.budgets import Budgets, next_budget_reset
from core.storage.graph.store import GraphStore
from core.storage.journal import Db, Journal, accounts, facts, jobs, messages, stalls

log = logging.getLogger(__name__)

RETRY_SECONDS = (1, 3, 9)
"""The waits between the attempts at one exchange. After the last attempt it is set aside."""
_LONGEST_OUTAGE_WAIT = 30
_LONGEST_NONSENSE_WAIT = 600
"""Each try costs tokens."""
_LONGEST_BUDGET_WAIT = 600
"""A budget may be raised before the day is out."""


class _BudgetSpent(Exception):
    """Its message is the cause that the job shows meanwhile."""


class _Nonsense(Outage):
    """The model fails even on a sample line. Until it passes that, it is sent no exchange."""


class Learner:
    def __init__(self, journal: Journal, graph: GraphStore, budgets: Budgets) -> None:
        self._budgets = budgets
        self._journal = journal
        self._graph = graph
        self._budget_notice: object = None
        self._outage_since: float | None = None
        self.outage: Outage | None = None
        """Why learning stands still, if it does."""

    async def handle(self, job: Job[LearnPayload]) -> None:
        try:
            await self._learn(job)
        except (SourcesChanged, LeaseLost):
            return
        except _BudgetSpent as spent:
            wait = min((next_budget_reset() - now()).total_seconds(), _LONGEST_BUDGET_WAIT)
            await self._journal.write(stalls.postpone_with_cause, job, wait, str(spent))
            if self._budget_notice != (notice := (str(spent), next_budget_reset())):
                self._budget_notice = notice
                log.warning("%s", spent)
        except Exception as error:
            metrics.ERRORS.labels("learning").inc()
            async with self._budgets.charge_usage(job.account_id, "learning"):
                outage = await self._outage_behind(error)
            await (self._wait_out(job, outage) if outage else self._retry_or_set_aside(job, error))
        else:
            await self._journal.write(jobs.finish, job)

    async def _learn(self, job: Job[LearnPayload]) -> None:
        """The journal takes the lesson first and the graph follows it, so a second attempt adds nothing."""
        account = await self._journal.read(accounts.get, job.account_id)
        turns = await self._journal.read(load_with_context, job.payload.messages)
        new = [
            t for t in turns if t.id in job.payload.messages and t.kind is not MessageKind.REPLY and t.learned is None
        ]
        if new:
            lesson = await self._extract(account, new, turns)
            await self._journal.write(facts.add_extraction, job, account, [turn.id for turn in new], lesson)
        await self._graph.sync_account(account)

    async def _extract(self, account: AccountRow, new: Sequence[Message], turns: Sequence[Message]) -> ExtractionResult:
        before = dict(zip((turn.id for turn in turns[1:]), turns, strict=False))
        telling = [turn for turn in new if not is_small_talk(turn, before.get(turn.id))]
        if not telling:
            return ExtractionResult()
        if budget := await self._budgets.spent(account.id, "learning"):
            raise _BudgetSpent(stalls.PERSON_BUDGET_SPENT if budget == "person_budget" else stalls.TOTAL_BUDGET_SPENT)
        await self._graph.sync_account(account)
        began = time.monotonic()
        async with self._budgets.charge_usage(account.id, "learning"):
            if isinstance(self.outage, _Nonsense):
                await self._try_model()
            with hooks.before_each_request(lambda: self._journal.read(accounts.require_generation, account)):
                lesson = await self._graph.extract(account, telling, turns)
        metrics.LEARNING_SECONDS.observe(time.monotonic() - began)
        await self._journal.write(stalls.clear_stall)
        self._end_outage()
        return lesson

    async def _try_model(self) -> None:
        try:
            await self._graph.probe_model()
        except ModelFailure as failure:
            raise _Nonsense(str(failure)) from None

    def _end_outage(self) -> None:
        if self.outage:
            log.info("Learning goes on.")
        self.outage = self._outage_since = None

    async def _outage_behind(self, error: Exception) -> Outage | None:
        """A time-out, an internal error or nonsense is this exchange's own only if the model extracts from another."""
        if not isinstance(error, Trouble | ModelFailure):
            return error if isinstance(error, Outage) else None
        try:
            await self._try_model()
        except Outage as outage:
            return error if isinstance(error, Outage) else outage
        self._end_outage()
        return None

    async def _wait_out(self, job: Job[LearnPayload], outage: Outage) -> None:
        if self._outage_since is None or isinstance(outage, _Nonsense) != isinstance(self.outage, _Nonsense):
            log.warning("Learning waits, and nothing is lost. %s", outage)
            self._outage_since = time.monotonic()
        self.outage = outage
        longest = _LONGEST_NONSENSE_WAIT if isinstance(outage, _Nonsense) else _LONGEST_OUTAGE_WAIT
        wait = min(1 + (time.monotonic() - self._outage_since) / 2, longest)
        await self._journal.write(stalls.postpone_with_cause, job, wait, str(outage))
        # Keeping the slot spares the service a request for every account that is waiting.
        await asyncio.sleep(wait)

    async def _retry_or_set_aside(self, job: Job[LearnPayload], error: Exception) -> None:
        failure = describe(error)
        if job.attempts < len(RETRY_SECONDS) and not isinstance(error, ContentFiltered):
            log.info("Learning an exchange failed, and will be tried again. %s", failure)
            await self._journal.write(jobs.postpone, job, RETRY_SECONDS[job.attempts], failure)
        else:
            log.warning(
                "An exchange was set aside after %d attempts; it can still be recalled, and "
                "`whilom learn --retry` takes it up again. %s",
                job.attempts + 1,
                failure,
            )
            await self._journal.write(jobs.set_aside, job, failure)


_MOST_CHARS = 400
_SENTENCE = re.compile(r"[^.!?。！？؟\n]+[.!?。！？؟]?")


def load_with_context(db: Db, ids: Sequence[int]) -> list[Message]:
    """The messages, after the turns that led up to them. Of the bot's words, only its questions are kept."""
    found = messages.by_ids(db, ids)
    before: list[Message] = []
    if found and found[0].follows_id:
        before = messages.by_ids(db, [found[0].follows_id])
        if before and before[0].kind is MessageKind.REPLY and (asked := messages.question_of(db, before[0].id)):
            before.insert(0, asked)
    same_room = [
        replace(turn, text=turn.text[-_MOST_CHARS:])
        for turn in before
        if (turn.account_id, turn.audience) == (found[0].account_id, found[0].audience)
        and not (turn.borrowed or turn.fleeting)
    ]
    turns = [
        replace(turn, text=_questions(turn.text)) if turn.kind is MessageKind.REPLY else turn
        for turn in same_room + found
    ]
    return [turn for turn in turns if turn.text]


def _questions(reply: str) -> str:
    questions = [
        sentence.strip() for sentence in _SENTENCE.findall(reply[-_MOST_CHARS:]) if contains_question(sentence)
    ]
    return " ".join(questions[-2:])
