"""Find the existing facts that a new fact may restate or end. Only these are shown to the model.

Two facts may conflict if they share an entity. The person is in nearly every fact, so when nothing else is shared the
relations decide, which Graphiti names in English whatever the language. A doubtful pair is left to the model.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
from graphiti_core import Graphiti
from graphiti_core.edges import EntityEdge
from graphiti_core.helpers import parse_db_date
from graphiti_core.nodes import EntityNode
from graphiti_core.search.search_config import EdgeReranker, EdgeSearchConfig, EdgeSearchMethod, SearchConfig
from graphiti_core.search.search_filters import ComparisonOperator, DateFilter, SearchFilters

from core.domain.accounts import user_node_uuid
from core.domain.records import Entity

_HOME = "home"
_TOPICS = {
    _HOME: r"LIV(ES?|ED|ING)|RESID\w+|MOV(ES?|ED|ING)|RELOCAT\w+|[EI]M?MIGRAT\w+|SETTL\w+|BASED|HOME|ADDRESS|RENT\w*",
    "work": r"WORK\w*|EMPLOY\w+|JOB|ROLE|OCCUPATION|PROFESSION|HIRED|RETIRE\w*|STUD(Y|IES|IED|YING|ENT)|GRADUAT\w+",
    "name": r"CALLED|NAMED?|NICKNAME|ALIAS|PREFER\w*",
    "taste": r"PREFER\w*|(DIS)?LIKE[SD]?|LOVE[SD]?|HATE[SD]?|ENJOY\w*|AVOID\w*|FAVOU?RITE|ALLERG\w+|DIET|EATS|DRINKS",
    "people": r"KNOWS|MARRIED|DIVORCED|ENGAGED|DAT(ES|ING)|SPOUSE|PARTNER|FRIENDS?|SIBLING|PARENT|LOVE[SD]?",
    "belongings": r"OWN(S|ED|ER)?|BOUGHT|PURCHASED|SOLD|ADOPTED|PETS?",
}


_RESULTS_PER_SEARCH = 8
_MAX_SEARCH_WORDS = 40
_VECTOR_SEARCH = SearchConfig(
    edge_config=EdgeSearchConfig(search_methods=[EdgeSearchMethod.cosine_similarity], sim_min_score=0),
    limit=_RESULTS_PER_SEARCH,
)
_HYBRID_SEARCH = SearchConfig(
    edge_config=EdgeSearchConfig(
        search_methods=[EdgeSearchMethod.bm25, EdgeSearchMethod.cosine_similarity], reranker=EdgeReranker.rrf
    ),
    limit=_RESULTS_PER_SEARCH,
)
_INSTANT = timedelta(microseconds=1)
"""Subtracted to turn an inclusive comparison into a strict one, since Neo4j's equal times must also share a zone."""
_MATCH_SUBJECT = "MATCH (:Entity {uuid: $subject, group_id: $group_id})-[e:RELATES_TO]->()"
_RELATIONS_QUERY = f"{_MATCH_SUBJECT} RETURN e.name AS name, max(e.valid_at) AS latest"
_NEIGHBOUR_QUERIES = (
    f"{_MATCH_SUBJECT} WHERE e.name IN $names AND e.valid_at > $time "
    "RETURN e.uuid AS uuid ORDER BY e.valid_at LIMIT $limit",
    f"{_MATCH_SUBJECT} WHERE e.name IN $names AND e.valid_at < $time AND e.invalid_at > $time "
    "RETURN e.uuid AS uuid ORDER BY e.valid_at DESC LIMIT $limit",
)


class FactRelation(NamedTuple):
    """A fact's relation and the UUIDs of its one or two entities."""

    relation: str
    entities: frozenset[str]


def relation_topics(relation: str) -> set[str]:
    words = re.findall("[A-Z]+", relation.upper())
    return {topic for topic, pattern in _TOPICS.items() if any(re.fullmatch(pattern, word) for word in words)}


def may_conflict(one: FactRelation, other: FactRelation, user: str, labels: Mapping[str, Collection[str]]) -> bool:
    """Return whether one of two facts could restate or end the other. `user` is the UUID of the user node."""
    shared = one.entities & other.entities
    if shared != {user}:
        return bool(shared)
    if one.relation == other.relation or _entity_types(one, user, labels) & _entity_types(other, user, labels):
        return True
    topics, other_topics = relation_topics(one.relation), relation_topics(other.relation)
    if topics and other_topics:
        return bool(topics & other_topics)
    # Under any relation, a job may end "is a nurse" and a meal "is vegan". Only another home can end a home.
    return _HOME not in topics | other_topics


