"""Send the core's answers to Slack without duplicates, by a route that only the intended audience can see."""

import hashlib
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing, nullcontext, suppress
from dataclasses import dataclass, replace

from bots.slack.api import NO_PREVIEWS, Json, NoResponse, Refused, SlackError, TokenRejected, call, respond
from bots.slack.direct import open_dm
from bots.slack.drafts import Draft
from bots.slack.home import Home
from bots.slack.installs import Install, Installs
from bots.slack.layout import REPLACE, Controls, Part, ResultPart, parts_of
from bots.slack.reader import fetch_messages
from bots.slack.rooms import RECHECK_ROOM_AFTER_SECONDS
from bots.slack.workspace import HOME, Address
from core import Assistant, Delivery, Done, File, Result, RoomKind, Text, Undeliverable, Working

log = logging.getLogger(__name__)

_PROGRESS_SECONDS = 45
CLOCK_SKEW_SECONDS = 300

_FORMATTING_ERRORS = {"invalid_blocks", "msg_blocks_too_long", "msg_too_long", "invalid_arguments"}
_FORMATTING_ERRORS |= {"invalid_blocks_format", "attachment_payload_limit_exceeded"}

type Route = Callable[[PartSender], Awaitable[str]]


@dataclass(frozen=True, kw_only=True)
class PartSender:
    """The ways to send one part of an answer. Each returns the message's id, or an empty string if it has none."""

    install: Install
    address: Address
    part: Part
    name: str
    """Identifies this part, and is the same on every attempt to send it."""
    may_be_sent: bool
    """Whether an earlier attempt may have sent the part without getting a response."""
    draft: Draft | None = None
    """The draft that this part replaces."""

    async def in_room(self) -> str:
        if self.draft and (ts := await self.draft.finish_as(self.part, self._metadata)):
            return self.install.workspace.id(self.address.channel, ts)
        return await self._post(self.address.channel, self.address.reply_thread, self.part)

    async def by_dm(self, preface: Result | None) -> str:
        channel = await open_dm(self.install, self.address.user)
        return await self._post(channel, "", self.part.after(preface) if preface else self.part)

    async def to_command(self) -> str:
        return await self._respond({"response_type": "ephemeral", "replace_original": False})

    async def in_place(self) -> str:
        return await self._respond({"replace_original": True})

    async def ephemerally(self) -> str:
        # Not threaded under the message itself: Slack shows no ephemeral message in a thread without replies.
        request = self.install.client.chat_postEphemeral(
            channel=self.address.channel,
            user=self.address.user,
            thread_ts=self.address.thread or None,
            **self.part.formatted(),
        )
        return await _at_most_once(call(request))

    @property
    def _metadata(self) -> Json:
        """Metadata by which a retry can find the post, because Slack has no idempotency key."""
        digest = hashlib.sha256(self.name.encode()).hexdigest()[:32]
        return {"event_type": "whilom_reply", "event_payload": {"part": digest}}

    async def _respond(self, options: Json) -> str:
        body = options | NO_PREVIEWS | self.part.formatted()
        return await _at_most_once(respond(self.install.client, self.address.response_url, body))

    async def _post(self, channel: str, thread: str, part: Part) -> str:
        client, workspace, metadata = self.install.client, self.install.workspace, self._metadata

        def is_this_part(message: Json) -> bool:
            return bool((message.get("metadata") or {}).get("event_payload") == metadata["event_payload"])

        oldest = self.address.ts or f"{max(float(self.address.received) - CLOCK_SKEW_SECONDS, 0):.6f}"
        if self.may_be_sent and (ts := await _find_sent(self.install, channel, thread, oldest, is_this_part)):
            return workspace.id(channel, ts)
        arguments: Json = {**NO_PREVIEWS, "channel": channel, "thread_ts": thread or None, "metadata": metadata}
        try:
            posted = await call(client.chat_postMessage(**arguments, **part.formatted()))
        except Refused as error:
            if str(error) not in _FORMATTING_ERRORS:
                raise
            posted = await call(client.chat_postMessage(**arguments, **part.plain()))
        return workspace.id(channel, posted["ts"])


