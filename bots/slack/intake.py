"""Which messages are addressed to the bot, and their way into the journal."""

import asyncio
import logging
from collections import deque
from weakref import WeakValueDictionary

from bots.slack import files, history, markup
from bots.slack.api import NO_PREVIEWS, Json, Refused, call
from bots.slack.incoming import Arrival, incoming, new_deadline
from bots.slack.install import Install
from bots.slack.settings import SlackSettings
from core import Assistant, Result, render

log = logging.getLogger(__name__)


class Intake:
    def __init__(self, assistant: Assistant, settings: SlackSettings, outlet: str) -> None:
        self._assistant = assistant
        self._settings = settings
        self._outlet = outlet
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        # The journal de-duplicates. This only spares the second event of a mention its look-ups, or its apology.
        self._settled: deque[str] = deque(maxlen=500)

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
        addressed = in_dm or workspace.bot_user in markup.mentioned(text)
        if not (addressed or thread) or not (in_dm or self._settings.whilom_slack_channels):
            return
        async with self.turn(workspace.id(channel, conversation)):
            if workspace.id(channel, ts) in self._settled:
                return
            if not addressed and not await self._follows_up(install, deadline, event):
                return
            words, attachments = await asyncio.gather(
                install.profiles.words(deadline, text), files.attachments(install, deadline, event)
            )
            place = {"channel": channel, "key": ts, "ts": ts, "thread": thread, "conversation": conversation}
            arrival = Arrival(user=user, text=words, attachments=attachments, **place)
            await self.journal(install, deadline, arrival, event.get("channel_type", ""))
            self._settled.append(workspace.id(channel, ts))

    async def apologise(self, install: Install, event: Json) -> bool:
        """For a message that Slack will not bring again. False if it was not plainly addressed to the bot."""
        user, workspace, in_dm = history.human_speaker(event), install.workspace, event.get("channel_type") == "im"
        if event["type"] not in ("message", "app_mention") or user is None or workspace.wrote(event):
            return False
        if not (in_dm or workspace.bot_user in markup.mentioned(event.get("text") or "")):
            return False
        if (message_id := workspace.id(event["channel"], event["ts"])) not in self._settled:
            self._settled.append(message_id)
            words = render(Result("not_stored", locale=(await install.profiles.by(new_deadline(), user)).locale))
            thread = event.get("thread_ts") or (None if in_dm else event["ts"])
            place: Json = {"channel": event["channel"], "thread_ts": thread, **NO_PREVIEWS}
            # Without a mark, it would be taken for a draft that a crash has left.
            mark: Json = {"event_type": "whilom_apology", "event_payload": {"message": event["ts"]}}
            await call(install.client.chat_postMessage(markdown_text=words, metadata=mark, **place))
        return True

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
        if not (text.strip() or event.get("files")) or markup.opens_with_mention(text):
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
