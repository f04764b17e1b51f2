"""The FalkorDB backend, embedded or on a server, with a separate graph for each group."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from falkordb.asyncio import FalkorDB
from falkordb.asyncio.graph import AsyncGraph
from graphiti_core.driver.driver import GraphDriver
from graphiti_core.driver.falkordb_driver import FalkorDriver
from graphiti_core.driver.query_executor import Transaction
from redis import ResponseError, exceptions
from redis.asyncio import BlockingConnectionPool, UnixDomainSocketConnection

from core.domain.errors import Outage, SetupError
from core.storage.graph.api import tune_query
from core.storage.graph.embedded import EmbeddedServer

_VECTORS = ("fact_embedding", "name_embedding", "search_vector")
_ROWS_WITH_VECTORS = ("nodes", "entity_edges")
_RETRY_TIMEOUT_MILLISECONDS = 100_000
# Graphiti's default pool refuses a query when its connections are all in use; this one waits.
_POOL: dict[str, Any] = {"max_connections": 16, "timeout": None, "decode_responses": True, "protocol": 2}
_TIMEOUTS: dict[str, Any] = {"socket_connect_timeout": 5, "socket_timeout": 120}
_START_SECONDS = 300
_OUTAGE_ERRORS = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.OutOfMemoryError,
    exceptions.ReadOnlyError,
)
# Graphiti's range index on Entity.name crashes the server on a stop word such as "Will", and its range
# indexes on edges match nothing once a snapshot has been loaded.
_INDEXES = [
    *(f"CREATE INDEX FOR (n:{label}) ON (n.uuid)" for label in ("Entity", "Episodic")),
    "CREATE FULLTEXT INDEX FOR ()-[e:RELATES_TO]-() ON (e.name, e.fact, e.group_id)",
]


class Falkor:
    """The `GraphBackend` for FalkorDB. `name` is what error messages call the database."""

    def __init__(self, client: FalkorDB, name: str, *, embedded: bool = False) -> None:
        self._embedded = embedded
        self._client = client
        self._name = name

    def driver(self, group_id: str) -> GraphDriver:
        return TunedFalkorDriver(falkor_db=self._client, database=group_id)

    async def drop(self, group_id: str) -> None:
        await self._client.connection.delete(group_id)

    async def compact(self) -> None:
        """Rewrite the embedded server's append-only file, which holds deleted text until then.

        An external server's files are left to its operator.
        """
        if not self._embedded:
            return
        # A rewrite that is already running began before the deletion, so it does not count.
        before = await self._wait_for_rewrite()
        with suppress(exceptions.ResponseError):  # Another process has just started one, which is as good.
            await self._client.connection.bgrewriteaof()
        after = await self._wait_for_rewrite()
        if after["aof_rewrites"] <= before["aof_rewrites"] or after["aof_last_bgrewrite_status"] != "ok":
            raise Outage(f"{self._name} could not rewrite its log. Check the free space in WHILOM_DATA_DIR.")

    async def _wait_for_rewrite(self) -> dict[str, Any]:
        """Wait until no rewrite is running or scheduled, and return the server's persistence statistics."""
        while True:
            state: dict[str, Any] = await self._client.connection.info("persistence")
            if not (state["aof_rewrite_in_progress"] or state["aof_rewrite_scheduled"]):
                return state
            await asyncio.sleep(0.02)

    async def reset(self, group_id: str) -> None:
        await self.drop(group_id)
        driver = self.driver(group_id)
        for statement in _INDEXES:
            await driver.execute_query(statement)

    @contextmanager
    def translate_outages(self) -> Iterator[None]:
        try:
            yield
        except exceptions.RedisError as error:
            if isinstance(error, _OUTAGE_ERRORS) or re.match("MISCONF|Max pending queries", str(error)):
                raise Outage(f"{self._name} is unavailable ({type(error).__name__}).") from None
            if re.match("Query timed out|The query TIMEOUT|Query's mem consumption", str(error)):
                limits = "TIMEOUT_MAX or QUERY_MEM_CAPACITY"
                raise Outage(f"{self._name} stopped a query at one of its limits. Raise its {limits}.") from None
            raise


