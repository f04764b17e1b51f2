"""From the assistant's answer to Slack: who may see it, and by which way it goes."""

import logging
import time
from collections.abc import Awaitable, Callable

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack import writing
from bots.slack.address import THIS_RUN, Address
from bots.slack.api import Refused, SlackError, TokenRejected
from bots.slack.directory import Directory
from bots.slack.sending import Sending
from bots.slack.working import WorkingSigns
from bots.slack.workspace import Workspace
from core import Delivery, Done, Result, RoomKind, Undeliverable, Working

log = logging.getLogger(__name__)

KIND_TRUSTED_SECONDS = 10

type Way = Callable[[Sending], Awaitable[str]]


class Replies:
    def __init__(self, client: AsyncWebClient, workspace: Workspace, directory: Directory, signs: WorkingSigns) -> None:
        self._client = client
        self._workspace = workspace
        self._directory = directory
        self._signs = signs
        self._unfinished: set[str] = set()

    async def deliver(self, delivery: Delivery) -> None:
        address = Address(**delivery.address)
        again = delivery.id in self._unfinished or address.run != THIS_RUN
        self._unfinished.add(delivery.id)
        async with self._signs.on(address, may_be_up=again) as show_working:
            async for event in delivery.events:
                if isinstance(event, Working):
                    show_working()
                elif isinstance(event, Done):
                    await self._send(delivery, address, event.content, again)
        self._unfinished.discard(delivery.id)

    async def _send(self, delivery: Delivery, address: Address, content: str | Result, again: bool) -> None:
        ways = await self._ways(address, content, again)
        for number, part in list(enumerate(writing.parts(content)))[delivery.parts_sent :]:
            sending = Sending(
                client=self._client,
                workspace=self._workspace,
                address=address,
                part=part,
                name=f"{delivery.id}#{number}",
                may_be_sent=again and number == delivery.parts_sent,
            )
            try:
                part_id = await _first_that_works(ways, sending)
            except Refused as error:
                self._unfinished.discard(delivery.id)
                raise Undeliverable(f"Slack refused the answer ({error}).") from None
            except SlackError as error:
                hint = " Check SLACK_BOT_TOKEN." if isinstance(error, TokenRejected) else ""
                log.warning("Slack did not take an answer (%s).%s", error, hint)
                raise
            await delivery.record_part(part_id)

    async def _ways(self, address: Address, content: str | Result, again: bool) -> list[Way]:
        """In the order in which they are tried. None has a wider audience than the one before it."""
        if address.response_url:
            return [Sending.to_command, Sending.ephemerally, _by_dm("slack_by_dm")]
        if address.kind == RoomKind.DM:
            return [Sending.in_room]
        if isinstance(content, Result) and content.private:
            return [Sending.ephemerally, _by_dm("slack_by_dm")]
        if await self._room_changed(address, again):
            return [_by_dm("slack_room_changed")]
        return [Sending.in_room, _by_dm("slack_by_dm")]

    async def _room_changed(self, address: Address, again: bool) -> bool:
        """An answer draws on what the room could hear when it was asked, which may be long ago."""
        recent = not again and time.time() - float(address.received) < KIND_TRUSTED_SECONDS
        if recent or address.kind == RoomKind.UNKNOWN:
            return False
        return await self._directory.kind(address.channel, address.user) != address.kind


def _by_dm(preface: str) -> Way:
    """The preface goes before the first part that takes this way."""
    prefaces = iter([preface])
    return lambda sending: sending.by_dm(next(prefaces, None))


async def _first_that_works(ways: list[Way], sending: Sending) -> str:
    for way in ways[:-1]:
        try:
            return await way(sending)
        except Refused:
            continue
    return await ways[-1](sending)
