"""The sign that the bot is working: a reaction on the message, or the status of the agent view."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from slack_sdk.web.async_client import AsyncWebClient
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_exponential

from bots.slack.address import Address
from bots.slack.api import Away, Refused, SlackError, call
from core import RoomKind

log = logging.getLogger(__name__)

REACTION = "eyes"
MAX_AWAITING_REMOVAL = 20
"""Slack allows about this many removals a minute. Past it, no more signs go up."""
REMOVAL_SECONDS = 3600
GRACE_SECONDS = 1.0


class WorkingSigns:
    """Signs go up and down in the background, so that a slow or rate-limited one delays no answer."""

    def __init__(self, client: AsyncWebClient, *, agent_view: bool) -> None:
        self._client = client
        self._agent_view = agent_view
        self._removals: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def on(self, address: Address, *, may_be_up: bool) -> AsyncIterator[Callable[[], None]]:
        """Gives the function that puts the sign up. At the end it comes down, whatever happened."""
        adding: asyncio.Task[None] | None = None

        def show() -> None:
            nonlocal adding
            if address.ts and adding is None and len(self._removals) < MAX_AWAITING_REMOVAL:
                adding = asyncio.create_task(self._add(address))

        try:
            yield show
        finally:
            if adding or (may_be_up and address.ts):
                removal = asyncio.create_task(self._remove(address, adding))
                self._removals.add(removal)
                removal.add_done_callback(self._removals.discard)
                # While the delivery is open, a crash leaves the sign to the next attempt and not for ever.
                await asyncio.wait([removal], timeout=GRACE_SECONDS)

    async def aclose(self) -> None:
        if self._removals:
            _, unfinished = await asyncio.wait(self._removals, timeout=GRACE_SECONDS)
            for removal in unfinished:
                removal.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)

    async def _add(self, address: Address) -> None:
        with suppress(SlackError):
            await self._set(address, up=True)

    async def _remove(self, address: Address, adding: asyncio.Task[None] | None) -> None:
        if adding:
            await adding
        attempts = AsyncRetrying(
            retry=retry_if_exception_type(Away),
            wait=wait_exponential(max=60),
            stop=stop_after_delay(REMOVAL_SECONDS),
            reraise=True,
        )
        try:
            async for attempt in attempts:
                with attempt, suppress(Refused):
                    await self._set(address, up=False)
        except SlackError as error:
            log.warning("The sign of work could not be taken off a Slack message (%s).", error)

    async def _set(self, address: Address, *, up: bool) -> None:
        client, channel = self._client, address.channel
        if self._agent_view and address.kind == RoomKind.DM:
            status = "processing" if up else "active"
            await call(client.agents_sessions_setStatus(channel_id=channel, thread_ts=address.thread, status=status))
        else:
            react = client.reactions_add if up else client.reactions_remove
            await call(react(channel=channel, timestamp=address.ts, name=REACTION))
