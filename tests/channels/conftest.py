import pytest

from tests.support.team import TeamBot


@pytest.fixture
async def team(tmp_path, model):
    async with TeamBot(tmp_path, **model.env, WHILOM_EMBEDDED_GRAPH=False) as running:
        yield running
