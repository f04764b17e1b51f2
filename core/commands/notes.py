"""`/remember` and `/recall`."""

from core.commands.request import Refusal, Request
from core.journal import exchanges
from core.memory.items import with_buttons
from core.results import Result

_MOST_SHOWN = 10


async def remember(request: Request, text: str) -> Result:
    if not text:
        raise Refusal("remember_usage")
    request.require_unpaused()
    note = (request.account_id, request.audience, request.conversation, text, request.time, request.zone)
    note_id = await request.journal.write(exchanges.add_note, *note, platform_id=request.id, link=request.link)
    return Result(f"remembered_{request.audience.kind}", notices=(Result("remembered_more", {"id": f"m{note_id}"}),))


async def recall(request: Request, words: str) -> Result:
    if not words:
        raise Refusal("recall_usage")
    found = (await request.recall.search(request.query(words)))[:_MOST_SHOWN]
    items = tuple(with_buttons(memory.as_item(request.time, request.zone)) for memory in found)
    return Result("recalled" if items else "recalled_nothing", items=items, private=True)
