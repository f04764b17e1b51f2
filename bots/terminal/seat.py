"""Who sits at the terminal, and in which room."""

import re
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime

from core import Account, Incoming, Result, Room, RoomKind, render

LEFT_OVER = "This answers a message that was left unanswered last time."
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Seat:
    account: Account
    name: str
    room_name: str | None
    moderator: bool = False

    @property
    def room(self) -> Room:
        if self.room_name is None:
            return Room("terminal", f"terminal:dm:{self.account.key}", RoomKind.DM)
        return Room("terminal", f"terminal:room:{self.room_name}", RoomKind.OPEN)

    @property
    def conversation(self) -> str:
        """Also the outlet, so that what a crash left unanswered is answered at this seat and no other."""
        return f"terminal:{(self.account.key, self.room_name)!r}"

    def says(self, text: str) -> Incoming:
        return Incoming(
            id=f"terminal:{uuid.uuid4().hex}",
            account=self.account,
            name=self.name,
            room=self.room,
            conversation=self.conversation,
            text=text,
            time=datetime.now(UTC),
            outlet=self.conversation,
            address={},
            # With a room, the screen stands for a channel that everyone reads.
            can_whisper=self.room_name is None,
            moderator=self.moderator,
            local=True,
        )


def printable(text: str) -> str:
    """Without the control characters by which generated or remembered text could drive the terminal."""
    return _CONTROL.sub("", text)


def as_plain_text(content: str | Result) -> str:
    return printable(content if isinstance(content, str) else render(content, escape=str))
