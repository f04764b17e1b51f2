"""From whatever a person sent, to an `Incoming`, within the three seconds that Slack waits."""

import asyncio
import time
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from bots.slack.address import HOME, Address
from bots.slack.install import Install
from bots.slack.names import Viewer
from core import Assistant, Incoming, Overheard, RoomKind

LOOKUP_SECONDS = 2.0
"""Of Slack's three seconds; the last is the journal's."""


@dataclass(frozen=True, kw_only=True)
class Arrival:
    channel: str
    user: str
    text: str
    """As typed."""
    key: str
    """Unique in the channel, and the same when Slack delivers it again."""
    ts: str = ""
    thread: str = ""
    conversation: str = ""
    """The thread whose messages are answered in order. Without one, the channel's."""
    response_url: str = ""
    click: str = ""
    quoted: Overheard | None = None


def new_deadline(seconds: float = LOOKUP_SECONDS) -> float:
    return asyncio.get_running_loop().time() + seconds


def viewer_of(channel: str, user: str, channel_type: str) -> Viewer:
    return Viewer(channel, user, RoomKind.DM if channel_type == "im" else None)


def is_still_checking(install: Install, channel: str, kind: RoomKind) -> bool:
    """Whether the room's kind is unknown only because the search for guests needs more time."""
    return kind is RoomKind.UNKNOWN and install.guests.needed_more_time(channel)


async def kind_of(install: Install, deadline: float, channel: str, user: str, channel_type: str = "") -> RoomKind:
    if channel == HOME or channel_type == "im":
        return RoomKind.DM
    return await install.rooms.kind_by(deadline, channel, user)


async def incoming(
    assistant: Assistant, install: Install, outlet: str, deadline: float, arrival: Arrival, channel_type: str = ""
) -> Incoming | None:
    """None for a bot's."""
    workspace, channel, user = install.workspace, arrival.channel, arrival.user
    kind, profile, _ = await asyncio.gather(
        kind_of(install, deadline, channel, user, channel_type),
        # A command may use a moderator's rights, which another process may have seen taken away.
        install.profiles.by(deadline, user, fresh=arrival.text.startswith("/")),
        _rekey(assistant, install, user),
    )
    if profile.is_bot:
        return None
    full_member = profile.full_member and not await install.guests.include(user)
    now = time.time()
    place = f"{HOME}:{user}" if channel == HOME else channel
    address = Address(
        team=workspace.team,
        channel=channel,
        user=user,
        user_team=profile.team,
        kind=kind,
        received=f"{now:.6f}",
        ts=arrival.ts,
        thread=arrival.thread,
        response_url=arrival.response_url,
        click=arrival.click,
    )
    return Incoming(
        id=workspace.id(place, arrival.key),
        account=workspace.account(user),
        name=profile.name,
        room=workspace.room(place, kind, full_member=full_member),
        conversation=workspace.id(place, arrival.conversation),
        text=arrival.text,
        time=datetime.fromtimestamp(float(arrival.ts or now), UTC),
        outlet=outlet,
        address=asdict(address),
        zone=profile.zone,
        locale=profile.locale,
        link=workspace.link(channel, arrival.ts, arrival.thread) if arrival.ts else "",
        moderator=profile.moderator,
        quoted=arrival.quoted,
    )


async def _rekey(assistant: Assistant, install: Install, user: str) -> None:
    """A member of a workspace that has joined an organisation keeps their memory."""
    workspace = install.workspace
    if workspace.enterprise and user not in install.rekeyed:
        await assistant.rekey(replace(workspace, enterprise="").account(user), workspace.account(user))
        install.rekeyed.add(user)
