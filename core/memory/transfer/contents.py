"""The types that parsers share: their options, the rows that they read and the entries that they return."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from core.domain.export import Export
from core.domain.records import MessageKind
from core.domain.secrets import mask_secrets
from core.domain.text import make_storable


def ignore_progress(done: int, total: int) -> None:
    pass


class ImportFormat(StrEnum):
    TRANSCRIPT = "transcript"
    CHATGPT = "chatgpt"
    TEXT = "text"
    RECORDS = "records"
    EXPORT = "export"


@dataclass(frozen=True)
class ParseOptions:
    """Settings that cannot be read from the file itself, as the user typed them."""

    speaker: str | None = None
    own_names: Sequence[str] = ()
    """The person's names. Without `speaker`, a speaker who has one of these names is taken to be the person."""
    date_order: str | None = None
    encoding: str | None = None
    format: ImportFormat | None = None
    max_unpacked_bytes: int | None = None
    """Replaces `limits.MAX_UNPACKED_BYTES`."""
    bot_name: str = ""
    """A speaker of this name is taken to be the bot, as "Whilom" and "assistant" are."""


@dataclass(frozen=True, slots=True)
class Row:
    """A JSON value, or a table's row by column name."""

    line: int
    value: Any
    item: int = 0
    """The position in a JSON list, whose items may share a line."""
    chars: int = 0
    """The length of a JSON value in the file."""

    @property
    def place(self) -> str:
        """The row's location, for an error message."""
        if self.line and self.item > 1:
            return f"Line {self.line} (item {self.item})"
        return f"Line {self.line}" if self.line else f"Item {self.item}"


@dataclass(frozen=True, slots=True)
class Entry:
    """A message, passage or record from a file."""

    kind: MessageKind
    text: str
    time: datetime | None = None
    """Naive if the file gave no zone, and None if it gave no time."""
    speaker: str = ""
    conversation: str = ""
    source_id: str | None = None
    place: str = field(default="", compare=False)
    """The location in the file, for an error message."""


@dataclass(frozen=True)
class ParsedFile:
    """The contents of a file, whatever its format."""

    format: ImportFormat
    entries: list[Entry]
    person: str | None = None
    """The speaker who was taken for the person."""
    without_text: int = 0
    """How many messages were skipped because they have no text."""
    unread: Sequence[str] = ()
    """The fields or columns of a transcript that were ignored."""
    export: Export | None = None
    """Set for Whilom's own export, which has no entries."""
    masked: bool = False
    """Whether a secret was masked."""

    @property
    def has_third_parties(self) -> bool:
        return any(entry.kind is MessageKind.HEARD for entry in self.entries)


def sanitize_imported_text(text: str) -> str:
    """Make imported text storable and mask its secrets.

    A long text is sanitized twice: whole, so that no secret is cut in two, and again after it is split.
    """
    return mask_secrets(unicodedata.normalize("NFC", make_storable(text)))
