"""Messages, files and interactions, and their JSON."""

import time
from dataclasses import dataclass, field

from tests.discord.loopback.world import (
    BOT,
    COMMAND,
    DEFAULT,
    DM,
    EPHEMERAL,
    GROUP_DM,
    HAS_SNAPSHOT,
    SUPPRESS_EMBEDS,
    Channel,
    Role,
    User,
    member_json,
    now,
    snowflake,
)
from tests.support.bot import INTRODUCTION

_SNAPSHOT_FIELDS = (
    *("type", "content", "embeds", "attachments", "timestamp", "edited_timestamp", "flags"),
    *("mentions", "mention_roles", "sticker_items", "components"),
)


@dataclass(eq=False)
class Upload:
    name: str
    content: bytes
    url: str = ""
    size: int | None = None
    """What Discord says of it, if that is not its length."""
    extra: dict = field(default_factory=dict)
    """Further fields of its JSON, such as `description`."""
    id: int = field(default_factory=snowflake)

    def json(self):
        size = len(self.content) if self.size is None else self.size
        urls = {"url": self.url, "proxy_url": self.url}
        return {"id": str(self.id), "filename": self.name, "size": size, **urls, **self.extra}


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
    files: list = field(default_factory=list)
    rows: list = field(default_factory=list)
    embeds: list = field(default_factory=list)
    poll: dict | None = None
    forwards: "Message | None" = None
    extra: dict = field(default_factory=dict)
    """Further fields of its JSON, which need no intent, such as `sticker_items`."""
    edited_at: str | None = None
    versions: list = field(default_factory=list)
    """Each text that the bot has given it, with the time."""
    id: int = field(default_factory=snowflake)

    @property
    def text(self):
        """Without the introduction, whatever the commands in it are called."""
        return self.content.partition(f"\n\n{INTRODUCTION[:40]}")[0]

    @property
    def is_draft(self):
        return self.content.endswith("▌")

    @property
    def ephemeral(self):
        return bool(self.flags & EPHEMERAL)

    @property
    def previews_a_link(self):
        return "://" in self.content and not self.flags & SUPPRESS_EMBEDS

    @property
    def controls(self):
        """The buttons and menus, by their labels."""
        return {each.get("label") or each["placeholder"]: each for row in self.rows for each in row["components"]}

    def json(self, reveals=lambda message: False, nested=False):
        """Without the privileged intent, the text and the files of most messages are withheld."""
        guild = self.channel.guild
        shown = guild is None or self.author is BOT or BOT in self.mentions or reveals(self)
        data = {
            "id": str(self.id),
            "channel_id": str(self.channel.id),
            "type": self.type,
            "author": self.author.json(),
            "content": self.content if shown else "",
            "attachments": [file.json() for file in self.files if shown],
            "embeds": self.embeds if shown else [],
            "components": self.rows if shown else [],
            "timestamp": now(),
            "edited_timestamp": self.edited_at,
            "flags": self.flags,
            "mention_everyone": "everyone" in self.mentions,
            "mentions": [user.json() for user in self.mentions if isinstance(user, User)],
            "mention_roles": [str(role.id) for role in self.mentions if isinstance(role, Role)],
        }
        if guild:
            data |= {"guild_id": str(guild.id), "member": member_json(self.author)}
        if self.webhook:
            data["webhook_id"] = str(self.author.id)
        if self.poll and shown:
            data["poll"] = self.poll
        if self.forwards:
            original = self.forwards.json(lambda message: shown)
            source = {name: original[name] for name in ("channel_id", "guild_id") if name in original}
            snapshot = {name: original[name] for name in _SNAPSHOT_FIELDS if name in original}
            data["flags"] |= HAS_SNAPSHOT
            data["message_reference"] = {"type": 1, "message_id": original["id"], **source}
            data["message_snapshots"] = [{"message": snapshot}]
        if self.reply_to:
            data["message_reference"] = {
                "message_id": str(self.reply_to.id),
                "channel_id": str(self.reply_to.channel.id),
            }
            if not nested:
                data["referenced_message"] = self.reply_to.json(reveals, nested=True)
        return data | self.extra


@dataclass(eq=False)
class Interaction:
    channel: Channel
    author: User
    data: dict
    type: int = COMMAND
    message: Message | None = None
    """The one whose button was clicked."""
    upload_limit: int = 10 << 20
    id: int = field(default_factory=snowflake)
    born: float = field(default_factory=time.monotonic)
    original: Message | None = None
    """The deferred response, or the clicked message."""
    filled: bool = False
    followups: list = field(default_factory=list)
    choices: list | None = None

    @property
    def token(self):
        return f"token-of-{self.id}"

    @property
    def age(self):
        return time.monotonic() - self.born

    @property
    def by_user_install(self):
        return self.channel.type == GROUP_DM or bool(self.channel.guild and not self.channel.guild.has_bot)

    @property
    def responses(self):
        return [self.original, *self.followups] if self.filled else []

    def json(self):
        guild = self.channel.guild
        # A command comes with a partial channel.
        channel = {name: value for name, value in self.channel.json().items() if "overwrites" not in name}
        owners = {"1": str(self.author.id)} if self.by_user_install else {"0": str(guild.id if guild else 0)}
        data = {
            "id": str(self.id),
            "application_id": str(BOT.id),
            "type": self.type,
            "version": 1,
            "token": self.token,
            "data": self.data,
            "channel_id": str(self.channel.id),
            "channel": channel,
            "locale": self.author.locale,
            "attachment_size_limit": self.upload_limit,
            "authorizing_integration_owners": owners,
        }
        if self.message:
            data["message"] = self.message.json()
        if guild:
            return data | {"context": 0, "guild_id": str(guild.id), "member": member_json(self.author)}
        if self.channel.type == GROUP_DM:
            channel |= {"owner_id": str(self.author.id), "name": None, "icon": None}
        return data | {"context": 1 if self.channel.type == DM else 2, "user": self.author.json()}
