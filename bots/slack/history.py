"""Reading back a thread or a channel. What is read here is looked at and never kept."""

from collections.abc import AsyncIterator
from typing import Any

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.api import Json, call

PAGE = 200

_SPEECH = (None, "file_share", "thread_broadcast", "me_message")


def human_speaker(message: Json) -> str | None:
    """Who said this; None for a bot, and for a join, an edit, a deletion or any other notice."""
    if message.get("subtype") not in _SPEECH or message.get("bot_id") or message.get("user") == "USLACKBOT":
        return None
    return message.get("user")


async def messages(client: AsyncWebClient, channel: str, thread: str, **span: str) -> AsyncIterator[Json]:
    """Those of the thread, or without one those of the channel. `span` is `oldest` or `latest`."""
    query: dict[str, Any] = {"channel": channel, "limit": PAGE, "include_all_metadata": True, **span}
    while True:
        page = await call(
            client.conversations_replies(ts=thread, **query) if thread else client.conversations_history(**query)
        )
        for message in page["messages"]:
            yield message
        query["cursor"] = (page.get("response_metadata") or {}).get("next_cursor")
        if not query["cursor"]:
            return