async def find_candidate_edges(
    graphiti: Graphiti, edge: EntityEdge, unwritten: Sequence[EntityEdge], entities: Sequence[Entity]
) -> list[EntityEdge]:
    """Return the facts to compare with `edge`.

    They come from the graph's facts that had not ended before it, and from `unwritten`, which holds the earlier facts
    of the same extraction.
    """
    assert edge.valid_at is not None
    time = edge.valid_at.astimezone(UTC) - _INSTANT
    similar = await _similar_relations(graphiti, edge)
    stored = await _search(graphiti, edge, time, [edge.name, *similar])
    if any(latest > time for latest in similar.values()):
        stored += await _neighbours_in_time(graphiti, edge, time, list(similar))
    nodes = await EntityNode.get_by_uuids(
        graphiti.driver, list({uuid for other in stored for uuid in edge_endpoints(other)})
    )
    labels = {node.uuid: node.labels for node in nodes} | {entity.uuid: entity.labels for entity in entities}
    user = user_node_uuid(edge.group_id)

    def conflicting(others: Sequence[EntityEdge]) -> list[EntityEdge]:
        return [other for other in others if may_conflict(_relation_of(edge), _relation_of(other), user, labels)]

    nearest = sorted(conflicting(unwritten), key=lambda other: -_cosine(edge, other))[:_RESULTS_PER_SEARCH]
    last = [other for other in conflicting(unwritten) if other.name == edge.name][-1:]
    return list({other.uuid: other.model_copy(deep=True) for other in nearest + last + conflicting(stored)}.values())


def to_fulltext_query(text: str) -> str:
    """Reduce a text to plain words. FalkorDB raises on a lone `_`, and finds nothing for a long query."""
    return " ".join(re.findall(r"[^\W_]+", text.lower())[:_MAX_SEARCH_WORDS]) or "fact"


def edge_endpoints(edge: EntityEdge) -> frozenset[str]:
    return frozenset({edge.source_node_uuid, edge.target_node_uuid})


def _entity_types(fact: FactRelation, user: str, labels: Mapping[str, Collection[str]]) -> set[str]:
    return {label for entity in fact.entities - {user} for label in labels.get(entity, ())} - {"Entity"}


async def _search(graphiti: Graphiti, edge: EntityEdge, time: datetime, similar: list[str]) -> list[EntityEdge]:
    """Search the facts still valid at `time`: those between the same entities, those of a similar relation, and all."""
    still_valid = [
        [DateFilter(comparison_operator=ComparisonOperator.is_null)],
        [DateFilter(date=time, comparison_operator=ComparisonOperator.greater_than)],
    ]
    endpoints = list(edge_endpoints(edge))
    searches = [
        (
            _VECTOR_SEARCH,
            SearchFilters(invalid_at=still_valid, edge_source_node_uuids=endpoints, edge_target_node_uuids=endpoints),
        ),
        (
            _VECTOR_SEARCH,
            SearchFilters(invalid_at=still_valid, edge_source_node_uuids=[edge.source_node_uuid], edge_types=similar),
        ),
        (_HYBRID_SEARCH, SearchFilters(invalid_at=still_valid)),
    ]
    edges: dict[str, EntityEdge] = {}
    for config, filters in searches:
        results = await graphiti.search_(
            to_fulltext_query(edge.fact),
            config,
            [edge.group_id],
            search_filter=filters,
            driver=graphiti.driver,
            query_vector=edge.fact_embedding,
        )
        edges |= {other.uuid: other for other in results.edges}
    return list(edges.values())


async def _similar_relations(graphiti: Graphiti, edge: EntityEdge) -> dict[str, datetime]:
    """Return the subject's relations that are on the same topic as the edge's, each with its latest date.

    A model may call one relation LIVES_IN today and MOVED_TO tomorrow.
    """
    rows = await _query_subject(graphiti, _RELATIONS_QUERY, edge)
    topics = relation_topics(edge.name)
    similar = (row for row in rows if row["name"] == edge.name or topics & relation_topics(row["name"]))
    return {row["name"]: latest for row in similar if (latest := parse_db_date(row["latest"]))}


async def _neighbours_in_time(
    graphiti: Graphiti, edge: EntityEdge, time: datetime, similar: list[str]
) -> list[EntityEdge]:
    """Return the similar facts just before and after `time`, for a fact that is stated late.

    Among many later homes, the next one need not be one that a similarity search finds.
    """
    values = {"names": similar, "time": time, "limit": _RESULTS_PER_SEARCH}
    uuids = [
        row["uuid"] for query in _NEIGHBOUR_QUERIES for row in await _query_subject(graphiti, query, edge, **values)
    ]
    return list(await EntityEdge.get_by_uuids(graphiti.driver, uuids))


async def _query_subject(graphiti: Graphiti, query: str, edge: EntityEdge, **values: Any) -> Any:
    result = await graphiti.driver.execute_query(query, subject=edge.source_node_uuid, group_id=edge.group_id, **values)
    return result[0]


def _relation_of(edge: EntityEdge) -> FactRelation:
    return FactRelation(edge.name, edge_endpoints(edge))


def _cosine(one: EntityEdge, other: EntityEdge) -> float:
    return float(np.dot(one.fact_embedding or [], other.fact_embedding or []))
