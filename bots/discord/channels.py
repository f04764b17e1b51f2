"""What channel memory needs from Discord: who can read a room, its past messages, and a way to post in it."""

import asyncio
import logging
import time
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime

import discord

from bots.background import Background
from bots.discord import api
from bots.discord.backfill import Backfill
from bots.discord.directory import Directory, ServerChannel, can_read_history, channel_in
from bots.discord.formatting import MessagePart, split_answer
from bots.discord.invite import PERMISSIONS
from bots.discord.readers import readers_of
from bots.discord.rooms import core_id, discord_id
from core import Account, Assistant, HistoryPage, Result, Room, RoomKind, Undeliverable, describe, render

log = logging.getLogger(__name__)

MAX_SERVER_LOOKUPS = 25
"""A DM has no server, so its person is looked up in each server that has channel memory, up to this many."""
NON_MEMBER_CACHE_SECONDS = 300
_MAX_CACHED_NON_MEMBERS = 100_000
_ACCESS_CHECK_SECONDS = 4


class DiscordChannels:
    """Implements `core.ChannelPlatform`."""

    def __init__(self, assistant: Assistant, directory: Directory, background: Background) -> None:
        self._assistant = assistant
        self._directory = directory
        self._background = background
        self._client = directory.client
        self._backfill = Backfill(directory)
        self._non_members: dict[tuple[int, int], float] = {}
        """By server and user, when to ask again. Members are never cached, so losing a role takes effect at once."""

    async def readable_rooms(self, account: Account, rooms: Sequence[Room]) -> Collection[str]:
        if account.platform != "discord":
            return ()
        user_id, now, by_server = int(account.id), time.monotonic(), defaultdict(list)
        for room in rooms:
            if room.kind is not RoomKind.UNKNOWN and (guild_id := discord_id(room.space)):
                by_server[guild_id].append(room)
        guild_ids = [key for key in by_server if len(by_server) == 1 or self._non_members.get((key, user_id), 0) < now]
        readable: set[str] = set()
        lookups = [
            self._background.start(self._add_readable(guild_id, user_id, by_server[guild_id], readable))
            for guild_id in guild_ids[:MAX_SERVER_LOOKUPS]
        ]
        if lookups:  # Slow ones are not cancelled, which could leave discord.py's global rate limit in place for ever.
            await asyncio.wait(lookups, timeout=_ACCESS_CHECK_SECONDS)
        return set(readable)

    async def obstacle(self, room_id: str) -> Result | None:
        if not self._client.intents.message_content:
            return Result("discord_channel_needs_intent", private=True)
        try:
            missing = await self._missing_permissions(await self._channel(room_id))
        except api.REQUEST_ERRORS as error:
            key = "discord_channel_needs_bot" if api.is_refusal(error) else "discord_channel_unchecked"
            return Result(key, private=True)
        arguments = {"permissions": ", ".join(missing)}
        return Result("discord_channel_needs_permissions", arguments, private=True) if missing else None

    async def post(self, room_id: str, result: Result, replacing: str = "") -> str:
        part = split_answer(result, 0, result.locale)[0]
        if replacing:
            channel_id, post_id = map(int, replacing.split(":")[1:])
            with api.suppress_refusal():  # A moderator may have deleted the post.
                await api.edit(self._client, channel_id, post_id, part)
                return replacing
        with _refusal_as_undeliverable():
            channel = await self._channel(room_id)
            if isinstance(channel, discord.ForumChannel):
                return await self._post_in_forum(channel, part, result.locale)
            return await self._post(channel.id, part)

    async def read_history(self, room_id: str, since: datetime, cursor: str) -> HistoryPage:
        if not self._client.intents.message_content:
            raise Undeliverable("Channel memory needs DISCORD_MESSAGE_CONTENT, which is not set.")
        with _refusal_as_undeliverable():
            channel = await self._channel(room_id)
            # Without the permission Discord returns no messages and no error, which would pass for an empty channel.
            if not can_read_history(channel, await self._own_member(channel.guild)):
                raise Undeliverable("The bot lacks View Channel or Read Message History there.")
            if self._is_public_without_history(channel):
                raise Undeliverable("Some of its readers lack Read Message History, and could ask the bot about it.")
            posts, cursor = await self._backfill.read_step(channel, since, cursor)
            channel = await self._channel(room_id)  # Its permissions may have changed meanwhile.
        return HistoryPage(self._directory.locate(channel).room, channel.name, posts, cursor)

    async def _add_readable(self, guild_id: int, user_id: int, rooms: Sequence[Room], readable: set[str]) -> None:
        async def add(room: Room) -> None:
            with suppress(discord.NotFound, discord.Forbidden):
                if await _can_read_room(await channel_in(guild, discord_id(room.id)), member):
                    readable.add(room.id)

        try:
            guild = await self._directory.guild(guild_id)
            member = await guild.fetch_member(user_id)
            await asyncio.gather(*map(add, rooms))
        except discord.NotFound:
            if len(self._non_members) >= _MAX_CACHED_NON_MEMBERS:
                self._non_members.clear()
            self._non_members[guild_id, user_id] = time.monotonic() + NON_MEMBER_CACHE_SECONDS
        except api.REQUEST_ERRORS as error:
            log.warning(
                "Discord did not say which channels a person can read (%s), so they are not used.", describe(error)
            )

    async def _channel(self, room_id: str) -> ServerChannel:
        return await self._directory.channel(discord_id(room_id))

    def _is_public_without_history(self, channel: ServerChannel) -> bool:
        """The core guards the hidden history of a restricted room, but not that of one which everybody can view."""
        location = self._directory.locate(channel)
        room, source = location.room, location.permission_channel
        is_public = room.kind is RoomKind.OPEN or room.readers.includes_everyone
        return is_public and source is not None and bool(readers_of(source).without_history)

    async def _own_member(self, guild: discord.Guild) -> discord.Member:
        return guild.me or await guild.fetch_member(self._client.user.id if self._client.user else 0)

    async def _missing_permissions(self, channel: ServerChannel) -> list[str]:
        needed = dict(PERMISSIONS)
        if isinstance(channel, discord.Thread):
            del needed["Send Messages"]
        elif not isinstance(channel, discord.ForumChannel):
            del needed["Send Messages in Threads"]
        if isinstance(channel, discord.VoiceChannel | discord.StageChannel):
            needed["Connect"] = discord.Permissions.connect.flag
        granted = channel.permissions_for(await self._own_member(channel.guild)).value
        return [name for name, flag in needed.items() if not granted & flag]

    async def _post(self, channel_id: int, part: MessagePart) -> str:
        nonce = api.make_nonce(uuid.uuid4().hex, 0)
        return core_id(channel_id, await api.post(self._client, channel_id, part, nonce))

    async def _post_in_forum(self, forum: discord.ForumChannel, part: MessagePart, locale: str) -> str:
        """A forum takes only posts, so the bot starts one and adds its later notices to that."""
        key = f"discord notices of forum {forum.id}."
        if thread_id := (await self._assistant.kept(key)).get(key):
            with api.suppress_refusal():  # The post has been deleted or locked.
                return await self._post(int(thread_id), part)
        tags = [tag.id for tag in forum.available_tags if not tag.moderated][:1] if forum.flags.require_tag else []
        title = render(Result("discord_forum_notice_title", locale=locale))
        post_id = await api.start_forum_post(self._client, forum.id, title, tags, part)
        await self._assistant.keep(key, str(post_id))
        return core_id(post_id, post_id)


async def _can_read_room(channel: ServerChannel, member: discord.Member) -> bool:
    """Raises `NotFound` for a private thread that the member is not in. A bot is not told who is an adult."""
    if member.pending or not can_read_history(channel, member):
        return False
    if getattr(channel.parent if isinstance(channel, discord.Thread) else channel, "nsfw", False):
        return False
    if isinstance(channel, discord.Thread) and not channel.permissions_for(member).manage_threads:
        await channel.fetch_member(member.id)
    return True


@contextmanager
def _refusal_as_undeliverable() -> Iterator[None]:
    try:
        yield
    except discord.HTTPException as error:
        if not api.is_refusal(error):
            raise
        raise Undeliverable(
            f"Discord refused a request for a channel (HTTP {error.status}, code {error.code})."
        ) from None
