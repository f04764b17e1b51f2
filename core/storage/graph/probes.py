"""Check that the graph database works, without writing to any graph."""

import tempfile
from pathlib import Path

from core.config.settings import Settings
from core.storage.graph import embedded, falkor, neo4j_server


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
