"""Which messages are addressed to the bot, and their way into the journal."""

import asyncio
import logging
from collections import deque
from weakref import WeakValueDictionary

from bots.slack import files, history, reading
from bots.slack.api import Json, Refused
from bots.slack.arrivals import Arrival, incoming, new_deadline
from bots.slack.install import Install
from bots.slack.settings import SlackSettings
from core import Assistant

log = logging.getLogger(__name__)


class Intake:
    def __init__(self, assistant: Assistant, settings: SlackSettings, outlet: str) -> None:
        self._assistant = assistant
        self._settings = settings
        self._outlet = outlet
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        # The journal de-duplicates. This only spares the second event of a mention its look-ups.
        self._journalled: deque[str] = deque(maxlen=500)

    async def message(self, install: Install, event: Json) -> None:
        user, workspace = history.human_speaker(event), install.workspace
        if user is None or workspace.wrote(event):
            return
        deadline = new_deadline()
        channel, ts, text = event["channel"], event["ts"], event.get("text") or ""
        in_dm = event.get("channel_type") == "im"
        # The agent view shows each exchange in a thread, as a channel does.
        thread = event.get("thread_ts") or (ts if in_dm and self._settings.whilom_slack_agent_view else "")
        conversation = thread if in_dm else thread or ts
        addressed = in_dm or workspace.bot_user in reading.mentioned(text)
        if not (addressed or thread) or not (in_dm or self._settings.whilom_slack_channels):
            return
        async with self.turn(workspace.id(channel, conversation)):
            if workspace.id(channel, ts) in self._journalled:
                return
            if not addressed and not await self._follows_up(install, deadline, event):
                return
            words, attachments = await asyncio.gather(
                install.profiles.words(deadline, text), files.attachments(install, deadline, event)
            )
            place = {"channel": channel, "key": ts, "ts": ts, "thread": thread, "conversation": conversation}
            arrival = Arrival(user=user, text=words, attachments=attachments, **place)
            await self.journal(install, deadline, arrival, event.get("channel_type", ""))
            self._journalled.append(workspace.id(channel, ts))

    async def journal(self, install: Install, deadline: float, arrival: Arrival, channel_type: str = "") -> None:
        if message := await incoming(self._assistant, install, self._outlet, deadline, arrival, channel_type):
            await self._assistant.receive(message)

    def turn(self, conversation: str) -> asyncio.Lock:
        """Bolt handles events concurrently, and a slow look-up must not let a later message overtake."""
        return self._turns.setdefault(conversation, asyncio.Lock())

    async def _follows_up(self, install: Install, deadline: float, event: Json) -> bool:
        conversation = install.workspace.id(event["channel"], event["thread_ts"])
        asker = await self._assistant.sole_asker(conversation)
        if asker is None:
            return False
        if not asker.id.endswith(f":{event['user']}"):
            await self._assistant.mark_shared(conversation)
            return False
        text = event.get("text") or ""
        if not (text.strip() or event.get("files")) or reading.opens_with_mention(text):
            return False
        # Only Slack knows who wrote here before the mention, or while we were not listening.
        try:
            async with asyncio.timeout_at(deadline):
                earlier = history.messages(install.client, event["channel"], event["thread_ts"], latest=event["ts"])
                humans = {history.human_speaker(message) async for message in earlier}
        except Refused as error:
            log.warning("Slack would not show a thread (%s), so its follow-ups need a mention.", error)
            return False
        if humans - {None, event["user"], install.workspace.bot_user}:
            await self._assistant.mark_shared(conversation)
            return False
        return True
