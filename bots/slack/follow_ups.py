"""Decide whether a thread reply without a mention is meant for the bot: it is while only one person has written."""

import asyncio
import logging

from bots.slack import history, markup
from bots.slack.api import Json, RateLimited, Refused, SlackError
from bots.slack.backlog import NotReady, Place
from bots.slack.content import content_of
from bots.slack.install import Install
from core import Assistant

log = logging.getLogger(__name__)


class FollowUps:
    def __init__(self, assistant: Assistant) -> None:
        self._assistant = assistant

    async def is_open(self, install: Install, place: Place) -> bool:
        """Whether the bot is talking with a single person in this thread."""
        return await self._assistant.sole_asker(install.workspace.id(place.channel, place.thread)) is not None

    async def is_candidate(self, install: Install, place: Place, message: Json) -> bool:
        """Whether a person's message looks like a follow-up, going by the journal alone."""
        conversation = install.workspace.id(place.channel, place.thread)
        asker = await self._assistant.sole_asker(conversation)
        if asker is None:
            return False
        if not asker.id.endswith(f":{message['user']}"):
            await self._assistant.mark_shared(conversation)
            return False
        content = content_of(message, by_person=True)
        return not content.is_empty and not markup.opens_with_mention(content.text)

    async def confirm(self, install: Install, deadline: float, place: Place, message: Json, is_last: bool) -> bool:
        """Ask Slack whether somebody else wrote before the mention, or while Whilom was not listening.

        If Slack does not say, the journal decides. Where that knows too little, this raises `NotReady` until `is_last`.
        """
        conversation, user = install.workspace.id(place.channel, place.thread), message["user"]
        earlier: list[Json] = []
        failure: Exception | None = None
        thread = history.messages(install.hasty_client, place.channel, place.thread, latest=place.ts)
        try:
            async with asyncio.timeout_at(deadline):
                if await _another_person_began(install, deadline, message):
                    await self._assistant.mark_shared(conversation)
                    return False
                async for each in thread:
                    earlier.append(each)
        except Refused as error:
            log.warning("Slack would not show a thread (%s), so its follow-ups need a mention.", error)
            return False
        except (SlackError, TimeoutError) as error:
            failure = error
        if await has_others(install, deadline, earlier, user):
            await self._assistant.mark_shared(conversation)
            return False
        # If the bot was asked in the thread's first message, or has read the thread, the journal knows who is in it.
        if failure and not is_last and not await self._assistant.holds(conversation):
            raise NotReady(failure.seconds if isinstance(failure, RateLimited) else 0)
        return True


async def _another_person_began(install: Install, deadline: float, message: Json) -> bool:
    """The event names who began its thread, so this much is known even if the thread cannot be read."""
    parent = message.get("parent_user_id")
    if not parent or parent in (message["user"], install.workspace.bot_user, *history.SYSTEM_USERS):
        return False
    return bool((await install.profiles.by(deadline, parent)).is_person)


async def has_others(install: Install, deadline: float, messages: list[Json], user: str) -> bool:
    """Whether any person but `user` wrote one of these messages."""
    others = [each for each in messages if each.get("user") != user and not install.workspace.wrote(each)]
    return any(await history.speakers(install.profiles, deadline, others))
