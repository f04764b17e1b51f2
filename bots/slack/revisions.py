"""Edits and deletions of messages."""

import asyncio
from datetime import UTC, datetime

from bots.slack.api import Json
from bots.slack.backlog import ATTEMPT_SECONDS
from bots.slack.content import content_of
from bots.slack.files import transcription_status
from bots.slack.home import Home
from bots.slack.incoming import LOOKUP_SECONDS, is_still_checking, kind_of, new_deadline, viewer_of
from bots.slack.install import Install
from bots.slack.intake import Intake
from bots.slack.reader import read_message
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
        if install.workspace.wrote(message) or not _is_edit(event.get("previous_message") or {}, message):
            return
        ids = await self._ids(install, channel, message["ts"])
        if not await self._held(ids) and float(event["ts"]) - float(message["ts"]) < OVERTAKING_SECONDS:
            place = {"channel": channel, "channel_type": event.get("channel_type", "")}
            await self._intake.message(install, message | place)
        if await self._intake.backlog.update(install.workspace.id(channel, message["ts"]), message):
            return
        for message_id in await self._held(ids):
            await self._edit(install, message_id, event)

    async def deleted(self, install: Install, event: Json) -> None:
        await self._assistant.delete(await self._ids(install, event["channel"], event["deleted_ts"]))
        self._home.refresh(install, (event.get("previous_message") or {}).get("user", ""))

    async def channel_renumbered(self, install: Install, event: Json) -> None:
        """Sharing a private channel gives it a new id, under which its old messages are edited and deleted."""
        await self._assistant.keep(_former_key(install, event["new_channel_id"]), event["old_channel_id"])

    async def _edit(self, install: Install, message_id: str, event: Json) -> None:
        message, channel, channel_type = event["message"], event["channel"], event.get("channel_type", "")
        user = message.get("user", "")
        # A hurried reading could lose a transcript or the room's audience. A late ack only repeats the edit.
        for seconds in (LOOKUP_SECONDS, ATTEMPT_SECONDS):
            deadline = new_deadline(seconds)
            rendered, kind, profile = await asyncio.gather(
                read_message(install, deadline, message, viewer_of(channel, user, channel_type)),
                kind_of(install, deadline, channel, user, channel_type),
                install.profiles.by(deadline, user),
            )
            if not (rendered.incomplete or is_still_checking(install, channel, kind)):
                break
        await self._assistant.edit(
            message_id,
            rendered.text,
            datetime.fromtimestamp(float(event["ts"]), UTC),
            install.workspace.room(channel, kind, full_member=profile.full_member),
            attachments=rendered.attachments,
            forwarded=rendered.forwarded,
        )
        self._home.refresh(install, user)

    async def _ids(self, install: Install, channel: str, ts: str) -> list[str]:
        key = _former_key(install, channel)
        former = (await self._assistant.kept(key)).get(key)
        return [install.workspace.id(each, ts) for each in (channel, former) if each]

    async def _held(self, ids: list[str]) -> list[str]:
        return [each for each in ids if await self._assistant.holds(each)]


def _is_edit(previous: Json, message: Json) -> bool:
    """Whether words were changed or something was removed. A preview that Slack adds or refreshes is not an edit."""
    before, after = (content_of(each, by_person=not message.get("bot_id")) for each in (previous, message))
    previews = {each.link or each.text for each in after.previews}
    shared = {each.text for each in after.shared}
    files = {file.get("id"): transcription_status(file) == "complete" for file in after.files}
    return (
        not previous
        or before.text != after.text
        or any((each.link or each.text) not in previews for each in before.previews)
        or any(each.text not in shared for each in before.shared)
        or any(files.get(file.get("id")) != (transcription_status(file) == "complete") for file in before.files)
    )


def _former_key(install: Install, channel: str) -> str:
    return f"{install.workspace.id(channel)}:formerly"
