"""The things that Discord keeps, and their JSON."""

import base64
import itertools
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.support.bot import without_introduction

VIEW, SEND, HISTORY, CONNECT, SEND_IN_THREADS = 1 << 10, 1 << 11, 1 << 16, 1 << 20, 1 << 38
TEXT, DM, VOICE, GROUP_DM, PUBLIC_THREAD, PRIVATE_THREAD, FORUM = 0, 1, 2, 3, 11, 12, 15
SUPPRESS_EMBEDS, EPHEMERAL = 1 << 2, 1 << 6
DEFAULT, PIN_NOTICE, THREAD_NOTICE, REPLY = 0, 6, 18, 19

_DISCORD_EPOCH_MS = 1_420_070_400_000
_counter = itertools.count()


def snowflake():
    return (int(time.time() * 1000) - _DISCORD_EPOCH_MS) << 22 | next(_counter)


def now():
    return datetime.now(UTC).isoformat()


@dataclass(eq=False)
class User:
    name: str
    bot: bool = False
    takes_dms: bool = True
    id: int = field(default_factory=snowflake)

    def __str__(self):
        return f"<@{self.id}>"

    def json(self):
        names = {"username": f"user{self.id}", "global_name": self.name, "discriminator": "0"}
        return {"id": str(self.id), "avatar": None, "bot": self.bot, **names}


BOT = User("Whilom", bot=True)
TOKEN = base64.b64encode(str(BOT.id).encode()).decode().rstrip("=") + ".loopback.only"


@dataclass(eq=False)
class Role:
    name: str
    permissions: int = 0
    bot: User | None = None
    id: int = field(default_factory=snowflake)

    def __str__(self):
        return f"<@&{self.id}>"

    def json(self):
        tags = {"tags": {"bot_id": str(self.bot.id)}, "managed": True} if self.bot else {}
        return {"id": str(self.id), "name": self.name, "permissions": str(self.permissions), **tags}


class Guild:
    def __init__(self, everyone_may=VIEW | SEND | HISTORY | CONNECT | SEND_IN_THREADS):
        self.id = snowflake()
        self.everyone = Role("@everyone", everyone_may, id=self.id)
        self.bot_role = Role(BOT.name, VIEW | SEND | HISTORY | SEND_IN_THREADS, bot=BOT)
        self.members = Role("members", VIEW | SEND | HISTORY)
        self.roles = [self.everyone, self.bot_role, self.members]
        self.channels = []

    def json(self):
        told = [channel for channel in self.channels if channel.announced]
        return {
            "id": str(self.id),
            "name": "A server",
            "unavailable": False,
            "owner_id": "1",
            "roles": [role.json() for role in self.roles],
            "members": [member_json(BOT) | {"roles": [str(self.bot_role.id)]}],
            "channels": [channel.json() for channel in told if not channel.parent],
            "threads": [channel.json() for channel in told if channel.parent],
        }


def member_json(user):
    return {"user": user.json(), "roles": [], "joined_at": now(), "flags": 0}


@dataclass(eq=False)
class Channel:
    guild: Guild | None
    type: int = TEXT
    name: str = "general"
    parent: "Channel | None" = None
    allow: dict = field(default_factory=dict)
    deny: dict = field(default_factory=dict)
    """With `allow`, the overwrites: permissions by role or user."""
    nsfw: bool = False
    recipient: User | None = None
    announced: bool = True
    """Whether the gateway has described it."""
    fetchable: bool = True
    id: int = field(default_factory=snowflake)
    posts: list = field(default_factory=list)
    """What the bot has posted here for all to see."""
    typing: int = 0

    def __str__(self):
        return f"<#{self.id}>"

    def bot_may(self, permission):
        if self.guild is None:
            return self.recipient is not None and self.recipient.takes_dms
        source = self.parent or self
        granted = self.guild.everyone.permissions | self.guild.bot_role.permissions
        for target in (self.guild.everyone, self.guild.bot_role, BOT):
            granted = granted & ~source.deny.get(target, 0) | source.allow.get(target, 0)
        return bool(granted & VIEW and granted & permission)

    def json(self):
        common = {"id": str(self.id), "type": self.type}
        if self.guild is None:
            return common | {"recipients": [self.recipient.json()] if self.recipient else []}
        common |= {"guild_id": str(self.guild.id), "name": self.name}
        if self.parent:
            metadata = {"archived": False, "auto_archive_duration": 1440, "archive_timestamp": now()}
            counts = {"message_count": 0, "member_count": 2}
            return common | counts | {"parent_id": str(self.parent.id), "owner_id": "1", "thread_metadata": metadata}
        overwrites = [
            {
                "id": str(target.id),
                "type": int(isinstance(target, User)),
                "allow": str(self.allow.get(target, 0)),
                "deny": str(self.deny.get(target, 0)),
            }
            for target in self.allow | self.deny
        ]
        voice = {"bitrate": 64_000, "user_limit": 0} if self.type == VOICE else {}
        return common | voice | {"position": 0, "nsfw": self.nsfw, "permission_overwrites": overwrites}


