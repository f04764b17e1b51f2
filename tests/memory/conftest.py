import pytest

from tests.support.bot import Bot


@pytest.fixture
async def modelless_bot(tmp_path):
    async with Bot(tmp_path, WHILOM_EMBEDDED_GRAPH=False) as running:
        yield running
