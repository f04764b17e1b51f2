"""The graph database."""

from core.config.settings import Settings
from core.domain.errors import SetupError
from core.ops.checks import CheckWarning
from core.storage.graph import availability, probes


async def check_graph_database(settings: Settings) -> str:
    if missing := availability.unavailable_reason(settings):
        raise CheckWarning(missing)
    try:
        found = await probes.probe_database(settings)
    except (SetupError, OSError):
        if settings.neo4j_uri or settings.falkordb_url:
            raise
        raise SetupError(
            "The embedded graph database does not start. Install libgomp (Debian: libgomp1), "
            "or set NEO4J_URI or FALKORDB_URL, or WHILOM_EMBEDDED_GRAPH=false."
        ) from None
    if found is None:
        raise CheckWarning(availability.NO_GRAPH_MESSAGE)
    return found