@dataclass(eq=False)
class Message:
    channel: Channel
    author: User
    content: str
    type: int = DEFAULT
    reply_to: "Message | None" = None
    mentions: list = field(default_factory=list)
    """The users and roles that it pings, and "everyone"."""
    flags: int = 0
    nonce: str | None = None
    webhook: bool = False
    id: int = field(default_factory=snowflake)

    @property
    def text(self):
        return without_introduction(self.content)

    @property
    def ephemeral(self):
        return bool(self.flags & EPHEMERAL)

    @property
    def previews_a_link(self):
        return "://" in self.text and not self.flags & SUPPRESS_EMBEDS

    def json(self, role_mentions_show_text=False):
        guild = self.channel.guild
        by_role = role_mentions_show_text and guild and guild.bot_role in self.mentions
        shown = guild is None or self.author is BOT or BOT in self.mentions or by_role
        data = {
            "id": str(self.id),
            "channel_id": str(self.channel.id),
            "type": self.type,
            "author": self.author.json(),
            "content": self.content if shown else "",
            "timestamp": now(),
            "flags": self.flags,
            "mention_everyone": "everyone" in self.mentions,
            "mentions": [user.json() for user in self.mentions if isinstance(user, User)],
            "mention_roles": [str(role.id) for role in self.mentions if isinstance(role, Role)],
        }
        if guild:
            data |= {"guild_id": str(guild.id), "member": member_json(self.author)}
        if self.webhook:
            data["webhook_id"] = str(self.author.id)
        if self.reply_to:
            reference = {"message_id": str(self.reply_to.id), "channel_id": str(self.channel.id)}
            data |= {"message_reference": reference, "referenced_message": self.reply_to.json()}
        return data


@dataclass(eq=False)
class Interaction:
    channel: Channel
    author: User
    data: dict
    id: int = field(default_factory=snowflake)
    born: float = field(default_factory=time.monotonic)
    original: Message | None = None
    """The deferred response: blank until it is filled."""
    followups: list = field(default_factory=list)

    @property
    def token(self):
        return f"token-of-{self.id}"

    @property
    def age(self):
        return time.monotonic() - self.born

    @property
    def responses(self):
        return [message for message in (self.original, *self.followups) if message and message.text]

    def json(self):
        guild = self.channel.guild
        # A command comes with a partial channel.
        channel = {name: value for name, value in self.channel.json().items() if "overwrites" not in name}
        data = {
            "id": str(self.id),
            "application_id": str(BOT.id),
            "type": 2,
            "version": 1,
            "token": self.token,
            "data": self.data,
            "channel_id": str(self.channel.id),
            "channel": channel,
            "locale": "en-GB",
            "attachment_size_limit": 10 << 20,
        }
        if guild:
            return data | {"context": 0, "guild_id": str(guild.id), "member": member_json(self.author)}
        if self.channel.type == GROUP_DM:
            channel |= {"owner_id": str(self.author.id), "name": None, "icon": None}
        return data | {"context": 1 if self.channel.type == DM else 2, "user": self.author.json()}
