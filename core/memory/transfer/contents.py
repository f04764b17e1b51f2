"""What a file holds, whatever its format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from core.domain.records import MessageKind
from core.storage.journal.exports.lines import Export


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
    """What the file cannot say for itself, as it was typed."""

    speaker: str | None = None
    own_names: Sequence[str] = ()
    """What the person is known as. Without `speaker`, a speaker of such a name is the person."""
    date_order: str | None = None
    encoding: str | None = None
    format: ImportFormat | None = None
    max_unpacked_bytes: int | None = None
    """A limit in bytes, in place of the usual one."""


@dataclass(frozen=True, slots=True)
class Row:
    """A JSON value, or a table's row by column name."""

    line: int
    value: Any
    item: int = 0
    """Its number in a JSON list, whose items may share a line."""
    chars: int = 0
    """How much of the file a JSON value takes."""

    @property
    def place(self) -> str:
        if self.line and self.item > 1:
            return f"Line {self.line} (item {self.item})"
        return f"Line {self.line}" if self.line else f"Item {self.item}"


@dataclass(frozen=True, slots=True)
class Entry:
    kind: MessageKind
    text: str
    time: datetime | None = None
    """Naive if the file gave no zone, and None if it gave no time."""
    speaker: str = ""
    conversation: str = ""
    source_id: str | None = None
    place: str = field(default="", compare=False)
    """Where a message stands in the file."""


@dataclass(frozen=True)
class ParsedFile:
    format: ImportFormat
    entries: list[Entry]
    person: str | None = None
    """The speaker who was taken for the person."""
    without_text: int = 0
    """How many messages were left out because they have no words."""
    unread: Sequence[str] = ()
    """The fields or columns of a transcript that were passed over."""
    export: Export | None = None
    """In place of entries."""
    masked: bool = False
    """Whether a secret was masked."""

    @property
    def has_third_parties(self) -> bool:
        return any(entry.kind is MessageKind.HEARD for entry in self.entries)
