"""Pass gateway events to the core in order: messages, and their edits and deletions."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import discord

from bots.background import Background
from bots.discord import content, history, recheck
from bots.discord.api import LOOKUP_ERRORS, Payload
from bots.discord.content import Content
from bots.discord.history import HistoryReader
from bots.discord.markup import MAX_LOOKUPS, NameResolver, Names, mentioned_people, strip_bot_mentions
from bots.discord.menu_paths import without_menu_path
from bots.discord.replies import ReplySender
from bots.discord.rooms import Location, Origin, account_of, core_id, is_moderator
from bots.discord.settings import DiscordSettings
from core import Assistant, Incoming, Result, Room, RoomKind, describe

log = logging.getLogger(__name__)

OUTLET = "discord"
_STORE_TIMEOUT_SECONDS = 120.0
_MAX_RETRY_DELAY_SECONDS = 5.0
_CHANNEL_LOOKUP_SECONDS = 3
_MAX_NOTIFIED_USERS = 10_000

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

    def name_resolver(self, origin: Origin, location: Location, max_lookups: int = MAX_LOOKUPS) -> NameResolver:
        return NameResolver(self.client, origin, location, self.settings.discord_member_role, max_lookups)

    async def _fetch_channel(self, channel_id: int) -> object:
        """Fetch a channel that the gateway has not described, such as a thread that was just unarchived."""
        with suppress(*LOOKUP_ERRORS):
            return await self.client.fetch_channel(channel_id)
        return None


class MessageHandler:
    """Passes on the messages that are for the bot or for a room's memory, and their edits and deletions."""

    def __init__(
        self,
        inbox: Inbox,
        on_stored: Callable[[discord.Message], None],
        was_sent_to_fewer: Callable[[discord.Message, Room], bool] = lambda message, room: False,
    ) -> None:
        self._was_sent_to_fewer = was_sent_to_fewer
        self._inbox = inbox
        self._on_stored = on_stored
        self._client = inbox.client
        self._assistant = inbox.assistant
        self._notified_users: set[int] = set()

    def on_message(self, message: discord.Message, payload: Payload) -> None:
        if not content.is_by_a_person(payload):
            return
        origin = Origin.of_message(message)
        if not self._is_addressed(message):
            self._inbox.history.track_forward(message, payload)
            if self._may_be_follow_up(message):
                self._inbox.add(origin, partial(self._receive_follow_up, message, payload, self._envelope(message)))
            if self._client.intents.message_content:
                self._inbox.add(origin, partial(self._overhear, message, payload))
        elif self._is_text_withheld(message):
            self._explain_withheld_text(message)
        else:
            envelope = self._envelope(message)
            self._inbox.add(origin, partial(self._receive, message, payload, envelope), envelope)

    def on_edit(self, message: discord.Message, payload: Payload) -> None:
        """Pass an edit to the core. A link preview or a pin is an update too, but has no new edit time."""
        edited_at = message.edited_at
        if edited_at is None or message.author == self._client.user:
            return
        is_for_bot = self.is_for_bot(message)

        async def store_edit(location: Location) -> None:
            if await self._assistant.holds(core_id(message.id)):
                rendered = Content()
                if is_for_bot:
                    rendered = await self._render(message, payload, location)
                elif await self._assistant.is_listening(location.room.id):
                    rendered = await self._render(message, payload, location, max_lookups=0)
                await self._assistant.edit(
                    core_id(message.id),
                    rendered.text,
                    edited_at,
                    location.room,
                    attachments=rendered.attachments,
                    forwarded=rendered.forwarded,
                )

        self._inbox.add(Origin.of_message(message), store_edit)

    def on_delete(self, channel_id: int, message_ids: Collection[int]) -> None:
        ids = [core_id(message_id) for message_id in message_ids]
        self._inbox.queue.add({channel_id}, partial(self._assistant.delete, ids))

    def is_for_bot(self, message: discord.Message) -> bool:
        """Whether the message is addressed to the bot, or may be a follow-up that needs no mention."""
        return self._is_addressed(message) or self._may_be_follow_up(message)

    def _is_addressed(self, message: discord.Message) -> bool:
        return self._is_dm_or_ping(message) or _mentions_bot_role(message) or self._replied_post_id(message) is not None

    def _is_dm_or_ping(self, message: discord.Message) -> bool:
        return Origin.of_message(message).guild_id is None or self._client.user in message.mentions

    def _is_text_withheld(self, message: discord.Message) -> bool:
        """Without the message content intent, Discord withholds the text of messages that do not ping the bot."""
        return not (self._is_dm_or_ping(message) or message.content or self._client.intents.message_content)

    def _may_be_follow_up(self, message: discord.Message) -> bool:
        in_thread = isinstance(message.channel, discord.Thread | discord.PartialMessageable)
        return in_thread and self._client.intents.message_content

    def _replied_post_id(self, message: discord.Message) -> int | None:
        """Return the id of the bot's post that the message replies to, if it replies to one."""
        if message.type is not discord.MessageType.reply or message.reference is None:
            return None
        post = message.reference.resolved
        return post.id if isinstance(post, discord.Message) and post.author == self._client.user else None

    async def _render(
        self, message: discord.Message, payload: Payload, location: Location, max_lookups: int = MAX_LOOKUPS
    ) -> Content:
        bot_id = self._client.user.id if self._client.user else 0
        role = message.guild.self_role if message.guild else None
        payload = {**payload, "content": strip_bot_mentions(message.content, bot_id, role.id if role else None)}
        names = await self._inbox.name_resolver(Origin.of_message(message), location, max_lookups).for_messages(
            [payload]
        )
        return content.render(payload, names, location.thread)

    def _envelope(self, message: discord.Message) -> Incoming:
        """Build the message without its content, which can be rendered only once its room is known."""
        location = self._inbox.locate(Origin.of_message(message))
        return Incoming(
            id=core_id(message.id),
            account=account_of(message.author.id),
            name=message.author.display_name,
            room=location.room,
            conversation=location.conversation,
            text="",
            time=message.created_at,
            outlet=OUTLET,
            address=_reply_address(message),
            link=message.jump_url,
            moderator=is_moderator(message.author),
            mentions=mentioned_people(message.content, self._client.user),
        )

    async def _receive(
        self, message: discord.Message, payload: Payload, envelope: Incoming, location: Location
    ) -> None:
        conversation = location.conversation
        if location.has_parallel_conversations and (post_id := self._replied_post_id(message)):
            conversation = await self._assistant.conversation_of(core_id(post_id)) or conversation
        rendered = await self._render(message, payload, location)
        incoming = replace(
            envelope,
            room=location.room,
            room_name=location.room_name,
            thread=location.thread_id,
            conversation=conversation,
            address={
                **envelope.address,
                **self._inbox.history.address_for(message, payload, location),
                **recheck.address_fields(location.room),
            },
            text=without_menu_path(rendered.text, self._assistant.naming),
            forwarded=rendered.forwarded,
            attachments=rendered.attachments,
        )
        if self._was_sent_to_fewer(message, location.room):  # It is stored as private, and answered by DM.
            room = Room(location.room.space, location.room.id, RoomKind.UNKNOWN)
            incoming = replace(incoming, room=room, address={**incoming.address, "kind": room.kind})
        if await self._assistant.receive(incoming):
            self._on_stored(message)

    async def _overhear(self, message: discord.Message, payload: Payload, location: Location) -> None:
        """Store a message for its room's memory. It makes no request, so that a busy channel cannot delay answers."""
        if location.room.kind is RoomKind.UNKNOWN or not await self._assistant.is_listening(location.room.id):
            return
        origin = Origin.of_message(message)
        names = await self._inbox.name_resolver(origin, location, max_lookups=0).for_messages([payload])
        post = history.to_overheard(self._client, payload, origin, names, location.thread)
        await self._assistant.overhear(location.room, location.room_name, replace(post, thread=location.thread_id))

    async def _receive_follow_up(
        self, message: discord.Message, payload: Payload, envelope: Incoming, location: Location
    ) -> None:
        """Answer a message without a mention while its author is alone with the bot in a thread."""
        participant = await self._assistant.sole_asker(location.conversation) if location.thread else None
        if participant is None:
            return
        if participant != envelope.account or re.match(r"\s*<@", message.content):
            await self._assistant.mark_shared(location.conversation)
        elif content.render(payload, Names()) and await history.is_alone_with_bot(self._client, message):
            await self._receive(message, payload, envelope, location)

    def _explain_withheld_text(self, message: discord.Message) -> None:
        mentions_role = _mentions_bot_role(message)
        if not mentions_role:
            # A reply without a ping may well be meant for other people, so each person is told only once.
            if message.author.id in self._notified_users:
                return
            if len(self._notified_users) >= _MAX_NOTIFIED_USERS:
                self._notified_users.clear()
            self._notified_users.add(message.author.id)
        locale = str(message.guild.preferred_locale.value) if message.guild else ""
        notice = Result("discord_blank_role" if mentions_role else "discord_blank_reply", locale=locale)
        sending = self._inbox.replies.send_notice(core_id(message.id), _reply_address(message), notice)
        self._inbox.background.start(sending)


def _mentions_bot_role(message: discord.Message) -> bool:
    return message.guild is not None and message.guild.self_role in message.role_mentions


def _reply_address(message: discord.Message) -> dict[str, str]:
    address = {"user": str(message.author.id), "channel": str(message.channel.id)}
    if isinstance(message.channel, discord.DMChannel):
        return address
    return address | {"reply_to": str(message.id)}
