"""Register the slash commands, and handle interactions: commands, "Remember this", clicks and autocomplete."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import discord
from discord import AppCommandOptionType as OptionType
from discord import app_commands
from discord.http import Route

from bots.discord import content, history
from bots.discord.api import Payload, acknowledge
from bots.discord.formatting import MAX_OPTIONS, option_label, parse_click
from bots.discord.inbox import OUTLET, Inbox
from bots.discord.markup import render_tags
from bots.discord.recheck import address_fields
from bots.discord.rooms import Location, Origin, account_of, core_id, is_moderator
from core import SLASH_COMMANDS, Incoming, Naming, Result, RoomKind, render

log = logging.getLogger(__name__)

_AUTOCOMPLETE_TIMEOUT_SECONDS = 2
_SLASH_COMMAND = discord.AppCommandType.chat_input.value
_MESSAGE_COMMAND = discord.AppCommandType.message.value
# Contexts: 0 is a server, 1 the DM with the bot, 2 any other DM. Integration types: 0 is a server's, 1 a user's.
_SERVER_INSTALL = {"contexts": [0, 1], "integration_types": [0]}
_SERVER_OR_USER_INSTALL = {"contexts": [0, 1, 2], "integration_types": [0, 1]}
_COMPARED_FIELDS = ("description", "required", "autocomplete", "name_localizations", "description_localizations")


@dataclass(frozen=True)
class Option:
    name: str
    required: bool = False
    autocomplete: bool = False
    type: OptionType = OptionType.string
    template: str = "{}"
    """How the option's value is written in the command's text."""


_ID = Option("id", required=True, autocomplete=True)
_TEXT = Option("text", required=True)
_PAGE = Option("page", type=OptionType.integer, template="page {}")

# The descriptions are in discord.toml, as `discord_command_<command>` and `discord_command_<command>_<option>`.
COMMAND_OPTIONS: dict[str, tuple[Option, ...]] = {
    "remember": (_TEXT,),
    "recall": (Option("words", required=True), Option("as_of", template="as of {}")),
    "forget": (Option("what", required=True, autocomplete=True),),
    "memory list": (Option("section"), _PAGE),
    "memory timeline": (Option("words"), _PAGE),
    "memory why": (Option("id", autocomplete=True), _PAGE),
    "memory correct": (_ID, _TEXT),
    "memory restore": (_ID,),
    "memory share": (_ID,),
    "memory private": (_ID,),
    "memory note": (_TEXT,),
    "memory notes": (_PAGE,),
    "memory pause": (),
    "memory resume": (),
    "memory graph": (Option("words"),),
    "memory topics": (Option("name", template='"{}"'), _PAGE),
    "memory remind": (Option("when", required=True), Option("text", required=True, template="— {}")),
    "memory reminders": (Option("change"), _PAGE),
    "memory export": (),
    "memory import": (Option("file", type=OptionType.attachment, template=""), Option("words")),
    "memory link": (Option("code"),),
    "memory unlink": (),
    "memory timezone": (Option("zone"),),
    "memory new": (),
    "memory help": (),
}


class InteractionHandler:
    """Turns each interaction into the text command that the core understands."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox

    def on_interaction(self, interaction: discord.Interaction) -> None:
        data: Payload = interaction.data or {}
        match interaction.type:
            case discord.InteractionType.autocomplete:
                self._inbox.background.start(self._autocomplete(interaction, _focused_value(data)))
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
            return replace(command, text=render_tags(command.text, names), attachments=files)

        self._submit(interaction, _command_text(data, self._inbox.assistant.naming), complete=with_arguments)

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
            command = replace(incoming, room=location.room, conversation=location.conversation, address=address)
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


def _command_text(data: Payload, naming: Naming) -> str:
    """Write a slash command as a person would type it in a message, such as `/recall tea`."""
    subcommand, options = _subcommand_and_options(data)
    name = naming.with_own_name(f"/{data['name']}").removeprefix("/")
    path = f"{name} {subcommand}" if subcommand else name
    values = {option["name"]: option["value"] for option in options}
    # Discord sends the options in the order in which they were filled in, but the core expects a fixed order.
    filled_in = (option for option in COMMAND_OPTIONS.get(path, ()) if option.name in values)
    arguments = (option.template.format(values[option.name]) for option in filled_in)
    return " ".join([f"/{path}", *filter(None, arguments)])


