"""The types of an import: its options, the rows that are read, the entries that they become, and its result."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

from core.domain.audience import RoomKind
from core.domain.export import Export
from core.domain.messages import Forwarded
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
    CLAUDE = "claude"
    GEMINI = "gemini"
    AI_STUDIO = "aistudio"
    WHATSAPP = "whatsapp"
    TELEGRAM = "telegram"
    MESSENGER = "messenger"
    DISCORD = "discord"
    DISCORD_CSV = "discord-csv"
    DISCORD_PACKAGE = "discord-package"
    SLACK = "slack"
    MEM0 = "mem0"


ONE_PERSON_FORMATS = (
    ImportFormat.CHATGPT,
    ImportFormat.CLAUDE,
    ImportFormat.GEMINI,
    ImportFormat.AI_STUDIO,
    ImportFormat.DISCORD_PACKAGE,
)
"""Exports in which the only human is the person. Their speakers are "user" and "assistant"."""


class Skip(StrEnum):
    """Why a part of a file was left out. The catalogue has a sentence `import_skipped_VALUE` for each."""

    NOTICE = "notices"
    EMPTY_CONVERSATION = "empty_conversations"
    DAMAGED_CONVERSATION = "damaged_conversations"
    ATTACHMENT = "attachments"
    APP = "apps"
    OTHER_ACTIVITY = "other_activity"
    OTHER_USER = "other_users"
    NOT_A_MEMBER = "not_a_member"
    DIRECT_MESSAGE = "direct_messages"
    OUTSIDERS = "outsiders"
    OTHER_FILE = "other_files"


type SlackRenderer = Callable[[dict[str, Any], Mapping[str, str]], tuple[str, Sequence[Forwarded]] | Skip]
"""Takes a Slack message and the names of members and channels by id. Returns its author's words and its forwards."""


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
    for_rooms: bool = False
    """Whether the file becomes the memory of rooms, so that no speaker is the person."""
    render_slack: SlackRenderer | None = None
    """The Slack adapter's renderer, which the core may not import. Without it, a Slack export is refused."""


@dataclass(frozen=True, slots=True)
class Row:
    """A JSON value, or a table's row by column name."""

    line: int
    value: Any
    item: int = 0
    """The position in a JSON list, whose items may share a line."""
    chars: int = 0
    """The length of a JSON value in the file."""
    parent: Mapping[str, Any] = field(default_factory=dict)
    """For an item of a list such as `messages`, the other fields of the object that holds the list."""
    file: str = ""
    """The file's name, if it is in a zip or folder."""

    @property
    def place(self) -> str:
        """The row's location, for an error message."""
        place = f"Line {self.line}" if self.line else f"Item {self.item}"
        if self.line and self.item > 1:
            place += f" (item {self.item})"
        return f"{place} of {self.file}" if self.file else place


@dataclass(frozen=True, slots=True)
class Channel:
    """A channel or DM in a Slack or Discord export. The ids are the platform's own."""

    workspace: str
    id: str
    name: str
    kind: RoomKind
    """`UNKNOWN` if the export does not say who could read it. A group DM counts as a `DM`."""
    members: frozenset[str] | None = None
    organisation: str = ""
    """The id of a Slack workspace's Enterprise Grid organisation."""


@dataclass(frozen=True, slots=True)
class Author:
    """A speaker whom the export identifies, and who can therefore be told from another of the same name."""

    id: str
    other_names: tuple[str, ...] = ()
    is_person: bool = False
    """Whether the export says that it is this speaker's own."""


@dataclass(frozen=True, slots=True)
class Post:
    """Where on Slack or Discord a message was posted."""

    channel: Channel
    author_id: str
    thread: str = ""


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
    post: Post | None = None
    forwarded: Sequence[Forwarded] = ()
    """Only for rooms. In a person's import, each forward is an entry of its own."""


@dataclass(frozen=True)
class ParsedFile:
    """The contents of a file, whatever its format, or one part of a large file's contents."""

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
    skipped: Mapping[Skip, int] = field(default_factory=dict, compare=False)
    """What else was left out. Like `without_text`, it is the whole file's count in the last of its parts."""
    channels: Sequence[Channel] = ()
    """All of a Slack or Discord export's channels that have messages and can become rooms."""
    unreadable: Sequence[str] = ()
    """For each file of a zip or folder that could not be read, its name and the cause."""

    @property
    def has_third_parties(self) -> bool:
        return any(entry.kind is MessageKind.HEARD for entry in self.entries)


@dataclass(frozen=True)
class ImportResult:
    added: int
    known: int
    """Duplicates of messages that are already stored."""
    erased: int
    """Messages that were stored before and erased since. They are not added again."""
    calls: int
    """About how many model calls learning will take."""
    import_id: int | None
    facts: int = 0
    room_notes: int = 0
    linked: Sequence[str] = ()
    unlinked: Sequence[str] = ()
    """The export's accounts whose memories became private memories of the importing account."""

    def __add__(self, later: "ImportResult") -> "ImportResult":
        """Combine the results of two parts of one file."""
        counts = {name: getattr(self, name) + getattr(later, name) for name in ("added", "known", "erased", "calls")}
        return replace(later, **counts)

    @property
    def short_id(self) -> str:
        """The id as people see and type it. Empty if nothing was stored."""
        return f"i{self.import_id}" if self.import_id else ""


def sanitize_imported_text(text: str) -> str:
    """Make imported text storable and mask its secrets.

    A long text is sanitized twice: whole, so that no secret is cut in two, and again after it is split.
    """
    return mask_secrets(unicodedata.normalize("NFC", make_storable(text)))
