"""`/remember` and `/recall`."""

from core.commands.request import Request
from core.journal import exchanges
from core.memory.recall import Query
from core.results import Result

_MOST_SHOWN = 10


async def remember(request: Request, text: str) -> Result:
    if not text:
        return Result("remember_usage", private=True)
    note = (request.account_id, request.audience, request.conversation, text, request.time, request.zone)
    await request.journal.write(exchanges.add_note, *note, platform_id=request.id, link=request.link)
    return Result(f"remembered_{request.audience.kind}")


async def recall(request: Request, words: str) -> Result:
    if not words:
        return Result("recall_usage", private=True)
    query = Query(
        account_id=request.account_id,
        here=request.readers,
        text=words,
        now=request.time,
        zone=request.zone,
        budget=request.agent.services.recall_chars,
        matches_only=True,
    )
    found = (await request.recall.search(query))[:_MOST_SHOWN]
    items = tuple(memory.as_item(request.time, request.zone) for memory in found)
    return Result("recalled" if items else "recalled_nothing", items=items, private=True)
