"""What the loopback Slack holds: members, channels and messages."""

from dataclasses import dataclass, field

TEAM = "T0ACME"
BOT_USER = "U0WHILOM"
BOT_ID = "B0WHILOM"
BOT = f"<@{BOT_USER}>"
BOT_TOKEN = "xoxb-loopback"
APP_TOKEN = "xapp-loopback"

# By a channel's type: the prefix of its scopes, and the last word of its message event.
FAMILIES = {"channel": "channels", "group": "groups", "im": "im", "mpim": "mpim"}


@dataclass(eq=False)
class Member:
    id: str
    name: str
    zone: str = "Europe/London"
    locale: str = "en-GB"
    is_bot: bool = False

    @property
    def mention(self):
        return f"<@{self.id}>"

    @property
    def user(self):
        """As `--user` takes it."""
        return f"slack:{TEAM}:{self.id}"


@dataclass(eq=False)
class Channel:
    id: str
    type: str = "channel"
    shared: bool = False
    has_bot: bool = True
    archived: bool = False
    member: Member | None = None
    """Of a DM."""
    messages: list["Message"] = field(default_factory=list, repr=False)

    def info(self):
        if self.type == "im":
            return {"id": self.id, "is_im": True, "user": self.member.id}
        return {
            "id": self.id,
            "is_im": False,
            "is_mpim": self.type == "mpim",
            "is_private": self.type != "channel",
            "is_shared": self.shared,
            "is_ext_shared": self.shared,
            "is_archived": self.archived,
            "is_member": self.has_bot,
        }


@dataclass(eq=False)
class Message:
    channel: Channel
    ts: str
    user: str
    text: str
    """What a person sent, in Slack's markup; of the bot's message, what a reader sees, but for the introduction."""
    thread: str | None = None
    fields: dict = field(default_factory=dict)
    """The rest of its JSON."""
    only_for: str | None = None
    """Who alone sees it, if it is ephemeral."""
    arguments: dict = field(default_factory=dict, repr=False)
    """What the bot sent."""
    reactions: set = field(default_factory=set)
    envelopes: list = field(default_factory=list, repr=False)
    """The deliveries of its events."""

    @property
    def acked(self):
        return all(envelope.acked for envelope in self.envelopes)

    def json(self):
        thread = {"thread_ts": self.thread} if self.thread else {}
        return {"type": "message", "ts": self.ts, "user": self.user, "text": self.text} | thread | self.fields
