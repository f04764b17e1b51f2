"""Fetch Slack messages, and read them as a person sees them. Every message for the core passes through here."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial

from slack_sdk.web.async_client import AsyncWebClient

from bots.background import eager
from bots.slack import files, markup
from bots.slack.api import Json, SlackError, new_deadline, paginate
from bots.slack.blocks import join, string
from bots.slack.content import app_name, content_of
from bots.slack.installs import Install, Installs
from bots.slack.members import Profiles
from bots.slack.rooms import Viewer
from bots.slack.workspace import Address
from core import Assistant, Attachment, Forwarded, Overheard, RoomKind

log = logging.getLogger(__name__)

PAGE_SIZE = 200
MAX_THREAD_MESSAGES = 30
SYSTEM_USERS = {"USLACKBOT": "Slackbot", "USLACK": "Slack"}
"""The senders of Slack's own notices. Nothing in their events or profiles marks them as bots."""

_PERSON_SUBTYPES = (None, "file_share", "thread_broadcast", "me_message")
_APP_SUBTYPES = ("bot_message", "slackbot_response", "huddle_thread", "document_comment_root")
_TS_STEP = Decimal("0.000001")


def has_content(message: Json) -> bool:
    """Whether a person or an app said something, as opposed to a join, an edit, a deletion or a similar notice."""
    return message.get("subtype") in (*_PERSON_SUBTYPES, *_APP_SUBTYPES)


def possible_speaker(message: Json) -> str | None:
    """Return the message's user, unless the message alone shows that no person wrote it."""
    user: str | None = message.get("user")
    bot_user = (message.get("bot_profile") or {}).get("user_id")
    if message.get("subtype") not in _PERSON_SUBTYPES or user in (*SYSTEM_USERS, bot_user):
        return None
    return user


async def find_speakers(profiles: Profiles, deadline: float, messages: Sequence[Json]) -> list[str | None]:
    """Return the person who wrote each message, or None for a bot or a notice.

    A post that an app made with a person's token has a `bot_id` just like a bot's, so its user is looked up.
    """
    users = [possible_speaker(message) for message in messages]
    ambiguous = list({user for user, message in zip(users, messages, strict=True) if user and message.get("bot_id")})
    user_profiles = await asyncio.gather(*(profiles.get(deadline, user) for user in ambiguous))
    people = {user for user, profile in zip(ambiguous, user_profiles, strict=True) if profile.is_person}
    return [
        user if user in people or not message.get("bot_id") else None
        for user, message in zip(users, messages, strict=True)
    ]


async def fetch_message(client: AsyncWebClient, channel: str, thread: str, ts: str) -> Json | None:
    """Fetch one message, or return None if it has been deleted."""
    oldest, latest = str(Decimal(ts) - _TS_STEP), str(Decimal(ts) + _TS_STEP)
    async for message in fetch_messages(client, channel, thread, oldest=oldest, latest=latest):
        if message["ts"] == ts and possible_speaker(message):
            return message
    return None


async def fetch_messages(
    client: AsyncWebClient, channel: str, thread: str, *, oldest: str | None = None, latest: str | None = None
) -> AsyncIterator[Json]:
    """Yield the messages of a thread, or without a thread those of the channel, between two timestamps."""
    method = partial(client.conversations_replies, ts=thread) if thread else client.conversations_history
    query = {"channel": channel, "oldest": oldest, "latest": latest, "limit": PAGE_SIZE, "include_all_metadata": True}
    # Slack puts a thread's first message on every page, whatever the times.
    include_parent = float(oldest or 0) < float(thread or 0)
    async for message in paginate(method, "messages", **query):
        if message["ts"] == thread:
            if not include_parent:
                continue
            include_parent = False
        yield message


async def has_other_speakers(install: Install, deadline: float, messages: list[Json], user: str) -> bool:
    """Whether any person but `user` wrote one of these messages."""
    others = [message for message in messages if message.get("user") != user and not install.workspace.wrote(message)]
    return any(await find_speakers(install.profiles, deadline, others))


@dataclass(frozen=True)
class RenderedMessage:
    speaker: str | None
    """The person who wrote the message, or None for an app."""
    text: str
    forwarded: tuple[Forwarded, ...]
    attachments: tuple[Attachment, ...]
    incomplete: bool
    """Whether reading the message again in a moment may give more, as when a clip is still being transcribed."""


async def read_message(install: Install, deadline: float, message: Json, viewer: Viewer) -> RenderedMessage:
    [rendered] = await read_messages(install, deadline, [message], viewer)
    return rendered


