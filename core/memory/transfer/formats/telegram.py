"""Read Telegram Desktop's `result.json`, which holds one chat or all of them."""

from collections.abc import Sequence
from typing import Any

from core.domain.messages import Forwarded
from core.memory.transfer.contents import Author, ImportFormat, ParseOptions, Row, Skip
from core.memory.transfer.formats.base import Fields, Reader, Turn, Turns
from core.memory.transfer.formats.json_items import items_of
from core.memory.transfer.sources import Source

_CHAT_TYPES = ("_chat", "group", "_channel", "saved_messages")


def _matches(row: Row) -> bool:
    message, chat = Fields(row.value), Fields(row.parent)
    if chat.has("id") and chat.keyword("type").endswith(_CHAT_TYPES) and (not message or message.has("date")):
        return True
    has_own_fields = any(map(message.has, ("dateunixtime", "fromid", "actorid", "textentities")))
    return message.keyword("type") in ("message", "service") and (has_own_fields or message.has("id", "date", "from"))


def _read(files: Sequence[Source], options: ParseOptions) -> Turns:
    for row in items_of(files):
        message, chat = Fields(row.value), Fields(row.parent)
        if message.keyword("type") != "message":
            yield Skip.NOTICE if message else Skip.EMPTY_CONVERSATION
            continue
        author_id = message.text("fromid").removeprefix("user")
        if chat.keyword("type") == "bot_chat" and author_id == chat.text("id"):
            yield Skip.APP
            continue
        is_person = author_id == chat.child("personalinformation").text("userid")
        text, forwarded = _text(message.get("text")), []
        if text and (message.has("forwardedfrom") or message.has("viabot")):  # An inline bot writes the text itself.
            text, forwarded = "", [Forwarded(message.text("forwardedfrom", "viabot"), text)]
        yield Turn(
            row.place,
            message.text("dateunixtime", "date"),
            message.text("from") or "Deleted Account",
            text,
            chat.text("id", "name"),
            message.text("id"),
            Author(author_id, (message.text("fromid"),), is_person) if author_id else None,
            forwarded=forwarded,
        )


def _text(value: Any) -> str:
    """A text with formatting is a list of strings and objects."""
    pieces = []
    for part in value if isinstance(value, list) else [value]:
        entity = Fields(part)
        text = part if isinstance(part, str) else entity.get("text")
        if isinstance(text, str):
            pieces.append(f"{text} ({entity.text('href')})" if entity.text("href") else text)
    return "".join(pieces).strip()


READER = Reader(ImportFormat.TELEGRAM, _read, _matches)
