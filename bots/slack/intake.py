"""Decide which messages are addressed to the bot, and write them to the journal."""

import asyncio
from collections import deque
from dataclasses import replace
from weakref import WeakValueDictionary

from bots.background import Background
from bots.slack import history, markup
from bots.slack.api import NO_PREVIEWS, Json, call
from bots.slack.backlog import MAX_WAIT_SECONDS, Backlog, NotReady, Place
from bots.slack.content import mentions
from bots.slack.follow_ups import FollowUps
from bots.slack.incoming import Arrival, incoming, is_still_checking, new_deadline, viewer_of
from bots.slack.install import Install
from bots.slack.reader import read_message
from bots.slack.settings import SlackSettings
from core import Assistant, Incoming, Result, render


class Intake:
    def __init__(self, assistant: Assistant, settings: SlackSettings, outlet: str, background: Background) -> None:
        self._assistant = assistant
        self._settings = settings
        self._outlet = outlet
        self._background = background
        self._follow_ups = FollowUps(assistant)
        self.backlog = Backlog(assistant, background, self._take)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        # The journal de-duplicates. This only spares the second event of a mention its look-ups, or its apology.
        self._settled: deque[str] = deque(maxlen=500)

    async def message(self, install: Install, event: Json) -> None:
        """Take in a message event. Returns once the message, or the id of one that has to wait, is in the journal."""
        if (place := self._place(install, event)) is None:
            return
        deadline = new_deadline()
        message_id, conversation = place.ids(install)
        async with self.turn(conversation):
            if message_id in self._settled or self.backlog.has_message(message_id):
                return
            if self.backlog.has_conversation(conversation):
                await self.backlog.add(install, place, event)
                return
            try:
                await self._take(install, place, event, deadline, is_last=False)
            except NotReady as not_ready:
                await self.backlog.add(install, place, event, not_ready.retry_after)

    async def command(self, install: Install, deadline: float, arrival: Arrival) -> None:
        """Take in a slash command, a click or a shortcut. Slack never repeats these, so the ack cannot be late."""
        message = await incoming(self._assistant, install, self._outlet, deadline, arrival)
        if message and is_still_checking(install, arrival.channel, message.room.kind):
            self._background.start(self._command_later(install, arrival), "taking in a delayed command")
        elif message:
            await self._assistant.receive(message)

    async def apologise(self, install: Install, event: Json) -> bool:
        """For a message that Slack will not bring again. False if it was not plainly addressed to the bot."""
        place = self._place(install, event) if event["type"] in ("message", "app_mention") else None
        if place is None or not place.addressed:
            return False
        [user] = await history.speakers(install.profiles, new_deadline(), [event])
        if user is None:
            return False
        if (message_id := install.workspace.id(place.channel, place.ts)) not in self._settled:
            self._settled.append(message_id)
            words = render(Result("not_stored", locale=(await install.profiles.by(new_deadline(), user)).locale))
            where: Json = {"channel": place.channel, "thread_ts": place.conversation or None, **NO_PREVIEWS}
            # Without a mark, it would be taken for a draft that a crash has left.
            mark: Json = {"event_type": "whilom_apology", "event_payload": {"message": place.ts}}
            await call(install.client.chat_postMessage(markdown_text=words, metadata=mark, **where))
        return True

    def turn(self, conversation: str) -> asyncio.Lock:
        """Bolt handles events concurrently, and a slow look-up must not let a later message overtake."""
        return self._turns.setdefault(conversation, asyncio.Lock())

    def _place(self, install: Install, event: Json) -> Place | None:
        """None if the event alone shows that the message is not for the bot."""
        if history.possible_speaker(event) is None or install.workspace.wrote(event):
            return None
        in_dm = event.get("channel_type") == "im"
        # The agent view shows each exchange in a thread, as a channel does.
        thread = event.get("thread_ts") or (event["ts"] if in_dm and self._settings.whilom_slack_agent_view else "")
        addressed = in_dm or mentions(event, install.workspace.bot_user)
        if not (addressed or thread) or not (in_dm or self._settings.whilom_slack_channels):
            return None
        return Place(event["channel"], event.get("channel_type", ""), event["ts"], thread, addressed)

    async def _take(self, install: Install, place: Place, event: Json, deadline: float, is_last: bool) -> None:
        if not (place.addressed or await self._follow_ups.is_open(install, place)):
            return
        if not await self._is_from_person(install, deadline, event, is_last):
            return
        if not (place.addressed or await self._follow_ups.is_candidate(install, place, event)):
            return
        # Side by side, so that a slow thread does not use up the time for learning who can read the room.
        reading = asyncio.create_task(self._read(install, deadline, place, event))
        try:
            confirmed = place.addressed or await self._follow_ups.confirm(install, deadline, place, event, is_last)
            if not confirmed:
                return
            message, incomplete = await reading
        finally:
            reading.cancel()
        if incomplete and not is_last:
            raise NotReady
        if message:
            await self._assistant.receive(message)
        self._settled.append(install.workspace.id(place.channel, place.ts))

    async def _is_from_person(self, install: Install, deadline: float, event: Json, is_last: bool) -> bool:
        """An app's post names a user both when a bot wrote it and when a person did, so only the profile tells."""
        if not event.get("bot_id"):
            return True
        profile = await install.profiles.by(deadline, event["user"])
        if profile.is_person is None and not is_last:
            raise NotReady
        return bool(profile.is_person)

    async def _read(self, install: Install, deadline: float, place: Place, event: Json) -> tuple[Incoming | None, bool]:
        """The message for the core, and whether waiting would give more of its content or of its room's members."""
        arrival = Arrival(
            channel=place.channel,
            user=event["user"],
            text=markup.without_mention(event.get("text") or "", install.workspace.bot_user),
            key=place.ts,
            ts=place.ts,
            thread=place.thread,
            conversation=place.conversation,
        )
        message, rendered = await asyncio.gather(
            incoming(self._assistant, install, self._outlet, deadline, arrival, place.channel_type),
            read_message(install, deadline, event, viewer_of(place.channel, arrival.user, place.channel_type)),
        )
        if message is None:
            return None, False
        message = replace(message, text=rendered.text, forwarded=rendered.forwarded, attachments=rendered.attachments)
        return message, rendered.incomplete or is_still_checking(install, place.channel, message.room.kind)

    async def _command_later(self, install: Install, arrival: Arrival) -> None:
        deadline = new_deadline(MAX_WAIT_SECONDS)
        if message := await incoming(self._assistant, install, self._outlet, deadline, arrival):
            await self._assistant.receive(message)
