"""Read a room's past messages for its memory: those of the channel, then those of each public thread."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

import discord
from discord.utils import time_snowflake

from bots.discord import content, history
from bots.discord.api import Payload
from bots.discord.directory import Directory, ServerChannel, channel_in
from bots.discord.markup import NameResolver, strip_bot_mentions
from bots.discord.rooms import Origin, core_id
from core import Overheard

REQUEST_INTERVAL_SECONDS = 0.25
"""All rooms share this pace, which leaves 46 of Discord's 50 requests a second to answers."""
_PAGE_SIZE = 100
_MAX_CACHED_MEMBERS = 5_000


class Backfill:
    """Its cursor is a JSON pair: the channels and threads left to read, and the oldest id read in the first."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._client = directory.client
        self._turn = asyncio.Lock()
        self._members: dict[tuple[int, str], Payload] = {}

    async def read_step(self, room: ServerChannel, since: datetime, cursor: str) -> tuple[list[Overheard], str]:
        """Return one page of messages that were sent after `since`, oldest first, and the next cursor."""
        sources, before_id = json.loads(cursor) if cursor else (await self._list_sources(room, since), None)
        if not sources:
            return [], ""
        page: list[Payload] = []
        with suppress(discord.NotFound):  # The thread has been deleted since it was listed.
            page += await self._paced(partial(self._client.http.logs_from, sources[0], _PAGE_SIZE, before=before_id))
        recent = [message for message in page if int(message["id"]) >= time_snowflake(since)]
        posts = await self._to_posts(room, sources[0], list(filter(content.is_by_a_person, reversed(recent))))
        if len(recent) == _PAGE_SIZE:
            return posts, json.dumps([sources, recent[-1]["id"]])
        return posts, json.dumps([sources[1:], None]) if sources[1:] else ""

    async def _list_sources(self, room: ServerChannel, since: datetime) -> list[int]:
        """List the room's channel, and its public threads that have had a message since then, however old they are."""
        if not isinstance(room, discord.TextChannel | discord.ForumChannel):
            return [room.id]
        http = self._client.http
        threads: list[Payload] = [*(await self._paced(partial(http.get_active_threads, room.guild.id)))["threads"]]
        archived_before = None
        while True:
            page = await self._paced(partial(http.get_public_archived_threads, room.id, archived_before, _PAGE_SIZE))
            threads += page["threads"]
            if not (page["threads"] and page.get("has_more")):
                break
            # The latest to be archived come first, and a thread gets no message while it is archived.
            archived_before = page["threads"][-1]["thread_metadata"]["archive_timestamp"]
            if datetime.fromisoformat(archived_before) < since:
                break
        ids = {
            int(thread["id"])
            for thread in threads
            if int(thread["parent_id"]) == room.id
            and thread["type"] != discord.ChannelType.private_thread.value
            and int(thread.get("last_message_id") or thread["id"]) >= time_snowflake(since)
        }
        return ([] if isinstance(room, discord.ForumChannel) else [room.id]) + sorted(ids, reverse=True)

    async def _to_posts(self, room: ServerChannel, source_id: int, messages: list[Payload]) -> list[Overheard]:
        guild, origin = room.guild, Origin(room.guild.id, source_id, 0)
        thread: object = None
        if any(int(message["id"]) == source_id for message in messages):  # A forum post begins with its title.
            thread = await self._paced(partial(channel_in, guild, source_id))
        messages = [
            {
                **message,
                "content": strip_bot_mentions(message["content"], self._client, guild),
                "member": await self._member(guild.id, message["author"]["id"]),
            }
            for message in messages
        ]
        resolver = NameResolver(self._client, origin, self._directory.locate(room), self._directory.member_roles, 0)
        names = await resolver.for_messages(messages)
        titled = thread if isinstance(thread, discord.Thread) else None
        thread_id = "" if source_id == room.id else core_id(source_id)
        return [
            replace(history.to_overheard(self._client, message, origin, names, titled), thread=thread_id)
            for message in messages
        ]

    async def _member(self, guild_id: int, user_id: str) -> Payload:
        """Fetch an author's nickname, which live messages have and the history lacks."""
        if (member := self._members.get((guild_id, user_id))) is None:
            member = {}
            with suppress(discord.NotFound):
                fetched = await self._paced(partial(self._client.http.get_member, guild_id, user_id))
                member = {"nick": fetched.get("nick")}
            if len(self._members) >= _MAX_CACHED_MEMBERS:
                self._members.clear()
            self._members[guild_id, user_id] = member
        return member

    async def _paced[T](self, request: Callable[[], Awaitable[T]]) -> T:
        async with self._turn:
            await asyncio.sleep(REQUEST_INTERVAL_SECONDS)
        return await request()
