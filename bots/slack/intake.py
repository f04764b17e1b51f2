"""From Slack's events and slash commands to the journal, within the three seconds that Slack waits."""

import asyncio
import logging
import time
from collections import deque
from dataclasses import asdict
from datetime import UTC, datetime
from weakref import WeakValueDictionary

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack import history, reading
from bots.slack.address import Address
from bots.slack.api import Json, Refused
from bots.slack.directory import Directory
from bots.slack.workspace import Workspace
from core import Assistant, Incoming, RoomKind

log = logging.getLogger(__name__)

LOOKUP_SECONDS = 2.0
"""Of Slack's three seconds; the last is the journal's."""
MAX_NAMED_MENTIONS = 10


class Intake:
    """Each method returns once the ack may be sent, and raises if Slack should deliver the event again."""

    def __init__(
        self, assistant: Assistant, client: AsyncWebClient, workspace: Workspace, directory: Directory
    ) -> None:
        self._assistant = assistant
        self._client = client
        self._workspace = workspace
        self._directory = directory
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        # The journal de-duplicates. This only spares the second event of a mention its look-ups.
        self._journalled: deque[str] = deque(maxlen=500)

    async def message(self, event: Json) -> None:
        user = history.human_speaker(event)
        if user is None:
            return
        deadline = _deadline()
        channel, ts, text = event["channel"], event["ts"], event.get("text") or ""
        thread = event.get("thread_ts") or ""
        in_dm = event.get("channel_type") == "im"
        message_id = self._workspace.id(channel, ts)
        conversation = self._workspace.id(channel, thread if in_dm else thread or ts)
        addressed = in_dm or self._workspace.bot_user in reading.mentioned(text)
        if not addressed and not thread:
            return
        async with self._turn(conversation):
            if message_id in self._journalled:
                return
            if not addressed and not await self._follows_up(deadline, conversation, event):
                return
            kind = RoomKind.DM if in_dm else None
            await self._journal(deadline, message_id, conversation, text, kind, event | {"user": user})
            self._journalled.append(message_id)

    async def command(self, command: Json) -> None:
        deadline = _deadline()
        channel = command["channel_id"]
        conversation = self._workspace.id(channel)
        message_id = self._workspace.id(channel, command["trigger_id"])
        text = f"{command['command']} {command.get('text') or ''}"
        source = {"channel": channel, "user": command["user_id"], "response_url": command["response_url"]}
        async with self._turn(conversation):
            await self._journal(deadline, message_id, conversation, text, None, source)

    def _turn(self, conversation: str) -> asyncio.Lock:
        """Bolt handles events concurrently, and a slow look-up must not let a later message overtake."""
        return self._turns.setdefault(conversation, asyncio.Lock())

    async def _follows_up(self, deadline: float, conversation: str, event: Json) -> bool:
        asker = await self._assistant.sole_asker(conversation)
        if asker is None:
            return False
        if asker != self._workspace.account(event["user"]):
            await self._assistant.mark_shared(conversation)
            return False
        text = event.get("text") or ""
        if not text.strip() or reading.opens_with_mention(text):
            return False
        # Only Slack knows who wrote here before the mention, or while we were not listening.
        try:
            async with asyncio.timeout_at(deadline):
                earlier = history.messages(self._client, event["channel"], event["thread_ts"], latest=event["ts"])
                humans = {history.human_speaker(message) async for message in earlier}
        except Refused as error:
            log.warning("Slack would not show a thread (%s), so its follow-ups need a mention.", error)
            return False
        if humans - {None, event["user"]}:
            await self._assistant.mark_shared(conversation)
            return False
        return True

    async def _journal(
        self,
        deadline: float,
        message_id: str,
        conversation: str,
        text: str,
        kind: RoomKind | None,
        source: Json,
    ) -> None:
        channel, user = source["channel"], source["user"]
        ts, thread = source.get("ts", ""), source.get("thread_ts") or ""
        kind, profile, words = await asyncio.gather(
            asyncio.sleep(0, kind) if kind else self._directory.kind_by(deadline, channel, user),
            self._directory.profile_by(deadline, user),
            self._words(deadline, text),
        )
        if profile.is_bot:
            return
        now = time.time()
        address = Address(
            channel=channel,
            user=user,
            kind=kind,
            received=f"{now:.6f}",
            ts=ts,
            thread=thread,
            response_url=source.get("response_url", ""),
        )
        await self._assistant.receive(
            Incoming(
                id=message_id,
                account=self._workspace.account(user),
                name=profile.name,
                room=self._workspace.room(channel, kind),
                conversation=conversation,
                text=words,
                time=datetime.fromtimestamp(float(ts or now), UTC),
                outlet=self._workspace.space,
                address=asdict(address),
                zone=profile.zone,
                locale=profile.locale,
                link=self._workspace.link(channel, ts, thread) if ts else "",
            )
        )

    async def _words(self, deadline: float, text: str) -> str:
        text = reading.without_mention(text, self._workspace.bot_user)
        users = reading.mentioned(text)[:MAX_NAMED_MENTIONS]
        profiles = await asyncio.gather(*(self._directory.profile_by(deadline, user) for user in users))
        return reading.as_typed(text, {user: p.name for user, p in zip(users, profiles, strict=True)})


def _deadline() -> float:
    return asyncio.get_running_loop().time() + LOOKUP_SECONDS
