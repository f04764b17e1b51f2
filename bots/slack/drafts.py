"""Show an answer while it is being written: as a stream, or by editing a message where Slack cannot stream.

Drafts are best effort. No failure here loses the answer, and a draft finally becomes the answer or is deleted.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from bots.background import is_set_within
from bots.markdown import truncate
from bots.slack.api import NO_PREVIEWS, Json, NoResponse, RateLimited, Refused, SlackError, call
from bots.slack.fairness import APPEND, START, UPDATE
from bots.slack.installs import Install
from bots.slack.layout import MARKDOWN_CHARS, MarkdownPart, Part
from bots.slack.markup import has_links, sanitize_draft
from bots.slack.reader import fetch_messages
from bots.slack.workspace import Address
from core import Assistant

log = logging.getLogger(__name__)

FIRST_DELAY_SECONDS = 0.25
"""An answer that is complete within this time needs no draft."""


class Draft:
    def __init__(
        self,
        assistant: Assistant,
        install: Install,
        address: Address,
        may_show: Callable[[], Awaitable[bool]],
        *,
        may_exist: bool,
    ) -> None:
        """With `may_exist`, an earlier delivery attempt may have left a draft on Slack."""
        self._assistant = assistant
        self._install = install
        self._address = address
        self._may_show = may_show
        self._ts: str | None = None if may_exist and address.ts else ""
        """The draft's timestamp. Empty if there is no draft, and None if it has to be looked up on Slack."""
        self._latest = ""
        self._shown = ""
        self._can_append = False
        """Whether the draft is known to be an open stream whose content is `_shown`."""
        self._may_stream = may_exist
        """Whether the draft may be an open stream, which must be stopped before it can be edited."""
        self._stopped = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._updater: asyncio.Task[None] | None = None

    def show(self, markdown: str) -> None:
        self._latest = markdown
        self._timer = self._timer or asyncio.get_running_loop().call_later(FIRST_DELAY_SECONDS, self._begin_updates)

    async def stop(self) -> None:
        """Stop updating the draft. A call in progress is awaited, so that what Slack shows is known."""
        self._stopped.set()
        if self._updater:
            await self._updater

    async def aclose(self) -> None:
        self._stopped.set()
        if self._updater:
            self._updater.cancel()
            await asyncio.gather(self._updater, return_exceptions=True)

    async def finish_as(self, part: Part, metadata: Json) -> str | None:
        """Turn the draft into this part of the answer, and return its timestamp.

        Returns None if that is not possible. No draft is left then, and the caller has to post the part.
        """
        # Link previews can only be turned off in a new post.
        if (ts := await self._find_ts()) and isinstance(part, MarkdownPart) and not has_links(part.markdown):
            client = self._install.client
            message: Json = {"channel": self._address.channel, "ts": ts}
            if self._can_append and part.markdown.startswith(self._shown):
                with suppress(Refused):
                    rest = part.markdown.removeprefix(self._shown) or None
                    await call(client.chat_stopStream(markdown_text=rest, metadata=metadata, **message))
                    return ts
            # Posting a new message is quicker than waiting for a rate limit to end.
            with suppress(Refused, RateLimited):
                await self._stop_stream(ts)
                client = self._install.no_wait_client
                await call(client.chat_update(markdown_text=part.markdown, metadata=metadata, **message))
                return ts
        await self.discard()
        return None

    async def discard(self) -> None:
        if (ts := await self._find_ts()) and not await self._is_finished_answer(ts):
            with suppress(Refused):
                await self._stop_stream(ts)
                await call(self._install.client.chat_delete(channel=self._address.channel, ts=ts))
            self._ts = ""

    def _begin_updates(self) -> None:
        if not self._stopped.is_set():
            self._updater = asyncio.create_task(self._update_loop())

    async def _update_loop(self) -> None:
        limiter = self._install.draft_limiter
        limiter.active_drafts += 1
        try:
            while not self._stopped.is_set():
                text = _draft_text(self._latest)
                if text and text != self._shown and not await self._update(text):
                    return
                delay = limiter.interval(APPEND if self._can_append else UPDATE) if self._shown else FIRST_DELAY_SECONDS
                await is_set_within(self._stopped, delay)
        except SlackError as error:
            log.debug("Stopped updating a draft on Slack (%s).", error)
        finally:
            limiter.active_drafts -= 1

    async def _update(self, text: str) -> bool:
        """Try to show this text, and return whether to keep updating.

        Updates end if the room may not see the answer, or if another process finished it while this one was stalled.
        """
        if not self._shown and not await self._may_show():
            return False
        if not (ts := await self._find_ts()):
            await self._start(text)
            return True
        if await self._is_finished_answer(ts):
            return False
        can_append = self._can_append and text.startswith(self._shown)
        if self._install.draft_limiter.try_acquire(APPEND if can_append else UPDATE):
            try:
                await (self._append(ts, text) if can_append else self._edit(ts, text))
            except RateLimited as limit:
                self._can_append = can_append
                self._install.draft_limiter.block(APPEND if can_append else UPDATE, limit.seconds)
        return True

    async def _start(self, text: str) -> None:
        address, client = self._address, self._install.no_wait_client
        # Slack streams only in a thread. Any other draft needs a final edit, so it starts only if the rate limit has
        # room for one.
        streams = bool(address.reply_thread) and self._install.draft_limiter.try_acquire(START)
        if not (streams or self._install.draft_limiter.try_acquire(UPDATE)):
            return
        self._ts = None
        try:
            ts = await self._start_stream(text) if streams else ""
            if not ts:
                destination: Json = {"channel": address.channel, "thread_ts": address.reply_thread or None}
                ts = (await call(client.chat_postMessage(markdown_text=text, **destination, **NO_PREVIEWS)))["ts"]
        except (Refused, RateLimited):
            self._ts = ""
            raise
        self._ts, self._shown = ts, text

    async def _start_stream(self, text: str) -> str:
        """Start a stream and return its timestamp, or an empty string if Slack refuses, as it may for an outsider."""
        address, limiter = self._address, self._install.draft_limiter
        self._may_stream = True
        request = self._install.no_wait_client.chat_startStream(
            channel=address.channel,
            thread_ts=address.reply_thread,
            recipient_user_id=address.user,
            recipient_team_id=address.user_team or address.team,
            markdown_text=text,
        )
        try:
            ts = str((await call(request))["ts"])
        except (Refused, RateLimited) as error:
            limiter.block(START, error.seconds if isinstance(error, RateLimited) else 0)
            ts = ""
        self._can_append = self._may_stream = bool(ts)
        return ts

    async def _append(self, ts: str, text: str) -> None:
        """Append to the stream. After a failure its content is unknown, so later updates are edits."""
        self._can_append = False
        addition = text.removeprefix(self._shown)
        with suppress(Refused, NoResponse):
            client = self._install.no_wait_client
            await call(client.chat_appendStream(channel=self._address.channel, ts=ts, markdown_text=addition))
            self._can_append, self._shown = True, text

    async def _edit(self, ts: str, text: str) -> None:
        await self._stop_stream(ts)
        await call(self._install.no_wait_client.chat_update(channel=self._address.channel, ts=ts, markdown_text=text))
        self._shown = text

    async def _stop_stream(self, ts: str) -> None:
        self._can_append = False
        if self._may_stream:
            with suppress(Refused):
                await call(self._install.client.chat_stopStream(channel=self._address.channel, ts=ts))
            self._may_stream = False

    async def _find_ts(self) -> str:
        """Return the draft's timestamp. A lost draft is the bot's newest unfinished message since the question."""
        if self._ts is None:
            address, workspace = self._address, self._install.workspace
            newest = ""
            later_messages = fetch_messages(
                self._install.client, address.channel, address.reply_thread, oldest=address.ts
            )
            with suppress(Refused):
                async for message in later_messages:
                    unmarked = workspace.wrote(message) and not (message.get("metadata") or message.get("files"))
                    if unmarked and message["ts"] > newest and not await self._is_finished_answer(message["ts"]):
                        newest = message["ts"]
            self._ts = newest
        return self._ts

    async def _is_finished_answer(self, ts: str) -> bool:
        part_id = self._install.workspace.id(self._address.channel, ts)
        return await self._assistant.conversation_of(part_id) is not None


def _draft_text(markdown: str) -> str:
    """Sanitize a draft, and cut it to the length of one message."""
    return truncate(sanitize_draft(markdown[:MARKDOWN_CHARS]), MARKDOWN_CHARS)
