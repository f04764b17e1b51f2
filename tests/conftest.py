import pytest

from core.graph import embedded
from tests.support import journals, neo4j, postgres
from tests.support.bot import Bot
from tests.support.model import ScriptedModel
from tests.support.process import Installation
from tests.support.servers import require


def pytest_addoption(parser):
    parser.addoption("--postgresql", action="store_true", help="keep each test's journal in a real PostgreSQL")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--postgresql"):
        items[:] = [item for item in items if not item.get_closest_marker("sqlite_only")]


@pytest.fixture(scope="session")
def postgres_server():
    require("PostgreSQL", postgres.missing())
    with postgres.postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def neo4j_server(tmp_path_factory):
    require("Neo4j", neo4j.missing())
    with neo4j.neo4j_server(tmp_path_factory.mktemp("neo4j")) as server:
        yield server


@pytest.fixture(autouse=True)
def _journal_database(request):
    with journals.on(request.getfixturevalue("postgres_server") if request.config.getoption("--postgresql") else None):
        yield


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def installation(tmp_path):
    """The real `whilom` command on an empty data folder, with no model until `model.env` is added."""
    with Installation(tmp_path / "whilom") as fresh:
        yield fresh


@pytest.fixture
async def bot(tmp_path, model):
    """The core with a model and no graph, for tests of the answer."""
    async with Bot(tmp_path, **model.env, WHILOM_EMBEDDED_GRAPH=False) as running:
        yield running


@pytest.fixture
def embedded_graph():
    require("The embedded FalkorDB", None if embedded.binaries() else "falkordblite is not installed")


@pytest.fixture
async def learning_bot(tmp_path, model, embedded_graph):
    """The core with a model and the embedded graph."""
    async with Bot(tmp_path, **model.env) as running:
        yield running


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("core.memory.learner.RETRY_SECONDS", (0, 0, 0))
