"""Picks out the messages that are addressed to the bot, and follows their edits and deletions."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import discord

from bots.discord import history
from bots.discord.inbox import OUTLET, Inbox
from bots.discord.markup import readable, without_address
from bots.discord.places import Place, Where, key, moderates
from core import Account, Attachment, Incoming, Result

_SPEECH = (discord.MessageType.default, discord.MessageType.reply)
_MAX_HINTED = 10_000


class Intake:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._client = inbox.client
        self._assistant = inbox.assistant
        self._hinted: set[int] = set()

    def hear(self, message: discord.Message) -> None:
        author, where = message.author, Where.of_message(message)
        if author.bot or author.system or message.webhook_id or message.type not in _SPEECH:
            return
        if not self._is_addressed(message):
            if self._may_follow_up(message):
                self._inbox.add(where, partial(self._follow_up, message, self._incoming(message)))
        elif self._is_withheld(message):
            self._explain_blank(message)
        else:
            incoming = self._incoming(message)
            self._inbox.add(where, partial(self._receive, message, incoming), incoming)

    def edited(self, message: discord.Message) -> None:
        """A link preview or a pin is an update too, but not an edit."""
        edited_at = message.edited_at
        if edited_at is None or message.author == self._client.user:
            return
        text = self._text(message) if self._is_addressed(message) or self._may_follow_up(message) else ""

        async def revise(place: Place) -> None:
            if await self._assistant.holds(key(message.id)):
                await self._assistant.edit(key(message.id), text, edited_at, place.room)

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

    def _text(self, message: discord.Message) -> str:
        role = message.guild.self_role if message.guild else None
        me = self._client.user
        text = without_address(message.content, me.id if me else 0, role.id if role else None)
        return readable(text, {person.id: person.display_name for person in message.mentions}, message.guild)

    def _incoming(self, message: discord.Message) -> Incoming:
        place = self._inbox.place(Where.of_message(message))
        return Incoming(
            id=key(message.id),
            account=Account("discord", str(message.author.id)),
            name=message.author.display_name,
            room=place.room,
            conversation=place.conversation,
            text=self._text(message),
            time=message.created_at,
            outlet=OUTLET,
            address=_address(message),
            link=message.jump_url,
            moderator=moderates(message.author),
            attachments=tuple(Attachment(file.filename, file.size, file.url) for file in message.attachments),
        )

    async def _receive(self, message: discord.Message, incoming: Incoming, place: Place) -> None:
        conversation = place.conversation
        if place.side_by_side and (answered := self._post_answered(message)):
            conversation = await self._assistant.conversation_of(key(answered)) or conversation
        address = {**incoming.address, **history.way_back(message, place)}
        await self._assistant.receive(replace(incoming, room=place.room, conversation=conversation, address=address))

    async def _follow_up(self, message: discord.Message, incoming: Incoming, place: Place) -> None:
        """It is for the bot while its author is the only person in a thread that the bot was called into."""
        asker = await self._assistant.sole_asker(place.conversation) if place.in_thread else None
        if asker is None:
            return
        if asker != incoming.account or re.match(r"\s*<@", message.content):
            await self._assistant.mark_shared(place.conversation)
        elif (incoming.text or incoming.attachments) and await history.is_alone_with_bot(self._client, message):
            await self._receive(message, incoming, place)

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
