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
    "FALKORDB_URL; earlier messages are then learned too."
)
BUILDING_MESSAGE = "The graph database is being compiled in the background. Learning starts when it is ready."
_INTERRUPTED = "The installation of the embedded graph database was interrupted. Run `make setup` to finish it."


def uses_embedded(settings: Settings) -> bool:
    return settings.whilom_embedded_graph and not (settings.neo4j_uri or settings.falkordb_url)


def may_be_installed_later(settings: Settings) -> bool:
    """Return whether setup has started installing the embedded database, which may then appear while Whilom runs."""
    return uses_embedded(settings) and (STATE_FOLDER / "lock").exists()


def unavailable_reason(settings: Settings) -> str:
    """Return why there is no graph database and how to add one, or an empty string if there is one.

    While the embedded database is being compiled, the result is `BUILDING_MESSAGE`.
    """
    if not uses_embedded(settings):
        return "" if settings.neo4j_uri or settings.falkordb_url else NO_GRAPH_MESSAGE
    # Checked before the binaries, because a build writes its result before it releases the lock.
    building = _is_building()
    if embedded.find_embedded_binaries():
        return ""
    if building:
        return BUILDING_MESSAGE
    try:
        return f"{_NO_GRAPH} {(STATE_FOLDER / 'failure').read_text().strip()}"
    except OSError:
        return f"{_NO_GRAPH} {_INTERRUPTED}" if may_be_installed_later(settings) else NO_GRAPH_MESSAGE


async def wait_for_availability_change(settings: Settings, current: str) -> str:
    """Wait until `unavailable_reason` differs from `current`, and return the new reason."""
    while (state := unavailable_reason(settings)) == current:  # noqa: ASYNC110
        await asyncio.sleep(POLL_SECONDS)
    return state


def _is_building() -> bool:
    """Return whether the build script holds its lock."""
    try:
        with (STATE_FOLDER / "lock").open() as lock:
            import fcntl  # Windows has neither this module nor the file.

            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
