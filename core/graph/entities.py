"""Merging newly extracted entities with the known ones."""

from collections.abc import Collection

import numpy as np
from graphiti_core.graphiti_types import GraphitiClients
from graphiti_core.nodes import EntityNode, EpisodicNode
from graphiti_core.search.search_filters import SearchFilters
from graphiti_core.search.search_utils import node_similarity_search
from graphiti_core.utils.maintenance.node_operations import (
    extract_attributes_only_from_nodes,
    resolve_extracted_nodes,
)

from core.graph.clients import GraphEmbedder
from core.graph.ontology import Ontology
from core.identity import USER_LABEL, user_node
from core.journal.records import Entity

_SELF = (USER_LABEL, f"the {USER_LABEL}")
_NEAREST = 15


async def merge_entities(
    clients: GraphitiClients,
    ontology: Ontology,
    nodes: list[EntityNode],
    episode: EpisodicNode,
    own_names: Collection[str],
) -> tuple[list[Entity], dict[str, str]]:
    """The entities to store, and for each extracted node the UUID that it goes by."""
    user = user_node(episode.group_id)
    by_name: dict[str, EntityNode] = {}
    same: dict[str, str] = {}
    for node in nodes:
        is_user = node.name.casefold() in {name.casefold() for name in (*_SELF, *own_names)}
        same[node.uuid] = user if is_user else by_name.setdefault(node.name.casefold(), node).uuid
    familiar = [node for node in by_name.values() if await _resembles_a_known_one(clients, node, user)]
    new = [node for node in by_name.values() if node not in familiar]
    resolved, known_as, _ = await resolve_extracted_nodes(clients, familiar, episode, [], ontology.entities)
    others = list({node.uuid: node for node in [*new, *resolved] if node.uuid != user}.values())
    await extract_attributes_only_from_nodes(clients, others, episode, [], ontology.entities)
    entities = [Entity(node.uuid, node.name, sorted(node.labels), node.attributes) for node in others]
    return entities, {uuid: known_as.get(first, first) for uuid, first in same.items()}


async def _resembles_a_known_one(clients: GraphitiClients, node: EntityNode, user: str) -> bool:
    """Graphiti asks the model about any name within a cosine of 0.2, which is nearly every new name."""
    assert isinstance(clients.embedder, GraphEmbedder)
    vector = await clients.embedder.create(node.name)
    nearest = await node_similarity_search(clients.driver, vector, SearchFilters(), [node.group_id], _NEAREST, 0.5)
    names = [known.name for known in nearest if known.uuid != user]
    if not names or any(_spelled_alike(node.name, name) for name in names):
        return bool(names)
    return float(np.dot(vector, await clients.embedder.create(names[0]))) > clients.embedder.alike


def _spelled_alike(one: str, other: str) -> bool:
    """As Will and William, or in two scripts, across which an English embedding model sees no likeness."""
    if one.isascii() != other.isascii() or one.casefold() == other.casefold():
        return True
    pairs = ((a, b) for a in one.casefold().split() for b in other.casefold().split())
    return any(min(len(a), len(b)) >= 3 and (a.startswith(b) or b.startswith(a)) for a, b in pairs)
