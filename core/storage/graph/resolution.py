"""Compare new facts with known ones: which are restatements, and which end which.

Graphiti's model gives the verdicts and Whilom draws the conclusions. Graphiti's own miss a contradiction
between equal dates, let a fact end an unrelated one, and merge a move back to Seoul into the ended fact.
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


@dataclass
class FactComparison:
    """On a new fact. Other facts are named by UUID."""

    fact: Fact
    repeats: list[str]
    """Word for word, which needs no model."""
    paraphrases: list[str] = field(default_factory=list)
    contradicts: list[str] = field(default_factory=list)


class FactResolver:
    """Takes a lesson's verdicts in the order in which their facts were said."""

    def __init__(self, known: dict[str, tuple[Fact, datetime]]) -> None:
        self.result = ExtractionResult()
        self._known = known
        """The stored facts and the new ones, each with the time at which it was said."""
        self._merged: dict[str, str] = {}

    def find_duplicate(self, verdict: FactComparison) -> Fact | None:
        """The fact that says the same and holds at the new one's time. From any other time, it is a fact of its own."""
        new, said_at = self._known[verdict.fact.uuid]
        holding = []
        for old, old_said in self._facts({*verdict.repeats, *verdict.paraphrases} - set(verdict.contradicts)):
            learned_again = (new.message_id, new.valid_at) == (old.message_id, old.valid_at)
            if learned_again or (
                statement_time(new, said_at).follows(statement_time(old, old_said)) and _lasts(old, new)
            ):
                holding.append(old)
        return max(holding, key=lambda old: (old.valid_at, old.message_id), default=None)

    def draw(self, verdict: FactComparison) -> None:
        new, said_at = verdict.fact, self._known[verdict.fact.uuid][1]
        if old := self.find_duplicate(verdict):
            self._merged[new.uuid] = old.uuid
            self.result.sources.extend((old.uuid, source) for source in new.sources)
            return
        self.result.facts.append(new)
        self.result.sources.extend((new.uuid, source) for source in new.sources)
        # Of two facts in the same words the later one takes over, so that only one is current.
        rivals = {*verdict.contradicts, *verdict.repeats, *(verdict.paraphrases if new.until else [])}
        for rival in self._facts(rivals):
            if ending := resolve_contradiction(new, said_at, *rival):
                self.result.endings.append(ending)
                ended, ended_said = self._known[ending.fact]
                self._known[ending.fact] = (replace(ended, endings=(*ended.endings, ending)), ended_said)

    def _facts(self, uuids: Iterable[str]) -> list[tuple[Fact, datetime]]:
        found = (self._known[uuid] for uuid in sorted({self._merged.get(u, u) for u in uuids} & self._known.keys()))
        return [(fact, said) for fact, said in found if not any(ending.is_correction for ending in fact.endings)]


def _lasts(old: Fact, new: Fact) -> bool:
    """Whether the old fact has not ended when the new one begins, and the new one gives it no other end."""
    if any(ending.at <= new.valid_at for ending in old.endings):
        return False
    return new.until == old.until or (old.until is not None and new.until is None and old.until > new.valid_at)


type Lookup = Callable[[Collection[str]], Awaitable[dict[str, tuple[Fact, Message]]]]


@dataclass
class _Case:
    edge: EntityEdge
    verdict: FactComparison
    to_judge: list[EntityEdge]
    judged: bool = False


async def resolve_facts(
    graphiti: Graphiti,
    ontology: Ontology,
    group_id: str,
    entities: Sequence[Entity],
    facts: list[Fact],
    said: Sequence[Message],
    lookup: Lookup,
) -> ExtractionResult:
    messages = {message.id: message for message in said}
    facts = list({(fact.message_id, fact.text.casefold(), fact.valid_at): fact for fact in facts}.values())
    facts.sort(key=lambda fact: (messages[fact.message_id].said_at, fact.message_id))
    vectors = await graphiti.embedder.create_batch([fact.text for fact in facts])
    edges = [build_edge(group_id, fact, vector) for fact, vector in zip(facts, vectors, strict=True)]

    async def prepare(at: int) -> _Case:
        fact, edge = facts[at], edges[at]
        earlier = [other for other, its in zip(edges[:at], facts, strict=False) if its.message_id != fact.message_id]
        candidates = await find_candidate_edges(graphiti, edge, earlier, entities)
        # Shown one of these, Graphiti would ask nothing about the others.
        repeats = [
            o.uuid
            for o in candidates
            if edge_endpoints(o) == edge_endpoints(edge) and normalized_words(o.fact) == normalized_words(fact.text)
        ]
        return _Case(edge, FactComparison(fact, repeats), [other for other in candidates if other.uuid not in repeats])

    async def judge(case: _Case) -> None:
        if not case.judged and not conclusions.find_duplicate(case.verdict):
            await _ask(graphiti, ontology, case, messages[case.verdict.fact.message_id])

    cases = await _together(map(prepare, range(len(facts))))
    stored = await lookup(
        {uuid for case in cases for uuid in (*case.verdict.repeats, *(o.uuid for o in case.to_judge))}
    )
    known = stored | {fact.uuid: (fact, messages[fact.message_id]) for fact in facts}
    conclusions = FactResolver({uuid: (fact, worded.said_at) for uuid, (fact, worded) in known.items()})
    await _together(map(judge, cases))
    for case in cases:
        await judge(case)  # An earlier fact of this lesson may have ended the one that it repeats.
        conclusions.draw(case.verdict)
    return conclusions.result


async def _ask(graphiti: Graphiti, ontology: Ontology, case: _Case, message: Message) -> None:
    edge, verdict = case.edge, case.verdict
    pair = [other for other in case.to_judge if edge_endpoints(other) == edge_endpoints(edge)]
    rest = [other for other in case.to_judge if edge_endpoints(other) != edge_endpoints(edge)]
    # The public `resolve_extracted_edge` returns only the endings that it accepts, not the verdict.
    described, paraphrased, contradicted = await _dedupe_extracted_edge(
        graphiti.llm_client, edge.model_copy(), pair, rest, build_episode(edge.group_id, message), ontology.relations
    )
    verdict.paraphrases = [other.uuid for other in paraphrased]
    verdict.contradicts = [other.uuid for other in contradicted or []]
    if described.uuid == edge.uuid:
        verdict.fact = replace(verdict.fact, attributes=described.attributes)
    case.judged = True


async def _together[T](steps: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """The first failure ends the others, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(step) for step in steps]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [task.result() for task in tasks]
