"""Erasure: the one path by which anything is deleted, for a command, an edit, a pause, retention or an uninstall."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import batched

from core.domain.accounts import USER_LABEL
from core.domain.clock import now
from core.domain.errors import Outage, describe
from core.domain.jobs import ErasePayload, Job, PurgePayload, Targets
from core.domain.records import Entity, Fact
from core.domain.words import distinctive_terms
from core.memory import provenance
from core.memory.provenance import copy_fact_to_note
from core.storage.journal import Db, Journal, accounts, erasure, exchanges, facts, jobs, messages
from core.storage.queue import Worker, in_background

log = logging.getLogger(__name__)

ERASE_BATCH_SIZE = 200
"""Messages in one transaction, so that other people's messages are stored in between."""


@dataclass(frozen=True)
class Portion:
    """Some of the messages that were asked for."""

    roots: list[int]
    terms: set[str]
    dependents: list[int]
    """The latest first: one that outlived its source could no longer be traced."""


def expand_targets(db: Db, targets: Targets) -> Targets:
    """A fact is erased by erasing each message that states it. Their other facts are kept, as notes."""
    erased = facts.by_ids(db, targets.facts)
    stating = {source for fact in erased for source in fact.sources} - set(targets.messages)
    # A fact that was shared is worded by a note, which goes with the message.
    going = stating | messages.dependents(db, stating)
    kept = [f for f in erasure.facts_stated_in(db, stating) if f.message_id in going and f.id not in targets.facts]
    worded = {message.id: message for message in messages.by_ids(db, {fact.message_id for fact in kept})}
    for fact in kept:
        if fact.message_id not in targets.messages:
            copy_fact_to_note(db, fact, worded[fact.message_id], worded[fact.message_id].audience)
    return erasure.with_workspace_accounts(
        db, replace(targets, facts=(), messages=sorted({*targets.messages, *stating}))
    )


def next_erasure_batch(db: Db, targets: Targets) -> Portion | None:
    roots = messages.by_ids(db, erasure.next_messages(db, targets, ERASE_BATCH_SIZE))
    if not roots:
        return None
    ids = [root.id for root in roots]
    return Portion(
        ids,
        distinctive_terms(root.text for root in roots),
        sorted(messages.dependents(db, ids), reverse=True),
    )


def erase_messages(db: Db, ids: Collection[int], terms: set[str]) -> set[int]:
    """Delete these, with their dependents and their facts. Returns the accounts whose graphs have to follow."""
    carrying = provenance.derived_from(db, ids, terms)
    going, readers = carrying.messages, carrying.readers
    ids = {message.id for message in going}
    stated = erasure.facts_stated_in(db, ids)
    gone = [fact for fact in stated if fact.message_id in ids] + provenance.relink_before_erasure(db, carrying)
    learned_again = messages.by_ids(db, {source for fact in gone for source in fact.sources} - ids)
    changed = erasure.delete_facts_and_relink_endings(db, [fact.id for fact in gone], ids) | {
        fact.id for fact in stated
    }
    erasure.delete_messages(db, ids)

    revisions = {each: accounts.bump_generation(db, each) for each in sorted({m.account_id for m in going})}
    for account_id, revision in revisions.items():
        facts.touch(db, account_id, changed, revision)
    for message in learned_again:
        messages.update_fields(db, [message.id], learned=None)
        exchanges.queue_learning(db, message.account_id, message.id)
    _strip_entities(db, [*stated, *readers], terms)
    read_them = messages.by_ids(db, {fact.message_id for fact in readers})
    return {m.account_id for m in going if m.learned is not None} | {m.account_id for m in learned_again + read_them}


def _strip_entities(db: Db, touched: Sequence[Fact], terms: set[str]) -> None:
    """An entity is named as it was first, and its attributes come from any message."""
    for entity in erasure.prune_entities(db, {end for fact in touched for end in (fact.subject, fact.object)}):
        name = _name_without(db, entity, terms)
        if name != entity.name or entity.attributes:
            erasure.strip_entity(db, entity.uuid, name)


def _name_without(db: Db, entity: Entity, terms: set[str]) -> str:
    if entity.name == USER_LABEL or not provenance.has_copied_terms(entity.name, [], terms):
        return entity.name
    about = erasure.facts_about(db, entity.uuid)
    unsupported = terms - distinctive_terms(fact.text for fact in about)
    kept = [word for word in entity.name.split() if not provenance.has_copied_terms(word, [], unsupported)]
    return " ".join(kept) or about[0].text[:200]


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


