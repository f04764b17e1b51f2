import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Loopback

from core.config.settings import Settings
from core.llm import endpoint
from core.llm.chat import ChatModel
from core.llm.endpoint import Endpoint
from tests.models.wire import Wire
from tests.support.model import extract


@pytest.fixture
async def wire():
    wire, app = Wire(), web.Application()
    app.router.add_post("/v1/{path:.*}", wire.respond)
    async with Loopback(app) as served:
        wire.endpoint = Endpoint(str(served.make_url("/v1")), "key", "m", 4000, 60)
        wire.chat = ChatModel(wire.endpoint, concurrency=1, retries=1)
        yield wire
        await wire.chat.close()


@pytest.fixture
async def connect(model):
    opened = []
    model.extraction = lambda call: extract(call) if call.shape == "Proposal" else '{"town": "Busan"}'

    def connect(job=endpoint.for_replies, **settings):
        opened.append(ChatModel(job(Settings(openai_base_url=model.url, **settings)), concurrency=8, retries=0))
        return opened[-1]

    yield connect
    for chat in opened:
        await chat.close()
