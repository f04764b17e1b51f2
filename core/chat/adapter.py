"""The interface between an adapter and the assistant: the events of a reply, and what an adapter may call."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol, runtime_checkable

from core.chat.results import Item, Result
from core.config.settings import Naming
from core.domain.accounts import Account
from core.domain.audience import Room
from core.domain.channels import FindReadable, HistoryPage
from core.domain.messages import Attachment, Forwarded, Incoming, Overheard


@dataclass(frozen=True)
class Working:
    """The model is about to be called, so the adapter can show a typing indicator."""

    progress: str = ""
    """During a long command, a sentence in Markdown about how far it is. It quotes nobody, and replaces the last."""


@dataclass(frozen=True)
class Text:
    """The whole answer so far. A later event replaces it."""

    markdown: str


@dataclass(frozen=True)
class Done:
    """The last event: the model's answer in Markdown, or a result for the adapter to `render`."""

    content: str | Result
    buttons: Result | None = None
    """Buttons to send in a separate message. An adapter without buttons can skip them: the content names the
    commands.
    """


type Event = Working | Text | Done


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """One attempt to answer one incoming message."""

    id: str
    """The `Incoming.id` of the message being answered."""
    address: Mapping[str, str]
    locale: str
    """The person's locale, for the adapter's own sentences."""
    events: AsyncIterator[Event]
    parts_sent: int
    """How many parts of this answer earlier attempts have sent. Skip that many."""
    record_part: Callable[[str], Awaitable[None]]
    """Call after each part is sent, with its platform id in the form of `Incoming.id`, or with ""."""
    again: bool = False
    """True if an earlier attempt may have sent a part and crashed before recording it."""
    rate_notice: Literal["", "first", "repeat"] = ""
    """Set if the answer only says that a rate limit was exceeded. Skip a repeat, unless the platform awaits one."""
    due: datetime | None = None
    """Set for a reminder, which answers no message. In a room, check the audience again and ping its person alone."""


type Deliver = Callable[[Delivery], Awaitable[None]]
"""Reads the events and sends the answer. After any error except `Undeliverable`, it is called again later."""


type Fetch = Callable[[Attachment, int], Awaitable[bytes]]
"""Downloads a file of at most the given number of bytes. Raises `Unfetchable` if it is larger or unavailable."""


type ReadThread = Callable[[Mapping[str, str]], Awaitable[Sequence[Overheard]]]
"""Returns the earlier messages in the thread or reply chain of an address, oldest first. Called on every turn."""


@runtime_checkable  # LangChain builds a validator for a turn's context, which includes the outlet.
class ChannelPlatform(Protocol):
    """What an adapter provides for channel memory."""

    async def readable_rooms(self, account: Account, rooms: Sequence[Room]) -> Collection[str]:
        """Return the ids of the rooms whose history this person can read now. In doubt, leave a room out."""

    async def obstacle(self, room_id: str) -> Result | None:
        """Say why memory cannot be turned on in a room, such as a permission that the bot lacks."""

    async def post(self, room_id: str, result: Result, replacing: str = "") -> str:
        """Post a message that the whole room sees, or edit the one with the id `replacing`, and return its id.

        Raises `Undeliverable` if the bot may not post there.
        """

    async def read_history(self, room_id: str, since: datetime, cursor: str) -> HistoryPage:
        """Read the next part of what was said since that time, threads included. The first cursor is empty.

        After any error except `Undeliverable`, it is called again later with the same cursor.
        """


type Readdress = Callable[[Mapping[str, str], bool], tuple[str, Mapping[str, str]]]
"""Turns a message's address into the outlet and address of a reminder: in that room or, if True, in the person's DM.

The result is stored and exported, so it must hold no token and nothing that expires.
"""


@dataclass(frozen=True)
class Outlet:
    """The callbacks that an adapter registered with `Assistant.answering`."""

    deliver: Deliver
    fetch: Fetch | None
    read_thread: ReadThread | None
    readdress: Readdress
    channels: ChannelPlatform | None = None
    name: str = ""

    @property
    def find_readable(self) -> FindReadable | None:
        return self.channels.readable_rooms if self.channels else None


