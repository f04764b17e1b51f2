"""The answer while it is written: a stream, or where Slack has none, a message that is edited.

A draft is a courtesy. No failure of it loses the answer, and in the end it either becomes the answer or is deleted.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from bots.markdown import units
from bots.slack import history
from bots.slack.address import Address
from bots.slack.api import NO_PREVIEWS, Json, RateLimited, Refused, SlackError, Unanswered, call
from bots.slack.defusing import has_links, inert
from bots.slack.install import Install
from bots.slack.pace import APPEND, START, UPDATE
from bots.slack.parts import MARKDOWN_CHARS, Part, Prose
from core import Assistant

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.25
"""An answer that is whole by then needs no draft."""


class Draft:
    def __init__(
        self,
        assistant: Assistant,
        install: Install,
        address: Address,
        may_show: Callable[[], Awaitable[bool]],
        *,
        may_be_left: bool,
    ) -> None:
        """With `may_be_left`, an earlier attempt may have begun a draft."""
        self._assistant = assistant
        self._install = install
        self._address = address
        self._may_show = may_show
        self._ts: str | None = None if may_be_left and address.ts else ""
        """Of the draft on Slack. Empty if there is none, and None if only Slack knows."""
        self._latest = ""
        self._shown = ""
        self._appends = False
        """Whether the message is known to be an open stream that holds `_shown`."""
        self._may_stream = may_be_left
        """Whether it may be an open stream, which takes no edit."""
        self._ended = asyncio.Event()
        self._painting: asyncio.Task[None] | None = None

    def show(self, markdown: str) -> None:
        self._latest = markdown
        self._painting = self._painting or asyncio.create_task(self._paint())

    async def settle(self) -> None:
        """No more drafts. A call under way is heard out, so that what Slack shows is known."""
        self._ended.set()
        if self._painting:
            await self._painting

    async def aclose(self) -> None:
        if self._painting:
            self._painting.cancel()
            await asyncio.gather(self._painting, return_exceptions=True)

    async def become(self, part: Part, metadata: Json) -> str | None:
        """Returns the `ts` of the finished message. With None, no draft is left and the part has to be posted."""
        # Only a new post has a switch against link previews.
        if (ts := await self._locate()) and isinstance(part, Prose) and not has_links(part.markdown):
            client = self._install.client
            message: Json = {"channel": self._address.channel, "ts": ts}
            if self._appends and part.markdown.startswith(self._shown):
                with suppress(Refused):
                    rest = part.markdown.removeprefix(self._shown) or None
                    await call(client.chat_stopStream(markdown_text=rest, metadata=metadata, **message))
                    return ts
            # A new post is quicker than the end of a rate limit.
            with suppress(Refused, RateLimited):
                await self._stop_stream(ts)
                client = self._install.hasty_client
                await call(client.chat_update(markdown_text=part.markdown, metadata=metadata, **message))
                return ts
        await self.discard()
        return None

    async def discard(self) -> None:
        if (ts := await self._locate()) and not await self._is_an_answer(ts):
            with suppress(Refused):
                await self._stop_stream(ts)
                await call(self._install.client.chat_delete(channel=self._address.channel, ts=ts))
            self._ts = ""

    async def _paint(self) -> None:
        pace, pause = self._install.pace, FIRST_PAUSE_SECONDS
        pace.drafts += 1
        try:
            while not await self._ends_within(pause):
                text = _fitting(self._latest)
                if text and text != self._shown and not await self._put(text):
                    return
                pause = pace.pause(APPEND if self._appends else UPDATE) if self._shown else FIRST_PAUSE_SECONDS
        except SlackError as error:
            log.debug("A draft on Slack has ended early (%s).", error)
        finally:
            pace.drafts -= 1

    async def _ends_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._ended.wait(), seconds)
        return self._ended.is_set()

    async def _put(self, text: str) -> bool:
        """False if the room may not see it, or another process has finished it while this one stood still."""
        if not self._shown and not await self._may_show():
            return False
        if not (ts := await self._locate()):
            await self._begin(text)
            return True
        if await self._is_an_answer(ts):
            return False
        appends = self._appends and text.startswith(self._shown)
        if self._install.pace.take(APPEND if appends else UPDATE):
            try:
                await (self._append(ts, text) if appends else self._edit(ts, text))
            except RateLimited as limit:
                self._appends = appends
                self._install.pace.bar(APPEND if appends else UPDATE, limit.seconds)
        return True

    async def _begin(self, text: str) -> None:
        address, client = self._address, self._install.hasty_client
        # Slack streams only in a thread. Any other draft needs an edit to end, so it is begun only if one is left.
        streams = bool(address.reply_thread) and self._install.pace.take(START)
        if not (streams or self._install.pace.take(UPDATE)):
            return
        self._ts = None
        try:
            if not (ts := await self._start_stream(text) if streams else ""):
                place: Json = {"channel": address.channel, "thread_ts": address.reply_thread or None, **NO_PREVIEWS}
                ts = (await call(client.chat_postMessage(markdown_text=text, **place)))["ts"]
        except (Refused, RateLimited):
            self._ts = ""
            raise
        self._ts, self._shown = ts, text

    async def _start_stream(self, text: str) -> str:
        """Slack may refuse to, as for an outsider."""
        address, pace = self._address, self._install.pace
        self._may_stream = True
        request = self._install.hasty_client.chat_startStream(
            channel=address.channel,
            thread_ts=address.reply_thread,
            recipient_user_id=address.user,
            recipient_team_id=address.user_team or address.team,
            markdown_text=text,
        )
        try:
            ts = str((await call(request))["ts"])
        except (Refused, RateLimited) as error:
            pace.bar(START, error.seconds if isinstance(error, RateLimited) else 0)
            ts = ""
        self._appends = self._may_stream = bool(ts)
        return ts

    async def _append(self, ts: str, text: str) -> None:
        """After a failure it is not known what the stream holds, so edits take over."""
        self._appends, more = False, text.removeprefix(self._shown)
        with suppress(Refused, Unanswered):
            client = self._install.hasty_client
            await call(client.chat_appendStream(channel=self._address.channel, ts=ts, markdown_text=more))
            self._appends, self._shown = True, text

    async def _edit(self, ts: str, text: str) -> None:
        await self._stop_stream(ts)
        await call(self._install.hasty_client.chat_update(channel=self._address.channel, ts=ts, markdown_text=text))
        self._shown = text

    async def _stop_stream(self, ts: str) -> None:
        self._appends = False
        if self._may_stream:
            with suppress(Refused):
                await call(self._install.client.chat_stopStream(channel=self._address.channel, ts=ts))
            self._may_stream = False

    async def _locate(self) -> str:
        """A draft that is not known is the bot's newest message since the question that is no finished answer."""
        if self._ts is None:
            address, workspace, found = self._address, self._install.workspace, ""
            since = history.messages(self._install.client, address.channel, address.reply_thread, oldest=address.ts)
            with suppress(Refused):
                async for each in since:
                    unmarked = workspace.wrote(each) and not (each.get("metadata") or each.get("files"))
                    if unmarked and each["ts"] > found and not await self._is_an_answer(each["ts"]):
                        found = each["ts"]
            self._ts = found
        return self._ts

    async def _is_an_answer(self, ts: str) -> bool:
        part_id = self._install.workspace.id(self._address.channel, ts)
        return await self._assistant.conversation_of(part_id) is not None


def _fitting(markdown: str) -> str:
    """A draft stops growing at the length of one message."""
    text = inert(markdown[:MARKDOWN_CHARS])
    while (excess := units(text) - MARKDOWN_CHARS) > 0:
        text = text[: -((excess + 1) // 2)]
    return text
