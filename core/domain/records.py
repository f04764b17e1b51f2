"""The journal's rows as the rest of the core sees them."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from core.domain.accounts import USER_LABEL, user_node_uuid
from core.domain.audience import Audience
from core.domain.messages import Attachment

_USER_LABEL_PATTERN = re.compile(rf"(?<![A-Za-z]){USER_LABEL}(?![A-Za-z]| [A-Z])")


@dataclass(frozen=True, slots=True)
class AccountRow:
    id: int
    key: str
    group_id: str
    name: str
    zone: str
    locale: str
    revision: int
    generation: str
    origin: str
    person: str
    zone_chosen: bool
    paused: bool
    introduced: bool


class MessageKind(StrEnum):
    SAID = "said"
    """The person's own words."""
    NOTE = "note"
    ROOM_NOTE = "room_note"
    """A note that everyone in its room can use. It is not added to its author's index or graph."""
    HEARD = "heard"
    """A third party's words in an import, or a member's in a channel's memory."""
    FORWARDED = "forwarded"
    """Somebody else's words that came inside the person's message. They are recalled, but never learned."""
    DOCUMENT = "document"
    """A passage of an imported text."""
    RECORD = "record"
    """An imported JSON record."""
    REPLY = "reply"
    """The model's answer."""
    NOTICE = "notice"
    """One of the bot's fixed messages, stored as a `Result` in JSON. Notices are never put in a prompt."""
    REMINDER = "reminder"
    """What a reminder says. It is neither recalled nor learned."""


KEPT_FILE_PREFIX = "file "
BOT_KINDS = (MessageKind.REPLY, MessageKind.NOTICE)
LEARNABLE_KINDS = (MessageKind.SAID, MessageKind.NOTE, MessageKind.HEARD, MessageKind.DOCUMENT, MessageKind.RECORD)


@dataclass(frozen=True, slots=True)
class Message:
    id: int
    account_id: int
    audience: Audience
    conversation: str
    kind: MessageKind
    source_id: str | None
    speaker: str
    text: str
    said_at: datetime
    zone: str
    follows_id: int | None
    borrowed: bool
    learned: int | None
    link: str = ""
    import_id: int | None = None
    fleeting: bool = False
    corrected_by_id: int | None = None
    platform_id: str | None = None
    author_id: int | None = None
    """Set only in a channel's memory, whose messages belong to the room's account and not to their authors'."""
    attachments: Sequence[Attachment] = ()

    @property
    def position(self) -> tuple[datetime, int]:
        """The message's place in time. Of two with the same time, the one that was stored first comes first."""
        return self.said_at, self.id

    @property
    def is_channel_memory(self) -> bool:
        return self.author_id is not None

    @property
    def is_kept_file(self) -> bool:
        """Whether this is the name or a passage of a file that the person asked to have remembered."""
        return self.kind is MessageKind.FORWARDED and self.conversation.startswith(KEPT_FILE_PREFIX)


@dataclass(frozen=True, slots=True)
class Entity:
    uuid: str
    name: str
    labels: list[str]
    attributes: Mapping[str, Any]


def user_entity(group_id: str) -> Entity:
    return Entity(user_node_uuid(group_id), USER_LABEL, ["Entity", "Person"], {})


class FactKind(StrEnum):
    STATE = "state"
    """True from `valid_at` until it changes."""
    EVENT = "event"
    """Something that happened at `valid_at`."""
    PLAN = "plan"
    """Held from when it was said. Its text has its date, and it lapses at `until`."""
    INSTRUCTION = "instruction"
    """How the person wants to be answered."""


class EndReason(StrEnum):
    CHANGED = "changed"
    DONE = "done"
    CANCELLED = "cancelled"
    WRONG = "wrong"
    """The fact was never true."""


@dataclass(frozen=True, slots=True)
class Ending:
    """Records that `by_fact`, stated in `message_id`, ended `fact` at the time `at`.

    Both facts are UUIDs. They are the same if no other fact took the place of the one that ended.
    """

    fact: str
    by_fact: str
    message_id: int
    at: datetime
    reason: EndReason = EndReason.CHANGED

    @property
    def is_correction(self) -> bool:
        return self.reason is EndReason.WRONG


HOME_AND_JOB_RELATIONS = ("LIVES_IN", "WORKS_AT")
"""Facts with these relations count as core even without the mark, which release 0.1.0 did not set."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Fact:
    id: int = 0
    """Assigned by the journal, and 0 until the fact is stored."""
    uuid: str
    message_id: int
    subject: str
    relation: str
    object: str
    text: str
    attributes: Mapping[str, Any]
    valid_at: datetime
    until: datetime | None
    learned_at: datetime
    kind: FactKind = FactKind.STATE
    core: bool = False
    """Whether it belongs in a short profile of the person, like their name, home, job, family or health."""
    sources: tuple[int, ...] = ()
    endings: tuple[Ending, ...] = ()

    @property
    def stops_at(self) -> datetime | None:
        """When the fact lapses or is first ended, whoever may hear of that."""
        return min(filter(None, [self.until, *(ending.at for ending in self.endings)]), default=None)

    def stops_by(self, time: datetime) -> bool:
        return self.stops_at is not None and self.stops_at <= time


@dataclass(frozen=True)
class ExtractionResult:
    """The entities, facts and endings that were extracted from some messages."""

    entities: list[Entity] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    sources: list[tuple[str, int]] = field(default_factory=list)
    """Pairs of a new or restated fact's UUID and the id of a message that states it."""
    endings: list[Ending] = field(default_factory=list)
    read: frozenset[int] = frozenset()
    """The turns that extraction read, and the messages behind the known facts from which it took words."""


@dataclass(frozen=True)
class ImportRow:
    id: int
    format: str
    imported_at: datetime
    messages: int


@dataclass(frozen=True, kw_only=True)
class NewAnswer:
    kind: MessageKind
    text: str
    sources: Collection[int] = ()
    """The ids of all messages that were in the prompt, directly or through a fact."""
    overheard: Collection[str] = ()
    follows_id: int | None = None
    borrowed: bool = False
    indexed: bool = False


def stating_ids(facts: Iterable[Fact]) -> set[int]:
    """Return the ids of the messages that state these facts."""
    return {source for fact in facts for source in fact.sources}


def personalize_fact(fact: Fact, name: str) -> str:
    """Return the fact's text with `USER_LABEL` replaced by the person's name."""
    return _USER_LABEL_PATTERN.sub(lambda _: name, fact.text) if name else fact.text


@dataclass(frozen=True)
class NoteProposal:
    """Notes proposed by the model, for the person to confirm. Both values are stored as notices after the reply."""

    question: str
    buttons: Callable[[int], str]
    """Builds the buttons from the id of the pending confirmation."""
    corrects: Sequence[str] = ()
    """For each note, the id of the memory that it corrects, or an empty string."""
