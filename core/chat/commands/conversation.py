"""`/memory help` and `/memory new`."""

from core.chat.commands.context import CommandContext
from core.chat.results import Result


async def help_(request: CommandContext, rest: str) -> Result:
    return Result("help", private=True)


async def new_conversation(request: CommandContext, rest: str) -> Result:
    await request.agent.reset_conversation(request.conversation)
    return Result("fresh")
