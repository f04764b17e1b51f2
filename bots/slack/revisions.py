"""Pass edits and deletions to the core."""

import asyncio
from datetime import UTC, datetime

from bots.slack.api import LOOKUP_SECONDS, Json, new_deadline
from bots.slack.backlog import ATTEMPT_SECONDS
from bots.slack.content import content_of
from bots.slack.files import transcription_status
from bots.slack.home import Home
from bots.slack.incoming import is_still_checking, room_kind, viewer_of
from bots.slack.installs import Install
from bots.slack.intake import Intake
from bots.slack.listener import Listener, is_overheard
from bots.slack.reader import RenderedMessage, read_message
from bots.slack.rooms import Viewer
from core import Assistant, Room

MAX_REDELIVERY_SECONDS = 25 * 3600
"""Slack may redeliver a message for this long, so an edit can arrive before the message itself."""


class Revisions:
    """Handles edits and deletions of messages."""

    def __init__(self, assistant: Assistant, intake: Intake, listener: Listener, home: Home) -> None:
        self._assistant = assistant
        self._intake = intake
        self._listener = listener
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
        if not await self._stored_ids(ids) and float(event["ts"]) - float(message["ts"]) < MAX_REDELIVERY_SECONDS:
            place = {"channel": channel, "channel_type": event.get("channel_type", "")}
            await self._intake.message(install, message | place)
            await self._listener.message(install, message | place, new_deadline())
        for backlog in (self._intake.backlog, self._listener.backlog):
            await backlog.update(ids[0], message)
        for message_id in await self._stored_ids(ids):
            await self._edit(install, message_id, event)

    async def deleted(self, install: Install, event: Json) -> None:
        await self._assistant.delete(await self._ids(install, event["channel"], event["deleted_ts"]))
        self._home.refresh(install, (event.get("previous_message") or {}).get("user", ""))

    async def channel_id_changed(self, install: Install, event: Json) -> None:
        """Record a channel's old id. Sharing a private channel changes the id under which its messages are edited."""
        await self._assistant.keep(_former_key(install, event["new_channel_id"]), event["old_channel_id"])

    async def channel_deleted(self, install: Install, channel: str) -> None:
        for room_id in await self._ids(install, channel, ""):
            await self._assistant.delete_room(room_id)

    async def _edit(self, install: Install, message_id: str, event: Json) -> None:
        message, channel, channel_type = event["message"], event["channel"], event.get("channel_type", "")
        is_for_room = is_overheard(install, message, channel_type)
        if is_for_room and (room := await self._listener.room_of(install, channel, channel_type)):
            viewer = Viewer(channel, "", room.kind)
            rendered = await read_message(install, new_deadline(ATTEMPT_SECONDS), message, viewer)
        else:
            rendered, room = await _read_with_room(install, message, channel, channel_type)
        await self._assistant.edit(
            message_id,
            rendered.text,
            datetime.fromtimestamp(float(event["ts"]), UTC),
            room,
            attachments=rendered.attachments,
            forwarded=rendered.forwarded,
        )
        self._home.refresh(install, message.get("user", ""))

    async def _ids(self, install: Install, channel: str, ts: str) -> list[str]:
        """Return the message's id under the channel's current id, and under its former id if it has one."""
        key = _former_key(install, channel)
        former = (await self._assistant.kept(key)).get(key)
        return [install.workspace.id(channel_id, ts) for channel_id in (channel, former) if channel_id]

    async def _stored_ids(self, ids: list[str]) -> list[str]:
        return [message_id for message_id in ids if await self._assistant.holds(message_id)]


async def _read_with_room(
    install: Install, message: Json, channel: str, channel_type: str
) -> tuple[RenderedMessage, Room]:
    user = message.get("user", "")
    # Reading in a hurry could miss a transcript or the room's audience, while a late acknowledgement only makes Slack
    # repeat the edit.
    for seconds in (LOOKUP_SECONDS, ATTEMPT_SECONDS):
        deadline = new_deadline(seconds)
        rendered, kind, profile = await asyncio.gather(
            read_message(install, deadline, message, viewer_of(channel, user, channel_type)),
            room_kind(install, deadline, channel, user, channel_type),
            install.profiles.get(deadline, user),
        )
        if not (rendered.incomplete or is_still_checking(install, channel, kind)):
            break
    readers = install.rooms.readers(channel)
    return rendered, install.workspace.room(channel, kind, readers, full_member=profile.full_member)


def _is_edit(previous: Json, message: Json) -> bool:
    """Whether words were changed or something was removed. A preview that Slack adds or refreshes is not an edit."""
    by_person = not message.get("bot_id")
    before = content_of(previous, by_person=by_person)
    after = content_of(message, by_person=by_person)
    previews = {forward.link or forward.text for forward in after.previews}
    shared = {forward.text for forward in after.shared}
    transcribed = {file.get("id"): transcription_status(file) == "complete" for file in after.files}
    return (
        not previous
        or before.text != after.text
        or any((forward.link or forward.text) not in previews for forward in before.previews)
        or any(forward.text not in shared for forward in before.shared)
        or any(transcribed.get(file.get("id")) != (transcription_status(file) == "complete") for file in before.files)
    )


def _former_key(install: Install, channel: str) -> str:
    return f"{install.workspace.id(channel)}:formerly"
