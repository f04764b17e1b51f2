"""Slack's Web API, and its failures sorted by what can be done about them."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from slack_sdk.errors import SlackApiError, SlackRequestError
from slack_sdk.http_retry.builtin_async_handlers import AsyncRateLimitErrorRetryHandler
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from slack_sdk.webhook.async_client import AsyncWebhookClient

from bots.slack.settings import SlackSettings
from core import WhilomError

type Json = dict[str, Any]

TIMEOUT_SECONDS = 15
UPLOAD_SECONDS = 300
RATE_LIMIT_RETRIES = 5
NO_PREVIEWS: Json = {"unfurl_links": False, "unfurl_media": False}

# The SDKs log whole payloads, people's text included. Every failure is reported in our own words instead.
SDK_LOGGER = logging.Logger("slack_sdk", logging.CRITICAL + 1)

_BAD_TOKEN = {"invalid_auth", "not_authed", "account_inactive", "token_revoked", "token_expired", "accesslimited"}
_PASSING = {"rate_limited", "internal_error", "fatal_error", "service_unavailable"}
_PASSING |= {"request_timeout", "team_added_to_org", "org_login_required", "message_limit_exceeded"}


class SlackError(WhilomError):
    """Its message is Slack's error code or the name of a network fault, so it is safe to log."""


class Refused(SlackError):
    """Slack will not do this, now or later."""


class TokenRejected(SlackError):
    """Nothing works until the operator mends the token, or the addresses from which the app may use it."""


class Away(SlackError):
    """Worth trying again later."""


class Unanswered(Away):
    """The request went out and no answer came back, so Slack may have acted on it."""


class RateLimited(Away):
    def __init__(self, seconds: float) -> None:
        super().__init__("ratelimited")
        self.seconds = seconds


def new_session() -> aiohttp.ClientSession:
    """Without one, the SDK makes a connection and a TLS handshake for every call."""
    return aiohttp.ClientSession(
        # Waiting for a free connection would count against the three seconds.
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(UPLOAD_SECONDS, connect=TIMEOUT_SECONDS, sock_read=TIMEOUT_SECONDS),
    )


def web_client(
    settings: SlackSettings, token: str | None, session: aiohttp.ClientSession | None = None, *, waits: bool = True
) -> AsyncWebClient:
    """One that `waits` sits out a rate limit; the other raises `RateLimited`."""
    client = AsyncWebClient(
        token=token,
        base_url=settings.slack_api_url,
        timeout=TIMEOUT_SECONDS,
        session=session,
        logger=SDK_LOGGER,
        # This replaces the default handler, which repeats a request whose connection dropped: a double post.
        retry_handlers=[AsyncRateLimitErrorRetryHandler(RATE_LIMIT_RETRIES if waits else 0)],
    )
    # The SDK follows HTTPS_PROXY but not NO_PROXY.
    if proxy_bypass_environment(urlsplit(settings.slack_api_url).hostname):
        client.proxy = None
    return client


async def call(request: Awaitable[AsyncSlackResponse]) -> AsyncSlackResponse:
    """Await one of the client's methods. It fails only with a `SlackError`."""
    try:
        return await request
    except SlackApiError as error:
        data = getattr(error.response, "data", None)
        code = data.get("error") if isinstance(data, dict) else None
        status = getattr(error.response, "status_code", "body unreadable")
        if code == "ratelimited" or status == 429:
            wait = {name.lower(): value for name, value in error.response.headers.items()}.get("retry-after", "")
            raise RateLimited(int(wait) if wait.isdecimal() else 1) from None
        if not isinstance(code, str):
            raise Away(f"HTTP {status}") from None
        kind = TokenRejected if code in _BAD_TOKEN else Away if code in _PASSING else Refused
        raise kind(code) from None
    except SlackRequestError:
        raise Away("an upload failed") from None
    except (aiohttp.ClientError, OSError) as error:
        raise _network_fault(error) from None


async def pages(method: Callable[..., Awaitable[AsyncSlackResponse]], key: str, **query: Any) -> AsyncIterator[Any]:
    """The entries under `key`, page after page."""
    while True:
        page = await call(method(**query))
        for entry in page[key]:
            yield entry
        query["cursor"] = (page.get("response_metadata") or {}).get("next_cursor")
        if not query["cursor"]:
            return


async def respond(client: AsyncWebClient, response_url: str, body: Json) -> None:
    """Post to the `response_url` of a slash command, a click or a shortcut."""
    hook = AsyncWebhookClient(
        response_url, session=client.session, logger=SDK_LOGGER, retry_handlers=client.retry_handlers
    )
    hook.proxy = client.proxy
    try:
        response = await hook.send_dict(body)
    except (aiohttp.ClientError, OSError) as error:
        raise _network_fault(error) from None
    if response.status_code != 200:
        raise Refused(f"HTTP {response.status_code}")


def _network_fault(error: Exception) -> Away:
    never_sent = isinstance(
        error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError | aiohttp.ClientHttpProxyError
    )
    return (Away if never_sent else Unanswered)(type(error).__name__)
