"""The things that Discord keeps, and their JSON."""

import base64
import itertools
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

VIEW, SEND, HISTORY, CONNECT, SEND_IN_THREADS = 1 << 10, 1 << 11, 1 << 16, 1 << 20, 1 << 38
ADMINISTRATOR, MANAGE_MESSAGES = 1 << 3, 1 << 13
TEXT, DM, VOICE, GROUP_DM, PUBLIC_THREAD, PRIVATE_THREAD, FORUM = 0, 1, 2, 3, 11, 12, 15
SUPPRESS_EMBEDS, EPHEMERAL, VOICE_MESSAGE, HAS_SNAPSHOT, COMPONENTS_V2 = 1 << 2, 1 << 6, 1 << 13, 1 << 14, 1 << 15
DEFAULT, PIN_NOTICE, THREAD_NOTICE, REPLY, THREAD_STARTER = 0, 6, 18, 19, 21
COMMAND, CLICK, AUTOCOMPLETE = 2, 3, 4

_DISCORD_EPOCH_MS = 1_420_070_400_000
_counter = itertools.count()


def snowflake(days_ago=0):
    return (int((time.time() - days_ago * 86_400) * 1000) - _DISCORD_EPOCH_MS) << 22 | next(_counter)


def now():
    return datetime.now(UTC).isoformat()


@dataclass(eq=False)
class User:
    name: str
    bot: bool = False
    takes_dms: bool = True
    locale: str = "en-GB"
    roles: list = field(default_factory=list)
    nick: str | None = None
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
    def __init__(self, everyone_may=VIEW | SEND | HISTORY | CONNECT | SEND_IN_THREADS, roles=(), id=None):
        self.id = id or snowflake()
        self.has_bot = True
        self.everyone = Role("@everyone", everyone_may, id=self.id)
        self.bot_role = Role(BOT.name, VIEW | SEND | HISTORY | SEND_IN_THREADS, bot=BOT)
        self.members = Role("members", VIEW | SEND | HISTORY)
        self.roles = [self.everyone, self.bot_role, self.members, *roles]
        self.channels = []
        self.strangers = []
        """The users who are not members."""

    def json(self):
        told = [channel for channel in self.channels if channel.announced and not channel.archived_at]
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
    roles = [str(role.id) for role in user.roles]
    return {"user": user.json(), "nick": user.nick, "roles": roles, "joined_at": now(), "flags": 0}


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
    tags: dict = field(default_factory=dict)
    """Names by id: those that a forum offers, or that a post has."""
    recipient: User | None = None
    announced: bool = True
    """Whether the gateway has described it."""
    fetchable: bool = True
    archived_at: datetime | None = None
    members: list = field(default_factory=list)
    """The users who are in a private thread."""
    last_message_id: int = 0
    requires_tag: bool = False
    id: int = field(default_factory=snowflake)
    posts: list = field(default_factory=list)
    """What the bot has posted here for all to see."""
    typing: int = 0
    edits: list = field(default_factory=list)
    """When each was made."""

    def __str__(self):
        return f"<#{self.id}>"

    def bot_may(self, permission):
        if self.guild is None:
            return self.recipient is not None and self.recipient.takes_dms
        if not self.guild.has_bot:
            return False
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
            changed = self.archived_at.isoformat() if self.archived_at else now()
            metadata = {"archived": bool(self.archived_at), "auto_archive_duration": 1440, "archive_timestamp": changed}
            common["last_message_id"] = str(self.last_message_id) if self.last_message_id else None
            counts = {"message_count": 0, "member_count": 2}
            common["applied_tags"] = list(map(str, self.tags))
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
        if self.type == FORUM:
            common["flags"] = self.requires_tag << 4
            unadorned = {"moderated": False, "emoji_id": None, "emoji_name": None}
            common["available_tags"] = [{"id": str(id), "name": name, **unadorned} for id, name in self.tags.items()]
        voice = {"bitrate": 64_000, "user_limit": 0} if self.type == VOICE else {}
        return common | voice | {"position": 0, "nsfw": self.nsfw, "permission_overwrites": overwrites}
