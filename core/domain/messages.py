"""A message as it arrives from a chat platform."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from core.domain.accounts import Account
from core.domain.audience import Room

MAX_MESSAGE_CHARS = 40_000
"""The longest message that Slack allows. A longer one is refused, not truncated."""
NO_TEXT_PLACEHOLDER = "📎"
"""Stored as the text of a message that has only files or forwards."""


@dataclass(frozen=True)
class Attachment:
    """A file that came with a message. It is fetched, through the adapter, only if it is needed."""

    name: str
    size: int
    source: str
    """Where the adapter's `Fetch` finds it."""
    is_voice: bool = False
    """Whether the message's author recorded it as a voice message, so that its words are their own."""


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
    """True for Whilom's own messages, which are not read back from a thread because they may quote erased text."""
    forwarded: tuple[Forwarded, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    """The model is told the file names. If the question has no file, it reads those of the latest message with any."""
    thread: str = ""
    """For channel memory: the `id` of the first message of its thread, or any other id that the thread keeps."""

    @property
    def full_text(self) -> str:
        return with_extras(self.text, self.forwarded, self.attachments)


def with_extras(text: str, forwarded: Sequence[Forwarded], attachments: Sequence[Attachment]) -> str:
    """Write a message as one text, with its forwards and the names of its files."""
    forwards = (f"[forwarded from {forward.author or 'someone'}] {forward.text}" for forward in forwarded)
    files = (f"[file: {file.name}]" for file in attachments)
    return "\n".join([text, *forwards, *files]).strip()


@dataclass(frozen=True, kw_only=True)
class Incoming:
    """A message addressed to the bot, or a command such as `/recall tea`."""

    id: str
    """The platform's message id, prefixed with the platform. A redelivered message has the same id."""
    account: Account
    name: str = ""
    """The display name. Empty keeps the one last seen, as with `zone` and `locale`."""
    room: Room
    conversation: str
    """The id of the thread or DM, prefixed with the platform. Its messages are answered in order.

    A command does not wait for the answers to earlier messages.
    """
    text: str
    time: datetime
    outlet: str
    """The name under which the adapter that sends the reply called `Assistant.answering`."""
    address: Mapping[str, str]
    """Everything that the adapter needs to send the reply, even after a restart."""
    zone: str = ""
    locale: str = ""
    link: str = ""
    can_whisper: bool = True
    """Whether the adapter can show a result to this person alone. If not, commands show only what the room may see."""
    moderator: bool = False
    """Whether the person moderates the whole workspace or server."""
    local: bool = False
    """Whether the message comes from the operator's own machine, where allow-lists and rate limits do not apply."""
    attachments: tuple[Attachment, ...] = ()
    quoted: Overheard | None = None
    """For `/remember`: the message in this room to save. Never pass a message that only the person could see."""
    forwarded: tuple[Forwarded, ...] = ()
    """Forwarded text goes here and never in `text`, which is learned as the person's own words."""
    room_name: str = ""
    thread: str = ""
    """As in `Overheard`, for the copy that a room with channel memory keeps."""
    mentions: tuple[Account, ...] = ()
    """The people whom a command mentions, as in `/memory block @Bob`."""


@dataclass(frozen=True)
class TextClassification:
    """What must be known about a message's text when it is stored, since the next may arrive before it is answered."""

    is_command: bool = False
    pauses: bool | None = None
    """True if the message pauses the person's memory, False if it resumes it, and otherwise None."""
    verdict: str = ""
    """`yes` or `no`, if the text could answer one of Whilom's own questions."""
    channel_command: str = ""
    """The command that the text asks for in plain words, and that replaces it where there is a channel memory."""
    is_export_or_forget: bool = False
    """Whether the command only exports or erases, which even a person who is not served may do."""
    is_rate_limited: bool = False
    """Whether the text is a command that stores something, and so counts against the rate limits."""
    notices: tuple[str, ...] = ()
    """Catalogue keys of sentences to add to the answer."""
    locale: str = ""
    """The language suggested by the text's script, used if the platform gives no locale."""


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
