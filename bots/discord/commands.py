"""The slash commands: what Discord lists, and the text that the core reads for each use."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any, cast

import discord

from core import Result, render

log = logging.getLogger(__name__)

type Definition = Mapping[str, Any]

_SLASH = discord.AppCommandType.chat_input.value
_SUBCOMMAND = discord.AppCommandOptionType.subcommand.value
_STRING = discord.AppCommandOptionType.string.value
_IN_SERVERS_AND_OWN_DMS = {"contexts": [0, 1], "integration_types": [0]}


def definitions() -> list[Definition]:
    commands = [
        _entry(_SLASH, "remember", _entry(_STRING, "remember text") | {"required": True}),
        _entry(_SLASH, "recall", _entry(_STRING, "recall words") | {"required": True}),
        _entry(_SLASH, "memory", _entry(_SUBCOMMAND, "memory help"), _entry(_SUBCOMMAND, "memory new")),
    ]
    return [command | _IN_SERVERS_AND_OWN_DMS for command in commands]


def typed(data: Definition) -> str:
    """A use of a command as a person would write it in a message: `/recall tea`."""
    return "/" + " ".join(_words(data))


async def sync(client: discord.Client, application_id: int) -> None:
    """Register the commands unless Discord has them already: it rations their creation by the day."""
    wanted = definitions()
    try:
        registered = await client.http.get_global_commands(application_id)
    except discord.HTTPException:
        registered = []
    if sorted(map(_shape, registered)) == sorted(map(_shape, wanted)):
        return
    try:
        await client.http.bulk_upsert_global_commands(application_id, cast(Any, wanted))
    except discord.HTTPException as error:
        log.warning(
            "Discord did not take the slash commands (HTTP %s, code %s). They still work as messages to "
            "the bot, and the next start tries again.",
            error.status,
            error.code,
        )


def _entry(kind: int, path: str, *options: Definition) -> dict[str, Any]:
    names = path.split()
    description = render(Result("_".join(["discord_command", *names])))
    return {"type": kind, "name": names[-1], "description": description, "options": list(options)}


def _words(entry: Definition) -> Iterator[str]:
    yield str(entry.get("value", entry["name"]))
    for option in entry.get("options", ()):
        yield from _words(option)


def _shape(entry: Definition) -> tuple[object, ...]:
    """What matters of a definition. Discord adds ids and versions, and leaves out what is false or empty."""
    return (
        entry["name"],
        entry.get("type", _SLASH),
        entry.get("description"),
        bool(entry.get("required")),
        [sorted(entry.get(where) or ()) for where in _IN_SERVERS_AND_OWN_DMS],
        [_shape(option) for option in entry.get("options") or ()],
    )
