"""Jobs of the queue, and the payload of each kind.

Payloads are stored as JSON and outlive upgrades. Never rename a field, and give every new field a default.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from core.domain.accounts import Account
from core.domain.audience import RoomKind
from core.domain.messages import Attachment, Forwarded, Overheard
from core.domain.records import Message
from core.domain.reminders import DueReminder, ReminderPayload


@dataclass(frozen=True, slots=True)
class Job[P]:
    id: int
    lane: str
    """Jobs in one lane, such as a conversation, are done one at a time and in order."""
    account_id: int
    message_id: int | None
    payload: P
    parts_sent: int
    attempts: int
    worker: str
    claims: int


@dataclass(frozen=True, kw_only=True)
class QueuedCommand:
    """A chat command, with the state of its room and its person at the moment when it arrived."""

    text: str
    link: str
    can_whisper: bool
    moderator: bool
    audience: tuple[int, str, RoomKind]
    time: datetime
    zone: str
    paused: bool
    room: str = ""
    readers: str = ""
    """The audience's `Readers`, as text."""
    room_name: str = ""
    mentions: Sequence[Account] = ()
    local: bool = False


@dataclass(frozen=True, kw_only=True)
class ReplyPayload:
    """Answer the job's message, run `command`, or send a `result` that is ready or a `reminder`."""

    id: str
    """The platform's id of the message to answer."""
    address: Mapping[str, Any]
    locale: str
    notices: Sequence[str] = ()
    """Catalogue keys of sentences to add to the answer."""
    past_rate: str = ""
    """The catalogue key of the rate limit that the message exceeded, if any."""
    is_repeat: bool = False
    """Whether the person was told of a rate limit less than a minute before."""
    fragments: Sequence[int] = ()
    """The ids of the later messages that are answered together with the job's own."""
    ends_burst: bool = False
    """Whether a command came after the message, so that no later message is answered with it."""
    ends_conversation: bool = False
    """Whether `/memory new` came after the message, so that its turn must leave no history."""
    command: QueuedCommand | None = None
    attachments: Sequence[Attachment] = ()
    forwarded: Sequence[Forwarded] = ()
    quoted: Overheard | None = None
    erasure: str = ""
    """The lane of the erasure that the command started, so that after a crash it waits for the same one."""
    result: str = ""
    """The command's result as JSON, so that a failed send does not run the command again."""
    reminder: DueReminder | None = None
    has_voice: bool = False
    """Whether the message came with a recording to transcribe before it is answered."""


@dataclass(frozen=True)
class WaitingMessage:
    """A message whose answer has not been sent, with the payload of its job."""

    message: Message
    payload: ReplyPayload
    arrived_at: datetime
    is_answered: bool
    """Whether its answer is stored."""


@dataclass(frozen=True)
class LearnPayload:
    messages: Sequence[int]


@dataclass(frozen=True, kw_only=True)
class HistoryPayload:
    """Read a room's past messages into its channel memory."""

    room: str
    since: datetime
    cursor: str = ""
    read: int = 0
    shows_progress: bool = False
    locale: str = ""
    progress_post: str = ""
    """The platform's id of the message that shows the progress."""


@dataclass(frozen=True, kw_only=True)
class Targets:
    """What an erasure removes, by id."""

    messages: Sequence[int] = ()
    facts: Sequence[int] = ()
    imports: Sequence[int] = ()
    accounts: Sequence[int] = ()
    """Accounts whose whole memory is erased."""
    space: str = ""
    """A workspace or server in which everything that was said is erased."""
    authors: Sequence[int] = ()
    """Accounts whose messages in channel memory are erased: those in `authors_space`, or if that is empty, all."""
    authors_space: str = ""
    channel: int | None = None
    """The account of a room whose whole channel memory is erased."""
    up_to: int | None = None
    """The last message that `accounts`, `authors` and `channel` cover."""
    spared: Sequence[int] = ()
    """Messages up to `up_to` that stay, because they arrived after the person asked for the erasure."""
    replaced_by: int | None = None
    """The new version of an edited message. Only the words that it lacks are erased from other texts."""
    strict: bool = False
    """Whether every text that used the messages is erased, whatever `WHILOM_ERASURE` says."""


@dataclass(frozen=True)
class ErasePayload:
    targets: Targets
    graphs: Sequence[int] = ()
    """The accounts whose graphs have to be purged afterwards."""


@dataclass(frozen=True)
class PurgePayload:
    """Clear what was erased from the graphs of these accounts or, in the scrub queue, from the journal's files."""

    graphs: Sequence[int] = ()


type Payload = ReplyPayload | LearnPayload | HistoryPayload | ErasePayload | PurgePayload | ReminderPayload
type ReplyJob = Job[ReplyPayload]
