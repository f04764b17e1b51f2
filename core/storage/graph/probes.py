"""Trying the graph database and the extraction model, without writing to any graph."""

import tempfile
from pathlib import Path

from graphiti_core.graphiti_types import GraphitiClients
from graphiti_core.nodes import EpisodeType, EpisodicNode
from graphiti_core.utils.maintenance.combined_extraction import extract_nodes_and_edges

from core.config.settings import Settings
from core.domain.accounts import USER_LABEL
from core.domain.clock import now
from core.llm.chat import ChatModel
from core.llm.scheduler import RequestScheduler
from core.storage.graph import embedded, falkor, neo4j_server
from core.storage.graph.clients import ExtractionClient


async def extract_sample(
    model: ChatModel, priority: RequestScheduler | None = None, words: str = "I live in Lisbon."
) -> int:
    """How many facts the model finds, with Graphiti's own prompt."""
    line = EpisodicNode(
        name="probe",
        group_id="probe",
        source=EpisodeType.message,
        source_description="chat",
        content=f"{USER_LABEL}: {words}",
        valid_at=now(),
    )
    clients = GraphitiClients.model_construct(
        llm_client=ExtractionClient(model, priority or RequestScheduler(interrupts=False))
    )  # type: ignore[call-arg]
    return len((await extract_nodes_and_edges(clients, line, []))[1])


async def probe_database(settings: Settings) -> str | None:
    """Which one answered, or None if there is none."""
    if settings.neo4j_uri:
        async with neo4j_server.open_neo4j_server(settings.neo4j_uri, settings, with_indexes=False):
            return "Neo4j answers"
    if settings.falkordb_url:
        async with falkor.open_falkor_server(settings.falkordb_url):
            return "FalkorDB answers"
    if not (settings.whilom_embedded_graph and (binaries := embedded.find_embedded_binaries())):
        return None
    # In a folder of its own: a server that starts on the real one writes to it.
    with tempfile.TemporaryDirectory(prefix="whilom-") as scratch:
        async with falkor.open_embedded_falkor(embedded.EmbeddedServer(Path(scratch), *binaries)):
            return "the embedded FalkorDB starts"
