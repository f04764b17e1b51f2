"""Erasure: the only way anything is deleted, whether for a command, an edit, a pause, retention or an uninstall.

`queue_erasure` adds a job, which `Eraser` runs in batches. `erasure_reach` finds what goes with a message, unless the
erasure is strict. `erasure_rows` deletes each batch from the journal, and `scrubber` cleans the files and the graph.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import batched

from core.config import shutdown
from core.domain.audience import BEING_ERASED
from core.domain.clock import now
from core.domain.errors import Outage
from core.domain.jobs import ErasePayload, Job, Targets
from core.domain.memories import ErasureExtent
from core.domain.records import MessageKind, stating_ids
from core.llm.embedding import Embedder
from core.memory import erasure_reach, provenance, relinking
from core.memory.erasure_reach import MeaningVerdicts
from core.memory.erasure_rows import erase_messages
from core.memory.scrubber import Purge, Scrubber
from core.storage.journal import (
    Db,
    Journal,
    accounts,
    channels,
    edits,
    erasure,
    facts,
    jobs,
    messages,
    rooms,
    source_links,
)
from core.storage.queue import Worker, in_background, wait_while

log = logging.getLogger(__name__)

ERASE_BATCH_SIZE = 200
"""Messages per transaction. Other people's messages can be stored between two batches."""
_MIN_READERS_TO_HIDE = 1000
"""Judging this many replies takes long enough for the person to ask again. Hiding makes recall rebuild their index."""

IDLE_PAUSE = timedelta(hours=1)
_SWEEP_SECONDS = 60
_CONCURRENCY = 4


@dataclass(frozen=True)
class _StrictBatch:
    """The next messages to erase, with their distinctive terms and the messages derived from them."""

    roots: list[int]
    terms: set[str]
    dependents: list[int]
    """Newest first, because a message that outlived its source could no longer be traced."""


def queue_erasure(db: Db, targets: Targets, lane: str = "", delay: timedelta = timedelta()) -> str:
    """Queue an erasure, which is certain to run once this commits. Return the lane to wait on."""
    lane = lane or accounts.random_id()
    jobs.add(db, jobs.ERASE, lane, 0, [ErasePayload(targets)], delay=delay)
    return lane


