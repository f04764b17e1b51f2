"""Graphiti's FalkorDB driver, with less work for each query and more patience."""

from collections import defaultdict
from typing import Any

from falkordb.asyncio.graph import AsyncGraph
from graphiti_core.driver.driver import GraphDriver, GraphDriverSession
from graphiti_core.driver.falkordb_driver import FalkorDriver, FalkorDriverSession
from redis import ResponseError

# Graphiti fetches each result's vector with its other properties, and throws it away.
_WITHOUT_VECTORS = {
    "properties(e) AS attributes": "e {.*, fact_embedding: null} AS attributes",
    "properties(n) AS attributes": "n {.*, name_embedding: null} AS attributes",
}
_VECTORS = ("fact_embedding", "name_embedding", "search_vector")
_PATIENT_MILLISECONDS = 100_000


class Driver(FalkorDriver):
    async def build_indices_and_constraints(self, delete_existing: bool = False) -> None:
        """The stock driver runs this whenever one is made. `Falkor.reset` builds the safe indexes, once."""

    def clone(self, database: str) -> GraphDriver:
        return Driver(falkor_db=self.client, database=database)

    def session(self, database: str | None = None) -> GraphDriverSession:
        return _Session(self._get_graph(database))

    def _get_graph(self, graph_name: str | None) -> AsyncGraph:
        return _Graph(self.client, graph_name or self._database)

    async def execute_query(self, cypher_query_: str, **kwargs: Any) -> Any:
        for stock, lean in _WITHOUT_VECTORS.items():
            cypher_query_ = cypher_query_.replace(stock, lean)
        return await super().execute_query(cypher_query_, **_with_literals(kwargs))


class _Graph(AsyncGraph):  # type: ignore[misc]
    async def query(self, q: str, params: dict[str, object] | None = None) -> Any:
        """FalkorDB's Docker image ends a query after a second, unless the query asks for longer."""
        try:
            return await super().query(q, params)
        except ResponseError as error:
            if "Query timed out" not in str(error):
                raise
        return await super().query(q, params, _PATIENT_MILLISECONDS)


class _Session(FalkorDriverSession):
    async def run(self, query: str | list[Any], **kwargs: Any) -> None:
        """A bulk write, which Graphiti sends even if it has no rows, and for entities as one query a row."""
        batches: dict[tuple[str, str], list[Any]] = defaultdict(list)
        for statement, parameters in query if isinstance(query, list) else [(query, kwargs)]:
            [(name, rows)] = parameters.items()
            batches[statement, name] += map(_with_literals, rows)
        await super().run([(statement, {name: rows}) for (statement, name), rows in batches.items() if rows])


class _Literal:
    """A vector as Cypher. The client would walk its numbers three times, and write twice the digits that are kept."""

    def __init__(self, vector: list[float]) -> None:
        self._text = "[" + ("%.7f," * len(vector) % tuple(vector))[:-1] + "]"

    def __str__(self) -> str:
        return self._text


def _with_literals(values: dict[str, Any]) -> dict[str, Any]:
    return values | {name: _Literal(values[name]) for name in _VECTORS if values.get(name)}
