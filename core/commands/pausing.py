"""`/memory pause` and `/memory resume`. The journal has switched already, when the command arrived."""

from core.commands.request import Request
from core.results import Result


async def pause(request: Request, rest: str) -> Result:
    return Result("paused", private=True)


async def resume(request: Request, rest: str) -> Result:
    await request.eraser.end_pauses()
    return Result("resumed" if request.paused else "not_paused", private=True)
