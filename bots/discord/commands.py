"""The commands in Discord's menus: what it lists, and the text that the core reads for each use."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import discord
from discord import AppCommandOptionType as Kind
from discord.http import Route

from core import SLASH_COMMANDS, Naming, Result, render

log = logging.getLogger(__name__)

type Definition = Mapping[str, Any]

_SLASH, _ON_A_MESSAGE = discord.AppCommandType.chat_input.value, discord.AppCommandType.message.value
_IN_SERVERS = {"contexts": [0, 1], "integration_types": [0]}
_ANYWHERE = {"contexts": [0, 1, 2], "integration_types": [0, 1]}
_COMPARED = ("description", "required", "autocomplete", "name_localizations", "description_localizations")


@dataclass(frozen=True)
class Option:
    name: str
    required: bool = False
    completes: bool = False
    kind: Kind = Kind.string
    written: str = "{}"
    """How a person would write it in a message."""


_ID = Option("id", required=True, completes=True)
_TEXT = Option("text", required=True)
_PAGE = Option("page", kind=Kind.integer, written="page {}")
MENU: dict[str, tuple[Option, ...]] = {
    "remember": (_TEXT,),
    "recall": (Option("words", required=True), Option("as_of", written="as of {}")),
    "forget": (Option("what", required=True, completes=True),),
    "memory list": (_PAGE,),
    "memory timeline": (Option("words"), _PAGE),
    "memory why": (Option("id", completes=True), _PAGE),
    "memory correct": (_ID, _TEXT),
    "memory restore": (_ID,),
    "memory share": (_ID,),
    "memory private": (_ID,),
    "memory note": (_TEXT,),
    "memory notes": (_PAGE,),
    "memory pause": (),
    "memory resume": (),
    "memory graph": (Option("words"),),
    "memory topics": (_PAGE,),
    "memory export": (),
    "memory import": (Option("file", kind=Kind.attachment, written=""), Option("words")),
    "memory link": (Option("code"),),
    "memory unlink": (),
    "memory timezone": (Option("zone"),),
    "memory new": (),
    "memory help": (),
}


def definitions(naming: Naming, *, user_installs: bool) -> list[Definition]:
    commands = [_command(own, naming.command(own)) for own in SLASH_COMMANDS]
    commands.append({"type": _ON_A_MESSAGE, **_worded("name", "discord_command_remember_this")})
    return [command | (_ANYWHERE if user_installs else _IN_SERVERS) for command in commands]


def typed(data: Definition, naming: Naming) -> str:
    """A use of a command as a person would write it in a message: `/recall tea`."""
    subcommand, given = _chosen(data)
    path = " ".join([naming.with_own_name(f"/{data['name']}")[1:], *subcommand])
    values = {option["name"]: option["value"] for option in given}
    # Discord lists the options in the order in which they were filled in.
    words = (option.written.format(values[option.name]) for option in MENU.get(path, ()) if option.name in values)
    return " ".join([f"/{path}", *filter(None, words)])


def being_typed(data: Definition) -> str:
    return next((str(option["value"]) for option in _chosen(data)[1] if option.get("focused")), "")


async def sync(client: discord.Client, application: discord.AppInfo, naming: Naming) -> None:
    """Register the commands unless Discord has them already: it rations their creation by the day."""
    wanted = definitions(naming, user_installs=application.user_integration_config is not None)
    listing = Route("GET", "/applications/{application_id}/commands", application_id=application.id)
    try:
        registered = await client.http.request(listing, params={"with_localizations": "true"})
    except discord.HTTPException:
        registered = []
    if _shapes(registered) == _shapes(wanted):
        return
    try:
        await client.http.bulk_upsert_global_commands(application.id, cast(Any, wanted))
    except discord.HTTPException as error:
        log.warning(
            "Discord did not take the slash commands (HTTP %s, code %s). They still work as messages to "
            "the bot, and the next start tries again.",
            error.status,
            error.code,
        )


def _chosen(data: Definition) -> tuple[list[str], list[Definition]]:
    options = data.get("options", [])
    if options and options[0]["type"] == Kind.subcommand.value:
        return [options[0]["name"]], options[0].get("options", [])
    return [], options


def _command(own: str, name: str) -> dict[str, Any]:
    subcommands = [_entry(Kind.subcommand.value, path) for path in MENU if path.startswith(f"{own} ")]
    return _entry(_SLASH, own) | {"name": name} | ({"options": subcommands} if subcommands else {})


def _entry(kind: int, path: str) -> dict[str, Any]:
    words = "discord_command_" + path.replace(" ", "_")
    options = [_option(option, f"{words}_{option.name}") for option in MENU.get(path, ())]
    return {"type": kind, "name": path.split()[-1], **_worded("description", words), "options": options}


def _option(option: Option, words: str) -> Definition:
    common = "discord_option_" + option.name if option in (_ID, _PAGE) else words
    entry = {"type": option.kind.value, "name": option.name, "required": option.required}
    return entry | _worded("description", common) | ({"autocomplete": True} if option.completes else {})


def _worded(field: str, words: str) -> dict[str, Any]:
    english = render(Result(words))
    translated = {locale.value: render(Result(words, locale=locale.value)) for locale in discord.Locale}
    return {
        field: english,
        f"{field}_localizations": {tag: text for tag, text in translated.items() if text != english},
    }


def _shapes(commands: list[Definition]) -> dict[object, object]:
    where = ("contexts", "integration_types")
    return {
        (each["name"], each.get("type", _SLASH)): (_shape(each), [sorted(each.get(name) or ()) for name in where])
        for each in commands
    }


def _shape(entry: Definition) -> tuple[object, ...]:
    """What matters of a definition. Discord adds ids and versions, and leaves out what is false or empty."""
    options = [(option["name"], option["type"], _shape(option)) for option in entry.get("options") or ()]
    return *(entry.get(field) or None for field in _COMPARED), options
