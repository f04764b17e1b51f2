"""The values that `MemoryService` takes and returns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from core.domain.audience import PRIVATE_AUDIENCE, Audience, may_use
from core.domain.channels import Channel, ChannelAccess, FindReadable
from core.domain.errors import InputError
from core.domain.jobs import ReplyJob, Targets
from core.domain.records import Fact, ImportRow, Message

NO_ACCOUNT = 0
"""The `Scope.account_id` of a person who is not stored. Reading gives them only the room's notes."""
_ID = re.compile(r"([mfi])(\d{1,9})", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The message through which a person acts."""

    id: str | None = None
    """The platform's id of the message, if it has one. Repeating a write with the same id stores nothing twice."""
    conversation: str
    link: str = ""
    job: ReplyJob | None = None
    """The job that answers the message. Deleting the message removes the job, and then nothing more is stored."""


@dataclass(frozen=True, kw_only=True)
class Scope:
    """Whose memory is used, where that person is, and who will see the result. `MemoryService.scope` makes one."""

    account_id: int
    room: Audience
    """The room that the person is in. Whatever they store gets this audience."""
    private: bool = False
    """Whether only the person sees the result, although others can read the room."""
    time: datetime
    zone: str
    locale: str = ""
    origin: Origin
    moderator: bool = False
    paused: bool = False
    find_readable: FindReadable | None = None
    channels: ChannelAccess | None = None
    """The channel memory that may be read. `MemoryService.channels.resolve` fills it in, and until then none may."""
    own_channel: Channel | None = None
    """The memory and settings of the room that the person is in, if it has any. `resolve` fills this in too."""

    @property
    def audience(self) -> Audience:
        """Who will see the result."""
        return PRIVATE_AUDIENCE if self.private else self.room

    def may_see(self, message: Message) -> bool:
        """Whether the result may use one of the person's own messages, or one from a channel's memory."""
        if message.is_channel_memory:
            return message.audience.number in (self.channels or {}).get(message.account_id, ())
        return may_use(message.audience, self.audience)

    def require_stored(self) -> None:
        if self.account_id == NO_ACCOUNT or not self.room.number:
            raise ValueError("A scope that was made with create=False can only read and erase.")


class Reason(StrEnum):
    """Why `MemoryService` refused. Each value is the catalogue key of the sentence that explains it in the chat."""

    MEMORY_IS_PAUSED = "refused_while_paused"
    TEXT_IS_EMPTY = "remember_usage"
    TEXT_IS_TOO_LONG = "too_long"
    TOO_MANY_IDS = "too_many_ids"
    UNKNOWN_ID = "unknown_id"
    QUOTED_MESSAGE_HAS_NO_TEXT = "remember_nothing_quoted"
    NO_NOTE_AWAITS_CONFIRMATION = "note_not_asked"
    NO_ERASURE_AWAITS_CONFIRMATION = "forget_not_asked"
    ROOM_NOTE_IN_A_DM = "note_in_dm"
    ROOM_NOTE_IN_AN_UNKNOWN_ROOM = "note_in_unknown"
    ROOM_NOTE_IS_TOO_LONG = "note_too_long"
    ROOM_HAS_TOO_MANY_NOTES = "note_room_full"
    ROOM_NOTE_IS_SOMEBODY_ELSES = "note_not_yours"
    ONLY_A_MODERATOR_MAY_SHARE_A_ROOM_NOTE = "note_needs_moderator"
    CANNOT_BE_CORRECTED = "correct_not_this"
    NOTHING_TO_RESTORE = "restore_nothing"
    NOWHERE_TO_SHARE_FROM_HERE = "share_where"
    CANNOT_BE_SHARED = "share_not_this"
    CANNOT_SHARE_OTHER_PEOPLES_WORDS = "share_others_words"
    CANNOT_SHARE_FROM_A_LINKED_ACCOUNT = "share_other_account"
    MESSAGE_IS_STILL_BEING_ANSWERED = "still_answering"
    LINKING_NEEDS_A_DM = "link_needs_dm"
    LINK_CODE_WAS_SEEN_BY_OTHERS = "link_seen_by_others"
    TOO_MANY_WRONG_LINK_CODES = "link_locked"
    LINK_CODE_IS_THIS_ACCOUNTS_OWN = "link_own_code"
    LINK_CODE_IS_WRONG = "link_wrong"
    ACCOUNT_IS_NOT_LINKED = "not_linked"
    EXPORT_NEEDS_A_PRIVATE_RESULT = "export_needs_privacy"
    IMPORT_NEEDS_A_DM = "import_needs_dm"
    CHANNEL_MEMORY_IS_FORBIDDEN = "channel_forbidden"
    NOT_IN_A_CHANNEL = "channel_not_here"
    NOT_A_MODERATOR = "channel_needs_moderator"
    CHANNEL_IS_UNKNOWN = "channel_unknown"
    CHANNEL_HAS_OUTSIDERS = "channel_has_outsiders"
    CHANNEL_MEMORY_IS_SOMEBODY_ELSES = "channel_not_yours"
    CHANNEL_MEMORY_CANNOT_BE_CHANGED = "channel_not_changeable"
    INSTRUCTIONS_ARE_TOO_LONG = "channel_instructions_too_long"
    ROOM_NOTES_NEED_A_MODERATOR = "notes_need_moderator"
    PERSON_IS_UNKNOWN = "person_unknown"
    PERSON_IS_AMBIGUOUS = "person_ambiguous"
    CANNOT_BLOCK_ONESELF = "block_oneself"
    OPT_IN_NEEDS_A_DM = "optin_needs_dm"
    TIME_IS_UNREADABLE = "reminder_time_unreadable"
    TIME_HAS_PASSED = "reminder_time_passed"
    TIME_IS_TOO_FAR_AHEAD = "reminder_too_far"
    TIME_IS_PAST_RETENTION = "reminder_past_retention"
    REPEATS_TOO_OFTEN = "reminder_too_often"
    REMINDER_HAS_NO_TEXT = "remind_usage"
    REMINDER_IS_TOO_LONG = "reminder_too_long"
    TOO_MANY_REMINDERS = "reminders_full"
    UNKNOWN_REMINDER = "reminder_unknown"


class MemoryRefusal(InputError):
    """`MemoryService` cannot do what was asked. `details` holds the ids or the limit concerned."""

    def __init__(self, reason: Reason, **details: str) -> None:
        about = "".join(f" ({name}: {value})" for name, value in details.items())
        super().__init__(f"{reason.name.replace('_', ' ').capitalize()}{about}.")
        self.reason = reason
        self.details = details


class ProfilePart(StrEnum):
    FACT = "fact"
    INSTRUCTION = "instruction"
    """A standing instruction that the person typed. No other memory may be followed."""


@dataclass(frozen=True, kw_only=True)
class Memory:
    """A message or fact that recall found."""

    id: str
    kind: str
    """`fact`, or the `MessageKind` of the message."""
    text: str
    """An excerpt if the message is too long to give whole, with an ellipsis where it is cut."""
    time: datetime
    speaker: str
    """The author's name if it is not the person's own message, or else empty."""
    sources: tuple[str, ...]
    drew_on: frozenset[int]
    """The ids of the messages behind the text and the end date, for the provenance of a reply."""
    end: datetime | None
    """When the fact ends, or when the last of this message's facts ended."""
    end_reason: str = ""
    """An `EndReason`, `lapsed` for a plan, or empty if the fact was stated with its end."""
    ended_facts: tuple["Memory", ...] = ()
    """The facts from this message that have ended, unless `end` and `end_reason` already say so."""
    is_plan: bool = False
    """Whether it is a plan, or a message that went out of date with a plan."""
    profile: ProfilePart | None = None
    """Set if the memory is in the person's profile, which is recalled whatever the query."""
    channel: str = ""
    """For a channel's memory, that channel's name. `speaker` and `link` are then those of the original message."""
    link: str = ""
    is_kept_file: bool = False
    is_approximate: bool = False
    """Whether nothing matched a typed search, and this memory is only close to it in spelling or meaning."""
    is_literal: bool = False
    """Whether the typed search that listed this memory found its very words somewhere, after fixing any typos."""


@dataclass
class MemorySelection:
    """Some of a person's messages, facts and imports."""

    messages: list[Message] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    imports: list[ImportRow] = field(default_factory=list)

    @property
    def targets(self) -> Targets:
        return Targets(
            messages=[message.id for message in self.messages],
            facts=[fact.id for fact in self.facts],
            imports=[row.id for row in self.imports],
        )

    def __len__(self) -> int:
        return len(self.messages) + len(self.facts) + len(self.imports)


@dataclass(frozen=True)
class Source:
    """A message that was in the prompt of a reply."""

    message: Message
    author: str | None
    """None if it is the person's own."""


@dataclass(frozen=True)
class RoomNote:
    message: Message
    author: str
    is_workspace_wide: bool


@dataclass(frozen=True)
class Correction:
    note_id: str
    is_partial: bool
    """Whether some rooms that heard the wrong memory may not hear the correction."""


@dataclass(frozen=True)
class AudienceChange:
    """The result of sharing a memory or making it private."""

    entry: Message | Fact
    audience: Audience
    left_earlier_room: bool = False
    """Whether the room where it was said can no longer use it."""


@dataclass(frozen=True)
class ErasureExtent:
    """How much goes with the memories that a person named."""

    replies: int
    facts: int
    others: int
    """Notes, forwards, saved copies, and the messages that state a named fact."""


@dataclass(frozen=True)
class ErasureProposal:
    """An erasure that waits for the person's yes or no."""

    number: int
    entries: Sequence[Message | Fact] = ()
    """What to show the person, latest first. Replies that are erased because of the others are left out."""
    imports: Sequence[ImportRow] = ()
    extent: ErasureExtent | None = None


def short_id(entry: Message | Fact) -> str:
    """The id as people see and type it, such as `m12` or `f3`."""
    return f"f{entry.id}" if isinstance(entry, Fact) else f"m{entry.id}"


def parse_ids(text: str) -> list[str] | None:
    """Read ids as they are written in lists. Returns None if the text holds anything else."""
    parts = [part.lower() for part in re.split(r"[\s,;`*#\[\]]+", text.rstrip(". ")) if part]
    return list(dict.fromkeys(parts)) if parts and all(map(_ID.fullmatch, parts)) else None
