"""Read a channel's past messages for its memory, one request at a time, from the newest to the oldest."""

import asyncio
import json
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime

from bots.slack.api import Json, Refused, call, new_deadline, next_cursor
from bots.slack.installs import Install
from bots.slack.listener import is_outsider
from bots.slack.reader import PAGE_SIZE, possible_speaker, read_messages, to_overheard
from bots.slack.rooms import Viewer
from core import Overheard, RoomKind

MAX_OLDER_PAGES = 5
"""Slack lists a thread under its first message, so this many pages before the start are searched for new replies."""
_NAME_LOOKUP_SECONDS = 120


@dataclass(frozen=True)
class Position:
    """How far a channel has been read. It goes by timestamps where it can, because Slack's own cursors expire."""

    latest: str | None = None
    """The channel's messages from this one on have been read."""
    has_more: bool = True
    threads: list[str] = field(default_factory=list)
    """The threads of the last page that are still to be read."""
    page: str | None = None
    """Slack's cursor within the first of those threads, or after an empty page of the channel."""
    older_pages: int = 0

    @classmethod
    def from_cursor(cls, cursor: str) -> "Position":
        return cls(**json.loads(cursor or "{}"))

    def to_cursor(self) -> str:
        return json.dumps(asdict(self)) if self.has_more or self.threads else ""


async def read_step(install: Install, channel: str, since: datetime, position: Position) -> tuple[list[Json], Position]:
    """Return the next messages that were sent after `since`, and the position after them."""
    oldest = max(since.timestamp(), 0)
    try:
        read = _read_thread if position.threads else _read_channel
        messages, position = await read(install, channel, oldest, position)
    except Refused as error:
        if str(error) == "invalid_cursor" and position.page:
            return [], replace(position, page=None)
        if str(error) == "thread_not_found":
            return [], replace(position, threads=position.threads[1:], page=None)
        raise
    return [message for message in messages if float(message["ts"]) >= oldest], position


async def to_posts(install: Install, channel: str, kind: RoomKind, messages: list[Json]) -> list[Overheard]:
    """Read the messages of full members, oldest first. A guest who has left cannot have been told how to opt out."""
    deadline, viewer = new_deadline(_NAME_LOOKUP_SECONDS), Viewer(channel, "", kind)
    spoken = [message for message in messages if possible_speaker(message) and not install.workspace.wrote(message)]
    users = list({message["user"] for message in spoken})
    profiles = await asyncio.gather(*(install.listed_profiles.get(deadline, user) for user in users))
    if any(profile.is_person is None for profile in profiles):
        raise TimeoutError("Slack did not say who wrote a channel's messages.")
    names = {user: p.name for user, p in zip(users, profiles, strict=True) if not (p.is_bot or is_outsider(p))}
    kept = sorted((message for message in spoken if message["user"] in names), key=lambda message: message["ts"])
    return [
        to_overheard(install, viewer, message, rendered, names[message["user"]])
        for message, rendered in zip(kept, await read_messages(install, deadline, kept, viewer), strict=True)
        if rendered.speaker
    ]


async def _read_channel(
    install: Install, channel: str, oldest: float, position: Position
) -> tuple[list[Json], Position]:
    query: Json = {"channel": channel, "latest": position.latest, "cursor": position.page, "limit": PAGE_SIZE}
    page = await call(install.paced_client.conversations_history(**query))
    messages: list[Json] = page["messages"]
    if not messages:
        cursor = next_cursor(page)
        return [], replace(position, page=cursor, has_more=bool(cursor))
    latest = min((message["ts"] for message in messages), key=float)
    older_pages = position.older_pages + (float(latest) < oldest)
    threads = [message["ts"] for message in messages if float(message.get("latest_reply") or -1) >= oldest]
    has_more = bool(page.get("has_more")) and older_pages < MAX_OLDER_PAGES
    return messages, Position(latest, has_more, threads, None, older_pages)


async def _read_thread(
    install: Install, channel: str, oldest: float, position: Position
) -> tuple[list[Json], Position]:
    query: Json = {"channel": channel, "ts": position.threads[0], "cursor": position.page, "limit": PAGE_SIZE}
    page = await call(install.paced_client.conversations_replies(oldest=f"{oldest:.6f}", **query))
    cursor = next_cursor(page)
    replies = [message for message in page["messages"] if message["ts"] != position.threads[0]]
    return replies, replace(position, threads=position.threads if cursor else position.threads[1:], page=cursor)
