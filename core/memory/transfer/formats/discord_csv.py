"""Read DiscordChatExporter's CSV. Unlike its JSON, it names no channel and marks neither bots nor notices."""

import re
from collections.abc import Sequence

from core.domain.errors import InputError
from core.memory.transfer.contents import Author, ImportFormat, ParseOptions, Skip
from core.memory.transfer.formats.base import Fields, Reader, Turn, Turns
from core.memory.transfer.formats.field_names import normalize_key
from core.memory.transfer.formats.tables import Header, csv_rows, find_header
from core.memory.transfer.sources import Source

_COLUMNS = {"author", "date", "content", "attachments"}
_NOTICE = re.compile(
    r"(?:Joined the server|Pinned a message|Started a (?:thread|call(?: that lasted .* minutes)?)|Left the group"
    r"|(?:Added|Removed) (?:a recipient|.{1,40} (?:to|from) the group)|Changed the channel (?:icon|name))\."
    r"|Changed the channel name: .*"
)
"""The exporter writes these itself, always in English."""


def _header(text: str) -> Header | None:
    return find_header(text, _has_columns)


def _has_columns(names: list[str]) -> bool:
    """The oldest versions have no AuthorID, and then any further column shows another program's table."""
    keys = set(map(normalize_key, names)) - {"reactions"}
    return keys == _COLUMNS or keys >= {"authorid", *_COLUMNS}


def _read(files: Sequence[Source], options: ParseOptions) -> Turns:
    for file in files:
        with file.named_in_errors():
            if (header := _header(text := file.text())) is None:
                raise InputError("The file does not have the columns of DiscordChatExporter's CSV. Leave out --format.")
            for row in csv_rows(text, header):
                message = Fields(row.value)
                name, said = message.text("author") or "Unknown", message.text("content")
                author = Author(message.text("authorid") or name, (name.partition("#")[0],))
                turn = Turn(row.place, message.text("date"), name, said, file.label, author=author)
                yield Skip.NOTICE if _NOTICE.fullmatch(said) else turn


READER = Reader(ImportFormat.DISCORD_CSV, _read, matches_text=lambda file, head: _header(head) is not None)
