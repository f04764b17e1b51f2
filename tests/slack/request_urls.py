"""HTTP mode: signed requests to the URLs in the manifest, and their retries."""

import asyncio
import hashlib
import hmac
import json
import time
from contextlib import suppress
from urllib.parse import urlencode

import aiohttp

from tests.slack.socket_mode import RETRY_PAUSES
from tests.slack.workspace import SIGNING_SECRET


def signed(body, secret=SIGNING_SECRET, age=0):
    """The request's headers."""
    timestamp = str(int(time.time() - age))
    digest = hmac.new(secret.encode(), f"v0:{timestamp}:{body}".encode(), hashlib.sha256).hexdigest()
    kind = "application/json" if body.startswith("{") else "application/x-www-form-urlencoded"
    return {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": f"v0={digest}", "Content-Type": kind}


async def deliver(manifest, envelope):
    url, body = _request(manifest, envelope)
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(60)) as session:
        for attempt, pause in enumerate((0, *RETRY_PAUSES) if envelope.type == "events_api" else (0,)):
            headers = signed(body) | ({"X-Slack-Retry-Num": str(attempt)} if attempt else {})
            await asyncio.sleep(pause)
            envelope.attempts += 1
            with suppress(TimeoutError, aiohttp.ClientError):
                async with session.post(url, data=body.encode(), headers=headers) as response:
                    envelope.acked = response.status == 200
            if envelope.acked:
                return


def _request(manifest, envelope):
    if envelope.type == "events_api":
        return manifest["settings"]["event_subscriptions"]["request_url"], json.dumps(envelope.payload)
    if envelope.type == "interactive":
        return manifest["settings"]["interactivity"]["request_url"], urlencode(
            {"payload": json.dumps(envelope.payload)}
        )
    urls = {entry["command"]: entry["url"] for entry in manifest["features"]["slash_commands"]}
    return urls[envelope.payload["command"]], urlencode(envelope.payload)
