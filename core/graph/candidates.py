"""The facts that the model is shown beside a new one. It can find a restatement or an ending only among these."""

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np
from graphiti_core import Graphiti
from graphiti_core.edges import EntityEdge
from graphiti_core.nodes import EntityNode
from graphiti_core.search.search_config import EdgeReranker, EdgeSearchConfig, EdgeSearchMethod, SearchConfig
from graphiti_core.search.search_filters import ComparisonOperator, DateFilter, SearchFilters

from core.identity import user_node
from core.journal.records import Entity
from core.memory.topics import Link, bear_on_each_other, topics_of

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
_RELATIONS_OF = "MATCH (n:Entity {uuid: $uuid, group_id: $group_id})-[e:RELATES_TO]->() RETURN DISTINCT e.name AS name"


async def candidates_for(
    graphiti: Graphiti, edge: EntityEdge, unwritten: Sequence[EntityEdge], entities: Sequence[Entity]
) -> list[EntityEdge]:
    """Out of the graph's standing facts, and the `unwritten` ones that came before it in the same lesson."""
    assert edge.valid_at is not None
    stored = await _search(graphiti, edge, edge.valid_at)
    nodes = await EntityNode.get_by_uuids(graphiti.driver, list({end for other in stored for end in ends(other)}))
    labels = {node.uuid: node.labels for node in nodes} | {entity.uuid: entity.labels for entity in entities}
    user = user_node(edge.group_id)

    def bearing(others: Sequence[EntityEdge]) -> list[EntityEdge]:
        return [other for other in others if bear_on_each_other(_link(edge), _link(other), user, labels)]

    nearest = sorted(bearing(unwritten), key=lambda other: -_cosine(edge, other))[:_PER_SEARCH]
    return [other.model_copy(deep=True) for other in nearest + bearing(stored)]


async def _search(graphiti: Graphiti, edge: EntityEdge, valid_at: datetime) -> list[EntityEdge]:
    standing = [
        [DateFilter(comparison_operator=ComparisonOperator.is_null)],
        [DateFilter(date=valid_at, comparison_operator=ComparisonOperator.greater_than)],
    ]
    both, akin = list(ends(edge)), await _akin_relations(graphiti, edge)
    searches = [
        (_NEAREST, SearchFilters(invalid_at=standing, edge_source_node_uuids=both, edge_target_node_uuids=both)),
        (_NEAREST, SearchFilters(invalid_at=standing, edge_source_node_uuids=[edge.source_node_uuid], edge_types=akin)),
        (_HYBRID, SearchFilters(invalid_at=standing)),
    ]
    found: dict[str, EntityEdge] = {}
    for config, scope in searches:
        results = await graphiti.search_(
            search_words(edge.fact),
            config,
            [edge.group_id],
            search_filter=scope,
            driver=graphiti.driver,
            query_vector=edge.fact_embedding,
        )
        found |= {other.uuid: other for other in results.edges}
    return list(found.values())


async def _akin_relations(graphiti: Graphiti, edge: EntityEdge) -> list[str]:
    """A model calls one relation LIVES_IN today and MOVED_TO tomorrow."""
    if not (topics := topics_of(edge.name)):
        return [edge.name]
    rows, _, _ = await graphiti.driver.execute_query(_RELATIONS_OF, uuid=edge.source_node_uuid, group_id=edge.group_id)
    return [edge.name, *(row["name"] for row in rows if topics & topics_of(row["name"]))]


def search_words(text: str) -> str:
    """FalkorDB's full-text search raises on a lone `_`, and finds nothing for a long query."""
    return " ".join(re.findall(r"[^\W_]+", text.lower())[:_MOST_SEARCH_WORDS]) or "fact"


def ends(edge: EntityEdge) -> frozenset[str]:
    return frozenset({edge.source_node_uuid, edge.target_node_uuid})


def _link(edge: EntityEdge) -> Link:
    return Link(edge.name, ends(edge))


def _cosine(one: EntityEdge, other: EntityEdge) -> float:
    return float(np.dot(one.fact_embedding or [], other.fact_embedding or []))
