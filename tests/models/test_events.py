import httpx2
import pytest

from core.llm.events import EventReader

STREAM = ': keep-alive\n\nevent: chunk\ndata: {"text":\ndata: "서울"}\n\n'
STREAM += 'data:{"text": "\u2028"}\n\ndata: [DONE]\n\ndata: x\n\n'


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("block_size", [1, 2, 7, 1000])
async def test_the_events_are_the_same_wherever_the_network_splits_the_stream(newline, block_size):
    sent = STREAM.replace("\n", newline).encode()

    async def blocks():
        for start in range(0, len(sent), block_size):
            yield sent[start : start + block_size]

    reader = EventReader(httpx2.Response(200, content=blocks()))

    assert [event async for batch in reader.batches() for event in batch] == [{"text": "서울"}, {"text": "\u2028"}]
    assert reader.received_done
