"""Messages that were not addressed to the bot: a thread's earlier ones, and the target of "Remember this"."""

import asyncio
import logging
from collections import deque
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from bots.slack import history
from bots.slack.address import Address
from bots.slack.api import Json, SlackError
from bots.slack.content import app_name
from bots.slack.follow_ups import has_others
from bots.slack.incoming import new_deadline
from bots.slack.install import Install
from bots.slack.installs import Installs
from bots.slack.names import Viewer
from bots.slack.reader import read_messages
from core import Assistant, Overheard, RoomKind

log = logging.getLogger(__name__)

MAX_MESSAGES = 30


async def read(assistant: Assistant, installs: Installs, where: Mapping[str, str]) -> Sequence[Overheard]:
    """The thread's first message, and the latest ones before the question."""
    address = Address(**where)
    install = await installs.find(address.team)
    if install is None or address.thread in ("", address.ts):
        return []
    first: list[Json] = []
    latest: deque[Json] = deque(maxlen=MAX_MESSAGES - 1)
    by_speaker: dict[str | None, Json] = {}
    try:
        async for message in history.messages(install.hasty_client, address.channel, address.thread, latest=address.ts):
            if history.has_content(message):
                by_speaker[history.possible_speaker(message)] = message
                (first if message["ts"] == address.thread else latest).append(message)
    except SlackError as error:
        log.warning("Slack did not show a thread (%s), so it is answered without the earlier messages.", error)
        return []
    deadline = new_deadline()
    # Recorded here so that a later follow-up can be judged even if Slack will not show the thread then.
    if await has_others(install, deadline, list(by_speaker.values()), address.user):
        await assistant.mark_shared(install.workspace.id(address.channel, address.thread))
    viewer = Viewer(address.channel, address.user, RoomKind(address.kind))
    return await overheard(install, deadline, [*first, *latest], viewer)


async def overheard(install: Install, deadline: float, messages: list[Json], viewer: Viewer) -> list[Overheard]:
    workspace = install.workspace
    users = list({user for each in messages if not workspace.wrote(each) and (user := history.possible_speaker(each))})
    rendered, profiles = await asyncio.gather(
        read_messages(install, deadline, messages, viewer),
        asyncio.gather(*(install.profiles.by(deadline, user) for user in users)),
    )
    names = history.SYSTEM_USERS | {user: profile.name for user, profile in zip(users, profiles, strict=True)}
    return [
        Overheard(
            id=workspace.id(viewer.channel, message["ts"]),
            account=workspace.account(each.speaker) if each.speaker else None,
            name=("" if each.speaker else app_name(message)) or names.get(message.get("user", ""), ""),
            text=each.text,
            time=datetime.fromtimestamp(float(message["ts"]), UTC),
            link=workspace.link(viewer.channel, message["ts"], message.get("thread_ts") or ""),
            from_bot=workspace.wrote(message),
            forwarded=each.forwarded,
            attachments=each.attachments,
        )
        for message, each in zip(messages, rendered, strict=True)
    ]
