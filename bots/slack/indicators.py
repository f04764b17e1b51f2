"""Show that the bot is working: with a reaction on the message, or with the status of the agent view."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from slack_sdk.web.async_client import AsyncWebClient
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_exponential

from bots.slack.api import RateLimited, Refused, SlackError, Unavailable, call
from bots.slack.workspace import Address
from core import RoomKind

log = logging.getLogger(__name__)

REACTION = "eyes"
MAX_INDICATORS = 20
"""Slack allows about this many reaction removals a minute, so no more indicators than this are shown at once."""
MAX_INDICATORS_PER_PERSON = 3
MAX_REMOVAL_SECONDS = 3600
GRACE_SECONDS = 1.0


class WorkingIndicators:
    """Adds and removes indicators in the background, so that a slow or rate-limited call delays no answer."""

    def __init__(self, client: AsyncWebClient, no_wait_client: AsyncWebClient, *, agent_view: bool) -> None:
        self._client = client
        self._no_wait_client = no_wait_client
        self._agent_view = agent_view
        self._visible: set[Address] = set()
        self._removals: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def manage(self, address: Address, *, may_be_visible: bool) -> AsyncIterator[Callable[[], None]]:
        """Yield a function that shows the indicator, and remove the indicator on exit, even after an error."""
        adding: asyncio.Task[bool] | None = None

        def show() -> None:
            nonlocal adding
            own = sum(other.user == address.user for other in self._visible)
            has_room = len(self._visible) < MAX_INDICATORS and own < MAX_INDICATORS_PER_PERSON
            if address.ts and adding is None and has_room:
                self._visible.add(address)
                adding = asyncio.create_task(self._add(address))

        try:
            yield show
        finally:
            if adding or (may_be_visible and address.ts):
                removal = asyncio.create_task(self._remove(address, adding, may_be_visible))
                self._removals.add(removal)
                removal.add_done_callback(self._removals.discard)
                removal.add_done_callback(lambda _: self._visible.discard(address))
                # If Whilom crashes while the delivery is still open, the next attempt removes the indicator.
                await asyncio.wait([removal], timeout=GRACE_SECONDS)

    async def aclose(self) -> None:
        if self._removals:
            _, unfinished = await asyncio.wait(self._removals, timeout=GRACE_SECONDS)
            for removal in unfinished:
                removal.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)

    async def _add(self, address: Address) -> bool:
        """Add the indicator, and return whether it may be visible. Waiting for a rate limit would show it too late."""
        try:
            await self._set(address, visible=True)
        except SlackError as error:
            return not isinstance(error, RateLimited)
        return True

    async def _remove(self, address: Address, adding: asyncio.Task[bool] | None, may_be_visible: bool) -> None:
        if not ((adding and await adding) or may_be_visible):
            return
        attempts = AsyncRetrying(
            retry=retry_if_exception_type(Unavailable),
            wait=wait_exponential(max=60),
            stop=stop_after_delay(MAX_REMOVAL_SECONDS),
            reraise=True,
        )
        try:
            async for attempt in attempts:
                with attempt, suppress(Refused):
                    await self._set(address, visible=False)
        except SlackError as error:
            log.warning("The working indicator could not be removed from a Slack message (%s).", error)

    async def _set(self, address: Address, *, visible: bool) -> None:
        client = self._no_wait_client if visible else self._client
        channel = address.channel
        if self._agent_view and address.kind == RoomKind.DM:
            status = "processing" if visible else "active"
            await call(client.agents_sessions_setStatus(channel_id=channel, thread_ts=address.thread, status=status))
        else:
            react = client.reactions_add if visible else client.reactions_remove
            await call(react(channel=channel, timestamp=address.ts, name=REACTION))
