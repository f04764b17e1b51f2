"""The graph database."""

from core.errors import SetupError
from core.graph import availability, probes
from core.operating.checks import Caveat
from core.settings import Settings


async def database(settings: Settings) -> str:
    if missing := availability.why_missing(settings):
        raise Caveat(missing)
    try:
        found = await probes.reach_database(settings)
    except (SetupError, OSError):
        if settings.neo4j_uri or settings.falkordb_url:
            raise
        raise SetupError(
            "The embedded graph database does not start. Install libgomp (Debian: libgomp1), "
            "or set NEO4J_URI or FALKORDB_URL, or WHILOM_EMBEDDED_GRAPH=false."
        ) from None
    if found is None:
        raise Caveat(availability.NO_GRAPH)
    return found