@asynccontextmanager
async def open_falkor_server(url: str) -> AsyncIterator[Falkor]:
    try:
        pool = BlockingConnectionPool.from_url(re.sub("^falkor", "redis", url), **_POOL, **_TIMEOUTS)
        client = await _connect(pool)
    except exceptions.AuthenticationError:
        raise SetupError("FalkorDB rejected the user or password in FALKORDB_URL. Correct them.") from None
    except exceptions.ResponseError:
        raise SetupError(
            "The server at FALKORDB_URL does not serve graphs to this user. Name a FalkorDB server."
        ) from None
    except (exceptions.RedisError, ValueError):
        raise SetupError("FalkorDB cannot be reached at FALKORDB_URL. Start the server, or correct the URL.") from None
    try:
        yield Falkor(client, "The graph server at FALKORDB_URL")
    finally:
        await pool.aclose()


@asynccontextmanager
async def open_embedded_falkor(server: EmbeddedServer) -> AsyncIterator[Falkor]:
    pool = BlockingConnectionPool(
        connection_class=UnixDomainSocketConnection,
        path=str(server.socket),
        **_POOL,
        **_TIMEOUTS,
    )
    supervisor = None
    try:
        client = await _connect_when_up(server, pool)
        supervisor = asyncio.create_task(server.supervise())
        yield Falkor(client, "The embedded graph database", embedded=True)
    finally:
        if supervisor:
            supervisor.cancel()
        await pool.aclose()
        await asyncio.to_thread(server.stop)


class TunedFalkorDriver(FalkorDriver):
    """Graphiti's driver, changed to send and fetch less data and to create no indexes by itself."""

    async def build_indices_and_constraints(self, delete_existing: bool = False) -> None:
        """Do nothing. The stock driver runs this on creation, whereas `Falkor.reset` builds the safe indexes once."""

    def clone(self, database: str) -> GraphDriver:
        return TunedFalkorDriver(falkor_db=self.client, database=database)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        """Send the bulk writes of the block together at its end. FalkorDB has no transactions."""
        batch = _Batch()
        yield batch
        for (statement, name), rows in batch.rows.items():
            await self.execute_query(statement, **{name: rows})

    async def execute_query(self, cypher_query_: str, **kwargs: Any) -> Any:
        return await super().execute_query(tune_query(cypher_query_), **_with_literals(kwargs))


class _Client(FalkorDB):  # type: ignore[misc]
    def select_graph(self, graph_id: str) -> AsyncGraph:
        return _Graph(self, graph_id)


class _Graph(AsyncGraph):  # type: ignore[misc]
    async def query(self, q: str, params: dict[str, object] | None = None) -> Any:
        """Retry a timed-out query with a longer timeout. FalkorDB's Docker image allows only a second by default."""
        try:
            return await super().query(q, params)
        except ResponseError as error:
            if "Query timed out" not in str(error):
                raise
        return await super().query(q, params, _RETRY_TIMEOUT_MILLISECONDS)


class _Batch(Transaction):
    """Collects the rows of equal statements. Graphiti saves each entity with a query of its own."""

    def __init__(self) -> None:
        self.rows: dict[tuple[str, str], list[Any]] = defaultdict(list)

    async def run(self, query: str, **kwargs: Any) -> None:
        [(name, rows)] = kwargs.items()
        self.rows[query, name] += rows


class _VectorLiteral:
    """A vector formatted as Cypher. The client would make three passes, and write twice the digits that are stored."""

    def __init__(self, vector: list[float]) -> None:
        self._text = "[" + ("%.7f," * len(vector) % tuple(vector))[:-1] + "]"

    def __str__(self) -> str:
        return self._text


async def _connect_when_up(server: EmbeddedServer, pool: BlockingConnectionPool) -> FalkorDB:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        server.require_alive()
        server.start_unless_running()
        with suppress(*_OUTAGE_ERRORS):
            return await _connect(pool)
        await asyncio.sleep(0.02)
    raise SetupError("The embedded graph database in WHILOM_DATA_DIR does not answer. Stop its redis-server process.")


async def _connect(pool: BlockingConnectionPool) -> FalkorDB:
    # The constructor makes a blocking request.
    client = await asyncio.to_thread(_Client, connection_pool=pool)
    await client.list_graphs()
    return client


def _with_literals(values: dict[str, Any]) -> dict[str, Any]:
    rows = {name: list(map(_with_literals, values[name])) for name in _ROWS_WITH_VECTORS if name in values}
    return values | rows | {name: _VectorLiteral(values[name]) for name in _VECTORS if values.get(name)}
