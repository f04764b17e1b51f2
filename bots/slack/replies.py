"""From the assistant's answer to Slack: who may see it, and by which way it goes."""

import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import replace

from bots.slack.address import HOME, Address
from bots.slack.api import Refused, SlackError, TokenRejected
from bots.slack.buttons import REPLACE, Buttons
from bots.slack.drafts import Draft
from bots.slack.home import Home
from bots.slack.install import Install
from bots.slack.installs import Installs
from bots.slack.parts import parts_of
from bots.slack.sending import Sending, upload
from bots.slack.settings import SlackSettings
from core import Assistant, Delivery, Done, Result, RoomKind, Text, Undeliverable, Working

log = logging.getLogger(__name__)

KIND_TRUSTED_SECONDS = 10

type Way = Callable[[Sending], Awaitable[str]]


class Replies:
    def __init__(self, assistant: Assistant, settings: SlackSettings, installs: Installs, home: Home) -> None:
        self._assistant = assistant
        self._settings = settings
        self._installs = installs
        self._home = home

    async def deliver(self, delivery: Delivery) -> None:
        install = await self._installs.find(delivery.address["team"])
        if install is None:
            raise Undeliverable("The app is no longer installed in that Slack workspace.")
        try:
            await _Reply(self._assistant, self._settings, install, self._home, delivery).give()
        except Refused as error:
            raise Undeliverable(f"Slack refused the answer ({error}).") from None
        except SlackError as error:
            single = isinstance(error, TokenRejected) and not self._settings.uses_oauth
            log.warning("Slack did not take an answer (%s).%s", error, " Check SLACK_BOT_TOKEN." * single)
            raise


class _Reply:
    """One attempt."""

    def __init__(
        self, assistant: Assistant, settings: SlackSettings, install: Install, home: Home, delivery: Delivery
    ) -> None:
        self._settings = settings
        self._install = install
        self._home = home
        self._delivery = delivery
        self._address = Address(**delivery.address)
        may_be_left = delivery.again and not delivery.parts_sent and settings.whilom_slack_streaming
        self._draft = Draft(assistant, install, self._address, self._room_is_unchanged, may_be_left=may_be_left)

    async def give(self) -> None:
        address, signs = self._address, self._install.signs
        async with signs.on(address, may_be_up=self._delivery.again) as show_working, aclosing(self._draft):
            done = await self._written(show_working)
            content, sent = done.content, self._delivery.parts_sent
            if isinstance(content, Result) and content.file:
                content, sent = await self._after_upload(content), max(sent - 1, 0)
            if isinstance(content, Result) and address.channel == HOME:
                await self._home.show(self._install, address.user, content)
                return
            await self._send(content, done.buttons, sent)
        if isinstance(content, Result) and not content.items:
            self._home.refresh(self._install, address.user)

    async def _written(self, show_working: Callable[[], None]) -> Done:
        streams = self._settings.whilom_slack_streaming and not self._delivery.parts_sent
        try:
            async for event in self._delivery.events:
                if isinstance(event, Working):
                    show_working()
                elif isinstance(event, Text) and streams:
                    self._draft.show(event.markdown)
                elif isinstance(event, Done):
                    done = event
        except Exception:  # The question may have been deleted, and then no other attempt follows.
            await self._draft.settle()
            with suppress(SlackError):
                await self._draft.discard()
            raise
        await self._draft.settle()
        return done

    async def _after_upload(self, result: Result) -> Result:
        """The file counts as the first part. Returns what is left to say."""
        assert result.file
        try:
            if not self._settings.whilom_slack_files:
                raise Refused("WHILOM_SLACK_FILES is off")
            if not self._delivery.parts_sent:
                await upload(self._install, self._address, result.file, may_be_sent=self._delivery.again)
                await self._delivery.record_part("")
        except Refused as error:
            log.warning("A file was not sent on Slack (%s).", error)
            return Result("slack_no_file", private=True, locale=result.locale)
        elsewhere = self._address.kind != RoomKind.DM or self._address.channel == HOME
        return replace(result, notices=(*[Result("slack_file_in_dm")] * elsewhere, *result.notices))

    async def _send(self, content: str | Result, closing: Result | None, sent: int) -> None:
        address = self._address
        ways = await self._ways(content)
        if not sent and ways[0] is not Sending.in_room:
            await self._draft.discard()
        buttons = Buttons(address.user, address.thread)
        parts = parts_of(content, buttons) + (parts_of(closing, buttons) if closing else [])
        for number, part in enumerate(parts[sent:], sent):
            sending = Sending(
                install=self._install,
                address=address,
                part=part,
                name=f"{self._delivery.id}#{number}",
                may_be_sent=self._delivery.again and number == sent,
                draft=None if number else self._draft,
            )
            in_place: list[Way] = [Sending.in_place] if address.click == REPLACE and not number else []
            await self._delivery.record_part(await _first_that_works([*in_place, *ways], sending))

    async def _ways(self, content: str | Result) -> list[Way]:
        """In the order in which they are tried. None has a wider audience than the one before it."""
        address, by_dm = self._address, self._by_dm("slack_by_dm")
        if address.kind == RoomKind.DM and (address.click or not address.response_url):
            return [Sending.in_room]
        if address.response_url and address.thread:
            return [Sending.ephemerally, Sending.to_command, by_dm]
        if address.response_url:
            return [Sending.to_command, Sending.ephemerally, by_dm]
        if isinstance(content, Result) and content.private:
            return [Sending.ephemerally, by_dm]
        return [Sending.in_room, by_dm] if await self._room_is_unchanged() else [self._by_dm("slack_room_changed")]

    async def _room_is_unchanged(self) -> bool:
        """An answer draws on what the room could hear when it was asked, which may be long ago."""
        address = self._address
        recent = not self._delivery.again and time.time() - float(address.received) < KIND_TRUSTED_SECONDS
        if recent or address.kind in (RoomKind.DM, RoomKind.UNKNOWN):
            return True
        return await self._install.rooms.kind(address.channel, address.user) == address.kind

    def _by_dm(self, key: str) -> Way:
        """The preface goes before the first part that takes this way."""
        prefaces = iter([Result(key, locale=self._delivery.locale)])
        return lambda sending: sending.by_dm(next(prefaces, None))


async def _first_that_works(ways: list[Way], sending: Sending) -> str:
    for way in ways[:-1]:
        try:
            return await way(sending)
        except Refused:
            continue
    return await ways[-1](sending)
