"""What a file holds, whatever its format."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from core.journal.records import Kind


class Format(StrEnum):
    TRANSCRIPT = "transcript"
    CHATGPT = "chatgpt"
    TEXT = "text"
    RECORDS = "records"


@dataclass(frozen=True)
class Choices:
    """What the file cannot say for itself, as it was typed."""

    speaker: str | None = None
    own_names: Sequence[str] = ()
    """What the person is known as. Without `speaker`, a speaker of such a name is the person."""
    date_order: str | None = None
    encoding: str | None = None
    format: Format | None = None


@dataclass(frozen=True, slots=True)
class Entry:
    kind: Kind
    text: str
    time: datetime | None = None
    """Naive if the file gave no zone, and None if it gave no time."""
    speaker: str = ""
    conversation: str = ""
    source_id: str | None = None


@dataclass(frozen=True)
class Contents:
    format: Format
    entries: list[Entry]
    person: str | None = None
    """The speaker who was taken for the person."""
    without_text: int = 0
    """How many messages were left out because they have no words."""
