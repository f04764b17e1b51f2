"""Picks out the messages that are addressed to the bot, and follows their edits and deletions."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import discord

from bots.discord import content, history
from bots.discord.content import Content
from bots.discord.inbox import OUTLET, Inbox
from bots.discord.markup import Names, without_address
from bots.discord.names import Payload
from bots.discord.places import Place, Where, key, moderates
from core import Account, Incoming, Result

_MAX_HINTED = 10_000


class Intake:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._client = inbox.client
        self._assistant = inbox.assistant
        self._hinted: set[int] = set()

    def hear(self, message: discord.Message, payload: Payload) -> None:
        if not content.is_by_a_person(payload):
            return
        where = Where.of_message(message)
        if not self._is_addressed(message):
            self._inbox.history.note_unaddressed(message, payload)
            if self._may_follow_up(message):
                self._inbox.add(where, partial(self._follow_up, message, payload, self._envelope(message)))
        elif self._is_withheld(message):
            self._explain_blank(message)
        else:
            envelope = self._envelope(message)
            self._inbox.add(where, partial(self._receive, message, payload, envelope), envelope)

    def edited(self, message: discord.Message, payload: Payload) -> None:
        """Pass an edit to the core. A link preview or a pin is an update too, but has no new edit time."""
        edited_at = message.edited_at
        if edited_at is None or message.author == self._client.user:
            return
        is_for_me = self._is_addressed(message) or self._may_follow_up(message)

        async def revise(place: Place) -> None:
            if await self._assistant.holds(key(message.id)):
                shown = await self._render(message, payload, place) if is_for_me else Content()
                await self._assistant.edit(
                    key(message.id),
                    shown.text,
                    edited_at,
                    place.room,
                    attachments=shown.attachments,
                    forwarded=shown.forwarded,
                )

        self._inbox.add(Where.of_message(message), revise)

    def deleted(self, channel_id: int, message_ids: Collection[int]) -> None:
        self._inbox.arrivals.add({channel_id}, partial(self._assistant.delete, list(map(key, message_ids))))

    def _is_addressed(self, message: discord.Message) -> bool:
        return self._reaches_me(message) or _mentions_role(message) or self._post_answered(message) is not None

    def _reaches_me(self, message: discord.Message) -> bool:
        return Where.of_message(message).guild_id is None or self._client.user in message.mentions

    def _is_withheld(self, message: discord.Message) -> bool:
        """Without the privileged intent, Discord withholds the text of what does not ping the bot itself."""
        return not (self._reaches_me(message) or message.content or self._client.intents.message_content)

    def _may_follow_up(self, message: discord.Message) -> bool:
        in_thread = isinstance(message.channel, discord.Thread | discord.PartialMessageable)
        return in_thread and self._client.intents.message_content

    def _post_answered(self, message: discord.Message) -> int | None:
        """The bot's post to which this message is a reply."""
        post = message.reference.resolved if message.reference else None
        replying = message.type is discord.MessageType.reply
        return post.id if replying and isinstance(post, discord.Message) and post.author == self._client.user else None

    async def _render(self, message: discord.Message, payload: Payload, place: Place) -> Content:
        role = message.guild.self_role if message.guild else None
        me = self._client.user
        payload = {
            **payload,
            "content": without_address(message.content, me.id if me else 0, role.id if role else None),
        }
        names = await self._inbox.names(Where.of_message(message), place).for_messages([payload])
        return content.render(payload, names, place.thread)

    def _envelope(self, message: discord.Message) -> Incoming:
        """The message without its content, which can be rendered only once its room is known."""
        place = self._inbox.place(Where.of_message(message))
        return Incoming(
            id=key(message.id),
            account=Account("discord", str(message.author.id)),
            name=message.author.display_name,
            room=place.room,
            conversation=place.conversation,
            text="",
            time=message.created_at,
            outlet=OUTLET,
            address=_address(message),
            link=message.jump_url,
            moderator=moderates(message.author),
        )

    async def _receive(self, message: discord.Message, payload: Payload, envelope: Incoming, place: Place) -> None:
        conversation = place.conversation
        if place.side_by_side and (answered := self._post_answered(message)):
            conversation = await self._assistant.conversation_of(key(answered)) or conversation
        shown = await self._render(message, payload, place)
        incoming = replace(
            envelope,
            room=place.room,
            conversation=conversation,
            address={**envelope.address, **self._inbox.history.address_for(message, payload, place)},
            text=shown.text,
            forwarded=shown.forwarded,
            attachments=shown.attachments,
        )
        await self._assistant.receive(incoming)

    async def _follow_up(self, message: discord.Message, payload: Payload, envelope: Incoming, place: Place) -> None:
        """Answer a message without a mention while its author is alone with the bot in a thread."""
        asker = await self._assistant.sole_asker(place.conversation) if place.thread else None
        if asker is None:
            return
        if asker != envelope.account or re.match(r"\s*<@", message.content):
            await self._assistant.mark_shared(place.conversation)
        elif content.render(payload, Names()) and await history.is_alone_with_bot(self._client, message):
            await self._receive(message, payload, envelope, place)

    def _explain_blank(self, message: discord.Message) -> None:
        by_role = _mentions_role(message)
        if not by_role:
            # A reply without a ping may well be meant for the others, so each person is told only once.
            if message.author.id in self._hinted:
                return
            if len(self._hinted) >= _MAX_HINTED:
                self._hinted.clear()
            self._hinted.add(message.author.id)
        locale = str(message.guild.preferred_locale.value) if message.guild else ""
        words = Result("discord_blank_role" if by_role else "discord_blank_reply", locale=locale)
        self._inbox.background.start(self._inbox.replies.hint(key(message.id), _address(message), words))


def _mentions_role(message: discord.Message) -> bool:
    return message.guild is not None and message.guild.self_role in message.role_mentions


def _address(message: discord.Message) -> dict[str, str]:
    address = {"user": str(message.author.id), "channel": str(message.channel.id)}
    if isinstance(message.channel, discord.DMChannel):
        return address
    return address | {"reply_to": str(message.id)}
