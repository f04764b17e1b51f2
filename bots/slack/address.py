"""Where an answer goes. The journal keeps this until the answer is sent."""

import uuid
from dataclasses import dataclass

THIS_RUN = uuid.uuid4().hex


@dataclass(frozen=True, kw_only=True)
class Address:
    channel: str
    user: str
    kind: str
    """The room's kind when the message came."""
    received: str
    """When it came, in seconds since the epoch."""
    ts: str = ""
    """The message that is answered. A slash command has none."""
    thread: str = ""
    """The thread that it stands in, if any."""
    response_url: str = ""
    run: str = THIS_RUN
    """Which process took it in. Another one cannot know how far the answer got."""
