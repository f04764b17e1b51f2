"""`/memory help` and `/memory new`."""

from core.commands.request import Request
from core.results import Result


async def help_(request: Request, rest: str) -> Result:
    return Result("help", private=True)


async def new(request: Request, rest: str) -> Result:
    await request.agent.start_afresh(request.conversation)
    return Result("fresh")
