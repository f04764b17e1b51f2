"""Compare new facts with existing ones, to find which are restatements and which end others.

The model compares the facts through Graphiti's prompt, but Whilom decides what follows. Graphiti's own rules miss a
contradiction between equal dates, let a fact end an unrelated one, and merge a move back to Seoul into the ended fact.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from graphiti_core import Graphiti
from graphiti_core.edges import EntityEdge
from graphiti_core.utils.maintenance.edge_operations import _dedupe_extracted_edge

from core.domain.records import Entity, ExtractionResult, Fact, Message
from core.domain.timeline import normalized_words, resolve_contradiction, statement_time
from core.storage.graph.candidates import edge_endpoints, find_candidate_edges
from core.storage.graph.ontology import Ontology
from core.storage.graph.projection import build_edge, build_episode

type FactLookup = Callable[[Collection[str]], Awaitable[dict[str, tuple[Fact, Message]]]]
"""A function that returns stored facts by UUID, each with its primary source message."""


@dataclass
class FactComparison:
    """How a new fact relates to other facts, which are given by UUID."""

    fact: Fact
    repeats: list[str]
    """The facts with the same words, which are found without the model."""
    paraphrases: list[str] = field(default_factory=list)
    contradicts: list[str] = field(default_factory=list)


class FactResolver:
    """Builds an `ExtractionResult` from comparisons, which must be applied in the order their facts were stated."""

    def __init__(self, facts_by_uuid: dict[str, tuple[Fact, datetime]]) -> None:
        self.result = ExtractionResult()
        self._facts_by_uuid = facts_by_uuid
        """The stored facts and the new ones, each with the time at which it was stated."""
        self._merged: dict[str, str] = {}

    def find_duplicate(self, comparison: FactComparison) -> Fact | None:
        """Return the fact that says the same as the new one and holds at its time, if there is one.

        The same statement about another time is a separate fact.
        """
        new, said_at = self._facts_by_uuid[comparison.fact.uuid]
        duplicates = []
        for old, old_said_at in self._look_up(
            {*comparison.repeats, *comparison.paraphrases} - set(comparison.contradicts)
        ):
            learned_again = (new.message_id, new.valid_at) == (old.message_id, old.valid_at)
            if learned_again or (
                statement_time(new, said_at).follows(statement_time(old, old_said_at)) and _still_holds(old, new)
            ):
                duplicates.append(old)
        return max(duplicates, key=lambda old: (old.valid_at, old.message_id), default=None)

    def apply(self, comparison: FactComparison) -> None:
        """Add the new fact and the endings that it causes to the result, or add its sources to its duplicate."""
        new, said_at = comparison.fact, self._facts_by_uuid[comparison.fact.uuid][1]
        if old := self.find_duplicate(comparison):
            self._merged[new.uuid] = old.uuid
            self.result.sources.extend((old.uuid, source) for source in new.sources)
            return
        self.result.facts.append(new)
        self.result.sources.extend((new.uuid, source) for source in new.sources)
        # Of two facts with the same text, the later ends the earlier, so that only one is current.
        rivals = {*comparison.contradicts, *comparison.repeats}
        if new.until:
            rivals.update(comparison.paraphrases)
        for rival, rival_said_at in self._look_up(rivals):
            if ending := resolve_contradiction(new, said_at, rival, rival_said_at):
                self.result.endings.append(ending)
                ended, ended_said_at = self._facts_by_uuid[ending.fact]
                self._facts_by_uuid[ending.fact] = (replace(ended, endings=(*ended.endings, ending)), ended_said_at)

    def _look_up(self, uuids: Iterable[str]) -> list[tuple[Fact, datetime]]:
        """Return the facts with their times, following merges and leaving out the facts that were corrected."""
        entries = (
            self._facts_by_uuid[uuid]
            for uuid in sorted({self._merged.get(uuid, uuid) for uuid in uuids} & self._facts_by_uuid.keys())
        )
        return [
            (fact, said_at) for fact, said_at in entries if not any(ending.is_correction for ending in fact.endings)
        ]


@dataclass
class _PendingFact:
    edge: EntityEdge
    comparison: FactComparison
    candidates: list[EntityEdge]
    is_compared: bool = False


async def resolve_facts(
    graphiti: Graphiti,
    ontology: Ontology,
    group_id: str,
    entities: Sequence[Entity],
    facts: list[Fact],
    new_messages: Sequence[Message],
    lookup: FactLookup,
) -> ExtractionResult:
    """Compare newly extracted facts with the graph and with each other, and return what should be stored."""
    messages = {message.id: message for message in new_messages}
    facts = list({(fact.message_id, fact.text.casefold(), fact.valid_at): fact for fact in facts}.values())
    facts.sort(key=lambda fact: (messages[fact.message_id].said_at, fact.message_id))
    vectors = await graphiti.embedder.create_batch([fact.text for fact in facts])
    edges = [build_edge(group_id, fact, vector) for fact, vector in zip(facts, vectors, strict=True)]

    async def prepare(position: int) -> _PendingFact:
        fact, edge = facts[position], edges[position]
        earlier = [
            other
            for other, other_fact in zip(edges[:position], facts, strict=False)
            if other_fact.message_id != fact.message_id
        ]
        candidates = await find_candidate_edges(graphiti, edge, earlier, entities)
        # Exact repeats are kept from Graphiti, which would stop at one and not compare the other candidates.
        repeats = [
            other.uuid
            for other in candidates
            if edge_endpoints(other) == edge_endpoints(edge)
            and normalized_words(other.fact) == normalized_words(fact.text)
        ]
        return _PendingFact(
            edge, FactComparison(fact, repeats), [other for other in candidates if other.uuid not in repeats]
        )

    async def compare(pending: _PendingFact) -> None:
        if not pending.is_compared and not resolver.find_duplicate(pending.comparison):
            await _compare_with_model(graphiti, ontology, pending, messages[pending.comparison.fact.message_id])

    pending_facts = await _gather(map(prepare, range(len(facts))))
    stored = await lookup(
        {
            uuid
            for pending in pending_facts
            for uuid in (*pending.comparison.repeats, *(other.uuid for other in pending.candidates))
        }
    )
    facts_by_uuid = stored | {fact.uuid: (fact, messages[fact.message_id]) for fact in facts}
    resolver = FactResolver({uuid: (fact, source.said_at) for uuid, (fact, source) in facts_by_uuid.items()})
    await _gather(map(compare, pending_facts))
    for pending in pending_facts:
        await compare(pending)  # An earlier fact of this batch may have ended the one that this repeats.
        resolver.apply(pending.comparison)
    return resolver.result


def _still_holds(old: Fact, new: Fact) -> bool:
    """Return whether the old fact is still true when the new one begins, and the new one gives no different end."""
    if any(ending.at <= new.valid_at for ending in old.endings):
        return False
    return new.until == old.until or (old.until is not None and new.until is None and old.until > new.valid_at)


async def _compare_with_model(graphiti: Graphiti, ontology: Ontology, pending: _PendingFact, message: Message) -> None:
    """Ask the model which candidates the fact paraphrases or contradicts, and record that in its comparison."""
    edge, comparison = pending.edge, pending.comparison
    same_endpoints = [other for other in pending.candidates if edge_endpoints(other) == edge_endpoints(edge)]
    others = [other for other in pending.candidates if edge_endpoints(other) != edge_endpoints(edge)]
    # The public `resolve_extracted_edge` returns only the endings that it accepts, not the model's whole answer.
    described, paraphrased, contradicted = await _dedupe_extracted_edge(
        graphiti.llm_client,
        edge.model_copy(),
        same_endpoints,
        others,
        build_episode(edge.group_id, message),
        ontology.relations,
    )
    comparison.paraphrases = [other.uuid for other in paraphrased]
    comparison.contradicts = [other.uuid for other in contradicted or []]
    if described.uuid == edge.uuid:
        comparison.fact = replace(comparison.fact, attributes=described.attributes)
    pending.is_compared = True


async def _gather[T](steps: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Run the coroutines concurrently. The first failure cancels the others, and is raised unwrapped."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(step) for step in steps]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [task.result() for task in tasks]
