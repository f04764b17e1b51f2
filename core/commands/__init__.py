"""The chat commands. Each is written once, needs no model, and returns a `Result` for any adapter to render."""

import re
from collections.abc import Awaitable, Callable

from core.commands import conversation, notes
from core.commands.request import Request
from core.messages import MAX_MESSAGE_CHARS
from core.results import Result

type Command = Callable[[Request, str], Awaitable[Result]]

_COMMAND = re.compile(r"/(remember|recall|memory|forget|help)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
_COMMANDS: dict[str, Command] = {
    "remember": notes.remember,
    "recall": notes.recall,
    "help": conversation.help_,
}
_SUBCOMMANDS: dict[str, Command] = {
    "": conversation.help_,
    "help": conversation.help_,
    "new": conversation.new,
}


def is_command(text: str) -> bool:
    """Whether Whilom answers this itself, and keeps it out of every conversation, index and episode."""
    return not text or len(text) > MAX_MESSAGE_CHARS or bool(_COMMAND.fullmatch(text))


async def run(request: Request) -> Result:
    if len(request.text) > MAX_MESSAGE_CHARS:
        return Result("too_long", {"limit": f"{MAX_MESSAGE_CHARS:,}"})
    match = _COMMAND.fullmatch(request.text)
    if match is None:
        return Result("empty")
    name, rest = match[1].lower(), match[2] or ""
    command = _COMMANDS.get(name)
    if name == "memory":
        name, rest = [*rest.split(maxsplit=1), "", ""][:2]
        command = _SUBCOMMANDS.get(name.lower())
    return await command(request, rest) if command else Result("unknown_command", private=True)
