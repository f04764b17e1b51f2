"""Find the known facts that a new fact may restate or end. The model is shown only these.

Sharing an entity shows that, unless the entity is the person, who is in nearly every fact. Then their relations
decide, which Graphiti names in English whatever the language. In doubt, the model's verdict stands.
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


class FactRelation(NamedTuple):
    """A fact's relation, and its one or two entities."""

    relation: str
    entities: frozenset[str]


def relation_topics(relation: str) -> set[str]:
    words = re.findall("[A-Z]+", relation.upper())
    return {topic for topic, pattern in _TOPICS.items() if any(re.fullmatch(pattern, word) for word in words)}


def may_conflict(one: FactRelation, other: FactRelation, user: str, labels: Mapping[str, Collection[str]]) -> bool:
    shared = one.entities & other.entities
    if shared != {user}:
        return bool(shared)
    if one.relation == other.relation or _types(one, user, labels) & _types(other, user, labels):
        return True
    these, those = relation_topics(one.relation), relation_topics(other.relation)
    if these and those:
        return bool(these & those)
    # A job may end "is a nurse" and a meal "is vegan", under any relation. Only a home gives way to a home.
    return _HOME not in these | those


def _types(link: FactRelation, user: str, labels: Mapping[str, Collection[str]]) -> set[str]:
    return {label for entity in link.entities - {user} for label in labels.get(entity, ())} - {"Entity"}


_PER_SEARCH = 8
_MOST_SEARCH_WORDS = 40
_NEAREST = SearchConfig(
    edge_config=EdgeSearchConfig(search_methods=[EdgeSearchMethod.cosine_similarity], sim_min_score=0),
    limit=_PER_SEARCH,
)
_HYBRID = SearchConfig(
    edge_config=EdgeSearchConfig(
        search_methods=[EdgeSearchMethod.bm25, EdgeSearchMethod.cosine_similarity], reranker=EdgeReranker.rrf
    ),
    limit=_PER_SEARCH,
)
_INSTANT = timedelta(microseconds=1)
"""Turns a comparison that includes equal times into a strict one: in Neo4j, equal times must have the same zone too."""
_OF_SUBJECT = "MATCH (:Entity {uuid: $subject, group_id: $group_id})-[e:RELATES_TO]->()"
_RELATIONS = f"{_OF_SUBJECT} RETURN e.name AS name, max(e.valid_at) AS latest"
_NEIGHBOURS = (
    f"{_OF_SUBJECT} WHERE e.name IN $akin AND e.valid_at > $time RETURN e.uuid AS uuid ORDER BY e.valid_at LIMIT $most",
    f"{_OF_SUBJECT} WHERE e.name IN $akin AND e.valid_at < $time AND e.invalid_at > $time "
    "RETURN e.uuid AS uuid ORDER BY e.valid_at DESC LIMIT $most",
)


async def find_candidate_edges(
    graphiti: Graphiti, edge: EntityEdge, unwritten: Sequence[EntityEdge], entities: Sequence[Entity]
) -> list[EntityEdge]:
    """Out of the facts that had not ended before it: the graph's, and the `unwritten` ones of the same lesson."""
    assert edge.valid_at is not None
    time = edge.valid_at.astimezone(UTC) - _INSTANT
    akin = await _akin_relations(graphiti, edge)
    stored = await _search(graphiti, edge, time, [edge.name, *akin])
    if any(latest > time for latest in akin.values()):
        stored += await _neighbours_in_time(graphiti, edge, time, list(akin))
    nodes = await EntityNode.get_by_uuids(
        graphiti.driver, list({end for other in stored for end in edge_endpoints(other)})
    )
    labels = {node.uuid: node.labels for node in nodes} | {entity.uuid: entity.labels for entity in entities}
    user = user_node_uuid(edge.group_id)

    def bearing(others: Sequence[EntityEdge]) -> list[EntityEdge]:
        return [other for other in others if may_conflict(_link(edge), _link(other), user, labels)]

    nearest = sorted(bearing(unwritten), key=lambda other: -_cosine(edge, other))[:_PER_SEARCH]
    last = [other for other in bearing(unwritten) if other.name == edge.name][-1:]
    return list({other.uuid: other.model_copy(deep=True) for other in nearest + last + bearing(stored)}.values())


async def _search(graphiti: Graphiti, edge: EntityEdge, time: datetime, akin: list[str]) -> list[EntityEdge]:
    standing = [
        [DateFilter(comparison_operator=ComparisonOperator.is_null)],
        [DateFilter(date=time, comparison_operator=ComparisonOperator.greater_than)],
    ]
    both = list(edge_endpoints(edge))
    searches = [
        (_NEAREST, SearchFilters(invalid_at=standing, edge_source_node_uuids=both, edge_target_node_uuids=both)),
        (_NEAREST, SearchFilters(invalid_at=standing, edge_source_node_uuids=[edge.source_node_uuid], edge_types=akin)),
        (_HYBRID, SearchFilters(invalid_at=standing)),
    ]
    found: dict[str, EntityEdge] = {}
    for config, scope in searches:
        results = await graphiti.search_(
            to_fulltext_query(edge.fact),
            config,
            [edge.group_id],
            search_filter=scope,
            driver=graphiti.driver,
            query_vector=edge.fact_embedding,
        )
        found |= {other.uuid: other for other in results.edges}
    return list(found.values())


async def _akin_relations(graphiti: Graphiti, edge: EntityEdge) -> dict[str, datetime]:
    """Each with its latest date. A model calls one relation LIVES_IN today and MOVED_TO tomorrow."""
    rows, topics = await _ask(graphiti, _RELATIONS, edge), relation_topics(edge.name)
    akin = (row for row in rows if row["name"] == edge.name or topics & relation_topics(row["name"]))
    return {row["name"]: latest for row in akin if (latest := parse_db_date(row["latest"]))}


async def _neighbours_in_time(
    graphiti: Graphiti, edge: EntityEdge, time: datetime, akin: list[str]
) -> list[EntityEdge]:
    """For a fact that is told late. Among many later homes, the next one need not be among those that sound alike."""
    values = {"akin": akin, "time": time, "most": _PER_SEARCH}
    uuids = [row["uuid"] for query in _NEIGHBOURS for row in await _ask(graphiti, query, edge, **values)]
    return list(await EntityEdge.get_by_uuids(graphiti.driver, uuids))


async def _ask(graphiti: Graphiti, query: str, edge: EntityEdge, **values: Any) -> Any:
    return (
        await graphiti.driver.execute_query(query, subject=edge.source_node_uuid, group_id=edge.group_id, **values)
    )[0]


def to_fulltext_query(text: str) -> str:
    """FalkorDB's full-text search raises on a lone `_`, and finds nothing for a long query."""
    return " ".join(re.findall(r"[^\W_]+", text.lower())[:_MOST_SEARCH_WORDS]) or "fact"


def edge_endpoints(edge: EntityEdge) -> frozenset[str]:
    return frozenset({edge.source_node_uuid, edge.target_node_uuid})


def _link(edge: EntityEdge) -> FactRelation:
    return FactRelation(edge.name, edge_endpoints(edge))


def _cosine(one: EntityEdge, other: EntityEdge) -> float:
    return float(np.dot(one.fact_embedding or [], other.fact_embedding or []))
