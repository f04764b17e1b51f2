"""Whether there is a graph database, and if not, why.

Where the embedded one has to be compiled, scripts/embedded_graph.py does that in the background and keeps its state
in the virtual environment. This module reads that state, and imports none of the graph's libraries.
"""

import asyncio
import sys
from pathlib import Path

from core.config.settings import Settings
from core.storage.graph import embedded

STATE_FOLDER = Path(sys.prefix) / "embedded-graph"
POLL_SECONDS = 0.5

_NO_GRAPH = "There is no graph database, so Whilom recalls messages but learns no facts yet."
NO_GRAPH_MESSAGE = (
    f"{_NO_GRAPH} To add one, run Neo4j 5.26+ and set NEO4J_URI and NEO4J_PASSWORD, or run FalkorDB and set "
    "FALKORDB_URL; what is said until then is learned after."
)
BUILDING_MESSAGE = "The graph database is being compiled in the background. Learning starts when it is ready."
_INTERRUPTED = "The installation of the embedded graph database was interrupted. Run `make setup` to finish it."


def uses_embedded(settings: Settings) -> bool:
    return settings.whilom_embedded_graph and not (settings.neo4j_uri or settings.falkordb_url)


def may_be_installed_later(settings: Settings) -> bool:
    """Whether the set-up has begun to install the embedded database, and so may finish that while Whilom runs."""
    return uses_embedded(settings) and (STATE_FOLDER / "lock").exists()


def unavailable_reason(settings: Settings) -> str:
    """Why there is no graph database, with the fix. Empty if there is one, and `BUILDING` during its compile."""
    if not uses_embedded(settings):
        return "" if settings.neo4j_uri or settings.falkordb_url else NO_GRAPH_MESSAGE
    # Asked first, because a compile leaves its result before it releases the lock.
    building = _is_locked()
    if embedded.find_embedded_binaries():
        return ""
    if building:
        return BUILDING_MESSAGE
    try:
        return f"{_NO_GRAPH} {(STATE_FOLDER / 'failure').read_text().strip()}"
    except OSError:
        return f"{_NO_GRAPH} {_INTERRUPTED}" if may_be_installed_later(settings) else NO_GRAPH_MESSAGE


async def wait_for_availability_change(settings: Settings, current: str) -> str:
    """Wait until `why_missing` gives something other than `current`, and return that."""
    while (state := unavailable_reason(settings)) == current:  # noqa: ASYNC110
        await asyncio.sleep(POLL_SECONDS)
    return state


def _is_locked() -> bool:
    try:
        with (STATE_FOLDER / "lock").open() as lock:
            import fcntl  # Windows has neither this module nor the file.

            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
