"""The Socket Mode connection: made at the start, and made again for as long as the bot runs."""

import asyncio
import logging
from typing import NoReturn

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from bots.slack.api import SDK_LOGGER, Away, SlackError, call
from bots.slack.settings import APP_TOKEN_SOURCE
from core import SetupError

log = logging.getLogger(__name__)

PING_SECONDS = 5
HANDSHAKE_SECONDS = 8
FIRST_PAUSE_SECONDS = 0.25
MAX_PAUSE_SECONDS = 15


class Connection:
    def __init__(self, app: AsyncApp, app_token: str) -> None:
        handler = AsyncSocketModeHandler(app, app_token, logger=SDK_LOGGER, ping_interval=PING_SECONDS)
        self._socket = handler.client
        self._socket.proxy = app.client.proxy
        self._lost = asyncio.Event()
        # The SDK's own reconnection never recovers from one failed handshake: it retries the same
        # single-use URL for ever. So it only reports the loss, and `keep_open` does the rest.
        self._socket.connect_to_new_endpoint = self._report_loss  # type: ignore[method-assign]

    async def open(self) -> None:
        try:
            await self._connect()
        except SlackError as error:
            raise SetupError(explain(error)) from None

    async def keep_open(self) -> NoReturn:
        while True:
            await self._lost.wait()
            await self._reconnect()

    async def aclose(self) -> None:
        await self._socket.close()  # type: ignore[no-untyped-call]

    async def _report_loss(self, force: bool = False) -> None:
        self._lost.set()

    async def _reconnect(self) -> None:
        pause, reported = FIRST_PAUSE_SECONDS, ""
        while self._lost.is_set():
            await asyncio.sleep(pause)
            pause = min(pause * 2, MAX_PAUSE_SECONDS)
            try:
                await self._connect()
            except SlackError as error:
                if reported != (reported := explain(error)):
                    log.warning("%s Whilom keeps trying.", reported)
        if reported:
            log.info("Connected to Slack again.")

    async def _connect(self) -> None:
        socket = self._socket
        socket.wss_uri = (await call(socket.web_client.apps_connections_open(app_token=socket.app_token)))["url"]
        try:
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                await socket.connect()  # type: ignore[no-untyped-call]
        except TimeoutError:
            raise Away("no WebSocket handshake") from None
        self._lost.clear()


def explain(error: SlackError) -> str:
    if isinstance(error, Away):
        return f"Slack's socket cannot be reached ({error}). Check the network, HTTPS_PROXY and SLACK_API_URL."
    return f"Slack rejected SLACK_APP_TOKEN ({error}). Turn Socket Mode on, and set it to {APP_TOKEN_SOURCE}."