async def upload(install: Install, address: Address, file: File, *, may_be_sent: bool) -> None:
    """Upload a file to the person's DM, wherever they asked for it, because a file cannot be ephemeral."""

    def has_file(message: Json) -> bool:
        titles = [attached.get("title") for attached in message.get("files", [])]
        return install.workspace.wrote(message) and file.name in titles

    channel = await open_dm(install, address.user)
    thread = address.thread if channel == address.channel else ""
    if not (may_be_sent and await _find_sent(install, channel, thread, address.ts or address.received, has_file)):
        destination: Json = {"channel": channel, "thread_ts": thread or None}
        await call(
            install.client.files_upload_v2(file=file.content, filename=file.name, title=file.name, **destination)
        )


async def _find_sent(
    install: Install, channel: str, thread: str, oldest: str, matches: Callable[[Json], bool]
) -> str | None:
    try:
        async for message in fetch_messages(install.client, channel, thread, oldest=oldest):
            if matches(message):
                return str(message["ts"])
    except Refused as error:
        log.warning("Slack refused to show whether an answer was already sent (%s).", error)
    return None


async def _at_most_once(request: Awaitable[object]) -> str:
    """Send an ephemeral message without a retry. It cannot be read back, and its command is easy to repeat."""
    try:
        await request
    except NoResponse as error:
        log.warning("Slack did not confirm an ephemeral message (%s). It is not sent again.", error)
    return ""


class Replies:
    """Delivers the core's answers, and converts Slack's refusals to `Undeliverable`."""

    def __init__(self, assistant: Assistant, installs: Installs, home: Home) -> None:
        self._assistant = assistant
        self._installs = installs
        self._home = home

    async def deliver(self, delivery: Delivery) -> None:
        if delivery.rate_notice == "repeat" and not delivery.address.get("response_url"):
            return
        install = await self._installs.find(delivery.address["team"])
        if install is None:
            raise Undeliverable("The app is no longer installed in that Slack workspace.")
        try:
            await _Attempt(self._assistant, install, self._home, delivery).run()
        except Refused as error:
            raise Undeliverable(f"Slack refused the answer ({error}).") from None
        except SlackError as error:
            is_bad_token = isinstance(error, TokenRejected) and not install.settings.uses_oauth
            hint = " Check SLACK_BOT_TOKEN." if is_bad_token else ""
            log.warning("Slack did not accept an answer (%s).%s", error, hint)
            raise


