import pytest

from tests.support.bot import Bot

PLAIN = {"WHILOM_EMBEDDED_GRAPH": False, "WHILOM_EMBEDDING_MODEL": "none"}


@pytest.fixture
async def home(tmp_path, model, embedded_graph):
    """Where the memory is made."""
    async with Bot(tmp_path, **model.env, WHILOM_EMBEDDING_MODEL="none") as running:
        yield running


@pytest.fixture
async def away(tmp_path):
    """An empty installation with no model."""
    async with Bot(tmp_path / "away", **PLAIN) as running:
        yield running