class Eraser:
    """Runs queued erasures: it deletes the rows at once, and has the files and the graph scrubbed afterwards."""

    def __init__(self, journal: Journal, purge: Purge | None, embedder: Embedder | None, *, strict: bool) -> None:
        """Without `purge`, purge jobs stay queued for a process that can reach the graph."""
        self._embedder = embedder
        self._strict = strict
        self._journal = journal
        self._erase_worker = Worker(journal, jobs.ERASE, ErasePayload, self._erase, _CONCURRENCY)
        self.scrubber = Scrubber(journal, purge)

    @asynccontextmanager
    async def working(self) -> AsyncIterator["Eraser"]:
        await self._queue_paused_messages()
        async with self._erase_worker.working(), self.scrubber.working(), in_background(self._sweep):
            try:
                yield self
            except asyncio.CancelledError:
                if shutdown.stop_requested.is_set():
                    with suppress(Outage):  # The workers already report an unavailable journal.
                        await self._finish_before_stopping()
                raise
            await self._finish_before_stopping()

    async def _finish_before_stopping(self) -> None:
        """Finish every erasure that is due. Even a short-lived command does so, for those that a crash interrupted."""
        await self.scrubber.start_now()
        if not await self._journal.read(jobs.any_due, [jobs.ERASE, *self.scrubber.queues]):
            return
        shutdown.waited_for_erasures.set()
        log.info("Waiting up to %d s more, until erased text has left the disk.", shutdown.MAX_ERASURE_SECONDS)
        try:
            async with asyncio.timeout(shutdown.MAX_ERASURE_SECONDS):
                await wait_while(self._journal, jobs.any_due, [jobs.ERASE])
                await self.scrubber.finish_all()
        except TimeoutError:
            log.warning("Some erased text is still on the disk. The next start removes it.")

    async def preview(self, targets: Targets, named: Collection[int]) -> ErasureExtent:
        """Count what would go with the targeted messages and facts, apart from those facts and the `named` messages."""
        stating = stating_ids(await self._journal.read(facts.by_ids, targets.facts))
        expanded = Targets(messages=sorted({*targets.messages, *stating}))
        verdicts = None if self._strict else await self._compare_meanings(expanded, expanded.messages)
        return await self._journal.read(_count_extent, targets, expanded, named, verdicts)

    async def erase_paused_messages(self) -> None:
        """Erase what was said in each pause that has ended or fallen idle."""
        if lane := await self._queue_paused_messages():
            await self.wait_for_erasure(lane)

    async def wait_for_erasure(self, lane: str) -> bool:
        """Wait until an erasure's text has left the disk, or return False if the graph database is unavailable."""
        await self.wait_for_journal_erasure(lane)
        return await self.scrubber.finish(lane)

    async def wait_for_journal_erasure(self, lane: str) -> None:
        """Wait until an erasure's rows are deleted. The files are scrubbed later."""
        self._erase_worker.wake()
        await wait_while(self._journal, jobs.has_lane, jobs.ERASE, lane)

    async def _queue_paused_messages(self) -> str | None:
        expired = await self._journal.read(erasure.expired_paused_message_ids, now() - IDLE_PAUSE)
        return await self._journal.write(queue_erasure, Targets(messages=expired, strict=True)) if expired else None

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            with suppress(Outage):  # The workers already report an unavailable journal.
                await self.erase_paused_messages()

    async def _erase(self, job: Job[ErasePayload]) -> None:
        targets = await self._journal.write(_start_job, job)
        if widely_read := await self._journal.read(source_links.widely_read, targets.messages, _MIN_READERS_TO_HIDE):
            await self._journal.write(_hide, widely_read)
        if targets.accounts:
            # Other people's replies may have read what the person said in channels, and stay unless they repeat it.
            await self._erase_targets(job, Targets(authors=targets.accounts, up_to=targets.up_to))
        await self._erase_targets(job, targets)
        await self._journal.write(self._finish_job, job, targets)

    async def _erase_targets(self, job: Job[ErasePayload], targets: Targets) -> None:
        if self._strict or targets.strict or targets.accounts or targets.space:
            while batch := await self._journal.read(_next_strict_batch, targets):
                for ids in batched([*batch.dependents, *batch.roots], ERASE_BATCH_SIZE):
                    await self._journal.write(_erase_batch, job, targets, ids, batch.terms)
        else:
            while roots := await self._journal.read(erasure.next_messages, targets, ERASE_BATCH_SIZE):
                verdicts = await self._compare_meanings(targets, roots)
                await self._work_ahead(job, targets, roots, verdicts)
                await self._journal.write(_erase_with_repeats, job, targets, roots, verdicts)

    async def _work_ahead(
        self, job: Job[ErasePayload], targets: Targets, roots: Collection[int], verdicts: MeaningVerdicts
    ) -> None:
        """Deal with a large number of readers in batches, so that few are left for the roots' own transaction.

        Whatever is left stays linked to the roots, so a crash or a reply that is stored meanwhile does no harm.
        """
        reach, relinks = await self._journal.read(_plan_ahead, targets, roots, verdicts)
        taken = sorted({message.id for message in reach.derived.messages} - reach.roots, reverse=True)
        if len(relinks) + len(taken) <= ERASE_BATCH_SIZE:
            return
        for part in batched(relinks, ERASE_BATCH_SIZE):
            await self._journal.write(relinking.detach, part)
        for ids in batched(taken, ERASE_BATCH_SIZE):
            await self._journal.write(_erase_repeats, job, targets, ids, reach.terms)

    def _finish_job(self, db: Db, job: Job[ErasePayload], targets: Targets) -> None:
        erasure.clean_up(db, targets)
        self.scrubber.queue(db, job.lane, jobs.current_payload(db, job).graphs)
        jobs.finish(db, job)

    async def _compare_meanings(self, targets: Targets, roots: Collection[int]) -> MeaningVerdicts:
        return await erasure_reach.compare_meanings(self._journal, self._embedder, targets, roots)


def _start_job(db: Db, job: Job[ErasePayload]) -> Targets:
    payload = jobs.current_payload(db, job)
    targets = _expand_targets(db, payload.targets)
    # An erased person's whole graph is purged, including their user node.
    jobs.set_payload(db, job, ErasePayload(targets, sorted({*payload.graphs, *targets.accounts})))
    return targets


def _hide(db: Db, ids: Sequence[int]) -> None:
    """Take messages, and with them their facts, out of every prompt and search."""
    edits.change_audience(db, messages.by_ids(db, ids), rooms.get_or_create_audience(db, BEING_ERASED))


def _erase_batch(db: Db, job: Job[ErasePayload], targets: Targets, ids: Sequence[int], terms: set[str]) -> None:
    _drop_receipts(db, ids, targets)
    _add_graphs(db, job, erase_messages(db, provenance.derived_from(db, ids, terms), terms))


def _erase_with_repeats(
    db: Db, job: Job[ErasePayload], targets: Targets, roots: Sequence[int], verdicts: MeaningVerdicts
) -> None:
    _erase_reach(db, job, targets, erasure_reach.trace(db, targets, roots, verdicts))


