"""Turn what a person sent into the core's `Incoming`, with their profile and the kind of their room."""

import asyncio
import time
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from bots.background import eager
from bots.slack.installs import Install
from bots.slack.rooms import Viewer
from bots.slack.workspace import HOME, Address
from core import Assistant, Incoming, Overheard, RoomKind


@dataclass(frozen=True, kw_only=True)
class UserInput:
    """What a person sent: a message, a slash command, a click or a shortcut."""

    channel: str
    user: str
    text: str
    key: str
    """An id that is unique in the channel, and stays the same when Slack redelivers the request."""
    ts: str = ""
    thread: str = ""
    conversation: str = ""
    """The thread whose messages are answered in order. If empty, the whole channel is one conversation."""
    response_url: str = ""
    click: str = ""
    quoted: Overheard | None = None
    mentioned: tuple[str, ...] = ()
    """The ids of the users whom the text mentions."""


def viewer_of(channel: str, user: str, channel_type: str) -> Viewer:
    return Viewer(channel, user, RoomKind.DM if channel_type == "im" else None)


def is_still_checking(install: Install, channel: str, kind: RoomKind) -> bool:
    """Whether the room's kind is unknown only because the search for guests needs more time."""
    return kind is RoomKind.UNKNOWN and install.guests.needed_more_time(channel)


async def room_kind(install: Install, deadline: float, channel: str, user: str, channel_type: str = "") -> RoomKind:
    if channel == HOME or channel_type == "im":
        return RoomKind.DM
    return await install.rooms.kind_by(deadline, channel, user)


async def build_incoming(
    assistant: Assistant, install: Install, outlet: str, deadline: float, user_input: UserInput, channel_type: str = ""
) -> Incoming | None:
    """Build the core's `Incoming` from a person's input. Returns None if the sender is a bot."""
    workspace, channel, user = install.workspace, user_input.channel, user_input.user
    is_command = user_input.text.startswith("/")
    kind, profile, _ = await asyncio.gather(
        eager(room_kind(install, deadline, channel, user, channel_type)),
        # A command may need moderator rights, and their removal may have been reported to another process.
        eager(install.profiles.get(deadline, user, fresh=is_command, asker=user if is_command else "")),
        eager(_rekey(assistant, install, user)),
    )
    if profile.is_bot:
        return None
    full_member = profile.full_member and not await install.guests.contains(user)
    now = time.time()
    room_key = f"{HOME}:{user}" if channel == HOME else channel
    address = Address(
        team=workspace.team,
        channel=channel,
        user=user,
        user_team=profile.team,
        kind=kind,
        received=f"{now:.6f}",
        ts=user_input.ts,
        thread=user_input.thread,
        response_url=user_input.response_url,
        click=user_input.click,
    )
    return Incoming(
        id=workspace.id(room_key, user_input.key),
        account=workspace.account(user),
        name=profile.name,
        room=workspace.room(room_key, kind, install.rooms.readers(room_key), full_member=full_member),
        conversation=workspace.id(room_key, user_input.conversation),
        text=user_input.text,
        time=datetime.fromtimestamp(float(user_input.ts or now), UTC),
        outlet=outlet,
        address=asdict(address),
        zone=profile.zone,
        locale=profile.locale,
        link=workspace.link(channel, user_input.ts, user_input.thread) if user_input.ts else "",
        moderator=profile.moderator,
        quoted=user_input.quoted,
        room_name=install.rooms.names.get(channel, ""),
        mentions=tuple(workspace.account(other) for other in user_input.mentioned if other != workspace.bot_user),
        thread=user_input.thread and workspace.id(room_key, user_input.thread),
    )


async def _rekey(assistant: Assistant, install: Install, user: str) -> None:
    """Move a member's account under the organisation that their workspace has joined, so they keep their memory."""
    workspace = install.workspace
    if workspace.enterprise and user not in install.rekeyed:
        await assistant.rekey(replace(workspace, enterprise="").account(user), workspace.account(user))
        install.rekeyed.add(user)
