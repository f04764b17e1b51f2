"""What both kinds of terminal chat share: the local user and room, plain-text output, and files.

A path typed after `/memory import` takes the place of an upload, and the working folder that of a download.
"""

import asyncio
import getpass
import itertools
import os
import re
import uuid
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from core import (
    Account,
    Attachment,
    File,
    Incoming,
    InputError,
    Result,
    Room,
    RoomKind,
    Unfetchable,
    normalize_name,
    render,
    terminal_room,
)

LATE_ANSWER_NOTICE = "This is the answer to a message that was left unanswered in your last session."
_CONTROL_CHARS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_IMPORT_COMMAND = re.compile(r"(/memory\s+import)\s++((?:(?!--)\S++\s*+)++)(.*)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class LocalUser:
    """The person at the terminal, and the room that they chat in. Without a room name, the chat is a DM."""

    account: Account
    name: str
    room_name: str | None
    moderator: bool = False
    room_kind: RoomKind = RoomKind.OPEN

    @classmethod
    def from_options(cls, user: str | None, room: str | None) -> Self:
        """Parse `--user` and `--room`. The user defaults to the login name."""
        user = _login_name() if user is None else user
        account = Account.parse(user)
        name = user.strip().removeprefix("terminal:") if account.platform == "terminal" else ""
        return cls(account, name, None if room is None else normalize_name(room.strip().removeprefix("#"), "--room"))

    @property
    def room(self) -> Room:
        if self.room_name is None:
            return Room("terminal", f"terminal:dm:{self.account.key}", RoomKind.DM)
        return terminal_room(self.room_name, self.room_kind)

    async def in_known_room(self, find_room: Callable[[str], Awaitable[Room | None]]) -> Self:
        """Take the room's kind from its memory, because a room that was imported as closed stays closed."""
        known = await find_room(self.room.id) if self.room_name else None
        return replace(self, room_kind=known.kind) if known else self

    @property
    def conversation(self) -> str:
        """This id is also the outlet, so a message left unanswered by a crash is answered only to the same user."""
        return f"terminal:{(self.account.key, self.room_name)!r}"

    def readdress(self, address: Mapping[str, str], by_dm: bool) -> tuple[str, Mapping[str, str]]:
        """A reminder waits for this user's next session in the room, or in the DM."""
        return (replace(self, room_name=None) if by_dm else self).conversation, address

    def message(self, text: str) -> Incoming:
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
            # In a room the screen represents a channel that everyone reads, so nothing can be shown privately.
            can_whisper=self.room_name is None,
            moderator=self.moderator,
            room_name=self.room_name or "",
            local=True,
        )


def printable(text: str) -> str:
    """Remove control characters, with which generated or remembered text could take over the terminal."""
    return _CONTROL_CHARS.sub("", text)


def as_plain_text(content: str | Result) -> str:
    return printable(content if isinstance(content, str) else render(content, escape=str))


def attach_import_file(message: Incoming, text: str) -> Incoming:
    """Attach the file of `/memory import PATH --options`. `text` is the message under the command's default name."""
    match = _IMPORT_COMMAND.fullmatch(text.strip())
    if match is None:
        return message
    # A file that is dragged into a terminal arrives in quotes, or with its spaces escaped.
    argument = match[2].rstrip()
    spellings = (argument, argument.strip("\"'"), re.sub(r"\\(.)", r"\1", argument))
    paths = [os.path.expanduser(name) for name in spellings]  # noqa: PTH111 (`Path` raises for an unknown user)
    path = next(filter(os.path.isfile, paths), None)
    if path is None and not re.search(r"[./\\]\S", argument):
        return message  # The argument is not a path but an answer, such as `yes i3`.
    file = Path(path or paths[1]).absolute()
    attachment = Attachment(file.name, file.stat().st_size if path else 0, str(file))
    return replace(message, text=f"{match[1]} {match[3]}", attachments=(attachment,))


async def read_attachment(attachment: Attachment, max_bytes: int) -> bytes:
    return await asyncio.to_thread(_read_file, Path(attachment.source), max_bytes)


def save_file(content: str | Result) -> str | Result:
    """Save a result's file in the working folder, and add a notice that gives its path."""
    if isinstance(content, str) or content.file is None:
        return content
    try:
        notice = Result("file_saved", {"path": str(_write_new_file(content.file))})
    except OSError as error:
        notice = Result("file_not_saved", {"cause": error.strerror or ""})
    return replace(content, notices=(notice, *content.notices))


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        raise InputError("This account has no login name. Say who you are with --user NAME.") from None


def _read_file(path: Path, max_bytes: int) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise Unfetchable(f"{path} is not a regular file.")
        with path.open("rb") as stream:
            content = stream.read(max_bytes + 1)
    except OSError as error:
        raise Unfetchable(f"{path}: {error.strerror}.") from None
    if len(content) > max_bytes:
        raise Unfetchable(f"{path} is too large.")
    return content


def _write_new_file(file: File) -> Path:
    """Write a file that only its owner can read. If the name is taken, a number is added to it."""
    path = preferred = Path(Path(file.name).name).absolute()
    for number in itertools.count(2):
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), 0o600)
            break
        except FileExistsError:
            path = preferred.with_stem(f"{preferred.stem}-{number}")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(file.content)
    except OSError:
        path.unlink()
        raise
    return path
