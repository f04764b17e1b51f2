"""Handle people's messages, and their edits and deletions."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

import discord

from bots.discord import content, history, recheck
from bots.discord.api import Payload
from bots.discord.content import Content
from bots.discord.inbox import OUTLET, Inbox
from bots.discord.markup import MAX_LOOKUPS, Names, mentioned_people, strip_bot_mentions
from bots.discord.menu_paths import without_menu_path
from bots.discord.rooms import Location, Origin, account_of, core_id, is_moderator
from core import Incoming, Result, Room, RoomKind

_MAX_NOTIFIED_USERS = 10_000


class MessageHandler:
    """Passes on the messages that are for the bot or for a room's memory, and their edits and deletions."""

    def __init__(
        self,
        inbox: Inbox,
        on_stored: Callable[[discord.Message], None],
        has_widened: Callable[[discord.Message, Room], bool] = lambda message, room: False,
    ) -> None:
        """`has_widened` says whether a room has gained readers since a message was sent in it."""
        self._has_widened = has_widened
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
        payload = {**payload, "content": strip_bot_mentions(message.content, self._client, message.guild)}
        resolver = self._inbox.name_resolver(Origin.of_message(message), location, max_lookups)
        return content.render(payload, await resolver.for_messages([payload]), location.thread)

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
        if self._has_widened(message, location.room):  # It is stored as private, and answered by DM.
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