class _Attempt:
    """One attempt to deliver one answer."""

    def __init__(self, assistant: Assistant, install: Install, home: Home, delivery: Delivery) -> None:
        self._install = install
        self._home = home
        self._delivery = delivery
        self._address = Address(**delivery.address)
        if delivery.due:  # The address may come from an imported file, so no URL in it is used.
            self._address = replace(self._address, received=f"{delivery.due.timestamp():.6f}", response_url="")
        may_exist = delivery.again and not delivery.parts_sent and install.settings.whilom_slack_streaming
        self._draft = Draft(assistant, install, self._address, self._room_is_unchanged, may_exist=may_exist)
        self._next_progress_at = 0.0

    async def run(self) -> None:
        address, indicators = self._address, self._install.indicators
        async with (
            indicators.manage(address, may_be_visible=self._delivery.again) as show_working,
            aclosing(self._draft),
        ):
            done = await self._await_answer(show_working)
            content, parts_sent = done.content, self._delivery.parts_sent
            if isinstance(content, Result) and content.file:
                content, parts_sent = await self._upload_file(content), max(parts_sent - 1, 0)
            if isinstance(content, Result) and address.channel == HOME:
                await self._home.show(self._install, address.user, content)
                return
            is_private = address.response_url or (isinstance(content, Result) and content.private)
            async with nullcontext() if is_private else self._install.pacer.turn(address.channel, address.user):
                await self._send(content, done.buttons, parts_sent)
        if isinstance(content, Result) and not (content.items or self._delivery.rate_notice):
            self._home.refresh(self._install, address.user)

    async def _await_answer(self, show_working: Callable[[], None]) -> Done:
        """Show progress and drafts until the core has finished the answer."""
        streams = self._install.settings.whilom_slack_streaming and not self._delivery.parts_sent
        try:
            async for event in self._delivery.events:
                if isinstance(event, Working):
                    show_working()
                    await self._show_progress(event.progress)
                elif isinstance(event, Text) and streams:
                    self._draft.show(event.markdown)
                elif isinstance(event, Done):
                    done = event
        except Exception:  # The question may have been deleted, and then no other attempt follows.
            await self._draft.stop()
            with suppress(SlackError):
                await self._draft.discard()
            raise
        await self._draft.stop()
        return done

    async def _show_progress(self, progress: str) -> None:
        """Tell the person alone how far a command is. An ephemeral message cannot be edited, so few are sent."""
        if progress and time.monotonic() >= self._next_progress_at:
            self._next_progress_at = time.monotonic() + _PROGRESS_SECONDS
            where: Json = {"channel": self._address.channel, "user": self._address.user}
            with suppress(SlackError):
                client = self._install.no_wait_client
                await call(client.chat_postEphemeral(text=progress, thread_ts=self._address.thread or None, **where))

    async def _upload_file(self, result: Result) -> Result:
        """Upload the result's file, which counts as the first part, and return the result that is left to send."""
        assert result.file
        try:
            if not self._install.settings.whilom_slack_files:
                raise Refused("WHILOM_SLACK_FILES is off")
            if not self._delivery.parts_sent:
                await upload(self._install, self._address, result.file, may_be_sent=self._delivery.again)
                await self._delivery.record_part("")
        except Refused as error:
            log.warning("A file was not sent on Slack (%s).", error)
            return Result("slack_no_file", private=True, locale=result.locale)
        if self._address.kind == RoomKind.DM and self._address.channel != HOME:
            return result
        return replace(result, notices=(Result("slack_file_in_dm"), *result.notices))

    async def _send(self, content: str | Result, confirmation: Result | None, parts_sent: int) -> None:
        address = self._address
        routes = await self._routes(content)
        if not parts_sent and routes[0] is not PartSender.in_room:
            await self._draft.discard()
        controls = Controls(address.user, address.thread)
        parts = parts_of(content, controls) + (parts_of(confirmation, controls) if confirmation else [])
        if self._delivery.due and address.kind != RoomKind.DM and isinstance(parts[0], ResultPart):
            parts[0] = replace(parts[0], mention=address.user)
        for number, part in enumerate(parts[parts_sent:], parts_sent):
            sender = PartSender(
                install=self._install,
                address=address,
                part=part,
                name=f"{self._delivery.id}#{number}",
                may_be_sent=self._delivery.again and number == parts_sent,
                draft=None if number else self._draft,
            )
            in_place: list[Route] = [PartSender.in_place] if address.click == REPLACE and not number else []
            await self._delivery.record_part(await _send_by_first_route([*in_place, *routes], sender))

    async def _routes(self, content: str | Result) -> list[Route]:
        """Return the ways to send, in the order to try them. None has a wider audience than the one before it."""
        address, by_dm = self._address, self._by_dm("slack_by_dm")
        if address.kind == RoomKind.DM and (address.click or not address.response_url):
            return [PartSender.in_room]
        if address.response_url and address.thread:
            return [PartSender.ephemerally, PartSender.to_command, by_dm]
        if address.response_url:
            return [PartSender.to_command, PartSender.ephemerally, by_dm]
        if isinstance(content, Result) and content.private:
            return [by_dm] if self._delivery.due else [PartSender.ephemerally, by_dm]
        return [PartSender.in_room, by_dm] if await self._room_is_unchanged() else [self._by_dm("slack_room_changed")]

    async def _room_is_unchanged(self) -> bool:
        """Whether the room still has the audience for which the answer's memories were chosen."""
        address = self._address
        recent = not self._delivery.again and 0 <= time.time() - float(address.received) < RECHECK_ROOM_AFTER_SECONDS
        if (recent and not self._delivery.due) or address.kind in (RoomKind.DM, RoomKind.UNKNOWN):
            return True
        return await self._install.rooms.recheck(address.channel, address.user) == address.kind

    def _by_dm(self, key: str) -> Route:
        """Return a route by DM that says why before its first part: with the sentence `key`, or a reminder's own."""
        prefaces = iter([Result("slack_reminder_by_dm" if self._delivery.due else key, locale=self._delivery.locale)])
        return lambda sender: sender.by_dm(next(prefaces, None))


async def _send_by_first_route(routes: list[Route], sender: PartSender) -> str:
    for route in routes[:-1]:
        try:
            return await route(sender)
        except Refused:
            continue
    return await routes[-1](sender)
