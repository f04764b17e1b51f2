"""Open the configured graph database."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from core.config.settings import Settings
from core.storage.graph import embedded, falkor, neo4j_server
from core.storage.graph.sync import GraphBackend


@asynccontextmanager
async def open_database(settings: Settings) -> AsyncIterator[GraphBackend | None]:
    """Yield the graph database that the settings select, or None if there is none."""
    connection: AbstractAsyncContextManager[GraphBackend]
    if settings.neo4j_uri:
        connection = neo4j_server.open_neo4j_server(settings.neo4j_uri, settings)
    elif settings.falkordb_url:
        connection = falkor.open_falkor_server(settings.falkordb_url)
    elif settings.whilom_embedded_graph and (binaries := embedded.find_embedded_binaries()):
        connection = falkor.open_embedded_falkor(
            embedded.EmbeddedServer(embedded.embedded_data_dir(settings), *binaries)
        )
    else:
        yield None
        return
    async with connection as database:
        yield database