def queue_erasure(db: Db, targets: Targets, lane: str = "", delay: timedelta = timedelta()) -> str:
    """Once this is committed, the erasure happens. Returns the lane by which to wait for it."""
    lane = lane or accounts.random_id()
    jobs.add(db, jobs.ERASE, lane, 0, [ErasePayload(targets)], delay=delay)
    return lane


class Eraser:
    def __init__(self, journal: Journal, purge: Purge | None) -> None:
        """Without `purge`, the graph's part waits for a process that can reach the graph."""
        self._journal = journal
        self._purge = purge
        self._erasing = Worker(journal, jobs.ERASE, ErasePayload, self._erase, _AT_ONCE)
        self._purging = Worker(journal, jobs.PURGE, PurgePayload, self._purge_graph, 1 if purge else 0)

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
        return await self.wait_for_erasure(await self._journal.write(queue_erasure, targets))

    async def erase_paused_messages(self) -> None:
        """Erase what was said in each pause that has ended or fallen idle."""
        if lane := await self._queue_fleeting():
            await self.wait_for_erasure(lane)

    async def wait_for_erasure(self, lane: str) -> bool:
        """Wait for a queued erasure. False if the graph database is away: its part is done when it is back."""
        await self.wait_for_journal_erasure(lane)
        if self._purge:
            await self._while(jobs.has_attempts_left, jobs.PURGE, lane, AWAITED_ATTEMPTS)
        return not await self._journal.read(jobs.has_lane, jobs.PURGE, lane)

    async def wait_for_journal_erasure(self, lane: str) -> None:
        self._erasing.wake()
        await self._while(jobs.has_lane, jobs.ERASE, lane)

    async def _queue_fleeting(self) -> str | None:
        over = await self._journal.read(erasure.expired_paused_message_ids, now() - IDLE_PAUSE)
        return await self._journal.write(queue_erasure, Targets(messages=over)) if over else None

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            with suppress(Outage):  # The workers report a journal that is away.
                await self.erase_paused_messages()

    async def _while(self, query: Callable[..., bool], *args: object) -> None:
        while await self._journal.read(query, *args):  # noqa: ASYNC110
            await asyncio.sleep(_LOOK_SECONDS)

    async def _erase(self, job: Job[ErasePayload]) -> None:
        targets = await self._journal.write(_begin, job)
        while portion := await self._journal.read(next_erasure_batch, targets):
            for ids in batched([*portion.dependents, *portion.roots], ERASE_BATCH_SIZE):
                await self._journal.write(_remove, job, targets, ids, portion.terms)
        await self._journal.write(erasure.clean_up, targets)
        await self._journal.compact()
        await self._journal.write(_hand_over, job)
        self._purging.wake()

    async def _purge_graph(self, job: Job[PurgePayload]) -> None:
        assert self._purge
        try:
            await self._purge(job.payload.graphs)
        except Exception as error:
            if not job.attempts or not isinstance(error, Outage):
                log.warning("An erasure has not reached the graph yet, and will be tried again. %s", describe(error))
            await self._journal.write(jobs.postpone, job, min(job.attempts + 1, _LONGEST_WAIT), describe(error))
        else:
            await self._journal.write(jobs.finish, job)


def _begin(db: Db, job: Job[ErasePayload]) -> Targets:
    payload = jobs.current_payload(db, job)
    targets = expand_targets(db, payload.targets)
    # An erased person's graph is purged whole, with their user node.
    jobs.set_payload(db, job, ErasePayload(targets, sorted({*payload.graphs, *targets.accounts})))
    return targets


def _remove(db: Db, job: Job[ErasePayload], targets: Targets, ids: Sequence[int], terms: set[str]) -> None:
    payload = jobs.current_payload(db, job)
    if targets.imports or targets.accounts:
        erasure.drop_import_receipts(db, ids, targets)
    if graphs := erase_messages(db, ids, terms) - set(payload.graphs):
        jobs.set_payload(db, job, ErasePayload(targets, sorted({*payload.graphs, *graphs})))


def _hand_over(db: Db, job: Job[ErasePayload]) -> None:
    if graphs := jobs.current_payload(db, job).graphs:
        jobs.add(db, jobs.PURGE, job.lane, 0, [PurgePayload(graphs)])
    jobs.finish(db, job)
