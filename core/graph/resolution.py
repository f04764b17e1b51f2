"""Setting new facts against the known ones: which are restatements, and which end which.

Graphiti's model gives the verdicts and Whilom draws the conclusions. Graphiti's own miss a contradiction
between equal dates, let a fact end an unrelated one, and merge a move back to Seoul into the ended fact.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from graphiti_core import Graphiti
from graphiti_core.edges import EntityEdge
from graphiti_core.utils.maintenance.edge_operations import _dedupe_extracted_edge

from core.graph.candidates import candidates_for, ends
from core.graph.conclusions import Conclusions, Verdict
from core.graph.episodes import episode_of
from core.graph.ontology import Ontology
from core.graph.projection import edge_of
from core.journal.records import Entity, Fact, Lesson, Message
from core.memory.validity import wording_of

type Lookup = Callable[[Collection[str]], Awaitable[dict[str, tuple[Fact, Message]]]]


@dataclass
class _Case:
    edge: EntityEdge
    verdict: Verdict
    to_judge: list[EntityEdge]
    judged: bool = False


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
    facts = list({(fact.message_id, fact.text.casefold(), fact.valid_at): fact for fact in facts}.values())
    facts.sort(key=lambda fact: (messages[fact.message_id].said_at, fact.message_id))
    vectors = await graphiti.embedder.create_batch([fact.text for fact in facts])
    edges = [edge_of(group_id, fact, vector) for fact, vector in zip(facts, vectors, strict=True)]

    async def prepare(at: int) -> _Case:
        fact, edge = facts[at], edges[at]
        earlier = [other for other, its in zip(edges[:at], facts, strict=False) if its.message_id != fact.message_id]
        candidates = await candidates_for(graphiti, edge, earlier, entities)
        # Shown one of these, Graphiti would ask nothing about the others.
        repeats = [o.uuid for o in candidates if ends(o) == ends(edge) and wording_of(o.fact) == wording_of(fact.text)]
        return _Case(edge, Verdict(fact, repeats), [other for other in candidates if other.uuid not in repeats])

    async def judge(case: _Case) -> None:
        if not case.judged and not conclusions.restated_by(case.verdict):
            await _ask(graphiti, ontology, case, messages[case.verdict.fact.message_id])

    cases = await _together(map(prepare, range(len(facts))))
    stored = await lookup(
        {uuid for case in cases for uuid in (*case.verdict.repeats, *(o.uuid for o in case.to_judge))}
    )
    known = stored | {fact.uuid: (fact, messages[fact.message_id]) for fact in facts}
    conclusions = Conclusions({uuid: (fact, worded.said_at) for uuid, (fact, worded) in known.items()})
    await _together(map(judge, cases))
    for case in cases:
        await judge(case)  # An earlier fact of this lesson may have ended the one that it repeats.
        conclusions.draw(case.verdict)
    return conclusions.lesson


async def _ask(graphiti: Graphiti, ontology: Ontology, case: _Case, message: Message) -> None:
    edge, verdict = case.edge, case.verdict
    pair = [other for other in case.to_judge if ends(other) == ends(edge)]
    rest = [other for other in case.to_judge if ends(other) != ends(edge)]
    # The public `resolve_extracted_edge` returns only the endings that it accepts, not the verdict.
    described, paraphrased, contradicted = await _dedupe_extracted_edge(
        graphiti.llm_client, edge.model_copy(), pair, rest, episode_of(edge.group_id, message), ontology.relations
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