def _focused_value(data: Payload) -> str:
    _, options = _subcommand_and_options(data)
    return next((str(option["value"]) for option in options if option.get("focused")), "")


def _subcommand_and_options(data: Payload) -> tuple[str, list[Payload]]:
    options = data.get("options", [])
    if options and options[0]["type"] == OptionType.subcommand.value:
        return options[0]["name"], options[0].get("options", [])
    return "", options


# Registration


async def register(client: discord.Client, application: discord.AppInfo, naming: Naming) -> None:
    """Register the commands, unless they are unchanged: Discord limits how many may be created in a day."""
    definitions = _definitions(naming, user_installs=application.user_integration_config is not None)
    route = Route("GET", "/applications/{application_id}/commands", application_id=application.id)
    try:
        registered = await client.http.request(route, params={"with_localizations": "true"})
    except discord.HTTPException:
        registered = []
    if _comparable_commands(registered) == _comparable_commands(definitions):
        return
    try:
        await client.http.bulk_upsert_global_commands(application.id, cast(Any, definitions))
    except discord.HTTPException as error:
        log.warning(
            "Could not register the slash commands with Discord (HTTP %s, code %s). They still work as messages to "
            "the bot. Restart Whilom to try again.",
            error.status,
            error.code,
        )


def _definitions(naming: Naming, *, user_installs: bool) -> list[Payload]:
    commands = [_define_command(default_name, naming.command(default_name)) for default_name in SLASH_COMMANDS]
    commands.append({"type": _MESSAGE_COMMAND, **_localized("name", "discord_command_remember_this")})
    availability = _SERVER_OR_USER_INSTALL if user_installs else _SERVER_INSTALL
    return [command | availability for command in commands]


def _define_command(default_name: str, name: str) -> dict[str, Any]:
    command = _define_entry(_SLASH_COMMAND, default_name) | {"name": name}
    if subcommands := [path for path in COMMAND_OPTIONS if path.startswith(f"{default_name} ")]:
        command["options"] = [_define_entry(OptionType.subcommand.value, path) for path in subcommands]
    return command


def _define_entry(entry_type: int, path: str) -> dict[str, Any]:
    """Define a command or a subcommand with its options."""
    key = "discord_command_" + path.replace(" ", "_")
    options = [_define_option(option, key) for option in COMMAND_OPTIONS.get(path, ())]
    return {"type": entry_type, "name": path.split()[-1], **_localized("description", key), "options": options}


def _define_option(option: Option, command_key: str) -> Payload:
    key = f"discord_option_{option.name}" if option in (_ID, _PAGE) else f"{command_key}_{option.name}"
    definition = {"type": option.type.value, "name": option.name, "required": option.required}
    definition |= _localized("description", key)
    if option.autocomplete:
        definition["autocomplete"] = True
    return definition


def _localized(field: str, catalogue_key: str) -> dict[str, Any]:
    english = render(Result(catalogue_key))
    translations = {locale.value: render(Result(catalogue_key, locale=locale.value)) for locale in discord.Locale}
    return {
        field: english,
        f"{field}_localizations": {tag: text for tag, text in translations.items() if text != english},
    }


def _comparable_commands(commands: list[Payload]) -> dict[object, object]:
    comparable: dict[object, object] = {}
    for command in commands:
        availability = [sorted(command.get(field) or ()) for field in ("contexts", "integration_types")]
        comparable[command["name"], command.get("type", _SLASH_COMMAND)] = _comparable_entry(command), availability
    return comparable


def _comparable_entry(entry: Payload) -> object:
    """Normalise a definition. Discord adds ids and versions, and omits fields that are false or empty."""
    fields = [entry.get(field) or None for field in _COMPARED_FIELDS]
    options = [(option["name"], option["type"], _comparable_entry(option)) for option in entry.get("options") or ()]
    return fields, options