async def read_messages(
    install: Install, deadline: float, messages: Sequence[Json], viewer: Viewer
) -> list[RenderedMessage]:
    """Read several messages at once, so that each name is looked up only once."""
    profiles = install.profiles if viewer.user else install.listed_profiles
    speakers = await find_speakers(profiles, deadline, messages)
    in_markup = await asyncio.gather(
        *(eager(_read_markup(install, deadline, *pair)) for pair in zip(messages, speakers, strict=True))
    )
    texts = list(map(_all_markup, messages, in_markup))
    names = await (install.names if viewer.user else install.listed_names).look_up(deadline, texts, viewer)
    has_dates = any("<!date^" in text for text in texts)
    zone = (await profiles.get(deadline, viewer.user)).zone if has_dates and viewer.user else ""
    return [
        replace(
            rendered,
            text=markup.to_plain_text(rendered.text, names, zone),
            forwarded=tuple(markup.to_plain_forward(forward, names, zone) for forward in rendered.forwarded),
        )
        for rendered in in_markup
    ]


async def _read_markup(install: Install, deadline: float, message: Json, speaker: str | None) -> RenderedMessage:
    """Read a message and its files, and leave the text in Slack's markup."""
    content = content_of(message, by_person=bool(speaker))
    from_files = await files.read(install, deadline, content, string(message, "user"))
    return RenderedMessage(
        speaker=speaker,
        text=markup.without_mention(join([content.text, *from_files.spoken]), install.workspace.bot_user),
        forwarded=(*content.forwarded, *from_files.forwarded),
        attachments=tuple(from_files.attachments),
        incomplete=from_files.incomplete,
    )


def _all_markup(message: Json, rendered: RenderedMessage) -> str:
    """Join all text that can name somebody. Rich text has bare ids, where the message's `text` may have labels."""
    forwards = (f"{forward.author} {forward.text}" for forward in rendered.forwarded)
    return join([rendered.text, *forwards, string(message, "text")])


async def read_thread(
    assistant: Assistant, installs: Installs, stored_address: Mapping[str, str]
) -> Sequence[Overheard]:
    """Read a thread for the core: its first message, and the latest ones before the question."""
    address = Address(**stored_address)
    install = await installs.find(address.team)
    if install is None or address.thread in ("", address.ts) or not install.thread_reads.try_acquire(address.user):
        return []
    first: list[Json] = []
    latest: deque[Json] = deque(maxlen=MAX_THREAD_MESSAGES - 1)
    by_speaker: dict[str | None, Json] = {}
    try:
        async for message in fetch_messages(install.no_wait_client, address.channel, address.thread, latest=address.ts):
            if has_content(message):
                by_speaker[possible_speaker(message)] = message
                if message["ts"] == address.thread:
                    first.append(message)
                else:
                    latest.append(message)
    except SlackError as error:
        log.warning("Slack did not show a thread (%s), so it is answered without the earlier messages.", error)
        return []
    deadline = new_deadline()
    # Recorded here so that a later follow-up can be judged even if Slack will not show the thread then.
    if await has_other_speakers(install, deadline, list(by_speaker.values()), address.user):
        await assistant.mark_shared(install.workspace.id(address.channel, address.thread))
    viewer = Viewer(address.channel, address.user, RoomKind(address.kind))
    return await read_overheard(install, deadline, [*first, *latest], viewer)


async def read_overheard(install: Install, deadline: float, messages: list[Json], viewer: Viewer) -> list[Overheard]:
    """Read messages that were not addressed to the bot: earlier ones in a thread, or the target of the shortcut."""
    workspace = install.workspace
    from_others = [message for message in messages if not workspace.wrote(message)]
    users = list({user for message in from_others if (user := possible_speaker(message))})
    rendered_messages, profiles = await asyncio.gather(
        read_messages(install, deadline, messages, viewer),
        asyncio.gather(*(install.profiles.get(deadline, user) for user in users)),
    )
    names = SYSTEM_USERS | {user: profile.name for user, profile in zip(users, profiles, strict=True)}
    return [
        to_overheard(install, viewer, message, rendered, names.get(message.get("user", ""), ""))
        for message, rendered in zip(messages, rendered_messages, strict=True)
    ]


def to_overheard(install: Install, viewer: Viewer, message: Json, rendered: RenderedMessage, name: str) -> Overheard:
    """Build the core's `Overheard`. `name` is that of the message's user."""
    workspace, thread = install.workspace, message.get("thread_ts") or ""
    return Overheard(
        id=workspace.id(viewer.channel, message["ts"]),
        account=workspace.account(rendered.speaker) if rendered.speaker else None,
        name=("" if rendered.speaker else app_name(message)) or name,
        text=rendered.text,
        time=datetime.fromtimestamp(float(message["ts"]), UTC),
        link=workspace.link(viewer.channel, message["ts"], thread),
        thread=thread and workspace.id(viewer.channel, thread),
        from_bot=workspace.wrote(message),
        forwarded=rendered.forwarded,
        attachments=rendered.attachments,
    )
