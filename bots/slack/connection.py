"""The Socket Mode connection: made at the start, and made again for as long as the bot runs."""

import asyncio
import logging
from contextlib import suppress
from typing import NoReturn

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from bots.background import Background
from bots.slack.api import SDK_LOGGER, Away, SlackError, call
from bots.slack.settings import APP_TOKEN_SOURCE
from core import SetupError

log = logging.getLogger(__name__)

PING_SECONDS = 10
HANDSHAKE_SECONDS = 8
FIRST_PAUSE_SECONDS = 0.25
MAX_PAUSE_SECONDS = 15
OVERLAP_SECONDS = 15
"""Slack gives about ten seconds' warning, and goes on using the old socket meanwhile."""

_LOOK_SECONDS = 0.25


class Connection:
    def __init__(self, app: AsyncApp, app_token: str, background: Background) -> None:
        self._app = app
        self._app_token = app_token
        self._background = background
        self._socket: _Socket | None = None

    async def open(self) -> None:
        try:
            await self._connect()
        except SlackError as error:
            raise SetupError(explain(error)) from None

    async def keep_open(self) -> NoReturn:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            if self._socket and (self._socket.is_ending or self._socket.is_closed):
                await self._reconnect()

    async def aclose(self) -> None:
        if self._socket:
            await self._socket.aclose()

    async def _reconnect(self) -> None:
        pause, reported = FIRST_PAUSE_SECONDS, ""
        while True:
            try:
                await self._connect()
                break
            except SlackError as error:
                if reported != (reported := explain(error)):
                    log.warning("%s Whilom keeps trying.", reported)
            await asyncio.sleep(pause)
            pause = min(pause * 2, MAX_PAUSE_SECONDS)
        if reported:
            log.info("Connected to Slack again.")

    async def _connect(self) -> None:
        """The new socket opens before the old one closes, since what is said in a gap may never be delivered."""
        url = (await call(self._app.client.apps_connections_open(app_token=self._app_token)))["url"]
        socket = _Socket(self._app, self._app_token)
        await socket.open(url)
        if self._socket:
            self._background.start(self._socket.run_out(), "closing a socket")
        self._socket = socket


class _Socket:
    """The SDK's client, for one URL.

    Its own reconnection closes the old socket first, and never recovers from a failed handshake: it retries the
    same single-use URL for ever. So here it only reports that one is due.
    """

    def __init__(self, app: AsyncApp, app_token: str) -> None:
        self._client = AsyncSocketModeHandler(app, app_token, logger=SDK_LOGGER, ping_interval=PING_SECONDS).client
        self._client.proxy = app.client.proxy
        self._client.connect_to_new_endpoint = self._note_end  # type: ignore[method-assign]
        self.is_ending = False

    @property
    def is_closed(self) -> bool:
        return self._client.current_session is None or self._client.current_session.closed

    async def open(self, url: str) -> None:
        self._client.wss_uri = url
        try:
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                await self._client.connect()  # type: ignore[no-untyped-call]
        except BaseException as error:
            await self.aclose()
            if isinstance(error, TimeoutError):
                raise Away("no WebSocket handshake") from None
            raise

    async def run_out(self) -> None:
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(OVERLAP_SECONDS):
                    while not self.is_closed:  # noqa: ASYNC110
                        await asyncio.sleep(_LOOK_SECONDS)
        finally:
            await self.aclose()

    async def aclose(self) -> None:
        await self._client.close()  # type: ignore[no-untyped-call]

    async def _note_end(self, force: bool = False) -> None:
        self.is_ending = True


def explain(error: SlackError) -> str:
    if isinstance(error, Away):
        return f"Slack's socket cannot be reached ({error}). Check the network, HTTPS_PROXY and SLACK_API_URL."
    return f"Slack rejected SLACK_APP_TOKEN ({error}). Turn Socket Mode on, and set it to {APP_TOKEN_SOURCE}."
