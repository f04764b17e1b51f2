"""Reading back a thread or a channel. What is read here is looked at and never kept."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from decimal import Decimal
from functools import partial

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.api import Json, pages
from bots.slack.profiles import Profiles

PAGE = 200
SYSTEM_USERS = {"USLACKBOT": "Slackbot", "USLACK": "Slack"}
"""The senders of Slack's own notices. Nothing in their events or profiles marks them as bots."""

_PERSON_SUBTYPES = (None, "file_share", "thread_broadcast", "me_message")
_APP_SUBTYPES = ("bot_message", "slackbot_response", "huddle_thread", "document_comment_root")
_TS_STEP = Decimal("0.000001")


def has_content(message: Json) -> bool:
    """Whether a person or an app said something, as opposed to a join, an edit, a deletion or a similar notice."""
    return message.get("subtype") in (*_PERSON_SUBTYPES, *_APP_SUBTYPES)


def possible_speaker(message: Json) -> str | None:
    """The message's user, unless the message alone shows that no person wrote it."""
    user: str | None = message.get("user")
    bot_user = (message.get("bot_profile") or {}).get("user_id")
    return None if message.get("subtype") not in _PERSON_SUBTYPES or user in (*SYSTEM_USERS, bot_user) else user


async def speakers(profiles: Profiles, deadline: float, messages: Sequence[Json]) -> list[str | None]:
    """For each message, the person who wrote it, or None for a bot or a notice.

    A post that an app made with a person's token has a `bot_id` just as a bot's has, so its user is looked up.
    """
    users = [possible_speaker(each) for each in messages]
    unsure = list({user for user, each in zip(users, messages, strict=True) if user and each.get("bot_id")})
    found = await asyncio.gather(*(profiles.by(deadline, user) for user in unsure))
    people = {user for user, profile in zip(unsure, found, strict=True) if profile.is_person}
    return [
        user if user in people or not each.get("bot_id") else None for user, each in zip(users, messages, strict=True)
    ]


async def message(client: AsyncWebClient, channel: str, thread: str, ts: str) -> Json | None:
    """One message, or None if it has been deleted."""
    found = messages(client, channel, thread, oldest=str(Decimal(ts) - _TS_STEP), latest=str(Decimal(ts) + _TS_STEP))
    return next(iter([each async for each in found if each["ts"] == ts and possible_speaker(each)]), None)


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
