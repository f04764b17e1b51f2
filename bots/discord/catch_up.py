"""Answer what was sent while the bot had no gateway session, and which Discord therefore never delivers.

The id of the last message seen is stored for each channel, thread and DM in which a message to the bot was stored.
After a login, the history since then goes through the same handler as live messages. The core ignores a message that
it has already received, so reading one again is harmless.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import discord
from discord.utils import snowflake_time, time_snowflake, utcnow

from bots.discord import content, recheck
from bots.discord.api import Payload, is_refusal
from bots.discord.inbox import EventQueue, Inbox
from bots.discord.messages import MessageHandler
from bots.discord.rooms import Origin
from core import Room, describe

log = logging.getLogger(__name__)

MAX_AGE_HOURS = 24
MAX_MESSAGES = 1000
"""How many of a channel's latest messages are read, whoever they are for."""
RETRY_SECONDS = 30.0
_PAGE_SIZE = 100
_FETCH_TIMEOUT_SECONDS = 15
_SAVE_INTERVAL = timedelta(minutes=1)
"""How often messages that are not for the bot move the stored id. This spares a busy channel a write for each."""
_NO_GUILD = 0


@dataclass
class _Channel:
    id: int
    guild_id: int
    last_seen_id: int
    saved_id: int
    restriction: str = ""
    """The room's `recheck.restriction_of` when the id was saved."""


@dataclass
class _Gap:
    """The messages of a channel that may have been missed before this session began."""

    first_live_id: int | None = None


