import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Loopback

from core.llm.chat import ChatModel
from core.llm.endpoint import Endpoint
from tests.models.wire import Wire


@pytest.fixture
async def wire():
    wire, app = Wire(), web.Application()
    app.router.add_post("/v1/{path:.*}", wire.respond)
    async with Loopback(app) as served:
        wire.endpoint = Endpoint(str(served.make_url("/v1")), "key", "m", 4000, 60)
        wire.chat = ChatModel(wire.endpoint, concurrency=1, retries=1)
        yield wire
        await wire.chat.close()
