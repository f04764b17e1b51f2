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

from bots.background import Background
from bots.slack import history
from bots.slack.address import Address
from bots.slack.api import Json, Refused
from bots.slack.install import Install
from core import Assistant, RoomKind, describe

log = logging.getLogger(__name__)

MAX_WAIT_SECONDS = 90
"""After this long, a message is taken in with whatever is known. Slack's strictest rate limit lasts a minute."""
MAX_FAILURE_SECONDS = 600
"""A message that keeps failing for this long is left for the next start, so that its conversation can go on."""
ATTEMPT_SECONDS = 15
FIRST_PAUSE_SECONDS = 0.5
MAX_PAUSE_SECONDS = 5


class NotReady(Exception):
    """Slack has not yet given something that the message needs."""

    def __init__(self, retry_after: float = 0) -> None:
        self.retry_after = retry_after


@dataclass(frozen=True)
class Place:
    """Where a message is. This is all that the journal holds of a waiting message."""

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


type Attempt = Callable[[Install, Place, Json, float, bool], Awaitable[None]]
"""Takes a message in by a deadline. May raise `NotReady`, unless its last argument says that this is the last try."""


@dataclass
class _Waiting:
    place: Place
    message: Json | None
    since: float = field(default_factory=time.monotonic)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    done: bool = False


class Backlog:
    def __init__(self, assistant: Assistant, background: Background, attempt: Attempt) -> None:
        self._assistant = assistant
        self._background = background
        self._attempt = attempt
        self._messages: dict[str, _Waiting] = {}
        self._last_tasks: dict[str, asyncio.Task[None]] = {}

    def has_message(self, message_id: str) -> bool:
        return message_id in self._messages

    def has_conversation(self, conversation: str) -> bool:
        """Whether a new message of this conversation has to queue, so that it does not overtake an earlier one."""
        return conversation in self._last_tasks

    async def add(self, install: Install, place: Place, message: Json, retry_after: float = 0) -> None:
        await self._assistant.keep(_key(install, place), json.dumps(asdict(place)))
        self._start(install, _Waiting(place, message), retry_after)

    async def resume(self, install: Install) -> None:
        """Pick up the messages that were waiting when Whilom stopped."""
        places = [Place(**json.loads(each)) for each in (await self._assistant.kept(_prefix(install))).values()]
        for place in sorted(places, key=lambda place: float(place.ts)):
            self._start(install, _Waiting(place, None), 0)

    async def update(self, message_id: str, message: Json) -> bool:
        """Give a waiting message its new content. False if it is not waiting."""
        if (waiting := self._messages.get(message_id)) is None:
            return False
        async with waiting.lock:
            waiting.message = message
            waiting.changed.set()
            return not waiting.done

    def _start(self, install: Install, waiting: _Waiting, pause: float) -> None:
        message_id, conversation = waiting.place.ids(install)
        work = self._finish(install, waiting, self._last_tasks.get(conversation), pause)
        self._messages[message_id] = waiting
        self._last_tasks[conversation] = self._background.start(work, "taking in a delayed message")

    async def _finish(
        self, install: Install, waiting: _Waiting, earlier: asyncio.Task[None] | None, pause: float
    ) -> None:
        message_id, conversation = waiting.place.ids(install)
        message = waiting.message or {}
        async with install.signs.on(_sign_address(install, waiting.place), may_be_up=not message) as show_working:
            if waiting.place.addressed and not message.get("bot_id"):
                show_working()
            try:
                if earlier:
                    await asyncio.wait([earlier])
                await self._retry(install, waiting, pause)
            finally:
                self._messages.pop(message_id, None)
                if self._last_tasks.get(conversation) is asyncio.current_task():
                    del self._last_tasks[conversation]
            await self._assistant.keep(_key(install, waiting.place), None)

    async def _retry(self, install: Install, waiting: _Waiting, pause: float) -> None:
        backoff = FIRST_PAUSE_SECONDS
        while not waiting.done:
            left = waiting.since + MAX_WAIT_SECONDS - time.monotonic()
            with suppress(TimeoutError):
                await asyncio.wait_for(waiting.changed.wait(), min(pause, left) if left > 0 else pause)
            waiting.changed.clear()
            pause, backoff = backoff, min(backoff * 2, MAX_PAUSE_SECONDS)
            try:
                await self._try(install, waiting)
            except NotReady as not_ready:
                pause = max(pause, not_ready.retry_after)
            except Exception as error:
                if time.monotonic() > waiting.since + MAX_FAILURE_SECONDS:
                    raise
                log.warning("A delayed Slack message could not be taken in (%s). Trying again.", describe(error))

    async def _try(self, install: Install, waiting: _Waiting) -> None:
        place = waiting.place
        async with waiting.lock:
            if waiting.message is None:
                with suppress(Refused):  # The message was deleted, or the bot has left the channel.
                    waiting.message = await history.message(install.client, place.channel, place.thread, place.ts)
            if waiting.message is not None:
                is_last = time.monotonic() >= waiting.since + MAX_WAIT_SECONDS
                deadline = asyncio.get_running_loop().time() + ATTEMPT_SECONDS
                await self._attempt(install, place, waiting.message, deadline, is_last)
            waiting.done = True


def _prefix(install: Install) -> str:
    return f"{install.workspace.space}:waiting:"


def _key(install: Install, place: Place) -> str:
    return f"{_prefix(install)}{place.channel}:{place.ts}"


def _sign_address(install: Install, place: Place) -> Address:
    kind = RoomKind.DM if place.channel_type == "im" else RoomKind.UNKNOWN
    team = install.workspace.team
    return Address(team=team, channel=place.channel, user="", kind=kind, received="0", ts=place.ts, thread=place.thread)