def _plan_ahead(
    db: Db, targets: Targets, roots: Collection[int], verdicts: MeaningVerdicts
) -> tuple[erasure_reach.Reach, list[relinking.Relink]]:
    reach = erasure_reach.trace(db, targets, roots, verdicts)
    return reach, relinking.plan_detaching(db, reach)


def _erase_repeats(db: Db, job: Job[ErasePayload], targets: Targets, ids: Sequence[int], terms: set[str]) -> None:
    """Erase texts that have been found to repeat a message, before that message itself."""
    context = erasure.facts_with_context(db, ids)
    copied = provenance.copied_terms_by_fact(db, context, terms)
    derived = provenance.DerivedMemories(messages.by_ids(db, ids), context, [f for f in context if f.id in copied])
    _erase_reach(db, job, targets, erasure_reach.Reach(derived, terms, successors={}))


def _erase_reach(db: Db, job: Job[ErasePayload], targets: Targets, reach: erasure_reach.Reach) -> None:
    _drop_receipts(db, [message.id for message in reach.derived.messages], targets)
    _add_graphs(db, job, erase_messages(db, reach.derived, reach.terms, reach))


def _drop_receipts(db: Db, ids: Sequence[int], targets: Targets) -> None:
    """What is erased as a whole, such as an import or a channel's memory, can be brought in again."""
    if targets.imports or targets.accounts:
        erasure.drop_import_receipts(db, ids, targets)
    if targets.channel or targets.space:
        channels.drop_receipts(db, ids)


def _add_graphs(db: Db, job: Job[ErasePayload], graphs: set[int]) -> None:
    payload = jobs.current_payload(db, job)
    if not graphs.issubset(payload.graphs):
        jobs.set_payload(db, job, replace(payload, graphs=sorted({*payload.graphs, *graphs})))


def _count_extent(
    db: Db, targets: Targets, expanded: Targets, named: Collection[int], verdicts: MeaningVerdicts | None
) -> ErasureExtent:
    """Without `verdicts`, count what a strict erasure takes."""
    roots = expanded.messages
    if verdicts:
        derived = erasure_reach.trace(db, expanded, roots, verdicts).derived
    else:
        derived = provenance.derived_from(db, roots, provenance.own_terms(db, messages.by_ids(db, roots)))
    # The other facts of a targeted fact's message are kept as notes.
    stated = erasure.facts_stated_in(db, set(roots) - set(targets.messages))
    kept = [fact for fact in stated if fact.message_id not in targets.messages and fact.id not in targets.facts]
    lost = [*facts.by_primary_source(db, [message.id for message in derived.messages]), *derived.facts]
    uncounted = {*named, *(fact.message_id for fact in kept if fact.message_id not in roots)}
    kinds = [message.kind for message in derived.messages if message.id not in uncounted]
    replies = kinds.count(MessageKind.REPLY)
    return ErasureExtent(
        replies=replies,
        facts=len({fact.id for fact in lost} - {*targets.facts, *(fact.id for fact in kept)}),
        others=len(kinds) - replies - kinds.count(MessageKind.NOTICE),
    )


def _expand_targets(db: Db, targets: Targets) -> Targets:
    """Replace each targeted fact by the messages that state it. Their other facts are kept as notes."""
    source_ids = stating_ids(facts.by_ids(db, targets.facts)) - set(targets.messages)
    others = [fact for fact in erasure.facts_stated_in(db, source_ids) if fact.id not in targets.facts]
    # The primary source of a shared fact is a note, which is erased with the original message.
    kept = [f for f in others if f.message_id in source_ids or messages.depends_on(db, f.message_id, source_ids)]
    sources = {message.id: message for message in messages.by_ids(db, {fact.message_id for fact in kept})}
    for fact in kept:
        if fact.message_id not in targets.messages:
            source = sources[fact.message_id]
            provenance.copy_fact_to_note(db, fact, source, source.audience)
    expanded = replace(targets, facts=(), messages=sorted({*targets.messages, *source_ids}))
    return erasure.with_workspace_accounts(db, expanded)


def _next_strict_batch(db: Db, targets: Targets) -> _StrictBatch | None:
    roots = messages.by_ids(db, erasure.next_messages(db, targets, ERASE_BATCH_SIZE))
    if not roots:
        return None
    ids = [root.id for root in roots]
    return _StrictBatch(
        ids,
        provenance.own_terms(db, roots) | provenance.author_terms(roots),
        sorted(messages.dependents(db, ids), reverse=True),
    )
