"""Messages that were not addressed to the bot: a thread's earlier ones, and the target of "Remember this"."""

import asyncio
import logging
from collections import deque
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from bots.slack import history
from bots.slack.address import Address
from bots.slack.api import Json, SlackError
from bots.slack.defusing import BREAK
from bots.slack.incoming import new_deadline
from bots.slack.install import Install
from bots.slack.installs import Installs
from bots.slack.profiles import Profile
from core import Overheard

log = logging.getLogger(__name__)

MAX_MESSAGES = 30


async def read(installs: Installs, where: Mapping[str, str]) -> Sequence[Overheard]:
    """The thread's first message, and the latest ones before the question."""
    address = Address(**where)
    install = await installs.find(address.team)
    if install is None or address.thread in ("", address.ts):
        return []
    first: list[Json] = []
    latest: deque[Json] = deque(maxlen=MAX_MESSAGES - 1)
    try:
        async for message in history.messages(install.hasty_client, address.channel, address.thread, latest=address.ts):
            if not history.is_speech(message):
                continue
            if message["ts"] == address.thread:
                first = [message]
            else:
                latest.append(message)
    except SlackError as error:
        log.warning("Slack did not show a thread (%s), so it is answered without the earlier messages.", error)
        return []
    deadline, earlier = new_deadline(), [*first, *latest]
    speakers = set(filter(None, map(history.human_speaker, earlier)))
    await asyncio.gather(*(install.profiles.by(deadline, user) for user in speakers))
    return [await overheard(install, deadline, address.channel, message) for message in earlier]


async def overheard(install: Install, deadline: float, channel: str, message: Json) -> Overheard:
    workspace, user = install.workspace, history.human_speaker(message)
    app = Profile(name=(message.get("bot_profile") or {}).get("name") or message.get("username") or "")
    profile = await install.profiles.by(deadline, user) if user else app
    # An app often says everything in attachments.
    fallbacks = [each.get("fallback") or "" for each in message.get("attachments") or [] if not user]
    markup = "\n".join(filter(None, [message.get("text"), *fallbacks]))
    return Overheard(
        id=workspace.id(channel, message["ts"]),
        account=workspace.account(user) if user else None,
        name=profile.name,
        text=(await install.profiles.words(deadline, markup)).replace(BREAK, ""),
        time=datetime.fromtimestamp(float(message["ts"]), UTC),
        link=workspace.link(channel, message["ts"], message.get("thread_ts") or ""),
        from_bot=workspace.wrote(message),
    )
