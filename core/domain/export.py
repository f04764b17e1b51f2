"""The lines of an export, as docs/export.md describes them. Their ids have no meaning outside the file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from functools import partial
from typing import Annotated, ClassVar

from pydantic import AfterValidator, AwareDatetime, ConfigDict, Field, JsonValue

from core.domain.audience import RoomKind
from core.domain.readers import Readers
from core.domain.records import EndReason, FactKind, MessageKind
from core.domain.reminders import Destination, ReminderState, Schedule

# These limits are higher than anything that Whilom itself stores.
MAX_MESSAGE_CHARS = 2_000_000
MAX_FACT_CHARS = 10_000
MAX_NAME_CHARS = 1000
_EARLIEST, _LATEST = datetime(MINYEAR + 1, 1, 1, tzinfo=UTC), datetime(MAXYEAR, 1, 1, tzinfo=UTC)
_REMINDER_YEARS = range(2000, 3000)
_RESERVED = ("uuid", "name", "group_id", "attributes", "created_at")
RESERVED_NODE_PROPERTIES = (*_RESERVED, "labels", "summary", "name_embedding")
RESERVED_EDGE_PROPERTIES = (
    *_RESERVED,
    "fact",
    "fact_embedding",
    "episodes",
    "valid_at",
    "invalid_at",
    "expired_at",
    "reference_time",
    "source_node_uuid",
    "target_node_uuid",
)
_RESERVED_LABELS = ("Episodic", "Community", "Whilom")


def _validate_time(time: datetime) -> datetime:
    if not _EARLIEST <= time < _LATEST:
        raise ValueError("the year is out of range")
    return time.astimezone(UTC)


def _validate_attributes(reserved: Sequence[str], attributes: dict[str, JsonValue]) -> dict[str, JsonValue]:
    """Attributes become properties of a node or edge, so they must not overwrite those that identify its owner."""
    if not all(name.isidentifier() and name not in reserved for name in attributes):
        raise ValueError("an attribute has a name that the graph cannot take")
    if any(isinstance(value, int | float) and not abs(value) < 2**63 for value in attributes.values()):
        raise ValueError("an attribute has a number that the graph cannot take")
    return attributes


def _validate_label(label: str) -> str:
    if not (label.isascii() and label.isidentifier()) or label in _RESERVED_LABELS:
        raise ValueError("it is not a valid type name")
    return label


def _validate_readers(text: str) -> str:
    try:
        return Readers.from_text(text).to_text()
    except ValueError:
        raise ValueError("it does not describe a room's readers") from None


type Time = Annotated[AwareDatetime, AfterValidator(_validate_time)]
type Name = Annotated[str, Field(max_length=MAX_NAME_CHARS, pattern=r"^[^\x00]*$")]
type NodeAttributes = Annotated[
    dict[str, JsonValue], AfterValidator(partial(_validate_attributes, RESERVED_NODE_PROPERTIES))
]
type EdgeAttributes = Annotated[
    dict[str, JsonValue], AfterValidator(partial(_validate_attributes, RESERVED_EDGE_PROPERTIES))
]


@dataclass(frozen=True, slots=True, kw_only=True)
class Line:
    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(extra="forbid")


@dataclass(frozen=True, slots=True, kw_only=True)
class AccountLine(Line):
    id: int
    key: Annotated[str, Field(max_length=MAX_NAME_CHARS, pattern=r"^\w+:\P{Cc}+$")]
    name: Name = ""
    zone: Name = ""
    zone_chosen: bool = False
    locale: Name = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class AudienceLine(Line):
    id: int
    room: Name
    space: Name
    kind: RoomKind
    readers: Annotated[str, AfterValidator(_validate_readers)] = ""


def _validate_schedule(schedule: Schedule) -> Schedule:
    recurrence = schedule.recurrence
    if any(time.year not in _REMINDER_YEARS for time in (schedule.at, recurrence.start if recurrence else schedule.at)):
        raise ValueError("the year is out of range")
    if recurrence and recurrence.is_too_frequent:
        raise ValueError("it repeats too often")
    return schedule


@dataclass(frozen=True, slots=True, kw_only=True)
class ExportedReminder(Line):
    schedule: Annotated[Schedule, AfterValidator(_validate_schedule)]
    state: ReminderState
    dm: Destination | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class MessageLine(Line):
    id: int
    key: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
    """Identifies the message in every export, from any installation."""
    account: int
    kind: MessageKind
    time: Time
    zone: Name
    speaker: Name = ""
    text: Annotated[str, Field(max_length=MAX_MESSAGE_CHARS)]
    audience: int
    said_to: int | None = None
    conversation: Name
    link: Annotated[str, Field(max_length=2000, pattern=r"^(https?://[^\s\x00()<>|]+)?$")] = ""
    source_id: Name | None = None
    platform_id: Name | None = None
    parts: tuple[Name, ...] = ()
    copies: tuple[Name, ...] = ()
    answers: int | None = None
    follows: int | None = None
    corrected_by: int | None = None
    drew_on: tuple[int, ...] = ()
    """The messages that a reply or note used as sources."""
    read: tuple[int, ...] = ()
    """The messages that were context when this one was learned."""
    indexed: bool = True
    learned: bool = False
    settled: bool = False
    reminder: ExportedReminder | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class EntityLine(Line):
    id: int
    account: int
    is_person: bool = False
    name: Name
    labels: tuple[Annotated[str, AfterValidator(_validate_label)], ...]
    attributes: NodeAttributes = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class FactLine(Line):
    id: int
    text: Annotated[str, Field(max_length=MAX_FACT_CHARS)]
    subject: int
    relation: Name
    object: int
    attributes: EdgeAttributes = field(default_factory=dict)
    valid_at: Time
    until: Time | None = None
    learned_at: Time
    kind: FactKind = FactKind.STATE
    core: bool = False
    message: int
    sources: tuple[int, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class EndingLine(Line):
    """`fact` stopped being true at `at`, because of `by_fact`, as stated in `message`."""

    fact: int
    by_fact: int
    message: int
    at: Time
    undone: bool = False
    reason: EndReason | None = None
    """Missing in exports from release 0.1, in which only a corrected fact ends itself."""

    @property
    def effective_reason(self) -> EndReason:
        return self.reason or (EndReason.WRONG if self.fact == self.by_fact else EndReason.CHANGED)


@dataclass(frozen=True, slots=True, kw_only=True)
class ChannelMessageLine(Line):
    """Something that the person said in a channel's memory. It belongs to that channel, so an import skips it."""

    id: int
    account: int
    room: Name
    time: Time
    speaker: Name = ""
    text: Annotated[str, Field(max_length=MAX_MESSAGE_CHARS)]
    link: str = ""


@dataclass(frozen=True)
class Export:
    accounts: Sequence[AccountLine]
    audiences: Sequence[AudienceLine]
    messages: Sequence[MessageLine]
    entities: Sequence[EntityLine]
    facts: Sequence[FactLine]
    endings: Sequence[EndingLine]
    channel_messages: Sequence[ChannelMessageLine] = ()


LINE_TYPES: dict[str, type[Line]] = {
    "account": AccountLine,
    "audience": AudienceLine,
    "message": MessageLine,
    "entity": EntityLine,
    "fact": FactLine,
    "ending": EndingLine,
    "channel_message": ChannelMessageLine,
}
"""In the order of the file, and of `Export`'s fields."""

LINE_REFERENCES = {
    "message": {"account": "account"}
    | dict.fromkeys(("audience", "said_to"), "audience")
    | dict.fromkeys(("answers", "follows", "corrected_by", "drew_on", "read"), "message"),
    "entity": {"account": "account"},
    "fact": {"subject": "entity", "object": "entity", "message": "message", "sources": "message"},
    "ending": {"fact": "fact", "by_fact": "fact", "message": "message"},
    "channel_message": {"account": "account"},
}
"""For each type of line, the fields that hold ids, and the type of line that each refers to."""
