"""The sign that the bot is working: a reaction on the message, or the status of the agent view."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from slack_sdk.web.async_client import AsyncWebClient
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_exponential

from bots.slack.address import Address
from bots.slack.api import Away, RateLimited, Refused, SlackError, call
from core import RoomKind

log = logging.getLogger(__name__)

REACTION = "eyes"
MOST_SIGNS = 20
"""Slack allows about this many removals a minute. While so many signs are up, no more go up."""
REMOVAL_SECONDS = 3600
GRACE_SECONDS = 1.0


class WorkingSigns:
    """Signs go up and down in the background, so that a slow or rate-limited one delays no answer."""

    def __init__(self, client: AsyncWebClient, hasty_client: AsyncWebClient, *, agent_view: bool) -> None:
        self._client = client
        self._hasty_client = hasty_client
        self._agent_view = agent_view
        self._up: set[Address] = set()
        self._removals: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def on(self, address: Address, *, may_be_up: bool) -> AsyncIterator[Callable[[], None]]:
        """Gives the function that puts the sign up. At the end it comes down, whatever happened."""
        adding: asyncio.Task[bool] | None = None

        def show() -> None:
            nonlocal adding
            if address.ts and adding is None and len(self._up) < MOST_SIGNS:
                self._up.add(address)
                adding = asyncio.create_task(self._add(address))

        try:
            yield show
        finally:
            if adding or (may_be_up and address.ts):
                removal = asyncio.create_task(self._remove(address, adding, may_be_up))
                self._removals.add(removal)
                removal.add_done_callback(self._removals.discard)
                removal.add_done_callback(lambda _: self._up.discard(address))
                # While the delivery is open, a crash leaves the sign to the next attempt and not for ever.
                await asyncio.wait([removal], timeout=GRACE_SECONDS)

    async def aclose(self) -> None:
        if self._removals:
            _, unfinished = await asyncio.wait(self._removals, timeout=GRACE_SECONDS)
            for removal in unfinished:
                removal.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)

    async def _add(self, address: Address) -> bool:
        """Whether it may be up. One that waited out a rate limit would come after the answer."""
        try:
            await self._set(address, up=True)
        except SlackError as error:
            return not isinstance(error, RateLimited)
        return True

    async def _remove(self, address: Address, adding: asyncio.Task[bool] | None, may_be_up: bool) -> None:
        if not ((adding and await adding) or may_be_up):
            return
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
        client, channel = self._hasty_client if up else self._client, address.channel
        if self._agent_view and address.kind == RoomKind.DM:
            status = "processing" if up else "active"
            await call(client.agents_sessions_setStatus(channel_id=channel, thread_ts=address.thread, status=status))
        else:
            react = client.reactions_add if up else client.reactions_remove
            await call(react(channel=channel, timestamp=address.ts, name=REACTION))
