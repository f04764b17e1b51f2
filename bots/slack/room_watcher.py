"""Keep the journal's record of who can read each channel with a memory up to date.

Overheard messages are stored under that record, so they need no look-up of their own. An event that narrows a channel
is applied before it is acknowledged. Only a look-up widens one, because events can arrive out of order.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NoReturn
from weakref import WeakValueDictionary

from bots.background import Background
from bots.slack.api import TIMEOUT_SECONDS, SlackError
from bots.slack.installs import Install, Installs
from bots.slack.rooms import is_shared
from core import Assistant, Readers, Room, RoomKind, describe

log = logging.getLogger(__name__)

SWEEP_MINUTES = 15
"""How often every channel is looked up, for changes that had no event."""


def narrowed(room: Room, *, is_private: bool = False, has_outsiders: bool = False) -> Room:
    """Return the room with these restrictions added. None that it already has is lifted."""
    if room.kind is RoomKind.UNKNOWN:
        return room
    if is_private:
        room = replace(room, kind=RoomKind.CLOSED if room.kind is RoomKind.OPEN else room.kind, readers=Readers())
    return replace(room, kind=RoomKind.OUTSIDERS) if has_outsiders else room


def channel_of(room_id: str) -> str:
    return room_id.rpartition(":")[2]


class RoomWatcher:
    def __init__(self, assistant: Assistant, installs: Installs, background: Background) -> None:
        self._assistant = assistant
        self._installs = installs
        self._background = background
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._narrowings: Counter[str] = Counter()
        self._queued: set[str] = set()
        """The rooms whose background look-up is waiting for its turn."""

    def lock(self, room_id: str) -> asyncio.Lock:
        """Return the lock to hold from reading a room's record until writing it, so that no narrowing is undone."""
        return self._locks.setdefault(room_id, asyncio.Lock())

    async def changed(
        self, install: Install, channel: str, *, is_private: bool = False, has_outsiders: bool = False
    ) -> None:
        """Apply what an event says about a channel, then look the channel up in the background."""
        await self._narrow(install, channel, partial(narrowed, is_private=is_private, has_outsiders=has_outsiders))

    async def left(self, install: Install, channel: str) -> None:
        """The bot was removed from a channel, so it would no longer hear of edits, deletions or a new audience."""
        await self._narrow(install, channel, lambda room: Room(room.space, room.id, RoomKind.UNKNOWN))

    def check_soon(self, install: Install, channel: str) -> None:
        if (room_id := install.workspace.id(channel)) not in self._queued:
            self._queued.add(room_id)
            self._background.start(self.check(install, channel), "checking who can read a channel")

    def check_all_soon(self, install: Install) -> None:
        self._background.start(self._check_all(install), "checking who can read the channels")

    async def check(self, install: Install, channel: str) -> None:
        """Look a channel up, and record its kind. Raises `SlackError` if Slack is unavailable."""
        room_id = install.workspace.id(channel)
        await install.paced_client.wait_for_turn("conversations.info")
        self._queued.discard(room_id)
        narrowings = self._narrowings[room_id]
        kind, info = await install.rooms.look_up(channel)
        room = Room(install.workspace.space, room_id, kind, install.rooms.readers(channel))
        # The bot need not be in an archived channel, which cannot change, or in one whose history was only imported.
        is_absent = info.get("is_member") is False and not info.get("is_archived")
        if is_absent and await self._assistant.is_listening(room_id):
            room = Room(room.space, room_id, RoomKind.UNKNOWN)
        async with self.lock(room_id):
            if narrowings == self._narrowings[room_id]:  # Otherwise a later look-up follows.
                await self._assistant.room_changed(room, info.get("name", ""))

    async def narrow_all(self) -> None:
        """Apply the restrictions that were added while Whilom was not connected, with one request a workspace."""
        await asyncio.gather(*map(self._narrow_workspace, await self._installs.list_all()))

    async def _narrow_workspace(self, install: Install) -> None:
        if not (rooms := await self._assistant.channel_rooms(install.workspace.space)):
            return
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                joined = {entry["id"]: entry async for entry in install.rooms.joined_channels()}
        except (SlackError, TimeoutError) as error:
            log.warning("Slack did not list the bot's channels (%r). They are checked one by one.", error)
            return
        for room in rooms:
            info = joined.get(channel_of(room.id))
            if info is None and await self._assistant.is_listening(room.id):
                await self.left(install, channel_of(room.id))
            elif info:
                narrow = partial(narrowed, is_private=bool(info.get("is_private")), has_outsiders=is_shared(info))
                if narrow(room) != room:
                    await self._narrow(install, info["id"], narrow)

    async def keep_checking(self) -> NoReturn:
        while True:
            try:
                await asyncio.gather(*map(self._check_all, await self._installs.list_all()))
            except Exception as error:
                log.warning("Checking who can read the Slack channels failed (%s).", describe(error))
            await asyncio.sleep(SWEEP_MINUTES * 60)

    async def _check_all(self, install: Install) -> None:
        for room in await self._assistant.channel_rooms(install.workspace.space):
            with suppress(SlackError):  # The next sweep tries again.
                await self.check(install, channel_of(room.id))

    async def _narrow(self, install: Install, channel: str, change: Callable[[Room], Room]) -> None:
        room_id = install.workspace.id(channel)
        async with self.lock(room_id):
            for room in await self._assistant.channel_rooms(install.workspace.space):
                if room.id == room_id:
                    self._narrowings[room_id] += 1
                    if change(room) != room:
                        await self._assistant.room_changed(change(room))
                    self.check_soon(install, channel)
