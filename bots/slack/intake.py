"""Decide which messages are for the bot, and write them to the journal within the three seconds that Slack waits."""

import asyncio
import logging
from collections import deque
from dataclasses import replace
from weakref import WeakValueDictionary

from bots.background import Background, eager
from bots.slack import markup
from bots.slack.api import NO_PREVIEWS, Json, RateLimited, Refused, SlackError, call, new_deadline
from bots.slack.backlog import MAX_BACKOFF_SECONDS, MAX_WAIT_SECONDS, Backlog, MessageLocation, NotReady
from bots.slack.content import content_of, mentions
from bots.slack.incoming import UserInput, build_incoming, is_still_checking, viewer_of
from bots.slack.installs import Install
from bots.slack.reader import (
    SYSTEM_USERS,
    fetch_messages,
    find_speakers,
    has_other_speakers,
    possible_speaker,
    read_message,
)
from core import Assistant, Incoming, Result, render

log = logging.getLogger(__name__)


class FollowUps:
    """Decides whether a thread reply without a mention is for the bot, as it is while only one person has written."""

    def __init__(self, assistant: Assistant) -> None:
        self._assistant = assistant

    async def is_open(self, install: Install, location: MessageLocation) -> bool:
        """Whether the bot is talking with a single person in this thread."""
        return await self._assistant.sole_asker(install.workspace.id(location.channel, location.thread)) is not None

    async def is_candidate(self, install: Install, location: MessageLocation, message: Json) -> bool:
        """Whether a person's message looks like a follow-up, going by the journal alone."""
        conversation = install.workspace.id(location.channel, location.thread)
        requester = await self._assistant.sole_asker(conversation)
        if requester is None:
            return False
        if not requester.id.endswith(f":{message['user']}"):
            await self._assistant.mark_shared(conversation)
            return False
        content = content_of(message, by_person=True)
        return not content.is_empty and not markup.opens_with_mention(content.text)

    async def confirm(
        self, install: Install, deadline: float, location: MessageLocation, message: Json, is_last_attempt: bool
    ) -> bool:
        """Ask Slack whether somebody else wrote before the mention, or while Whilom was not listening.

        If Slack does not answer, the journal decides. If the journal knows too little, this raises `NotReady`, except
        on the last attempt.
        """
        conversation, user = install.workspace.id(location.channel, location.thread), message["user"]
        earlier: list[Json] = []
        failure: Exception | None = None
        thread = fetch_messages(install.no_wait_client, location.channel, location.thread, latest=location.ts)
        try:
            async with asyncio.timeout_at(deadline):
                if await _another_person_began(install, deadline, message):
                    await self._assistant.mark_shared(conversation)
                    return False
                if not install.thread_reads.try_acquire(user):
                    raise RateLimited(MAX_BACKOFF_SECONDS)
                async for reply in thread:
                    earlier.append(reply)
        except Refused as error:
            log.warning("Slack refused to show a thread (%s), so its follow-ups need a mention.", error)
            return False
        except (SlackError, TimeoutError) as error:
            failure = error
        if await has_other_speakers(install, deadline, earlier, user):
            await self._assistant.mark_shared(conversation)
            return False
        # If the bot was asked in the thread's first message, or has read the thread, the journal knows who is in it.
        if failure and not is_last_attempt and not await self._assistant.holds(conversation):
            raise NotReady(failure.seconds if isinstance(failure, RateLimited) else 0)
        return True


async def _another_person_began(install: Install, deadline: float, message: Json) -> bool:
    """Whether another person started the thread. The event says so, even if the thread cannot be read."""
    parent = message.get("parent_user_id")
    if not parent or parent in (message["user"], install.workspace.bot_user, *SYSTEM_USERS):
        return False
    return bool((await install.profiles.get(deadline, parent)).is_person)


