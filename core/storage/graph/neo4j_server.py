"""The Neo4j backend. All groups share one database, so every query must name its group."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from graphiti_core.driver.driver import GraphDriver
from graphiti_core.driver.neo4j_driver import Neo4jDriver
from neo4j import AsyncGraphDatabase, exceptions

from core.config.settings import Settings
from core.domain.errors import Outage, SetupError
from core.storage.graph.api import tune_query

_MIN_VERSION = (5, 26)
_DELETE_BATCH_SIZE = 1000
_OUTAGE_ERRORS = (exceptions.DriverError, exceptions.TransientError, exceptions.AuthError, OSError)
_OUTAGE_CODES = r"Neo\.\w+\.(Database|Routing|Security|Transaction)\."


class _Driver(Neo4jDriver):
    async def build_indices_and_constraints(self, delete_existing: bool = False) -> None:
        """Do nothing. The stock driver starts this on creation, unawaited, before the server is known to be up."""

    async def execute_query(self, cypher_query_: str, **kwargs: Any) -> Any:
        return await super().execute_query(tune_query(cypher_query_), **kwargs)


class Neo4j:
    """The `GraphBackend` for Neo4j."""

    def __init__(self, driver: GraphDriver) -> None:
        self._driver = driver

    def driver(self, group_id: str) -> GraphDriver:
        return self._driver

    async def reset(self, group_id: str) -> None:
        await self.drop(group_id)

    async def compact(self) -> None:
        """Do nothing, since the server's files are left to its operator."""

    async def drop(self, group_id: str) -> None:
        for label in ("Whilom", "Episodic", "Entity"):
            delete = f"MATCH (n:{label} {{group_id: $group_id}}) WITH n LIMIT $limit DETACH DELETE n RETURN 1"
            while (await self._driver.execute_query(delete, group_id=group_id, limit=_DELETE_BATCH_SIZE))[0]:
                pass

    @contextmanager
    def translate_outages(self) -> Iterator[None]:
        try:
            yield
        except _OUTAGE_ERRORS as error:
            raise Outage(f"The graph server at NEO4J_URI is unavailable ({type(error).__name__}).") from None
        except exceptions.Neo4jError as error:
            if not re.match(_OUTAGE_CODES, str(error.code)):
                raise
            raise Outage(f"The graph server at NEO4J_URI cannot run queries ({error.code}). See its log.") from None


@asynccontextmanager
async def open_neo4j_server(uri: str, settings: Settings, *, with_indexes: bool = True) -> AsyncIterator[Neo4j]:
    password = settings.neo4j_password.get_secret_value() if settings.neo4j_password else ""
    try:
        driver = _Driver(uri, settings.neo4j_username, password, settings.neo4j_database)
    except (exceptions.ConfigurationError, ValueError):
        raise SetupError(
            "NEO4J_URI is not valid. Write only its scheme, host and port, as in neo4j://host:7687."
        ) from None
    await driver.client.close()
    driver.client = AsyncGraphDatabase.driver(
        uri,
        auth=(settings.neo4j_username, password),
        connection_timeout=5,
        max_transaction_retry_time=3,
        # A hosted server's load balancer drops idle connections.
        liveness_check_timeout=30,
        notifications_min_severity="OFF",
        telemetry_disabled=True,
    )
    try:
        await _prepare(driver, settings, with_indexes)
        yield Neo4j(driver)
    finally:
        await driver.close()


async def _prepare(driver: Neo4jDriver, settings: Settings, with_indexes: bool) -> None:
    """Check the connection and the server's version, and create the indexes if asked to."""
    try:
        async with asyncio.timeout(15):
            await driver.client.verify_connectivity()
        records, _, _ = await driver.execute_query("CALL dbms.components() YIELD versions RETURN versions[0] AS v")
        if tuple(int(part) for part in records[0]["v"].replace("-", ".").split(".")[:2]) < _MIN_VERSION:
            raise SetupError("The server at NEO4J_URI is too old. Upgrade it to Neo4j 5.26 or later.")
        if not with_indexes:
            return
        await Neo4jDriver.build_indices_and_constraints(driver)
        await driver.execute_query("CREATE INDEX whilom_group_id IF NOT EXISTS FOR (n:Whilom) ON (n.group_id)")
        await driver.execute_query("CALL db.awaitIndexes()")
    except exceptions.AuthError:
        raise SetupError("Neo4j rejected NEO4J_USERNAME or NEO4J_PASSWORD. Correct them.") from None
    except exceptions.Neo4jError as error:
        if "DatabaseNotFound" in str(error.code):
            raise SetupError(f"Neo4j has no database {settings.neo4j_database}. Correct NEO4J_DATABASE.") from None
        raise SetupError(
            f"Neo4j refused to build its indexes ({error.code}). Check the rights of NEO4J_USERNAME."
        ) from None
    except (*_OUTAGE_ERRORS, exceptions.GqlError, ValueError):
        raise SetupError("Neo4j cannot be reached at NEO4J_URI. Start the server, or correct the URI.") from None
