"""Turns Discord's markup for people, roles and channels into the words that its reader sees."""

import re
from collections.abc import Mapping

import discord

from bots.discord.places import kind_of
from bots.markdown import units
from core import RoomKind

_TAG = re.compile(r"<(?P<sign>@&|@!|@|#)(?P<id>[0-9]{1,20})>|<a?(?P<emoji>:\w{1,32}:)[0-9]{1,20}>")


def without_address(text: str, bot_id: int, role_id: int | None) -> str:
    """The text without the mentions of the bot that open or close it."""
    mention = f"<@(?:!?{bot_id}|&{role_id or bot_id})>"
    return re.sub(rf"\A(?:\s*{mention}[,:]?)+|{mention}\Z", "", text.strip()).strip()


def readable(text: str, people: Mapping[int, str], guild: discord.Guild | None) -> str:
    def words(tag: re.Match[str]) -> str:
        if tag["emoji"]:
            return tag["emoji"]
        name = _name(tag["sign"], int(tag["id"]), people, guild)
        return tag["sign"][0] + name if name else tag[0]

    return _TAG.sub(words, text)


def clipped(text: str, most: int) -> str:
    """On one line, in at most so many UTF-16 units."""
    text = " ".join(text.split())
    if units(text) <= most:
        return text
    return text.encode("utf-16-le", "ignore")[: 2 * (most - 1)].decode("utf-16-le", "ignore").rstrip() + "…"


def _name(sign: str, target: int, people: Mapping[int, str], guild: discord.Guild | None) -> str | None:
    if sign in ("@", "@!"):
        return people.get(target)
    if guild is None:
        return None
    if sign == "@&":
        role = guild.get_role(target)
        return role.name.removeprefix("@") if role else None
    # Anybody can type the id of a channel that is hidden from them.
    channel = guild.get_channel(target)
    return channel.name if channel and kind_of(channel) is RoomKind.OPEN else None