class Intake:
    """Accepts the messages and commands that are for the bot, and writes them to the journal."""

    def __init__(self, assistant: Assistant, outlet: str, background: Background) -> None:
        self._assistant = assistant
        self._outlet = outlet
        self._background = background
        self._follow_ups = FollowUps(assistant)
        self.backlog = Backlog(assistant, background, self._accept, "waiting")
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        # The journal removes duplicates itself. Slack sends two events for a mention, and this list saves the second
        # one from repeating the look-ups or the apology.
        self._handled: deque[str] = deque(maxlen=500)

    async def message(self, install: Install, event: Json) -> None:
        """Accept a message event. Returns once the message, or the id of one that has to wait, is in the journal."""
        if (location := self._locate(install, event)) is None:
            return
        deadline = new_deadline()
        message_id, conversation = location.ids(install)
        async with self.lock(conversation):
            if message_id in self._handled or self.backlog.has_message(message_id):
                return
            if self.backlog.has_conversation(conversation):
                await self.backlog.add(install, location, event)
                return
            try:
                await self._accept(install, location, event, deadline, is_last_attempt=False)
            except NotReady as not_ready:
                await self.backlog.add(install, location, event, not_ready.retry_after)

    async def command(self, install: Install, deadline: float, user_input: UserInput) -> None:
        """Accept a slash command, a click or a shortcut. Slack never retries these, so the ack must not be late."""
        message = await build_incoming(self._assistant, install, self._outlet, deadline, user_input)
        if message and is_still_checking(install, user_input.channel, message.room.kind):
            self._background.start(self._command_later(install, user_input), "processing a delayed command")
        elif message:
            await self._assistant.receive(message)

    async def apologise(self, install: Install, event: Json) -> bool:
        """Tell the author that a message was lost on Slack's last retry. False if it was not clearly for the bot."""
        location = self._locate(install, event) if event["type"] in ("message", "app_mention") else None
        if location is None or not location.addressed:
            return False
        [user] = await find_speakers(install.profiles, new_deadline(), [event])
        if user is None:
            return False
        if (message_id := install.workspace.id(location.channel, location.ts)) not in self._handled:
            self._handled.append(message_id)
            text = render(Result("not_stored", locale=(await install.profiles.get(new_deadline(), user)).locale))
            destination: Json = {"channel": location.channel, "thread_ts": location.conversation or None, **NO_PREVIEWS}
            # Without metadata, the apology would be mistaken for a draft left by a crash.
            metadata: Json = {"event_type": "whilom_apology", "event_payload": {"message": location.ts}}
            await call(install.client.chat_postMessage(markdown_text=text, metadata=metadata, **destination))
        return True

    def lock(self, conversation: str) -> asyncio.Lock:
        """Return the conversation's lock. Bolt handles events concurrently, so later ones could otherwise overtake."""
        return self._locks.setdefault(conversation, asyncio.Lock())

    def _locate(self, install: Install, event: Json) -> MessageLocation | None:
        """Return the message's location, or None if the event alone shows that it is not for the bot."""
        if possible_speaker(event) is None or install.workspace.wrote(event):
            return None
        in_dm = event.get("channel_type") == "im"
        # The agent view shows each exchange in a thread, as a channel does.
        thread = event.get("thread_ts") or (event["ts"] if in_dm and install.settings.whilom_slack_agent_view else "")
        addressed = in_dm or mentions(event, install.workspace.bot_user)
        if not (addressed or thread) or not (in_dm or install.settings.whilom_slack_channels):
            return None
        return MessageLocation(event["channel"], event.get("channel_type", ""), event["ts"], thread, addressed)

    async def _accept(
        self, install: Install, location: MessageLocation, event: Json, deadline: float, is_last_attempt: bool
    ) -> None:
        if not (location.addressed or await self._follow_ups.is_open(install, location)):
            return
        if not await self._is_from_person(install, deadline, event, is_last_attempt):
            return
        if not (location.addressed or await self._follow_ups.is_candidate(install, location, event)):
            return
        # Read concurrently, so that a slow thread does not use up the time for checking who can read the room.
        reading = eager(self._read(install, deadline, location, event))
        try:
            confirmed = location.addressed or await self._follow_ups.confirm(
                install, deadline, location, event, is_last_attempt
            )
            if not confirmed:
                return
            message, incomplete = await reading
        finally:
            reading.cancel()
        if incomplete and not is_last_attempt:
            raise NotReady
        if message:
            await self._assistant.receive(message)
        self._handled.append(install.workspace.id(location.channel, location.ts))

    async def _is_from_person(self, install: Install, deadline: float, event: Json, is_last_attempt: bool) -> bool:
        """Whether a person wrote this. An app's post names a user either way, so only the profile can tell."""
        if not event.get("bot_id"):
            return True
        profile = await install.profiles.get(deadline, event["user"])
        if profile.is_person is None and not is_last_attempt:
            raise NotReady
        return bool(profile.is_person)

    async def _read(
        self, install: Install, deadline: float, location: MessageLocation, event: Json
    ) -> tuple[Incoming | None, bool]:
        """Return the message for the core, and whether waiting would reveal more of its content or its audience."""
        user_input = UserInput(
            channel=location.channel,
            user=event["user"],
            text=markup.without_mention(event.get("text") or "", install.workspace.bot_user),
            key=location.ts,
            ts=location.ts,
            thread=location.thread,
            conversation=location.conversation,
            mentioned=tuple(markup.mentioned(event.get("text") or "")),
        )
        viewer = viewer_of(location.channel, user_input.user, location.channel_type)
        message, rendered = await asyncio.gather(
            eager(build_incoming(self._assistant, install, self._outlet, deadline, user_input, location.channel_type)),
            eager(read_message(install, deadline, event, viewer)),
        )
        if message is None:
            return None, False
        message = replace(message, text=rendered.text, forwarded=rendered.forwarded, attachments=rendered.attachments)
        return message, rendered.incomplete or is_still_checking(install, location.channel, message.room.kind)

    async def _command_later(self, install: Install, user_input: UserInput) -> None:
        deadline = new_deadline(MAX_WAIT_SECONDS)
        if message := await build_incoming(self._assistant, install, self._outlet, deadline, user_input):
            await self._assistant.receive(message)
