"""Takes in slash commands, "Remember this" and clicks, and completes ids as they are typed."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

import discord
from discord import app_commands

from bots.discord import buttons, commands, content, history
from bots.discord.inbox import OUTLET, Inbox
from bots.discord.markup import clipped, readable
from bots.discord.names import Payload
from bots.discord.places import Place, Where, key, moderates
from bots.discord.sending import acknowledge
from core import Account, Incoming, Item, Result, RoomKind, render

_SUGGESTION_SECONDS = 2
_MOST_CHOICES = 25


class Interactions:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox

    def hear(self, interaction: discord.Interaction) -> None:
        data: Mapping[str, Any] = interaction.data or {}
        match interaction.type:
            case discord.InteractionType.autocomplete:
                self._inbox.background.start(self._suggest(interaction, commands.being_typed(data)))
            case discord.InteractionType.component:
                self._click(interaction, data)
            case discord.InteractionType.application_command if "target_id" in data:
                self._remember_this(interaction, data["resolved"]["messages"][data["target_id"]])
            case discord.InteractionType.application_command:
                self._command(interaction, data)

    def _command(self, interaction: discord.Interaction, data: Payload) -> None:
        resolved = data.get("resolved", {})

        async def with_arguments(command: Incoming, where: Where, place: Place) -> Incoming:
            names = await self._inbox.names(where, place).for_command(command.text, resolved)
            files = tuple(map(content.attachment, resolved.get("attachments", {}).values()))
            return replace(command, text=readable(command.text, names), attachments=files)

        self._take(interaction, commands.typed(data, self._inbox.assistant.naming), complete=with_arguments)

    def _remember_this(self, interaction: discord.Interaction, message: Payload) -> None:
        async def with_message(command: Incoming, where: Where, place: Place) -> Incoming:
            names = await self._inbox.names(where, place).for_messages([message])
            return replace(command, quoted=history.overheard(self._inbox.client, message, where, names, place.thread))

        if message.get("flags", 0) & discord.MessageFlags.ephemeral.flag:
            self._refuse(interaction, "discord_remember_ephemeral")
        else:
            self._take(interaction, "/remember", complete=with_message)

    def _click(self, interaction: discord.Interaction, data: Mapping[str, Any]) -> None:
        click = buttons.read(data)
        if click is None:
            self._refuse(interaction, "discord_button_unknown")
        elif click.owner != interaction.user.id:
            self._refuse(interaction, "discord_button_not_yours")
        else:
            in_dm = Where.of_interaction(interaction).without_server is RoomKind.DM
            private = in_dm or (interaction.message is not None and interaction.message.flags.ephemeral)
            self._take(interaction, click.command, in_place=click.replaces and private)

    def _take(
        self,
        interaction: discord.Interaction,
        text: str,
        *,
        in_place: bool = False,
        complete: Callable[[Incoming, Where, Place], Awaitable[Incoming]] | None = None,
    ) -> None:
        """Acknowledge the interaction and queue its command. `complete` adds what depends on the room."""
        self._inbox.replies.defer(interaction, in_place=in_place)
        where, user = Where.of_interaction(interaction), interaction.user
        place = self._inbox.place(where)
        incoming = Incoming(
            id=key(interaction.id),
            account=Account("discord", str(user.id)),
            name=user.display_name,
            room=place.room,
            conversation=place.conversation,
            text=text,
            time=interaction.created_at,
            outlet=OUTLET,
            address={
                "user": str(user.id),
                "application": str(interaction.application_id),
                "token": interaction.token,
                "upload_limit": str(interaction.filesize_limit),
            },
            locale=str(interaction.locale.value),
            moderator=moderates(user),
        )

        async def receive(place: Place) -> None:
            command = replace(incoming, room=place.room, conversation=place.conversation)
            await self._inbox.assistant.receive(await complete(command, where, place) if complete else command)

        self._inbox.add(where, receive, incoming)

    def _refuse(self, interaction: discord.Interaction, words: str) -> None:
        renamed = self._inbox.assistant.naming.whilom_commands
        text = render(Result(words, locale=str(interaction.locale.value), commands=renamed))
        self._inbox.background.start(acknowledge(interaction.response.send_message(text, ephemeral=True)))

    async def _suggest(self, interaction: discord.Interaction, typed: str) -> None:
        account = Account("discord", str(interaction.user.id))
        try:
            items = await asyncio.wait_for(self._inbox.assistant.suggest(account, typed), _SUGGESTION_SECONDS)
        except TimeoutError:
            items = []
        await acknowledge(interaction.response.autocomplete(list(map(_choice, items[:_MOST_CHOICES]))))


def _choice(item: Item) -> app_commands.Choice[str]:
    return app_commands.Choice(name=clipped(f"{item.id} {item.text}", buttons.MOST_CHARS), value=item.id)
