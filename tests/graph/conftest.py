import pytest

from tests.support import falkor, neo4j
from tests.support.servers import require


@pytest.fixture(scope="package")
def neo4j_server(tmp_path_factory):
    require("Neo4j", neo4j.missing())
    with neo4j.neo4j_server(tmp_path_factory.mktemp("neo4j")) as server:
        yield server


@pytest.fixture
def falkor_server(tmp_path, embedded_graph):
    with falkor.falkor_server(tmp_path / "falkor") as server:
        yield server
