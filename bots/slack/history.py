"""Reading back a thread or a channel. What is read here is looked at and never kept."""

from collections.abc import AsyncIterator
from functools import partial

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.api import Json, pages

PAGE = 200

_SPEECH = (None, "file_share", "thread_broadcast", "me_message")


def is_speech(message: Json) -> bool:
    """A person's or an app's, and no join, edit, deletion or other notice."""
    return message.get("subtype") in (*_SPEECH, "bot_message")


def human_speaker(message: Json) -> str | None:
    """Who said this; None for a bot, and for a notice."""
    if message.get("subtype") not in _SPEECH or message.get("bot_id") or message.get("user") == "USLACKBOT":
        return None
    return message.get("user")


async def messages(
    client: AsyncWebClient, channel: str, thread: str, *, oldest: str | None = None, latest: str | None = None
) -> AsyncIterator[Json]:
    """Those of the thread, or without one those of the channel, between two times."""
    method = partial(client.conversations_replies, ts=thread) if thread else client.conversations_history
    query = {"channel": channel, "oldest": oldest, "latest": latest, "limit": PAGE, "include_all_metadata": True}
    # Slack puts a thread's first message on every page, whatever the times.
    first_is_due = float(oldest or 0) < float(thread or 0)
    async for message in pages(method, "messages", **query):
        if message["ts"] == thread:
            if not first_is_due:
                continue
            first_is_due = False
        yield message
