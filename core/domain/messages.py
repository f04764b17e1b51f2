"""A message as it arrives from a chat platform."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from core.domain.accounts import Account
from core.domain.audience import Room

MAX_MESSAGE_CHARS = 40_000
"""The longest message that Slack carries. A longer one is refused, not cut."""


@dataclass(frozen=True)
class Attachment:
    """A file that came with a message. It is fetched, through the adapter, only if it is needed."""

    name: str
    size: int
    source: str
    """Where the adapter's `Fetch` finds it."""


@dataclass(frozen=True)
class Forwarded:
    """Somebody else's words inside a message: a forward, a shared message or a link's preview.

    They are stored beside the message under their author's name, and no fact is learned from them.
    """

    author: str
    """Empty if the platform does not say."""
    text: str
    link: str = ""


@dataclass(frozen=True, kw_only=True)
class Overheard:
    """A message that was not addressed to the bot."""

    id: str
    """In the form of `Incoming.id`."""
    account: Account | None
    """None for an app or a webhook."""
    name: str
    text: str
    time: datetime
    link: str = ""
    from_bot: bool = False
    """Whilom's own. It is not read back from a thread, since it may quote what has been erased."""
    forwarded: tuple[Forwarded, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    """The model is told their names. If the question has no file, it reads those of the latest message with any."""


@dataclass(frozen=True, kw_only=True)
class Incoming:
    """A message addressed to the bot, or a command such as `/recall tea`."""

    id: str
    """The platform's id of the message, with the platform in front. A second delivery has the same."""
    account: Account
    name: str = ""
    """The display name. Empty keeps the one last seen, as with `zone` and `locale`."""
    room: Room
    conversation: str
    """The thread or DM whose messages are answered in order, with the platform in front."""
    text: str
    time: datetime
    outlet: str
    """The name under which the adapter that sends the reply called `Assistant.answering`."""
    address: Mapping[str, str]
    """All that this adapter needs to send the reply, after a restart too."""
    zone: str = ""
    locale: str = ""
    link: str = ""
    can_whisper: bool = True
    """Whether the adapter can show a result to this person alone. If not, commands keep to the room."""
    moderator: bool = False
    """Whether the person moderates the whole workspace or server."""
    local: bool = False
    """Whether it comes from the operator's own machine, where no allow-list and no rate applies."""
    attachments: tuple[Attachment, ...] = ()
    quoted: Overheard | None = None
    """With the text `/remember`: the message of this room to save. Never one that only the person could see."""
    forwarded: tuple[Forwarded, ...] = ()
    """Never put these into `text`, which is learned as the person's own words."""


@dataclass(frozen=True)
class TextClassification:
    """What storing a message has to know about its text. The next message may arrive before this one is answered."""

    is_command: bool = False
    pauses: bool | None = None
    """True if it pauses the person's memory, and False if it resumes it."""
    verdict: str = ""
    """`yes` or `no`, if the text could answer one of Whilom's own questions."""
    is_export_or_forget: bool = False
    notices: tuple[str, ...] = ()
    """Catalogue keys of sentences to add to the answer."""
    locale: str = ""
    """The language that its script suggests, in case the platform has named none."""


@dataclass(frozen=True, kw_only=True)
class Edit:
    """A message as it stands after an edit."""

    time: datetime
    room: Room
    text: str | None
    """The new text of an ordinary message. None if it has become a command."""
    note: str | None
    """The new text of a note, if the message is still a command that saves one."""
    attachments: Sequence[Attachment] | None
    forwarded: Sequence[Forwarded] | None
