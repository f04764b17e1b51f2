"""Slack's Web API: clients, pagination, deadlines, and errors grouped by what the caller can do about them."""

import asyncio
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
UPLOAD_TIMEOUT_SECONDS = 300
LOOKUP_SECONDS = 2.0
"""Slack waits three seconds for an acknowledgement. Look-ups get two, which leaves one for writing to the journal."""
RATE_LIMIT_RETRIES = 5
NO_PREVIEWS: Json = {"unfurl_links": False, "unfurl_media": False}

# The SDKs log whole payloads, including people's text, so they are silenced. Whilom logs each failure itself.
SDK_LOGGER = logging.Logger("slack_sdk", logging.CRITICAL + 1)

_TOKEN_ERRORS = {"invalid_auth", "not_authed", "account_inactive", "token_revoked", "token_expired", "accesslimited"}
_TRANSIENT_ERRORS = {"rate_limited", "internal_error", "fatal_error", "service_unavailable"}
_TRANSIENT_ERRORS |= {"request_timeout", "team_added_to_org", "org_login_required", "message_limit_exceeded"}


class SlackError(WhilomError):
    """A failed call. The message is Slack's error code or the name of a network error, so it is safe to log."""


class Refused(SlackError):
    """Slack rejected the request, and retrying will not help."""


class TokenRejected(SlackError):
    """No call will work until the operator fixes the token or the app's list of allowed IP addresses."""


class Unavailable(SlackError):
    """A temporary failure, so the request is worth retrying later."""


class NoResponse(Unavailable):
    """The request was sent but no response arrived, so Slack may have acted on it."""


class RateLimited(Unavailable):
    def __init__(self, seconds: float) -> None:
        super().__init__("ratelimited")
        self.seconds = seconds


def new_session() -> aiohttp.ClientSession:
    """Create a shared HTTP session. Without one, the SDK makes a connection and a TLS handshake for every call."""
    return aiohttp.ClientSession(
        # Waiting for a free connection would use up Slack's three seconds for an acknowledgement.
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(UPLOAD_TIMEOUT_SECONDS, connect=TIMEOUT_SECONDS, sock_read=TIMEOUT_SECONDS),
    )


def web_client(
    settings: SlackSettings,
    token: str | None,
    session: aiohttp.ClientSession | None = None,
    *,
    wait_for_rate_limit: bool = True,
) -> AsyncWebClient:
    """Create a Web API client. With `wait_for_rate_limit` off, a rate limit raises `RateLimited` at once."""
    client = AsyncWebClient(
        token=token,
        base_url=settings.slack_api_url,
        timeout=TIMEOUT_SECONDS,
        session=session,
        logger=SDK_LOGGER,
        # This replaces the default handler, which retries after a dropped connection and so can post twice.
        retry_handlers=[AsyncRateLimitErrorRetryHandler(RATE_LIMIT_RETRIES if wait_for_rate_limit else 0)],
    )
    # The SDK follows HTTPS_PROXY but not NO_PROXY.
    if proxy_bypass_environment(urlsplit(settings.slack_api_url).hostname):
        client.proxy = None
    return client


async def call(request: Awaitable[AsyncSlackResponse]) -> AsyncSlackResponse:
    """Await a Web API request, and convert any failure to a `SlackError`."""
    try:
        return await request
    except SlackApiError as error:
        data = getattr(error.response, "data", None)
        code = data.get("error") if isinstance(data, dict) else None
        status = getattr(error.response, "status_code", "body unreadable")
        if code == "ratelimited" or status == 429:
            headers = {name.lower(): value for name, value in error.response.headers.items()}
            retry_after = headers.get("retry-after", "")
            raise RateLimited(int(retry_after) if retry_after.isdecimal() else 1) from None
        if not isinstance(code, str):
            raise Unavailable(f"HTTP {status}") from None
        if code in _TOKEN_ERRORS:
            raise TokenRejected(code) from None
        if code in _TRANSIENT_ERRORS:
            raise Unavailable(code) from None
        raise Refused(code) from None
    except SlackRequestError:
        raise Unavailable("an upload failed") from None
    except (aiohttp.ClientError, OSError) as error:
        raise _network_error(error) from None


async def paginate(method: Callable[..., Awaitable[AsyncSlackResponse]], key: str, **query: Any) -> AsyncIterator[Any]:
    """Yield the entries under `key` from every page of a paginated method."""
    while True:
        page = await call(method(**query))
        for entry in page[key]:
            yield entry
        query["cursor"] = next_cursor(page)
        if not query["cursor"]:
            return


def next_cursor(page: AsyncSlackResponse) -> str | None:
    return (page.get("response_metadata") or {}).get("next_cursor") or None


async def respond(client: AsyncWebClient, response_url: str, body: Json) -> None:
    """Post to the `response_url` of a slash command, a click or a shortcut."""
    hook = AsyncWebhookClient(
        response_url, session=client.session, logger=SDK_LOGGER, retry_handlers=client.retry_handlers
    )
    hook.proxy = client.proxy
    try:
        response = await hook.send_dict(body)
    except (aiohttp.ClientError, OSError) as error:
        raise _network_error(error) from None
    if response.status_code != 200:
        raise Refused(f"HTTP {response.status_code}")


def _network_error(error: Exception) -> Unavailable:
    never_sent = isinstance(
        error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError | aiohttp.ClientHttpProxyError
    )
    name = type(error).__name__
    return Unavailable(name) if never_sent else NoResponse(name)


def new_deadline(seconds: float = LOOKUP_SECONDS) -> float:
    """Return the time on the event loop's clock by which look-ups must end. Every `deadline` here is such a time."""
    return asyncio.get_running_loop().time() + seconds
