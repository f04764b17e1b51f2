"""What the loopback Slack holds: members, channels and messages."""

from dataclasses import dataclass, field

TEAM = "T0ACME"
BOT_USER = "U0WHILOM"
BOT_ID = "B0WHILOM"
BOT = f"<@{BOT_USER}>"
BOT_TOKEN = "xoxb-loopback"
APP_TOKEN = "xapp-loopback"
SIGNING_SECRET = "loopback-signing"
CLIENT_ID, CLIENT_SECRET = "1.2", "loopback-client"
URL = "https://acme.slack.example/"

# By a channel's type: the prefix of its scopes, and the last word of its message event.
FAMILIES = {"channel": "channels", "group": "groups", "im": "im", "mpim": "mpim"}


@dataclass(eq=False)
class Member:
    id: str
    name: str
    zone: str = "Europe/London"
    locale: str = "en-GB"
    is_bot: bool = False
    team: str = TEAM
    guest: bool = False
    admin: bool = False
    owner: bool = False
    home: dict | None = None
    """The view on their Home tab."""

    def json(self):
        user = {"id": self.id, "team_id": self.team, "tz": self.zone, "is_bot": self.is_bot}
        user |= {"is_restricted": self.guest, "is_admin": self.admin, "is_owner": self.owner}
        return user | {"profile": {"display_name": self.name, "real_name": f"{self.name} Example"}}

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
    name: str = "general"
    has_bot: bool = True
    archived: bool = False
    member: Member | None = None
    """Of a DM."""
    team: str = TEAM
    members: set = field(default_factory=set)
    statuses: list = field(default_factory=list)
    """Each status that an agent session here was given, with its thread."""
    messages: list["Message"] = field(default_factory=list, repr=False)

    def info(self):
        if self.type == "im":
            return {"id": self.id, "is_im": True, "user": self.member.id}
        return {
            "id": self.id,
            "name": self.name,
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
    streaming: bool = False
    frames: list = field(default_factory=list, repr=False)
    """Each text that the bot's message has had, with the time."""
    content: bytes = b""
    """Of the file that the bot shared."""

    @property
    def acked(self):
        return all(envelope.acked for envelope in self.envelopes)

    @property
    def blocks(self):
        return self.arguments.get("blocks", [])

    def json(self):
        thread = {"thread_ts": self.thread} if self.thread else {}
        return {"type": "message", "ts": self.ts, "user": self.user, "text": self.text} | thread | self.fields
