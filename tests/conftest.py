import gc
import signal
import socket
import sys
from functools import cache
from pathlib import Path

import pytest
from hypothesis.internal.conjecture import providers

from core.llm.embedding import LocalEmbedder
from core.storage.graph import embedded
from tests.support import forked, journals, neo4j, postgres, scheduling, warm_start  # noqa: F401
from tests.support.bot import Bot
from tests.support.model import ScriptedModel
from tests.support.process import Installation
from tests.support.servers import require


def pytest_addoption(parser):
    parser.addoption("--postgresql", action="store_true", help="keep each test's journal in a real PostgreSQL")
    parser.addoption("--both-journals", action="append", default=[], metavar="PATH", help="run these on both databases")


def pytest_configure():
    # A shell starts a background job deaf to Ctrl-C, which the commands under test would inherit.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if sys.platform == "linux":
        forked.enable()
    # Hypothesis draws on the constants of the modules imported so far, so a seed's examples would depend on which
    # tests had run before in the same process.
    assert providers._get_local_constants
    providers._get_local_constants = providers.Constants


def pytest_generate_tests(metafunc):
    paths = (metafunc.config.rootpath / path for path in metafunc.config.getoption("--both-journals"))
    # A test without a temporary folder has no journal.
    if "tmp_path_factory" in metafunc.fixturenames and any(map(metafunc.definition.path.is_relative_to, paths)):
        metafunc.parametrize("_journal_database", ["sqlite", "postgresql"], indirect=True)


def _is_on_postgresql(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return item.config.getoption("--postgresql") or parameters.get("_journal_database") == "postgresql"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(scheduling.group_of(item)))
    items[:] = scheduling.longest_first(items)
    items[:] = [item for item in items if not (_is_on_postgresql(item) and item.get_closest_marker("sqlite_only"))]


def pytest_collection_finish():
    # As in warm_start, for the libraries that the test modules have imported since.
    gc.freeze()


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


@pytest.fixture(scope="session", autouse=True)
def _each_model_loaded_once():
    load = LocalEmbedder._load
    loaded = cache(lambda name, folder: load(LocalEmbedder(name), folder))

    def load_once(embedder, folder):
        embedder._folder = Path(folder)  # Its dictionary is read from there.
        return loaded(embedder.name, folder)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LocalEmbedder, "_load", load_once)
        yield


@pytest.fixture(autouse=True)
def _edits_wait_for_their_erasure(monkeypatch):
    """Else they wait a second at most, which a busy machine can outlast."""
    monkeypatch.setattr("core.memory.inbox._ERASURE_WAIT_SECONDS", 60)


@pytest.fixture(autouse=True)
def _recall_waits_for_the_graph(monkeypatch):
    """Else its ranking would depend on how busy the machine is."""
    monkeypatch.setattr("core.memory.recall.graph_search.GraphCandidates.deadline_seconds", 10)


@pytest.fixture(autouse=True)
def _journal_database(request):
    with journals.on(request.getfixturevalue("postgres_server") if _is_on_postgresql(request.node) else None):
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
    require("The embedded FalkorDB", None if embedded.find_embedded_binaries() else "falkordblite is not installed")


@pytest.fixture
async def learning_bot(tmp_path, model, embedded_graph):
    """The core with a model and the embedded graph."""
    async with Bot(tmp_path, **model.env) as running:
        yield running


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("core.memory.learning.learner.RETRY_SECONDS", (0, 0, 0))


@pytest.fixture
def closed_port():
    """A loopback port that is ours while the test runs, with nothing listening on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
