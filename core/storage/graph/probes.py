"""Check that the graph database and the extraction model work, without writing to any graph."""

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
    model: ChatModel, scheduler: RequestScheduler | None = None, words: str = "I live in Lisbon."
) -> int:
    """Run Graphiti's extraction prompt on one sentence, and return how many facts the model found."""
    episode = EpisodicNode(
        name="probe",
        group_id="probe",
        source=EpisodeType.message,
        source_description="chat",
        content=f"{USER_LABEL}: {words}",
        valid_at=now(),
    )
    client = ExtractionClient(model, scheduler or RequestScheduler(interrupts=False))
    clients = GraphitiClients.model_construct(llm_client=client)  # type: ignore[call-arg]
    return len((await extract_nodes_and_edges(clients, episode, []))[1])


async def probe_database(settings: Settings) -> str | None:
    """Connect to the configured database and return a phrase that reports it, or None if there is no database."""
    if settings.neo4j_uri:
        async with neo4j_server.open_neo4j_server(settings.neo4j_uri, settings, with_indexes=False):
            return "Neo4j answers"
    if settings.falkordb_url:
        async with falkor.open_falkor_server(settings.falkordb_url):
            return "FalkorDB answers"
    if not (settings.whilom_embedded_graph and (binaries := embedded.find_embedded_binaries())):
        return None
    # A temporary folder, because a server that started on the real one would write to it.
    with tempfile.TemporaryDirectory(prefix="whilom-") as scratch:
        async with falkor.open_embedded_falkor(embedded.EmbeddedServer(Path(scratch), *binaries)):
            return "the embedded FalkorDB starts"
