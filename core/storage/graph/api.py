"""Graphiti's entry point for a driver, and the changes that both drivers make to Graphiti's queries."""

from graphiti_core import Graphiti
from graphiti_core.driver.driver import GraphDriver
from graphiti_core.llm_client.openai_generic_client import OpenAIGenericClient

from core.storage.graph.clients import GraphEmbedder, NoOpReranker, TrigramEmbedder

_FASTER_CLAUSES = {
    # Graphiti fetches each result's vector with its other properties, only to discard it.
    "properties(e) AS attributes": "e {.*, fact_embedding: null} AS attributes",
    "properties(n) AS attributes": "n {.*, name_embedding: null} AS attributes",
    # Without a label, a breadth-first search scans every node for its origin, and on Neo4j those of all people.
    "(origin {uuid: origin_uuid})": "(origin:Entity {uuid: origin_uuid})",
}


def graphiti_for(driver: GraphDriver) -> Graphiti:
    """Return a Graphiti for saving and for breadth-first search.

    Neither uses a model, but Graphiti would create OpenAI's clients in place of any that it is not given.
    """
    return Graphiti(
        graph_driver=driver,
        llm_client=OpenAIGenericClient(client=object()),
        embedder=GraphEmbedder(TrigramEmbedder()),
        cross_encoder=NoOpReranker(),
    )


def tune_query(query: str) -> str:
    """Return a faster form of one of Graphiti's queries. A query that has none of the slow clauses is unchanged."""
    for stock, faster in _FASTER_CLAUSES.items():
        query = query.replace(stock, faster)
    return query
