"""The chat commands. Each is written once, needs no model, and returns a `Result` for any adapter to render."""

import re
from collections.abc import Awaitable, Callable

from core.chat.commands import (
    conversation,
    correcting,
    forgetting,
    linking,
    listing,
    notes,
    pausing,
    picturing,
    room_notes,
    sharing,
    transfer,
    why,
    zones,
)
from core.chat.commands.context import CommandContext, CommandError, parse_yes_no
from core.chat.results import Result
from core.domain.messages import MAX_MESSAGE_CHARS
from core.storage.journal.exchanges import TextClassification

type Command = Callable[[CommandContext, str], Awaitable[Result]]

_COMMAND = re.compile(r"/(remember|recall|memory|forget|help)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
COMMANDS: dict[str, Command] = {
    "remember": notes.remember,
    "recall": notes.recall,
    "forget": forgetting.forget,
    "help": conversation.help_,
    "memory": listing.overview,
    "memory list": listing.overview,
    "memory timeline": listing.timeline,
    "memory graph": picturing.show_graph,
    "memory topics": picturing.show_topics,
    "memory why": why.why,
    "memory correct": correcting.correct,
    "memory restore": correcting.restore,
    "memory pause": pausing.pause,
    "memory resume": pausing.resume,
    "memory share": sharing.share,
    "memory private": sharing.private,
    "memory note": room_notes.add_room_note,
    "memory notes": room_notes.list_room_notes,
    "memory timezone": zones.timezone,
    "memory export": transfer.export,
    "memory import": transfer.import_,
    "memory link": linking.link,
    "memory unlink": linking.unlink,
    "memory new": conversation.new_conversation,
    "memory help": conversation.help_,
}
_LOOKING = {"recall", "memory", *(f"memory {name}" for name in ("list", "timeline", "why", "notes", "topics", "help"))}
_PAUSES = {"memory pause": True, "memory resume": False}


def classify_text(text: str) -> TextClassification:
    """A command is answered by Whilom itself, and kept out of every conversation, index and episode."""
    name, _ = _parse(text)
    verdict = parse_yes_no(text)
    answer = "" if verdict is None or verdict[1] else "yes" if verdict[0] else "no"
    return TextClassification(not text or len(text) > MAX_MESSAGE_CHARS or bool(name), _PAUSES.get(name), answer)


def is_export_or_forget(text: str) -> bool:
    """Whether it is a command that nobody who is stored may be refused."""
    return _parse(text)[0] in ("forget", "memory export")


def extract_note_text(text: str) -> str | None:
    """The text that a command saves, for when the message that held it is edited."""
    name, rest = _parse(text)
    if name == "memory correct":
        return correcting.split_correction(rest)[1]
    return rest if name in ("remember", "memory note") else None


async def run(request: CommandContext, *, only_look: bool = False) -> Result:
    if len(request.text) > MAX_MESSAGE_CHARS:
        return Result("too_long", {"limit": f"{MAX_MESSAGE_CHARS:,}"})
    name, rest = _parse(request.text)
    if name not in COMMANDS or (only_look and name not in _LOOKING):
        return Result("unknown_command", private=True) if name else Result("empty")
    try:
        return await COMMANDS[name](request, rest)
    except CommandError as refusal:
        return refusal.result


def _parse(text: str) -> tuple[str, str]:
    match = _COMMAND.fullmatch(text) if len(text) <= MAX_MESSAGE_CHARS else None
    if match is None:
        return "", ""
    name, rest = match[1].lower(), match[2] or ""
    if name == "memory" and not re.fullmatch(r"(?:page\s*)?\d*", rest, re.IGNORECASE):
        subcommand, rest = [*rest.split(maxsplit=1), ""][:2]
        name = f"memory {subcommand.lower()}"
    return name, rest