class CatchUp:
    """Passes one shard's new messages to `messages`, each after those that were missed in its channel."""

    def __init__(self, inbox: Inbox, parse: Callable[[Payload], discord.Message]) -> None:
        self._inbox = inbox
        self._client = inbox.client
        self._parse = parse
        self.messages = MessageHandler(inbox, self._track_channel)
        # Live events wait in the inbox's queue for the missed ones, which therefore need a queue of their own.
        self._missed_queue = EventQueue(inbox.background)
        missed_inbox = replace(inbox, queue=self._missed_queue)
        self._missed_messages = MessageHandler(missed_inbox, self._track_channel, self._has_widened)
        self._channels: dict[int, _Channel] = {}
        self._gaps: dict[int, _Gap] = {}
        self._sweep: asyncio.Task[None] | None = None

    async def load(self) -> None:
        """Read this shard's channels from the journal. Call it before connecting."""
        for key, value in (await self._inbox.assistant.kept(self._key_prefix)).items():
            guild_id, channel_id = map(int, key.removeprefix(self._key_prefix).split(":"))
            if self._inbox.is_on_this_shard(guild_id):
                seen_id, _, restriction = value.partition(" ")
                self._channels[channel_id] = _Channel(channel_id, guild_id, int(seen_id), int(seen_id), restriction)

    def on_connect(self) -> None:
        """A new session has begun. A resumed one needs nothing, since Discord replays its events."""
        latest_first = sorted(self._channels.values(), key=lambda channel: channel.last_seen_id, reverse=True)
        self._gaps = {channel.id: _Gap() for channel in latest_first}

    def on_ready(self) -> None:
        """Discord has described the servers, so the rooms of missed messages can be told."""
        if self._sweep is None or self._sweep.done():
            self._sweep = self._inbox.background.start(self._close_all_gaps(), "catching up")

    def on_message(self, message: discord.Message, payload: Payload) -> None:
        if not content.is_by_a_person(payload):
            return
        channel_id, gap = message.channel.id, self._gaps.get(message.channel.id)
        if gap and gap.first_live_id is None:
            gap.first_live_id = message.id
            self._inbox.queue.add({channel_id}, partial(self._close_gap, channel_id))
        self.messages.on_message(message, payload)
        is_for_bot = self.messages.is_for_bot(message)
        if is_for_bot or channel_id in self._channels:
            self._inbox.queue.add({channel_id}, partial(self._mark_seen, channel_id, message.id, is_for_bot))

    def stop(self) -> None:
        if self._sweep:
            self._sweep.cancel()

    @property
    def _key_prefix(self) -> str:
        return f"discord application {self._client.application_id} last saw in "

    def _track_channel(self, message: discord.Message) -> None:
        guild_id = Origin.of_message(message).guild_id or _NO_GUILD
        self._channels.setdefault(message.channel.id, _Channel(message.channel.id, guild_id, message.id, 0))

    def _has_widened(self, message: discord.Message, room: Room) -> bool:
        """Discord does not say whether the permissions changed before a missed message or after it."""
        channel = self._channels.get(message.channel.id)
        return channel is None or recheck.may_have_widened(room, channel.restriction)

    async def _mark_seen(self, channel_id: int, message_id: int, is_for_bot: bool) -> None:
        channel = self._channels.get(channel_id)
        if channel is None or channel_id in self._gaps:  # The stored id must not pass messages that are still unread.
            return
        channel.last_seen_id = max(channel.last_seen_id, message_id)
        if is_for_bot or snowflake_time(message_id) - snowflake_time(channel.saved_id) >= _SAVE_INTERVAL:
            await self._save(channel)

    async def _save(self, channel: _Channel) -> None:
        room = self._inbox.locate(Origin(channel.guild_id or None, channel.id, 0)).room
        seen_id, restriction = channel.last_seen_id, recheck.restriction_of(room)
        if (seen_id, restriction) != (channel.saved_id, channel.restriction):
            await self._inbox.assistant.keep(self._key_of(channel), f"{seen_id} {restriction}".strip())
            channel.saved_id, channel.restriction = seen_id, restriction

    async def _forget(self, channel: _Channel) -> None:
        await self._inbox.assistant.keep(self._key_of(channel), None)
        self._channels.pop(channel.id, None)
        self._gaps.pop(channel.id, None)

    def _key_of(self, channel: _Channel) -> str:
        return f"{self._key_prefix}{channel.guild_id}:{channel.id}"

    async def _close_all_gaps(self) -> None:
        """Read one channel at a time, which leaves most of Discord's rate limit to the replies."""
        while True:
            for channel_id in list(self._gaps):
                self._inbox.queue.add({channel_id}, partial(self._close_gap, channel_id))
                await _drained(self._inbox.queue, channel_id)
            if not self._gaps:
                return
            await asyncio.sleep(RETRY_SECONDS)

    async def _close_gap(self, channel_id: int) -> None:
        """Store what a channel has missed. If Discord fails, the gap stays open and live messages go first."""
        gap, channel = self._gaps.get(channel_id), self._channels.get(channel_id)
        if gap is None or channel is None:
            return
        if channel.guild_id != _NO_GUILD:
            guild = self._client.get_guild(channel.guild_id)
            if guild is None:
                await self._forget(channel)
            if guild is None or guild.unavailable:
                return
        try:
            async with asyncio.timeout(_FETCH_TIMEOUT_SECONDS):
                history = await self._fetch_history(channel, gap.first_live_id)
            missed = [(self._parse(payload), payload) for payload in await self._select_for_bot(channel, history)]
        except Exception as error:  # The queue would retry for minutes, while the channel's live messages wait.
            if is_refusal(error):
                await self._forget(channel)
            else:
                log.warning("Cannot read what a Discord channel has missed (%s). Retrying.", describe(error))
            return
        for message, payload in missed:
            self._missed_messages.on_message(message, payload)
        await _drained(self._missed_queue, channel_id)
        channel.last_seen_id = max([channel.last_seen_id, *(int(payload["id"]) for payload in history)])
        await self._save(channel)
        if self._gaps.get(channel_id) is gap:  # Otherwise yet another session has begun meanwhile.
            del self._gaps[channel_id]

    async def _fetch_history(self, channel: _Channel, before_id: int | None) -> list[Payload]:
        """Return the messages since the last one seen, oldest first."""
        after_id = max(channel.last_seen_id, time_snowflake(utcnow() - timedelta(hours=MAX_AGE_HOURS)))
        history: list[Payload] = []
        while len(history) < MAX_MESSAGES:
            page = await self._client.http.logs_from(channel.id, _PAGE_SIZE, before=before_id)
            unseen = [payload for payload in page if int(payload["id"]) > after_id]
            history += unseen
            if len(unseen) < _PAGE_SIZE:
                break
            before_id = int(unseen[-1]["id"])
        return history[::-1]

    async def _select_for_bot(self, channel: _Channel, history: list[Payload]) -> list[Payload]:
        """Return the messages that may be for the bot, with the fields that only a gateway event has.

        Without its server's id, a channel's message would pass for a DM.
        """
        by_people = [payload for payload in history if content.is_by_a_person(payload)]
        if channel.guild_id == _NO_GUILD:
            return by_people
        in_guild = [{**payload, "guild_id": str(channel.guild_id)} for payload in by_people]
        for_bot = [payload for payload in in_guild if self.messages.is_for_bot(self._parse(payload))]
        members: dict[str, Payload] = {}
        for user_id in {payload["author"]["id"] for payload in for_bot}:
            with suppress(discord.NotFound):  # Somebody who has left the server gets no answer.
                async with asyncio.timeout(_FETCH_TIMEOUT_SECONDS):
                    members[user_id] = await self._client.http.get_member(channel.guild_id, user_id)
        return [
            {**payload, "member": member} for payload in for_bot if (member := members.get(payload["author"]["id"]))
        ]


async def _drained(queue: EventQueue, channel_id: int) -> None:
    """Wait until the channel's queued events are stored."""
    reached = asyncio.Event()

    async def reach() -> None:
        reached.set()

    queue.add({channel_id}, reach)
    await reached.wait()
