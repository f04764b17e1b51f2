import pytest
from graphiti_core.driver.falkordb_driver import FalkorDriver

from core.storage.graph.clients import TrigramEmbedder
from core.storage.graph.store import open_database
from tests.support.bot import Bot
from tests.support.stock import GROUP, stock_graphiti, until_indexed


@pytest.fixture
async def stock(falkor_server, model):
    """Stock Graphiti, with the stock driver and indexes, on a server of its own."""
    driver = FalkorDriver(**falkor_server.address, database=GROUP)
    await driver._init_task
    await until_indexed(driver)
    async with stock_graphiti(driver, model, TrigramEmbedder()) as graphiti:
        yield graphiti
    await driver.close()


@pytest.fixture
async def whilom(tmp_path, embedded_graph):
    """Whilom's driver, on its embedded server."""
    bot = Bot(tmp_path)
    bot.data.mkdir()
    async with open_database(bot.settings) as database:
        await database.reset(GROUP)
        await until_indexed(database.driver(GROUP))
        yield database.driver(GROUP)
