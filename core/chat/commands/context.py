"""What every chat command is given, and the parsing that several of them share."""

import re
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from core.chat.adapter import ChannelPlatform, Fetch, Readdress
from core.chat.attachments.reader import Transcribe
from core.chat.items import ItemFormatter
from core.chat.results import Result
from core.domain.accounts import Account
from core.domain.errors import InputError
from core.domain.jobs import ReplyPayload
from core.domain.memories import Memory, Scope, parse_ids
from core.memory.service import MemoryService

_YES_OR_NO = re.compile(
    r"(?:(yes|y|confirm|네|예|응)|no|n|cancel|아니요?|아뇨|취소)(?:\s+(\d{1,9}))?[.!]*", re.IGNORECASE
)


class CommandError(InputError):
    """The command cannot be run as it was typed. The person alone is shown the sentence with this catalogue key."""

    def __init__(self, key: str, **details: str) -> None:
        self.key = key
        self.details = details


@dataclass(frozen=True, kw_only=True)
class CommandContext:
    memory: MemoryService
    scope: Scope
    """Who typed the command and where. Pass it to every method of `memory`."""
    payload: ReplyPayload
    """What came with the command: files, forwards, or a quoted message."""
    fetch: Fetch | None
    platform: ChannelPlatform | None
    outlet: str
    commands: Mapping[str, str]
    """The operator's names for the slash commands."""
    room_name: str
    mentions: Sequence[Account]
    readdress: Readdress | None
    transcribe: Transcribe | None
    has_model: bool
    bot_name: str
    reset_conversation: Callable[[str], Awaitable[None]]
    search: Callable[[Scope, str, datetime | None], Awaitable[list[Memory]]]
    catch_up: Callable[[Scope, datetime], Awaitable[Result | None]]

    async def formatter(self, including: Collection[str] = ()) -> ItemFormatter:
        return ItemFormatter(await self.memory.list_memories(self.scope, including), self.scope.time, self.scope.zone)


def split_first_word(text: str) -> tuple[str, str]:
    first, *rest = text.split(maxsplit=1) or [""]
    return first, "".join(rest)


def parse_one_id(text: str, usage_key: str) -> str:
    """Read the id of one message or fact, or answer with the command's usage."""
    ids = parse_ids(text)
    if not ids or len(ids) > 1 or ids[0].startswith("i"):
        raise CommandError(usage_key)
    return ids[0]


def parse_yes_no(text: str) -> tuple[bool, int | None] | None:
    """Whether the person agrees, and the number of the question if a button gave one. None for any other text."""
    match = _YES_OR_NO.fullmatch(text)
    return match and (bool(match[1]), int(match[2]) if match[2] else None)
