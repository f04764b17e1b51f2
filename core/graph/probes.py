"""Trying the graph database and the extraction model, without writing to any graph."""

import tempfile
from pathlib import Path

from graphiti_core.graphiti_types import GraphitiClients
from graphiti_core.nodes import EpisodeType, EpisodicNode
from graphiti_core.utils.maintenance.combined_extraction import extract_nodes_and_edges

from core.clock import now
from core.graph import embedded, falkor, neo4j_server
from core.graph.clients import Extractor
from core.identity import USER_LABEL
from core.models.chat import ChatModel
from core.models.priority import Priority
from core.settings import Settings


async def extract_sample(model: ChatModel, priority: Priority | None = None, words: str = "I live in Lisbon.") -> int:
    """How many facts the model finds, with Graphiti's own prompt."""
    line = EpisodicNode(
        name="probe",
        group_id="probe",
        source=EpisodeType.message,
        source_description="chat",
        content=f"{USER_LABEL}: {words}",
        valid_at=now(),
    )
    clients = GraphitiClients.model_construct(llm_client=Extractor(model, priority or Priority(interrupts=False)))  # type: ignore[call-arg]
    return len((await extract_nodes_and_edges(clients, line, []))[1])


async def reach_database(settings: Settings) -> str | None:
    """Which one answered, or None if there is none."""
    if settings.neo4j_uri:
        async with neo4j_server.open_server(settings.neo4j_uri, settings, with_indexes=False):
            return "Neo4j answers"
    if settings.falkordb_url:
        async with falkor.open_server(settings.falkordb_url):
            return "FalkorDB answers"
    if not (settings.whilom_embedded_graph and (binaries := embedded.binaries())):
        return None
    # In a folder of its own: a server that starts on the real one writes to it.
    with tempfile.TemporaryDirectory(prefix="whilom-") as scratch:
        async with falkor.open_embedded(embedded.EmbeddedServer(Path(scratch), *binaries)):
            return "the embedded FalkorDB starts"
