"""Slack's Web API, and its failures sorted by what can be done about them."""

import logging
from collections.abc import Awaitable
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry.builtin_async_handlers import AsyncRateLimitErrorRetryHandler
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from slack_sdk.webhook.async_client import AsyncWebhookClient

from bots.slack.settings import SlackSettings

type Json = dict[str, Any]

TIMEOUT_SECONDS = 15
RATE_LIMIT_RETRIES = 5

# The SDKs log whole payloads, people's text included. Every failure is reported in our own words instead.
SDK_LOGGER = logging.Logger("slack_sdk", logging.CRITICAL + 1)

_BAD_TOKEN = {"invalid_auth", "not_authed", "account_inactive", "token_revoked", "token_expired"}
_PASSING = {"ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable"}
_PASSING |= {"request_timeout", "team_added_to_org", "org_login_required"}


class SlackError(Exception):
    """Its message is Slack's error code or the name of a network fault, so it is safe to log."""


class Refused(SlackError):
    """Slack will not do this, now or later."""


class TokenRejected(SlackError):
    """Nothing works until the operator sets another token."""


class Away(SlackError):
    """Worth trying again later."""


class Unanswered(Away):
    """The request went out and no answer came back, so Slack may have acted on it."""


def web_client(settings: SlackSettings) -> AsyncWebClient:
    client = AsyncWebClient(
        token=settings.slack_bot_token.get_secret_value(),
        base_url=settings.slack_api_url,
        timeout=TIMEOUT_SECONDS,
        logger=SDK_LOGGER,
        # This replaces the default handler, which repeats a request whose connection dropped: a double post.
        retry_handlers=[AsyncRateLimitErrorRetryHandler(RATE_LIMIT_RETRIES)],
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
        if not isinstance(code, str):
            raise Away(f"HTTP {getattr(error.response, 'status_code', 'body unreadable')}") from None
        kind = TokenRejected if code in _BAD_TOKEN else Away if code in _PASSING else Refused
        raise kind(code) from None
    except (aiohttp.ClientError, OSError) as error:
        raise _network_fault(error) from None


async def respond(client: AsyncWebClient, response_url: str, body: Json) -> None:
    """Post to a slash command's `response_url`."""
    hook = AsyncWebhookClient(
        response_url, timeout=client.timeout, logger=SDK_LOGGER, retry_handlers=client.retry_handlers
    )
    hook.proxy = client.proxy
    try:
        response = await hook.send_dict(body)
    except (aiohttp.ClientError, OSError) as error:
        raise _network_fault(error) from None
    if response.status_code != 200:
        raise Refused(f"HTTP {response.status_code}")


def _network_fault(error: Exception) -> Away:
    never_sent = isinstance(error, aiohttp.ClientConnectorError | aiohttp.ClientHttpProxyError)
    return (Away if never_sent else Unanswered)(type(error).__name__)
