"""Setting new facts against the known ones: which are restatements, and which end which.

Graphiti's model gives the verdicts and Whilom draws the conclusions. Graphiti's own miss a contradiction
between equal dates, let a fact end an unrelated one, and merge a move back to Seoul into the ended fact.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from graphiti_core import Graphiti
from graphiti_core.utils.maintenance.edge_operations import _dedupe_extracted_edge

from core.graph.candidates import candidates_for, ends
from core.graph.episodes import episode_of
from core.graph.ontology import Ontology
from core.graph.projection import edge_of
from core.journal.records import Entity, Fact, Lesson, Message
from core.memory.validity import settle

type Lookup = Callable[[Collection[str]], Awaitable[dict[str, tuple[Fact, Message]]]]


@dataclass(frozen=True)
class _Verdict:
    fact: Fact
    restates: str | None
    contradicts: list[str]


async def resolve(
    graphiti: Graphiti,
    ontology: Ontology,
    group_id: str,
    entities: Sequence[Entity],
    facts: list[Fact],
    said: Sequence[Message],
    lookup: Lookup,
) -> Lesson:
    messages = {message.id: message for message in said}
    facts = sorted(facts, key=lambda fact: (messages[fact.message_id].said_at, fact.message_id))
    vectors = await graphiti.embedder.create_batch([fact.text for fact in facts])
    edges = [edge_of(group_id, fact, vector) for fact, vector in zip(facts, vectors, strict=True)]

    async def judge(at: int) -> _Verdict:
        fact, edge = facts[at], edges[at]
        earlier = [other for other, its in zip(edges[:at], facts, strict=False) if its.message_id != fact.message_id]
        candidates = await candidates_for(graphiti, edge, earlier, entities)
        pair = [other for other in candidates if ends(other) == ends(edge)]
        rest = [other for other in candidates if ends(other) != ends(edge)]
        episode = episode_of(group_id, messages[fact.message_id])
        # The public `resolve_extracted_edge` returns only the endings that it accepts, not the verdict.
        same, _, contradicted = await _dedupe_extracted_edge(
            graphiti.llm_client, edge.model_copy(), pair, rest, episode, ontology.relations
        )
        restates = same.uuid if same.uuid != edge.uuid else None
        judged = fact if restates else replace(fact, attributes=same.attributes)
        return _Verdict(judged, restates, [other.uuid for other in contradicted or []])

    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(judge(at)) for at in range(len(facts))]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    verdicts = [task.result() for task in tasks]
    named = {uuid for verdict in verdicts for uuid in [verdict.restates, *verdict.contradicts] if uuid}
    known = {uuid: (fact, worded.said_at) for uuid, (fact, worded) in (await lookup(named)).items()}
    return _conclude(verdicts, known, messages)


def _conclude(
    verdicts: list[_Verdict], known: dict[str, tuple[Fact, datetime]], messages: dict[int, Message]
) -> Lesson:
    lesson = Lesson()
    worded: dict[tuple[str, int], Fact] = {}
    for verdict in verdicts:
        fact, said_at = verdict.fact, messages[verdict.fact.message_id].said_at
        if twin := worded.get((fact.text.casefold(), fact.message_id)):
            known[fact.uuid] = known[twin.uuid]
            continue
        worded[fact.text.casefold(), fact.message_id] = fact
        contradicts = verdict.contradicts
        restated = known.get(verdict.restates or "")
        if restated and _only_restates(verdict, restated[0], lesson):
            known[fact.uuid] = restated
            lesson.sources.extend((restated[0].uuid, source) for source in fact.sources)
            continue
        if restated and fact.until:
            contradicts = [*contradicts, restated[0].uuid]
        known[fact.uuid] = (fact, said_at)
        lesson.facts.append(fact)
        lesson.sources.extend((fact.uuid, source) for source in fact.sources)
        endings = (settle(fact, said_at, *known[uuid]) for uuid in contradicts if uuid in known)
        lesson.endings.extend(filter(None, endings))
    return lesson


def _only_restates(verdict: _Verdict, old: Fact, lesson: Lesson) -> bool:
    """Not if it changes the fact or its end, or says it again after the fact has ended."""
    new = verdict.fact
    ended = any(ending.fact == old.uuid and ending.at <= new.valid_at for ending in lesson.endings)
    return not ended and verdict.restates not in verdict.contradicts and new.until in (None, old.until)
