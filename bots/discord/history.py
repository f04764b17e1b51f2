"""Reads what came before a message in its thread or reply chain. None of it is kept here."""

from collections.abc import Awaitable, Mapping
from typing import Any

import discord

from bots.discord.markup import readable
from bots.discord.places import Place, key
from bots.discord.sending import refused
from core import Account, Overheard

MOST_READ = 50
LONGEST_CHAIN = 10
_REPLY, _THREAD_STARTER = discord.MessageType.reply.value, discord.MessageType.thread_starter_message.value
_SPEECH = (discord.MessageType.default.value, _REPLY, discord.MessageType.chat_input_command.value)

type Posted = Mapping[str, Any]
"""A message as Discord's API gives it."""


def way_back(message: discord.Message, place: Place) -> dict[str, str]:
    """What an address needs for `read`. The bot does not read for a person what they may not read themselves."""
    author, ruling = message.author, place.ruled_by
    if place.room.space and not (
        ruling and isinstance(author, discord.Member) and ruling.permissions_for(author).read_message_history
    ):
        return {}
    start = {"before": str(message.id), "server": place.room.space.removeprefix(key(""))}
    if place.in_thread:
        return start
    if message.type is discord.MessageType.reply and message.reference and message.reference.message_id:
        return start | {"chain": str(message.reference.message_id)}
    return {}


async def read(client: discord.Client, address: Mapping[str, str]) -> list[Overheard]:
    if "before" not in address:
        return []
    channel_id = int(address["channel"])
    earlier = await _before(client, channel_id, int(address["before"]))
    if "chain" in address:
        earlier = await _chain(client, channel_id, address["chain"], {each["id"]: each for each in earlier})
    guild_id = int(address["server"]) if address["server"] else None
    return [overheard(client, each, guild_id) for each in reversed(earlier) if each["type"] in _SPEECH]


async def is_alone_with_bot(client: discord.Client, message: discord.Message) -> bool:
    """Asked of Discord, because others may have spoken before the bot came, or while it was off."""
    earlier = [each for each in await _before(client, message.channel.id, message.id) if each["type"] in _SPEECH]
    people = {int(each["author"]["id"]) for each in earlier if _is_by_a_person(each)}
    present = {int(user["id"]) for each in earlier for user in (each["author"], *each.get("mentions", ()))}
    return people <= {message.author.id} and client.user is not None and client.user.id in present


def overheard(client: discord.Client, posted: Posted, guild_id: int | None) -> Overheard:
    author = posted["author"]
    people = {int(user["id"]): name_of(user) for user in posted.get("mentions", ())}
    return Overheard(
        id=key(posted["id"]),
        account=Account("discord", author["id"]) if _is_by_a_person(posted) else None,
        name=name_of(author),
        text=readable(posted["content"], people, client.get_guild(guild_id or 0)),
        time=discord.utils.snowflake_time(int(posted["id"])),
        link=f"https://discord.com/channels/{guild_id or '@me'}/{posted['channel_id']}/{posted['id']}",
        from_bot=client.user is not None and int(author["id"]) == client.user.id,
    )


def name_of(user: Mapping[str, Any]) -> str:
    return str(user.get("global_name") or user["username"])


def _is_by_a_person(posted: Posted) -> bool:
    return not (posted["author"].get("bot") or posted.get("webhook_id"))


async def _before(client: discord.Client, channel_id: int, message_id: int) -> list[Posted]:
    """The latest first. The message from which a thread was started stands in it as a reference."""
    found: list[Posted] = list(
        await _unless_refused(client.http.logs_from(channel_id, MOST_READ, before=message_id)) or ()
    )
    return [(each.get("referenced_message") if each["type"] == _THREAD_STARTER else None) or each for each in found]


async def _chain(client: discord.Client, channel_id: int, last: str, known: dict[str, Posted]) -> list[Posted]:
    chain: list[Posted] = []
    link: str | None = last
    while link and len(chain) < LONGEST_CHAIN:
        posted: Posted | None = known.get(link) or await _unless_refused(client.http.get_message(channel_id, link))
        if posted is None:
            break
        chain.append(posted)
        link = posted.get("message_reference", {}).get("message_id") if posted["type"] == _REPLY else None
        if link and posted.get("referenced_message"):
            known.setdefault(link, posted["referenced_message"])
    return chain


async def _unless_refused[T](request: Awaitable[T]) -> T | None:
    try:
        return await request
    except discord.HTTPException as error:
        if not refused(error):
            raise
        return None
