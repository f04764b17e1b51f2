"""The HTTP server, for Slack's requests in HTTP mode and for OAuth installs."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp
from slack_sdk.signature import SignatureVerifier

from bots.slack.api import SDK_LOGGER
from bots.slack.manifest import EVENTS_PATH, INSTALL_PATH, REDIRECT_PATH
from bots.slack.oauth import OAuth
from bots.slack.settings import SlackSettings
from core import SetupError

MAX_REQUEST_BYTES = 2**21
_SHUTDOWN_SECONDS = 3


@asynccontextmanager
async def listening(app: AsyncApp, settings: SlackSettings, oauth: OAuth | None) -> AsyncIterator[None]:
    site = web.Application(client_max_size=MAX_REQUEST_BYTES)
    if settings.uses_http:
        verifier = SignatureVerifier(settings.slack_signing_secret.get_secret_value())
        site.router.add_post(f"/{EVENTS_PATH}", partial(_from_slack, app, verifier))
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
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else "no such host"
        raise SetupError(
            f"Whilom cannot listen on {host}, port {port} ({reason}). Set WHILOM_SLACK_HOST and WHILOM_SLACK_PORT."
        ) from None


async def _from_slack(app: AsyncApp, verifier: SignatureVerifier, request: web.Request) -> web.Response:
    """Bolt would parse the body before it checks the signature."""
    body = await request.read()
    if b"ssl_check=1" in body.split(b"&", 2):  # Slack tries the certificate so, and need not sign it.
        return web.Response()
    if not verifier.is_valid_request(body, request.headers):
        return web.Response(status=401, text="The signature is not Slack's, or is more than five minutes old.")
    return await to_aiohttp_response(await app.async_dispatch(await to_bolt_request(request)))
