"""Messages that need longer than Slack's three seconds, such as a voice clip whose transcript is not ready.

Such a message is acknowledged once its id is in the journal, and is tried again in the background. Its text stays in
memory only, and is read back from Slack after a restart.
"""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from bots.background import Background, is_set_within
from bots.slack.api import Json, Refused, new_deadline
from bots.slack.installs import Install
from bots.slack.reader import fetch_message
from bots.slack.workspace import Address
from core import Assistant, RoomKind, describe

log = logging.getLogger(__name__)

MAX_WAIT_SECONDS = 90
"""After this long, a message is accepted with whatever is known. Slack's strictest rate limit lasts a minute."""
MAX_FAILURE_SECONDS = 600
"""A message that keeps failing for this long is left until the next start, to unblock its conversation."""
ATTEMPT_SECONDS = 15
MIN_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 5


class NotReady(Exception):
    """Slack has not yet given something that the message needs."""

    def __init__(self, retry_after: float = 0) -> None:
        self.retry_after = retry_after


@dataclass(frozen=True)
class MessageLocation:
    """Where a message is. These fields are all that the journal stores about a waiting message."""

    channel: str
    channel_type: str
    ts: str
    thread: str
    """The thread of the answer, if the message is in one or the agent view gives it one."""
    addressed: bool
    """Whether the message is a DM or a mention, and not just a possible follow-up."""

    @property
    def conversation(self) -> str:
        return self.thread if self.channel_type == "im" else self.thread or self.ts

    def ids(self, install: Install) -> tuple[str, str]:
        """Whilom's ids for the message and for its conversation."""
        return install.workspace.id(self.channel, self.ts), install.workspace.id(self.channel, self.conversation)


type Attempt = Callable[[Install, MessageLocation, Json, float, bool], Awaitable[None]]
"""Accepts a message by a deadline. May raise `NotReady`, unless its last argument marks the final attempt."""


@dataclass
class _PendingMessage:
    location: MessageLocation
    message: Json | None
    queued_at: float = field(default_factory=time.monotonic)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    done: bool = False


class Backlog:
    """Retries waiting messages in the background, in the order of each conversation."""

    def __init__(self, assistant: Assistant, background: Background, attempt: Attempt, name: str) -> None:
        self._name = name
        self._assistant = assistant
        self._background = background
        self._attempt = attempt
        self._messages: dict[str, _PendingMessage] = {}
        self._last_tasks: dict[str, asyncio.Task[None]] = {}

    def has_message(self, message_id: str) -> bool:
        return message_id in self._messages

    def has_conversation(self, conversation: str) -> bool:
        """Whether a new message of this conversation has to queue, so that it does not overtake an earlier one."""
        return conversation in self._last_tasks

    async def add(self, install: Install, location: MessageLocation, message: Json, retry_after: float = 0) -> None:
        await self._assistant.keep(self._key(install, location), json.dumps(asdict(location)))
        self._start(install, _PendingMessage(location, message), retry_after)

    async def resume(self, install: Install) -> None:
        """Resume the messages that were waiting when Whilom stopped."""
        records = await self._assistant.kept(self._prefix(install))
        locations = [MessageLocation(**json.loads(record)) for record in records.values()]
        for location in sorted(locations, key=lambda location: float(location.ts)):
            self._start(install, _PendingMessage(location, None), 0)

    async def update(self, message_id: str, message: Json) -> None:
        """Replace a message's content, if it is waiting."""
        if pending := self._messages.get(message_id):
            async with pending.lock:
                pending.message = message
                pending.changed.set()

    def _start(self, install: Install, pending: _PendingMessage, delay: float) -> None:
        message_id, conversation = pending.location.ids(install)
        work = self._process(install, pending, self._last_tasks.get(conversation), delay)
        self._messages[message_id] = pending
        self._last_tasks[conversation] = self._background.start(work, "processing a delayed message")

    async def _process(
        self, install: Install, pending: _PendingMessage, previous_task: asyncio.Task[None] | None, delay: float
    ) -> None:
        message_id, conversation = pending.location.ids(install)
        message = pending.message or {}
        address = _indicator_address(install, pending.location, message.get("user", ""))
        async with install.indicators.manage(
            address, may_be_visible=pending.location.addressed and not message
        ) as show_working:
            if pending.location.addressed and not message.get("bot_id"):
                show_working()
            try:
                if previous_task:
                    await asyncio.wait([previous_task])
                await self._retry(install, pending, delay)
            finally:
                self._messages.pop(message_id, None)
                if self._last_tasks.get(conversation) is asyncio.current_task():
                    del self._last_tasks[conversation]
            await self._assistant.keep(self._key(install, pending.location), None)

    async def _retry(self, install: Install, pending: _PendingMessage, delay: float) -> None:
        backoff = MIN_BACKOFF_SECONDS
        while not pending.done:
            remaining = pending.queued_at + MAX_WAIT_SECONDS - time.monotonic()
            await is_set_within(pending.changed, min(delay, remaining) if remaining > 0 else delay)
            pending.changed.clear()
            delay, backoff = backoff, min(backoff * 2, MAX_BACKOFF_SECONDS)
            try:
                await self._attempt_once(install, pending)
            except NotReady as not_ready:
                delay = max(delay, not_ready.retry_after)
            except Exception as error:
                if time.monotonic() > pending.queued_at + MAX_FAILURE_SECONDS:
                    raise
                log.warning("Processing a delayed Slack message failed (%s). Retrying.", describe(error))

    async def _attempt_once(self, install: Install, pending: _PendingMessage) -> None:
        location = pending.location
        async with pending.lock:
            if pending.message is None:
                with suppress(Refused):  # The message was deleted, or the bot has left the channel.
                    pending.message = await fetch_message(
                        install.client, location.channel, location.thread, location.ts
                    )
            if pending.message is not None:
                is_last_attempt = time.monotonic() >= pending.queued_at + MAX_WAIT_SECONDS
                await self._attempt(install, location, pending.message, new_deadline(ATTEMPT_SECONDS), is_last_attempt)
            pending.done = True

    def _prefix(self, install: Install) -> str:
        return f"{install.workspace.space}:{self._name}:"

    def _key(self, install: Install, location: MessageLocation) -> str:
        return f"{self._prefix(install)}{location.channel}:{location.ts}"


def _indicator_address(install: Install, location: MessageLocation, user: str) -> Address:
    kind = RoomKind.DM if location.channel_type == "im" else RoomKind.UNKNOWN
    team = install.workspace.team
    return Address(
        team=team, channel=location.channel, user=user, kind=kind, received="0", ts=location.ts, thread=location.thread
    )
