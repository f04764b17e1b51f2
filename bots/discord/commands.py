"""Define the slash commands, register them with Discord, and read the options that a person filled in."""

import logging
from dataclasses import dataclass
from typing import Any, cast

import discord
from discord import AppCommandOptionType as OptionType
from discord.http import Route

from bots.discord.api import Payload
from bots.discord.menu_paths import MENU_PATHS, without_menu_path
from core import PROFILE_SECTIONS, SLASH_COMMANDS, Naming, Result, render

log = logging.getLogger(__name__)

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
    choices: tuple[str, ...] = ()


_ID = Option("id", required=True, autocomplete=True)
_TEXT = Option("text", required=True)
_PAGE = Option("page", type=OptionType.integer, template="page {}")
_PERSON = Option("person", required=True, type=OptionType.user, template="<@{}>")

# The descriptions are in discord.toml, as `discord_command_<command>` and `discord_command_<command>_<option>`.
COMMAND_OPTIONS: dict[str, tuple[Option, ...]] = {
    "remember": (_TEXT,),
    "recall": (Option("words", required=True), Option("as_of", template="as of {}")),
    "forget": (Option("what", required=True, autocomplete=True),),
    "memory list": (Option("section", choices=tuple(PROFILE_SECTIONS)), _PAGE),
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
    "memory reminders": (_PAGE,),
    "memory reminders move": (Option("id", required=True), Option("when", required=True)),
    "memory reminders snooze": (Option("id"), Option("when")),
    "memory reminders cancel": (Option("which", required=True),),
    "memory reminders resume": (),
    "memory digest": (Option("when"),),
    "memory export": (),
    "memory import": (Option("file", type=OptionType.attachment, template=""), Option("words")),
    "memory link": (Option("code"),),
    "memory unlink": (),
    "memory timezone": (Option("zone"),),
    "memory new": (),
    "memory help": (),
    "memory channel on": (),
    "memory channel off": (),
    "memory channel status": (),
    "memory channel instructions": (_TEXT,),
    "memory channel notes": (
        Option("added_by", choices=("moderators", "everyone")),
        Option("remove", type=OptionType.user, template="remove <@{}>"),
    ),
    "memory channel log": (_PAGE,),
    "memory channel erase": (),
    "memory catchup": (Option("since"),),
    "memory who": (Option("topic", required=True),),
    "memory optout": (),
    "memory optin": (),
    "memory block": (_PERSON,),
    "memory unblock": (_PERSON,),
}


def command_text(data: Payload, naming: Naming) -> str:
    """Write a slash command as a person would type it in a message, such as `/recall tea`."""
    subcommands, options = _subcommands_and_options(data)
    name = naming.with_own_name(f"/{data['name']}")
    path = without_menu_path(" ".join([name, *subcommands]), naming).removeprefix("/")
    values = {option["name"]: option["value"] for option in options}
    # Discord sends the options in the order in which they were filled in, but the core expects a fixed order.
    filled_in = (option for option in COMMAND_OPTIONS.get(path, ()) if option.name in values)
    arguments = (option.template.format(values[option.name]) for option in filled_in)
    return " ".join([f"/{path}", *filter(None, arguments)])


def focused_value(data: Payload) -> str:
    _, options = _subcommands_and_options(data)
    return next((str(option["value"]) for option in options if option.get("focused")), "")


def _subcommands_and_options(data: Payload) -> tuple[list[str], list[Payload]]:
    subcommands, options = [], data.get("options", [])
    while options and options[0]["type"] in (OptionType.subcommand.value, OptionType.subcommand_group.value):
        subcommands.append(options[0]["name"])
        options = options[0].get("options", [])
    return subcommands, options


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
    commands = [_define_entry(name) | {"type": _SLASH_COMMAND, "name": naming.command(name)} for name in SLASH_COMMANDS]
    commands.append({"type": _MESSAGE_COMMAND, **_localized("name", "discord_command_remember_this")})
    availability = _SERVER_OR_USER_INSTALL if user_installs else _SERVER_INSTALL
    return [command | availability for command in commands]


def _define_entry(path: str) -> dict[str, Any]:
    """Define the menu's entry at this path: a command with its options, or a group with the entries below it."""
    names = {MENU_PATHS.get(name, name): name for name in COMMAND_OPTIONS}
    if path in names:
        entry_type, key = OptionType.subcommand, "discord_command_" + names[path].replace(" ", "_")
        options = [_define_option(option, key) for option in COMMAND_OPTIONS[names[path]]]
    else:
        entry_type, key = OptionType.subcommand_group, "discord_group_" + path.replace(" ", "_")
        below = (other.removeprefix(path).split()[0] for other in names if other.startswith(f"{path} "))
        options = [_define_entry(f"{path} {word}") for word in dict.fromkeys(below)]
    return {"type": entry_type.value, "name": path.split()[-1], **_localized("description", key), "options": options}


def _define_option(option: Option, command_key: str) -> Payload:
    key = f"discord_option_{option.name}" if option in (_ID, _PAGE, _PERSON) else f"{command_key}_{option.name}"
    definition: dict[str, Any] = {"type": option.type.value, "name": option.name, "required": option.required}
    definition |= _localized("description", key)
    if option.autocomplete:
        definition["autocomplete"] = True
    if option.choices:
        definition["choices"] = [{"name": choice, "value": choice} for choice in option.choices]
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
    return fields, options, [choice["value"] for choice in entry.get("choices") or ()]
