"""How Slack's requests reach Whilom: over a Socket Mode connection, or through an HTTP server."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache, partial
from typing import NoReturn

from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.signature import SignatureVerifier
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from bots.background import Background
from bots.slack.api import SDK_LOGGER, Json, SlackError, Unavailable, call
from bots.slack.manifest import EVENTS_PATH, INSTALL_PATH, REDIRECT_PATH
from bots.slack.oauth import OAuth
from bots.slack.settings import APP_TOKEN_SOURCE, SlackSettings
from core import SetupError

log = logging.getLogger(__name__)

PING_SECONDS = 10
HANDSHAKE_SECONDS = 8
MIN_BACKOFF_SECONDS = 0.25
MAX_BACKOFF_SECONDS = 15
OVERLAP_SECONDS = 15
"""How long a replaced socket stays open. Slack gives about ten seconds' warning, and keeps using it meanwhile."""

_POLL_SECONDS = 0.25

MAX_REQUEST_BYTES = 2**21
_SHUTDOWN_SECONDS = 3


class SocketConnection:
    """The Socket Mode connection, which is reopened whenever it ends."""

    def __init__(self, app: AsyncApp, app_token: str, background: Background) -> None:
        self._app = app
        self._app_token = app_token
        self._background = background
        self._socket: _Socket | None = None

    async def open(self) -> None:
        try:
            await self._connect()
        except SlackError as error:
            raise SetupError(explain_socket_error(error)) from None

    async def keep_open(self, after_gap: Callable[[], object]) -> NoReturn:
        """`after_gap` is called when there has been a time without a socket, whose events may never be delivered."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if (old := self._socket) and (old.is_ending or old.is_closed):
                await self._reconnect()
                if old.is_closed:
                    after_gap()

    async def aclose(self) -> None:
        if self._socket:
            await self._socket.aclose()

    async def _reconnect(self) -> None:
        delay, reported = MIN_BACKOFF_SECONDS, ""
        while True:
            try:
                await self._connect()
                break
            except SlackError as error:
                problem = explain_socket_error(error)
                if problem != reported:
                    log.warning("%s Whilom keeps trying.", problem)
                reported = problem
            await asyncio.sleep(delay)
            delay = min(delay * 2, MAX_BACKOFF_SECONDS)
        if reported:
            log.info("Connected to Slack again.")

    async def _connect(self) -> None:
        """Open a new socket before closing the old one, because events sent in a gap may never be delivered."""
        url = (await call(self._app.client.apps_connections_open(app_token=self._app_token)))["url"]
        socket = _Socket(self._app, self._app_token)
        await socket.open(url)
        if self._socket:
            self._background.start(self._socket.drain(), "closing a socket")
        self._socket = socket


class _Socket:
    """The SDK's Socket Mode client for one URL, with its own reconnection turned off.

    The SDK closes the old socket first, and never recovers from a failed handshake, because it retries the same single-
    use URL for ever. Here it only sets `is_ending`, and `SocketConnection` reconnects.
    """

    def __init__(self, app: AsyncApp, app_token: str) -> None:
        self._client = _Handler(app, app_token, logger=SDK_LOGGER, ping_interval=PING_SECONDS).client
        self._client.proxy = app.client.proxy
        self._client.connect_to_new_endpoint = self._mark_ending  # type: ignore[method-assign]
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
                raise Unavailable("no WebSocket handshake") from None
            raise

    async def drain(self) -> None:
        """Keep receiving until Slack closes the socket or the overlap ends."""
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(OVERLAP_SECONDS):
                    while not self.is_closed:  # noqa: ASYNC110
                        await asyncio.sleep(_POLL_SECONDS)
        finally:
            await self.aclose()

    async def aclose(self) -> None:
        await self._client.close()  # type: ignore[no-untyped-call]

    async def _mark_ending(self, force: bool = False) -> None:
        self.is_ending = True


class _Handler(AsyncSocketModeHandler):
    """Passes each request to Bolt, except the events for the bot's own answers in DMs, which need no work."""

    async def handle(self, client: SocketModeClient, req: SocketModeRequest) -> None:  # type: ignore[override]
        if _is_own_dm(req.payload):
            await client.send_socket_mode_response({"envelope_id": req.envelope_id})
        else:
            await super().handle(client, req)


def _is_own_dm(body: Json) -> bool:
    """Whether an event only reports that the bot posted or edited a message in a DM."""
    event = body.get("event") or {}
    message = event["message"] if event.get("subtype") == "message_changed" else event
    bots = [entry.get("user_id") for entry in body.get("authorizations") or [] if entry.get("is_bot")]
    return event.get("channel_type") == "im" and not message.get("subtype") and message.get("user") in bots


def explain_socket_error(error: SlackError) -> str:
    """Tell the operator why no socket could be opened, and what to do."""
    if isinstance(error, Unavailable):
        return f"Slack's socket cannot be reached ({error}). Check the network, HTTPS_PROXY and SLACK_API_URL."
    return f"Slack rejected SLACK_APP_TOKEN ({error}). Turn Socket Mode on, and set it to {APP_TOKEN_SOURCE}."


@asynccontextmanager
async def http_server(app: AsyncApp, settings: SlackSettings, oauth: OAuth | None) -> AsyncIterator[None]:
    """Serve Slack's requests in HTTP mode, and the OAuth install pages."""
    site = web.Application(client_max_size=MAX_REQUEST_BYTES)
    if settings.uses_http:
        verifier = SignatureVerifier(settings.slack_signing_secret.get_secret_value())
        warn_once = cache(log.warning)  # Anybody can send a request, so a line for each could flood the log.
        site.router.add_post(f"/{EVENTS_PATH}", partial(_handle_request, app, verifier, warn_once))
    if oauth:
        site.router.add_get(f"/{INSTALL_PATH}", oauth.begin)
        site.router.add_get(f"/{REDIRECT_PATH}", oauth.finish, allow_head=False)
    runner = web.AppRunner(site, access_log=None, logger=SDK_LOGGER, shutdown_timeout=_SHUTDOWN_SECONDS)
    await runner.setup()
    try:
        await _bind(runner, settings.whilom_slack_host, settings.whilom_slack_port)
        yield
    finally:
        await runner.cleanup()


async def _bind(runner: web.AppRunner, host: str, port: int) -> None:
    try:
        await web.TCPSite(runner, host, port).start()
    except (OSError, UnicodeError) as error:
        errno = getattr(error, "errno", None) or 0
        reason = os.strerror(errno) if errno > 0 else "no such host"
        raise SetupError(
            f"Whilom cannot listen on {host}, port {port} ({reason}). Set WHILOM_SLACK_HOST and WHILOM_SLACK_PORT."
        ) from None


async def _handle_request(
    app: AsyncApp, verifier: SignatureVerifier, warn: Callable[[str], None], request: web.Request
) -> web.Response:
    """Verify a request's signature, then pass it to Bolt, which would parse the body before verifying it."""
    body = await request.read()
    if b"ssl_check=1" in body.split(b"&", 2):  # Slack's certificate check may be unsigned.
        return web.Response()
    if not verifier.is_valid_request(body, request.headers):
        if "X-Slack-Signature" in request.headers:
            warn(
                "A request was refused, because its signature is wrong or over five minutes old. If Slack's requests "
                "fail, check SLACK_SIGNING_SECRET and this machine's clock. Further refusals are not logged."
            )
        return web.Response(status=401, text="The signature is not Slack's, or is more than five minutes old.")
    return await to_aiohttp_response(await app.async_dispatch(await to_bolt_request(request)))
