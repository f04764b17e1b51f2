"""What embedding servers send and refuse."""

import pytest
from aiohttp import web

from core.domain.errors import Outage
from core.llm.embedding import ApiEmbedder
from tests.models.wire import status


def vectors(*rows):
    return web.json_response({"data": [{"index": at, "embedding": row} for at, row in rows]})


async def test_served_vectors_are_put_in_order_and_asked_for_once(wire):
    embedder = ApiEmbedder("e", wire.chat.endpoint)
    wire.responses.append(vectors((1, [0, 2]), (0, [3, 0])))

    assert (await embedder.embed(["tea", "", "tea"])).tolist() == [[1, 0], [0, 1], [1, 0]]
    assert (await embedder.embed(["tea"])).tolist() == [[1, 0]]
    assert [request["input"] for request in wire.requests] == [["tea", "."]]


async def test_a_text_that_is_too_long_for_the_embedding_model_is_cut_and_the_others_are_not(wire):
    def too_long():
        return status(400, "the input length exceeds the context length")

    wire.responses += [too_long(), vectors((0, [1, 0])), too_long(), vectors((0, [0, 1]))]

    assert (await ApiEmbedder("e", wire.chat.endpoint).embed(["tea", "차" * 800])).tolist() == [[1, 0], [0, 1]]
    assert [request["input"] for request in wire.requests[1:]] == [["tea"], ["차" * 800], ["차" * 400]]


@pytest.mark.parametrize("rows", [[], [(0, [1, 0])], [(0, []), (1, [])], [(0, [None, 1]), (1, [1, 0])]])
async def test_missing_or_broken_vectors_are_an_outage(wire, rows):
    wire.responses.append(vectors(*rows))

    with pytest.raises(Outage, match="WHILOM_EMBEDDING_MODEL"):
        await ApiEmbedder("e", wire.chat.endpoint).embed(["tea", "jazz"])
