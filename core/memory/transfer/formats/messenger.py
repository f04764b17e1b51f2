"""Read Meta's exports of Messenger and Instagram chats, and Messenger's download of end-to-end encrypted ones."""

import re
from collections.abc import Sequence
from contextlib import suppress

from core.memory.transfer.contents import ImportFormat, ParseOptions, Row, Skip
from core.memory.transfer.formats.base import Fields, Reader, Turn, Turns
from core.memory.transfer.formats.json_items import json_items
from core.memory.transfer.sources import Source

_NOTICE_TYPES = ("call", "subscribe", "unsubscribe", "placeholder")
_NOTICE = re.compile(
    r"Liked a message|Reacted \S{1,12} to your message|You are now connected on Messenger\.?"
    r"|(?:Audio call|Video chat) (?:started|ended)|The (?:video )?(?:call|chat) ended\."
    r"|You can now message and call each other .*|This poll is no longer available\."
    r"|.{1,60}(?:'s poll has multiple updates| wasn't notified about this message because they're in quiet mode)\."
    r"|(?:You|(?P<name>.{1,60}?)) (?:sent an attachment|reacted \S{1,12} to your message|liked a message"
    r"|unsent a message|left the group|changed the group photo|named the group .*|added .{1,100} to the group"
    r"|removed .{1,100} from the group|shared a (?:story|post|reel)|pinned a message|created a poll: .*"
    r"|sent a (?:(?:live )?location|link|photo|GIF|sticker|voice message)|called you"
    r"|voted for .{1,200} (?:in|on) the poll(?:: .*)?|set the (?:quick reaction|emoji) to .{1,12}"
    r"|(?:started|joined|missed) (?:an?|the|your) (?:audio |video )?(?:call|video chat)(?: from .{1,60})?"
    r"|changed the (?:chat )?theme(?: to .*)?|set (?:the|your|\w+ own) nickname .*)\.?"
)
"""Newer exports do not mark notices, and write them in the account's language. Only English ones are known here."""


def _matches(row: Row) -> bool:
    message, chat = Fields(row.value), Fields(row.parent)
    return (
        message.has("sendername", "timestampms")
        or (chat.has("participants") and message.has("sendername", "timestamp"))
        or (chat.has("participants") and not message and bool(chat.get("threadpath", "threadname")))
    )


def _read(files: Sequence[Source], options: ParseOptions) -> Turns:
    for file in files:
        # A long chat is a folder of numbered files.
        conversation = str(file.path.parent) if file.path.stem.startswith("message_") else file.name
        with file.named_in_errors():
            for row in json_items(file):
                yield _turn(row, conversation if file.is_member else "")


def _turn(row: Row, conversation: str) -> Turn | Skip:
    message = Fields(row.value)
    if not message:
        return Skip.EMPTY_CONVERSATION
    speaker, text = _repair(message.get("sendername")) or "Unknown", _repair(message.get("content", "text"))
    if _is_notice(message, speaker, text):
        return Skip.NOTICE
    return Turn(row.place, message.text("timestampms", "timestamp"), speaker, text, conversation)


def _is_notice(message: Fields, speaker: str, text: str) -> bool:
    if message.keyword("type") in _NOTICE_TYPES or message.has("callduration") or message.get("isunsent", "users"):
        return True
    # "Ann sent an attachment." is in the account's language, and on Instagram it may have a username instead.
    if message.has("share") and (text.startswith(f"{speaker.split()[0]} ") or text.endswith(" sent an attachment.")):
        return True
    notice = _NOTICE.fullmatch(text.replace("’", "'"))
    return bool(notice and speaker.startswith(notice["name"] or ""))


def _repair(text: object) -> str:
    """Meta writes each byte of UTF-8 as a character of its own."""
    if not isinstance(text, str):
        return ""
    with suppress(UnicodeError):
        text = text.encode("latin-1").decode()
    return text.strip()


READER = Reader(ImportFormat.MESSENGER, _read, _matches)
