"""Edits and deletions of messages."""

import asyncio
from datetime import UTC, datetime

from bots.slack.api import Json
from bots.slack.home import Home
from bots.slack.incoming import kind_of, new_deadline
from bots.slack.install import Install
from bots.slack.intake import Intake
from core import Assistant

OVERTAKING_SECONDS = 25 * 3600
"""For so long Slack may still deliver a message, so that its edit can come first."""


class Revisions:
    def __init__(self, assistant: Assistant, intake: Intake, home: Home) -> None:
        self._assistant = assistant
        self._intake = intake
        self._home = home

    async def changed(self, install: Install, event: Json) -> None:
        message, channel = event["message"], event["channel"]
        if message.get("subtype") == "tombstone":
            await self.deleted(install, event | {"deleted_ts": message["ts"]})
            return
        # Link previews, new replies and the bot's own drafts cause this event too.
        if install.workspace.wrote(message) or message.get("text") == (event.get("previous_message") or {}).get("text"):
            return
        deadline, ids = new_deadline(), await self._ids(install, channel, message["ts"])
        if not await self._held(ids) and float(event["ts"]) - float(message["ts"]) < OVERTAKING_SECONDS:
            place = {"channel": channel, "channel_type": event.get("channel_type", "")}
            await self._intake.message(install, message | place)
        for message_id in await self._held(ids):
            await self._edit(install, deadline, message_id, event)

    async def deleted(self, install: Install, event: Json) -> None:
        await self._assistant.delete(await self._ids(install, event["channel"], event["deleted_ts"]))
        self._home.refresh(install, (event.get("previous_message") or {}).get("user", ""))

    async def channel_renumbered(self, install: Install, event: Json) -> None:
        """Sharing a private channel gives it a new id, under which its old messages are edited and deleted."""
        await self._assistant.keep(_former_key(install, event["new_channel_id"]), event["old_channel_id"])

    async def _edit(self, install: Install, deadline: float, message_id: str, event: Json) -> None:
        channel, user = event["channel"], event["message"].get("user", "")
        words, kind, profile = await asyncio.gather(
            install.profiles.words(deadline, event["message"].get("text") or ""),
            kind_of(install, deadline, channel, user, event.get("channel_type", "")),
            install.profiles.by(deadline, user),
        )
        room = install.workspace.room(channel, kind, full_member=profile.full_member)
        await self._assistant.edit(message_id, words, datetime.fromtimestamp(float(event["ts"]), UTC), room)
        self._home.refresh(install, user)

    async def _ids(self, install: Install, channel: str, ts: str) -> list[str]:
        key = _former_key(install, channel)
        former = (await self._assistant.kept(key)).get(key)
        return [install.workspace.id(each, ts) for each in (channel, former) if each]

    async def _held(self, ids: list[str]) -> list[str]:
        return [each for each in ids if await self._assistant.holds(each)]


def _former_key(install: Install, channel: str) -> str:
    return f"{install.workspace.id(channel)}:formerly"
