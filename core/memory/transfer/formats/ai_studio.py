"""Read the chats that Google AI Studio saves in Drive, one in each file."""

import hashlib
from collections.abc import Sequence

from core.memory.transfer.contents import ImportFormat, ParseOptions, Row, Skip
from core.memory.transfer.formats.base import ASSISTANT, USER, Fields, Reader, Turn, Turns
from core.memory.transfer.formats.json_items import items_of
from core.memory.transfer.sources import Source

_SPEAKERS = {"user": USER, "model": ASSISTANT}


def _read(files: Sequence[Source], options: ParseOptions) -> Turns:
    for row in items_of(files):
        chat = Fields(row.value)
        chunks = [chunk for chunk in chat.child("chunkedprompt").children("chunks") if not chunk.get("isthought")]
        if not chunks:
            yield Skip.EMPTY_CONVERSATION
        # Most files have no id and can be renamed, so a chat is known by its first words.
        opening = next(filter(None, map(_text, chunks)), "")
        key = chat.text("id") or hashlib.sha256(opening.encode(errors="replace")).hexdigest()
        time = chat.get("createtime") or next(filter(None, (chunk.get("createtime") for chunk in chunks)), None)
        for chunk in chunks:
            time = chunk.get("createtime") or time
            speaker = _SPEAKERS.get(chunk.keyword("role"))
            yield Turn(row.place, time, speaker, _text(chunk), key) if speaker else Skip.NOTICE


def _text(chunk: Fields) -> str:
    pieces = (part.get("text") for part in chunk.children("parts") if not part.get("thought"))
    return chunk.text("text") or "".join(piece for piece in pieces if isinstance(piece, str)).strip()


def _matches(row: Row) -> bool:
    return Fields(row.value).has("chunkedprompt")


READER = Reader(ImportFormat.AI_STUDIO, _read, _matches)