class Assistant(Protocol):
    """What an adapter may call. Importing this protocol does not load the implementation's heavy libraries."""

    naming: Naming

    async def receive(self, message: Incoming) -> bool:
        """Store a message and queue its answer. Returns once it is on disk; False if a duplicate or not allowed."""

    def answering(
        self,
        outlet: str,
        deliver: Deliver,
        fetch: Fetch | None = None,
        read_thread: ReadThread | None = None,
        *,
        merge_bursts: bool = False,
        channels: ChannelPlatform | None = None,
        readdress: Readdress | None = None,
    ) -> AbstractAsyncContextManager[None]:
        """Answer the outlet's messages while the context is open, including those left over from a crash.

        With `merge_bursts`, one person's quick messages get one answer, and only the first of them gets a `Delivery`.
        With `channels`, the history of the outlet's rooms is read too, including what was said while it was down.
        Without `readdress`, a reminder goes to the address of the message that set it.
        """

    async def is_listening(self, room_id: str) -> bool:
        """Whether the room has its channel memory on, so that its messages should go to `overhear`."""

    async def listening_room(self, room_id: str) -> Room | None:
        """The room as it was last reported, if it has its channel memory on."""

    async def overhear(self, room: Room, name: str, post: Overheard) -> bool:
        """Store a member's message that was not addressed to the bot, in the room with that name.

        Returns once it is on disk, or False if it is a duplicate or may not be stored.
        """

    async def room_changed(self, room: Room, name: str = "") -> None:
        """Report a room's new kind, readers or name. A room that the bot can no longer see has the kind `UNKNOWN`."""

    async def delete_room(self, room_id: str) -> None:
        """Report that a room was deleted on the platform, which turns its channel memory off and erases it."""

    async def delete_replies(self, room_id: str, thread: str) -> None:
        """Report that a thread was deleted. Its first message stays in the room's memory, unless it is deleted too."""

    async def channel_rooms(self, space: str) -> list[Room]:
        """The rooms of a space that have a channel memory, as they were last reported."""

    async def catch_up_channels(self, outlet: str) -> None:
        """Queue the reading of what the outlet's listening rooms have got since their last stored message."""

    def serves(self, space: str) -> bool:
        """Whether the operator's allow-list, if there is one, includes this workspace or server."""

    async def answered(self, outlet: str) -> None:
        """Wait until the outlet has no message left to answer."""

    async def look(self, command: Incoming) -> Result:
        """Run a read-only command, such as `/memory` or `/recall tea`, without storing anything."""

    async def suggest(self, account: Account, typed: str) -> Sequence[Item]:
        """Return up to 25 of the person's own memories that contain the typed text. Show them to nobody else."""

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
        """Apply an edit made at `time`. An unknown id, or an edit older than the last one, is ignored.

        `attachments` and `forwarded` replace what the message had. None leaves them unchanged.
        """

    async def delete(self, message_ids: Collection[str]) -> None:
        """Erase messages or reply parts that were deleted on the platform, and refuse them if they arrive later."""

    async def removed_from(self, space: str) -> None:
        """Report that the app was removed from a space.

        After the grace period, what was said there is erased, along with the accounts that belong to that space.
        """

    async def added_to(self, space: str) -> None:
        """Report that the app is installed in a space, which cancels an erasure scheduled by `removed_from`."""

    async def record_readers(self, space: str, find_room: Callable[[str], Room | None]) -> None:
        """Supply the `readers` of rooms that were stored without any. An adapter that reports them calls this at start.

        `find_room` returns the present state of the room with a given id, or None if it is not known.
        """

    async def rekey(self, old: Account, new: Account) -> None:
        """Report that an account's platform ids changed, as when its workspace joins an organisation."""

    async def keep(self, key: str, value: str | None) -> str | None:
        """Store a small value, or delete it if None, and return the previous value. Encrypt secrets first."""

    async def kept(self, prefix: str) -> dict[str, str]:
        """Return the values stored with `keep` whose keys start with `prefix`."""

    async def conversation_of(self, part_id: str) -> str | None:
        """The conversation in which the bot sent this part of a reply."""

    async def sole_asker(self, conversation: str) -> Account | None:
        """The account that began the conversation, while nobody else has spoken in it."""

    async def mark_shared(self, conversation: str) -> None:
        """Report that somebody else spoke in a conversation. Nothing is stored if the bot is not part of it."""
