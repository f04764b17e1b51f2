"""Queue the gateway's events with their rooms, so that they reach the core in order."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import discord

from bots.background import Background
from bots.discord.api import REQUEST_ERRORS
from bots.discord.history import HistoryReader
from bots.discord.markup import MAX_LOOKUPS, NameResolver
from bots.discord.replies import ReplySender
from bots.discord.rooms import Location, Origin
from bots.discord.settings import DiscordSettings
from core import Assistant, Incoming, Result, RoomKind, describe

log = logging.getLogger(__name__)

OUTLET = "discord"
_STORE_TIMEOUT_SECONDS = 120.0
_MAX_RETRY_DELAY_SECONDS = 5.0
_CHANNEL_LOOKUP_SECONDS = 3

type _Callback = Callable[[], Awaitable[object]]


class EventQueue:
    """Stores events in order and retries on failure, since Discord never delivers an event a second time."""

    def __init__(self, background: Background, timeout: float = _STORE_TIMEOUT_SECONDS) -> None:
        self._background = background
        self._timeout = timeout
        self._last_task: dict[int, asyncio.Task[None]] = {}

    def add(self, keys: set[int], store: _Callback, on_failure: _Callback | None = None) -> None:
        """Run `store` after every earlier event that shares one of these keys: a channel's id, or an author's."""
        predecessors = [self._last_task[key] for key in keys if key in self._last_task]
        deadline = time.monotonic() + self._timeout
        task = self._background.start(self._run(predecessors, store, on_failure, deadline))
        self._last_task |= dict.fromkeys(keys, task)

        def release_keys(_: object) -> None:
            for key in keys:
                if self._last_task.get(key) is task:
                    del self._last_task[key]

        task.add_done_callback(release_keys)

    async def _run(
        self, predecessors: list[asyncio.Task[None]], store: _Callback, on_failure: _Callback | None, deadline: float
    ) -> None:
        if predecessors:
            await asyncio.wait(predecessors)
            predecessors.clear()
        delay = 0.1
        while True:
            try:
                await store()
                return
            except Exception as error:
                cause = describe(error)
            if time.monotonic() >= deadline:
                break
            log.warning("Could not store a Discord event in the journal (%s). Retrying.", cause)
            await asyncio.sleep(delay)
            delay = min(delay * 2, _MAX_RETRY_DELAY_SECONDS)
        log.error("Dropped a Discord event that could not be stored (%s). Check the database and the disk.", cause)
        if on_failure:
            await on_failure()


@dataclass(frozen=True)
class Inbox:
    """Queues one shard's events together with their room, and holds the services that its event handlers use."""

    client: discord.Client
    assistant: Assistant
    settings: DiscordSettings
    replies: ReplySender
    background: Background
    queue: EventQueue
    history: HistoryReader

    def add(
        self, origin: Origin, store: Callable[[Location], Awaitable[object]], incoming: Incoming | None = None
    ) -> None:
        """Queue `store`, and tell the author of `incoming` if it never succeeds.

        This method is synchronous so that it sees the channel's permissions as they were at the time of the event.
        """
        location = self.locate(origin)
        lookup = None
        if location.room.kind is RoomKind.UNKNOWN and self.client.get_guild(origin.guild_id or 0):
            lookup = self.background.start(self._fetch_channel(origin.channel_id))

        async def store_with_location() -> None:
            if lookup:
                await asyncio.wait([lookup], timeout=_CHANNEL_LOOKUP_SECONDS)
            if lookup and lookup.done():
                await store(origin.locate(lookup.result(), self.settings.discord_member_role))
            else:
                await store(location)

        on_failure = None
        if incoming:
            notice = Result("not_stored", locale=incoming.locale)
            on_failure = partial(self.replies.send_notice, incoming.id, incoming.address, notice)
        self.queue.add({origin.channel_id, origin.author_id}, store_with_location, on_failure)

    def locate(self, origin: Origin) -> Location:
        # Only the cache is used. The channel sent with an interaction has no overwrites, so it would look open.
        guild = self.client.get_guild(origin.guild_id or 0)
        channel = guild.get_channel_or_thread(origin.channel_id) if guild else None
        return origin.locate(channel, self.settings.discord_member_role)

    def is_on_this_shard(self, guild_id: int) -> bool:
        return (guild_id >> 22) % (self.client.shard_count or 1) == (self.client.shard_id or 0)

    def name_resolver(self, origin: Origin, location: Location, max_lookups: int = MAX_LOOKUPS) -> NameResolver:
        return NameResolver(self.client, origin, location, self.settings.discord_member_role, max_lookups)

    async def _fetch_channel(self, channel_id: int) -> object:
        """Fetch a channel that the gateway has not described, such as a thread that was just unarchived."""
        with suppress(*REQUEST_ERRORS):
            return await self.client.fetch_channel(channel_id)
        return None
