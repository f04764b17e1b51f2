"""The interface between an adapter and the assistant: the events of a reply, and what an adapter may call."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from core.chat.results import Item, Result
from core.config.settings import Naming
from core.domain.accounts import Account
from core.domain.audience import Room
from core.domain.messages import Attachment, Forwarded, Incoming, Overheard


@dataclass(frozen=True)
class Working:
    """The model is about to be asked: show a sign of work."""


@dataclass(frozen=True)
class Text:
    """The answer so far, whole. A later event replaces it."""

    markdown: str


@dataclass(frozen=True)
class Done:
    """The last event: the model's answer in Markdown, or a result for the adapter to `render`."""

    content: str | Result
    buttons: Result | None = None
    """Follows as a message of its own. An adapter without buttons leaves it out: the content names the commands."""


type Event = Working | Text | Done


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """One attempt to answer one incoming message."""

    id: str
    """`Incoming.id`."""
    address: Mapping[str, str]
    locale: str
    """The person's, for the adapter's own sentences."""
    events: AsyncIterator[Event]
    parts_sent: int
    """How many parts of this answer earlier attempts have sent. Skip that many."""
    record_part: Callable[[str], Awaitable[None]]
    """Call after each part is sent, with its platform id in the form of `Incoming.id`, or with ""."""
    again: bool = False
    """An earlier attempt may have sent something, without living to record it."""


type Deliver = Callable[[Delivery], Awaitable[None]]
"""Reads the events and sends the answer. Any error but `Undeliverable` has it called again later."""


type Fetch = Callable[[Attachment, int], Awaitable[bytes]]
"""Reads a file of at most so many bytes. Raises `Unfetchable` if it is longer, or is not to be had."""


type ReadThread = Callable[[Mapping[str, str]], Awaitable[Sequence[Overheard]]]
"""What came before the message at an address, in its thread or reply chain, oldest first. Asked at every turn."""


@dataclass(frozen=True)
class Outlet:
    deliver: Deliver
    fetch: Fetch | None
    read_thread: ReadThread | None


class Assistant(Protocol):
    """All that an adapter may ask of the core. It stands apart from `Whilom`, which imports the heavy libraries."""

    naming: Naming

    async def receive(self, message: Incoming) -> bool:
        """Journal the message, to be answered. Returns once it is on the disk; False if a duplicate or not allowed."""

    def answering(
        self, outlet: str, deliver: Deliver, fetch: Fetch | None = None, read_thread: ReadThread | None = None
    ) -> AbstractAsyncContextManager[None]:
        """While this is open, the outlet's messages are answered, those left by a crash included."""

    def serves(self, space: str) -> bool:
        """Whether the operator's list of workspaces and servers, if there is one, holds this one."""

    async def answered(self, outlet: str) -> None:
        """Wait until the outlet has no message left to answer."""

    async def look(self, command: Incoming) -> Result:
        """The result of a command that changes nothing, such as `/memory` or `/recall tea`. Nothing is journalled."""

    async def suggest(self, account: Account, typed: str) -> Sequence[Item]:
        """Up to 25 of the person's own memories that hold what they have typed. Show them to nobody else."""

    async def is_paused(self, account: Account) -> bool: ...

    async def holds(self, message_id: str) -> bool:
        """Whether a message with this `Incoming.id` is stored or was read, so that an edit of it matters."""

    async def edit(
        self,
        message_id: str,
        text: str,
        time: datetime,
        room: Room,
        *,
        attachments: Sequence[Attachment] | None = None,
        forwarded: Sequence[Forwarded] | None = None,
    ) -> None:
        """A stored message has had this text since that time. Any other id, or an older edit, changes nothing.

        `attachments` and `forwarded` are all that the message has now. None keeps what it had.
        """

    async def delete(self, message_ids: Collection[str]) -> None:
        """These messages, or parts of replies, were deleted. They are erased, and refused if they come later."""

    async def removed_from(self, space: str) -> None:
        """The app was removed. After the grace period, what was said there is erased, with its own accounts."""

    async def added_to(self, space: str) -> None:
        """The app is installed there, so no such erasure waits any more."""

    async def rekey(self, old: Account, new: Account) -> None:
        """The platform now knows an account by other ids, as when its workspace joins an organisation."""

    async def keep(self, key: str, value: str | None) -> str | None:
        """Store a small value in the journal, or with None remove it, and return the one before. Encrypt secrets."""

    async def kept(self, prefix: str) -> dict[str, str]:
        """The stored values whose keys start so."""

    async def conversation_of(self, part_id: str) -> str | None:
        """The conversation in which the bot sent this part of a reply."""

    async def sole_asker(self, conversation: str) -> Account | None:
        """The account that began the conversation, while nobody else has spoken in it."""

    async def mark_shared(self, conversation: str) -> None:
        """Somebody else has spoken in the conversation. Nothing is kept of one that the bot is not in."""
