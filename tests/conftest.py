import pytest

from core.graph import embedded
from tests.support.bot import Bot
from tests.support.model import ScriptedModel
from tests.support.process import Installation
from tests.support.servers import require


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
