"""Handle interactions: slash commands, "Remember this", clicks and autocomplete."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

import discord
from discord import app_commands

from bots.discord import content, history
from bots.discord.api import Payload, acknowledge
from bots.discord.commands import command_text, focused_value
from bots.discord.formatting import MAX_OPTIONS, option_label, parse_click
from bots.discord.inbox import OUTLET, Inbox
from bots.discord.markup import mentioned_people, render_tags
from bots.discord.recheck import address_fields
from bots.discord.rooms import Location, Origin, account_of, core_id, is_moderator
from core import Incoming, Result, RoomKind, render

_AUTOCOMPLETE_TIMEOUT_SECONDS = 2


class InteractionHandler:
    """Turns each interaction into the text command that the core understands."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox

    def on_interaction(self, interaction: discord.Interaction) -> None:
        data: Payload = interaction.data or {}
        match interaction.type:
            case discord.InteractionType.autocomplete:
                self._inbox.background.start(self._autocomplete(interaction, focused_value(data)))
            case discord.InteractionType.component:
                self._on_click(interaction, data)
            case discord.InteractionType.application_command if "target_id" in data:
                self._on_remember_this(interaction, data["resolved"]["messages"][data["target_id"]])
            case discord.InteractionType.application_command:
                self._on_command(interaction, data)

    def _on_command(self, interaction: discord.Interaction, data: Payload) -> None:
        resolved = data.get("resolved", {})

        async def with_arguments(command: Incoming, origin: Origin, location: Location) -> Incoming:
            names = await self._inbox.name_resolver(origin, location).for_command(command.text, resolved)
            files = tuple(map(content.attachment, resolved.get("attachments", {}).values()))
            mentions = mentioned_people(command.text, self._inbox.client.user)
            return replace(command, text=render_tags(command.text, names), attachments=files, mentions=mentions)

        self._submit(interaction, command_text(data, self._inbox.assistant.naming), complete=with_arguments)

    def _on_remember_this(self, interaction: discord.Interaction, message: Payload) -> None:
        async def with_message(command: Incoming, origin: Origin, location: Location) -> Incoming:
            names = await self._inbox.name_resolver(origin, location).for_messages([message])
            quoted = history.to_overheard(self._inbox.client, message, origin, names, location.thread)
            return replace(command, quoted=quoted)

        if message.get("flags", 0) & discord.MessageFlags.ephemeral.flag:
            self._reject(interaction, "discord_remember_ephemeral")
        else:
            self._submit(interaction, "/remember", complete=with_message)

    def _on_click(self, interaction: discord.Interaction, data: Payload) -> None:
        click = parse_click(data)
        if click is None:
            self._reject(interaction, "discord_button_unknown")
        elif click.owner_id != interaction.user.id:
            self._reject(interaction, "discord_button_not_yours")
        else:
            in_dm = Origin.of_interaction(interaction).kind_outside_server is RoomKind.DM
            is_private = in_dm or (interaction.message is not None and interaction.message.flags.ephemeral)
            self._submit(interaction, click.command, in_place=click.replaces_message and is_private)

    def _submit(
        self,
        interaction: discord.Interaction,
        text: str,
        *,
        in_place: bool = False,
        complete: Callable[[Incoming, Origin, Location], Awaitable[Incoming]] | None = None,
    ) -> None:
        """Acknowledge the interaction and queue its command. `complete` adds what depends on the room."""
        self._inbox.replies.defer(interaction, in_place=in_place)
        origin, user = Origin.of_interaction(interaction), interaction.user
        location = self._inbox.locate(origin)
        incoming = Incoming(
            id=core_id(interaction.id),
            account=account_of(user.id),
            name=user.display_name,
            room=location.room,
            conversation=location.conversation,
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
            moderator=is_moderator(user),
        )

        async def receive(location: Location) -> None:
            address = {**incoming.address, "channel": str(origin.channel_id), **address_fields(location.room)}
            command = replace(
                incoming,
                room=location.room,
                room_name=location.room_name,
                conversation=location.conversation,
                address=address,
            )
            if complete:
                command = await complete(command, origin, location)
            await self._inbox.assistant.receive(command)

        self._inbox.add(origin, receive, incoming)

    def _reject(self, interaction: discord.Interaction, catalogue_key: str) -> None:
        renamed = self._inbox.assistant.naming.whilom_commands
        text = render(Result(catalogue_key, locale=str(interaction.locale.value), commands=renamed))
        self._inbox.background.start(acknowledge(interaction.response.send_message(text, ephemeral=True)))

    async def _autocomplete(self, interaction: discord.Interaction, query: str) -> None:
        try:
            async with asyncio.timeout(_AUTOCOMPLETE_TIMEOUT_SECONDS):
                items = await self._inbox.assistant.suggest(account_of(interaction.user.id), query)
        except TimeoutError:
            items = []
        choices = [app_commands.Choice(name=option_label(item), value=item.id) for item in items[:MAX_OPTIONS]]
        await acknowledge(interaction.response.autocomplete(choices))
