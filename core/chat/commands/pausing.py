"""`/memory pause` and `/memory resume`. The journal has switched already, when the command arrived."""

from core.chat.commands.context import CommandContext
from core.chat.results import Result


async def pause(request: CommandContext, rest: str) -> Result:
    return Result("paused", private=True)


async def resume(request: CommandContext, rest: str) -> Result:
    await request.eraser.erase_paused_messages()
    return Result("resumed" if request.paused else "not_paused", private=True)
