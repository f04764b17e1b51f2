"""Where an answer goes. The journal keeps this until the answer is sent."""

from dataclasses import dataclass

from core import RoomKind

HOME = "home"
"""In place of a channel: the person's Home tab."""


@dataclass(frozen=True, kw_only=True)
class Address:
    team: str
    """The workspace in which the app is installed."""
    channel: str
    user: str
    user_team: str = ""
    """Another one for an outsider."""
    kind: str
    """The room's kind when the message came."""
    received: str
    """When it came, in seconds since the epoch."""
    ts: str = ""
    """The message that is answered. A slash command or a click has none."""
    thread: str = ""
    """The thread that it stands in, if any."""
    response_url: str = ""
    click: str = ""
    """Of a button: whether its result is added, or replaces the button's message."""

    @property
    def reply_thread(self) -> str:
        return self.thread if self.kind == RoomKind.DM else self.thread or self.ts
