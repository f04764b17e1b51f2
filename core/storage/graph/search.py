"""Search the graphs for the facts around the user node and some entities."""

import asyncio
from collections.abc import Sequence

from graphiti_core.search.search_config import EdgeSearchConfig, EdgeSearchMethod, SearchConfig
from graphiti_core.search.search_filters import SearchFilters

from core.domain.accounts import user_node_uuid
from core.storage.graph.api import graphiti_for
from core.storage.graph.sync import GraphBackend

# Graphiti filters a path's edges only after it has walked them, so a deeper search would cross facts that the room may
# not hear. The caller bounds the work by its choice of entities, and the limit is never meant to be reached.
_ONE_STEP = SearchConfig(
    edge_config=EdgeSearchConfig(search_methods=[EdgeSearchMethod.bfs], bfs_max_depth=1), limit=1_000_000
)


class GraphSearch:
    def __init__(self, database: GraphBackend) -> None:
        self._database = database

    async def facts_around(self, group_ids: Sequence[str], entities: list[str], only: list[str] | None) -> set[str]:
        """Return the UUIDs of the facts that lead from the user node to the entities, or from the entities onwards.

        `only` restricts the search to some facts. No text is returned, because the graph may lag behind an erasure.
        """
        to_entities = SearchFilters(edge_uuids=only, edge_target_node_uuids=entities)
        searches = [self._search(group, [user_node_uuid(group)], to_entities) for group in group_ids]
        searches += [self._search(group, entities, SearchFilters(edge_uuids=only)) for group in group_ids]
        with self._database.translate_outages():
            return set().union(*await asyncio.gather(*searches))

    async def _search(self, group_id: str, origins: list[str], filters: SearchFilters) -> list[str]:
        # A breadth-first search ignores the query's text, but Graphiti skips a search that has none.
        results = await graphiti_for(self._database.driver(group_id)).search_(
            "*", _ONE_STEP, [group_id], bfs_origin_node_uuids=origins, search_filter=filters
        )
        return [edge.uuid for edge in results.edges]
