"""Erasure: the only way anything is deleted, whether for a command, an edit, a pause, retention or an uninstall.

`queue_erasure` adds a job. `Eraser` runs it in batches on the journal, and leaves the files and the graph to
`core.memory.scrubber`.
`core.memory.erasure_reach` finds what goes with a message, unless the erasure is strict.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import batched

from core.config import shutdown
from core.domain.accounts import USER_LABEL
from core.domain.audience import BEING_ERASED
from core.domain.clock import now
from core.domain.errors import Outage
from core.domain.jobs import ErasePayload, Job, Targets
from core.domain.memories import ErasureExtent
from core.domain.records import Fact, Message, MessageKind
from core.llm.embedding import Embedder
from core.memory import erasure_reach, provenance, relinking
from core.memory.erasure_reach import MeaningVerdicts
from core.memory.erasure_rules import entity_name_without, pass_on_endings
from core.memory.scrubber import Purge, Scrubber
from core.storage.journal import (
    Db,
    Journal,
    accounts,
    channels,
    erasure,
    exchanges,
    facts,
    jobs,
    messages,
    removals,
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
class ErasureBatch:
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
        stating = {source for fact in await self._journal.read(facts.by_ids, targets.facts) for source in fact.sources}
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
            while batch := await self._journal.read(next_erasure_batch, targets):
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
    targets = expand_targets(db, payload.targets)
    # An erased person's whole graph is purged, including their user node.
    jobs.set_payload(db, job, ErasePayload(targets, sorted({*payload.graphs, *targets.accounts})))
    return targets


def _hide(db: Db, ids: Sequence[int]) -> None:
    """Take messages, and with them their facts, out of every prompt and search."""
    messages.set_audience(db, ids, rooms.get_or_create_audience(db, BEING_ERASED))
    for account_id in {message.account_id for message in messages.by_ids(db, ids)}:
        accounts.bump_generation(db, account_id)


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


def expand_targets(db: Db, targets: Targets) -> Targets:
    """Replace each targeted fact by the messages that state it. Their other facts are kept as notes."""
    source_ids = {source for fact in facts.by_ids(db, targets.facts) for source in fact.sources} - set(targets.messages)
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


def next_erasure_batch(db: Db, targets: Targets) -> ErasureBatch | None:
    roots = messages.by_ids(db, erasure.next_messages(db, targets, ERASE_BATCH_SIZE))
    if not roots:
        return None
    ids = [root.id for root in roots]
    return ErasureBatch(
        ids,
        provenance.own_terms(db, roots) | provenance.author_terms(roots),
        sorted(messages.dependents(db, ids), reverse=True),
    )


def erase_messages(
    db: Db, derived: provenance.DerivedMemories, terms: set[str], reach: erasure_reach.Reach | None = None
) -> set[int]:
    """Delete messages with what was derived from them. Return the accounts whose graphs must be purged.

    `reach` is given if some texts that used the messages stay.
    """
    ids = {message.id for message in derived.messages}
    stated = erasure.facts_stated_in(db, ids)
    own_facts = [fact for fact in stated if fact.message_id in ids]
    deleted = own_facts + provenance.relink_before_erasure(db, derived)
    if reach:
        provenance.relink_dependents(db, own_facts)
        relinking.relink_survivors(db, reach)
    to_relearn = _messages_to_relearn(db, deleted, ids)
    changed_fact_ids = _delete_facts(db, [fact.id for fact in deleted], ids) | {fact.id for fact in stated}
    erasure.delete_messages(db, ids)

    had_context = messages.by_ids(db, {fact.message_id for fact in derived.context_facts})
    account_ids = sorted({message.account_id for message in [*derived.messages, *to_relearn, *had_context]})
    owners = [accounts.get(db, account_id) for account_id in account_ids]
    for owner in owners:
        facts.touch(db, owner.id, changed_fact_ids, accounts.bump_generation(db, owner.id))
    for message in to_relearn:
        messages.update_fields(db, [message.id], learned=None)
        if not message.is_channel_memory:  # A channel's messages are found and learned in batches.
            exchanges.queue_learning(db, message.account_id, message.id)
    deleted_entities = _strip_entities(db, [*stated, *derived.context_facts], terms)
    unlearned = [message.id for message in to_relearn]
    removal = removals.Removal(sorted(ids), unlearned, [fact.uuid for fact in deleted], deleted_entities)
    for owner in owners:
        removals.record(db, owner, removal)

    learned = [message for message in derived.messages if message.learned is not None]
    return {message.account_id for message in [*learned, *to_relearn, *had_context]}


def _messages_to_relearn(db: Db, deleted: Sequence[Fact], erased_ids: set[int]) -> list[Message]:
    """Return the remaining messages that state the facts, or that ended one without a new fact, oldest first.

    An edited or restated fact is learned anew, and only "sold the car" itself can then end it again.
    """
    stating = {source for fact in deleted for source in fact.sources}
    endings = (ending for fact in deleted for ending in fact.endings if ending.by_fact == ending.fact)
    ending_ids = {ending.message_id for ending in endings if not ending.is_correction}
    return sorted(messages.by_ids(db, (stating | ending_ids) - erased_ids), key=lambda m: (m.said_at, m.id))


def _delete_facts(db: Db, fact_ids: Sequence[int], message_ids: Collection[int]) -> set[int]:
    """Delete facts and pass their endings on. Return the remaining facts whose endings change."""
    erased = set(fact_ids)
    position = {fact_id: index for index, fact_id in enumerate(fact_ids)}
    endings = erasure.endings_involving(db, erased)
    # Where two chains reach the same fact, the one through the earlier of `fact_ids` wins.
    endings.sort(key=lambda ending: position.get(ending.by_fact, -1), reverse=True)
    changed = erasure.facts_ended_in(db, message_ids) | {ending.fact for ending in endings}
    for ending in pass_on_endings(endings, erased):
        facts.add_ending(
            db, ending.fact, ending.by_fact, ending.message, ending.at, ending.effective_reason, undone=ending.undone
        )
    erasure.delete_facts(db, erased)
    return changed - erased


def _strip_entities(db: Db, affected: Sequence[Fact], terms: set[str]) -> list[str]:
    """Remove erased words from the facts' entities, and return those that were deleted because no fact is left.

    Attributes may come from any message, so all are cleared.
    """
    uuids = {uuid for fact in affected for uuid in (fact.subject, fact.object)}
    remaining = erasure.prune_entities(db, uuids)
    for entity in remaining:
        name = entity.name
        if name != USER_LABEL and provenance.has_copied_terms(name, [], terms):
            name = entity_name_without(name, [fact.text for fact in erasure.facts_about(db, entity.uuid)], terms)
        if name != entity.name or entity.attributes:
            erasure.strip_entity(db, entity.uuid, name)
    return sorted(uuids - {entity.uuid for entity in remaining})
