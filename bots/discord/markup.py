"""Replace the tags in Discord's message text, such as mentions and timestamps, with what a reader sees."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from bots.markdown import units

MENTION = re.compile(r"<(?P<sign>@&|@!|@|\#)(?P<id>[0-9]{1,20})>")
_TAG = re.compile(
    rf"""
      (?P<literal> \\. | ```.+?``` | ``.+?`` | `[^`]+` )  # Discord shows escaped text and code as typed.
    | {MENTION.pattern}
    | <a?(?P<emoji>:\w{{1,32}}:)[0-9]{{1,20}}>
    | <t:(?P<seconds>-?[0-9]{{1,17}})(?::[tTdDfFsSR])?>
    | <(?P<command>/[^\s<>:`]{{1,32}}(?:\ [^\s<>:`]{{1,32}}){{0,2}}):[0-9]{{1,20}}>
    | <id:linked-roles:(?P<linked_role>[0-9]{{1,20}})>
    | <id:(?P<page>customize|browse|guide|home|linked-roles)>
    | <(?P<item>@\$|sound:[0-9]{{1,20}}:)[0-9]{{1,20}}>
    """,
    re.VERBOSE | re.DOTALL,
)
_SERVER_PAGES = {
    "customize": "Channels & Roles",
    "browse": "Browse Channels",
    "guide": "Server Guide",
    "home": "Server Guide",
    "linked-roles": "Linked Roles",
}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Names:
    """The names that a message's readers may see, by id."""

    users: Mapping[int, str] = field(default_factory=dict)
    roles: Mapping[int, str] = field(default_factory=dict)
    channels: Mapping[int, str] = field(default_factory=dict)


def without_address(text: str, bot_id: int, role_id: int | None) -> str:
    """The text without the mentions of the bot that open or close it."""
    mention = f"<@(?:!?{bot_id}|&{role_id or bot_id})>"
    return re.sub(rf"\A(?:\s*{mention}[,:]?)+|{mention}\Z", "", text.strip()).strip()


def readable(text: str, names: Names) -> str:
    return _TAG.sub(lambda tag: _render_tag(tag, names), text)


def format_time(time: datetime) -> str:
    """Format a time in full and in UTC: Discord does not tell a bot its readers' time zones."""
    time = time.astimezone(UTC)
    return f"{time:%A %Y-%m-%d %H:%M}{f':{time:%S}' if time.second else ''} UTC"


def clipped(text: str, most: int) -> str:
    """On one line, in at most so many UTF-16 units."""
    text = " ".join(text.split())
    if units(text) <= most:
        return text
    return text.encode("utf-16-le", "ignore")[: 2 * (most - 1)].decode("utf-16-le", "ignore").rstrip() + "…"


def _render_tag(tag: re.Match[str], names: Names) -> str:
    match tag.lastgroup:
        case "id":
            return _render_mention(tag["sign"], int(tag["id"]), names)
        case "emoji":
            return tag["emoji"]
        case "seconds":
            try:
                return format_time(_EPOCH + timedelta(seconds=int(tag["seconds"])))
            except OverflowError:
                return tag[0]
        case "command":
            # The backticks keep a message that starts with a command's mention from running that command.
            return f"`{tag['command']}`"
        case "linked_role":
            return _render_mention("@&", int(tag["linked_role"]), names)
        case "page":
            return f"#{_SERVER_PAGES[tag['page']]}"
        case "item":
            return "[Game]" if tag["item"] == "@$" else "[Sound]"
    return tag[0]


def _render_mention(sign: str, target: int, names: Names) -> str:
    if sign == "#":
        return "#" + names.channels.get(target, "unknown-channel")
    if sign == "@&":
        return "@" + names.roles.get(target, "unknown-role").removeprefix("@")
    return "@" + names.users.get(target, "unknown-user")
