"""Store the messages that are not addressed to the bot, in the channels whose memory is on."""

from bots.background import Background
from bots.slack.api import Json, new_deadline
from bots.slack.backlog import Backlog, MessageLocation, NotReady
from bots.slack.content import mentions
from bots.slack.installs import Install
from bots.slack.members import Profile
from bots.slack.reader import possible_speaker, read_message, to_overheard
from bots.slack.room_watcher import RoomWatcher, narrowed
from bots.slack.rooms import Viewer
from core import Assistant, Room, RoomKind


def is_overheard(install: Install, message: Json, channel_type: str) -> bool:
    """Whether a person may have written this to a channel, without mentioning the bot."""
    is_speech = possible_speaker(message) is not None and not install.workspace.wrote(message)
    return is_speech and channel_type != "im" and not mentions(message, install.workspace.bot_user)


def is_outsider(author: Profile) -> bool:
    return bool(author.is_person) and not author.full_member


def heard_key(install: Install, channel_type: str) -> str:
    return f"{install.workspace.space}:hears:{channel_type}"


class Listener:
    def __init__(self, assistant: Assistant, watcher: RoomWatcher, background: Background) -> None:
        self._assistant = assistant
        self._watcher = watcher
        # A backlog of its own, so that no answer waits behind an overheard message.
        self.backlog = Backlog(assistant, background, self._store, "overheard")

    async def message(self, install: Install, event: Json, deadline: float) -> None:
        """Returns once the message, or the id of one that has to wait, is in the journal."""
        channel_type = event.get("channel_type", "")
        if channel_type != "im" and channel_type not in install.heard_types:
            await self._assistant.keep(heard_key(install, channel_type), "yes")
            install.heard_types.add(channel_type)
        if not is_overheard(install, event, channel_type):
            return
        location = MessageLocation(event["channel"], channel_type, event["ts"], event.get("thread_ts", ""), False)
        if self.backlog.has_message(location.ids(install)[0]):
            return
        try:
            await self._store(install, location, event, deadline, is_last_attempt=False)
        except NotReady:
            if not self.backlog.has_message(location.ids(install)[0]):
                await self.backlog.add(install, location, event)

    async def room_of(self, install: Install, channel: str, channel_type: str) -> Room | None:
        """Return a listening channel's room. The type in a message's event shows if the channel has become private."""
        room = await self._assistant.listening_room(install.workspace.id(channel))
        return room and narrowed(room, is_private=channel_type != "channel")

    async def _store(
        self, install: Install, location: MessageLocation, event: Json, deadline: float, is_last_attempt: bool
    ) -> None:
        deadline = min(deadline, new_deadline())
        async with self._watcher.lock(install.workspace.id(location.channel)):
            room = await self.room_of(install, location.channel, location.channel_type)
            if room is None or room.kind is RoomKind.OUTSIDERS:
                return
            if room.kind is RoomKind.UNKNOWN:  # A look-up has failed, or the bot is back in the channel.
                if is_last_attempt:
                    return
                self._watcher.check_soon(install, location.channel)
                raise NotReady
            author = await install.listed_profiles.get(deadline, event["user"])
            if is_outsider(author) or event.get("is_ext_shared_channel"):
                await self._assistant.room_changed(narrowed(room, has_outsiders=True))
                self._watcher.check_soon(install, location.channel)
                return
            viewer = Viewer(location.channel, "", room.kind)
            rendered = await read_message(install, deadline, event, viewer)
            if (author.is_person is None or rendered.incomplete) and not is_last_attempt:
                raise NotReady
            if not author.is_bot:
                await self._assistant.overhear(room, "", to_overheard(install, viewer, event, rendered, author.name))
