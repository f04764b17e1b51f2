"""Shows an answer while it is written. Discord has no streams, so one post is edited, and ends as the first part."""

import asyncio
from collections import Counter
from contextlib import suppress

import aiohttp
import discord

from bots.background import Background
from bots.discord.parts import Part, draft_of
from bots.discord.places import key
from bots.discord.sending import UNKNOWN_MESSAGE, edit, nonce, post, refused
from core import Assistant, Delivery

FIRST_SECONDS = 0.4
"""An answer that is whole by then is posted once, and never edited."""
EDIT_SECONDS = 1.3
"""A channel takes five edits in five seconds, and the last edit must not have to wait."""
EDITS_A_SECOND = 25
"""Half of what Discord allows the whole bot."""
TYPING_SECONDS = 8
"""Discord shows the sign for ten."""
_PASSING = (discord.HTTPException, aiohttp.ClientError, OSError)


class Drafts:
    """Shares the rate limits among the answers that are being written."""

    def __init__(self, client: discord.Client, assistant: Assistant, background: Background) -> None:
        self.client = client
        self.assistant = assistant
        self.background = background
        self.writing: Counter[int] = Counter()

    async def open(self, delivery: Delivery) -> "Draft":
        """With the post that an earlier attempt left, which the journal remembers longer than Discord its nonce."""
        note = f"discord draft of {delivery.id}."
        left = (await self.assistant.kept(note)).get(note) if delivery.again else None
        return Draft(self, delivery, note, int(left) if left else None)

    def pause(self, channel_id: int) -> float:
        return max(EDIT_SECONDS * self.writing[channel_id], self.writing.total() / EDITS_A_SECOND)


class Draft:
    """No request of its own is ever cancelled: discord.py never lifts a global rate limit if the one that met it is."""

    def __init__(self, drafts: Drafts, delivery: Delivery, note: str, post_id: int | None) -> None:
        self._drafts = drafts
        self._client = drafts.client
        self._delivery = delivery
        self._channel_id = int(delivery.address["channel"])
        self._note = note
        self._post_id = post_id
        self._markdown = ""
        self._over = asyncio.Event()
        self._typing: asyncio.Task[None] | None = None
        self._writing: asyncio.Task[None] | None = None

    def working(self) -> None:
        self._typing = self._typing or self._drafts.background.start(self._type())

    def show(self, markdown: str) -> None:
        self._markdown = markdown
        self._writing = self._writing or self._drafts.background.start(self._write())

    def stop(self) -> None:
        self._over.set()

    async def finish(self, part: Part) -> int:
        """Put the first part in the draft's place, or post it, and return the post's id."""
        await self._come_to_rest()
        try:
            return await self._put(part)
        except discord.HTTPException as error:
            if not (error.code == UNKNOWN_MESSAGE or (self._post_id and refused(error))):
                raise
        # The draft is deleted or takes no edit, as in an archived thread, and its nonce is spent.
        await self.withdraw()
        return await self._post(part, "again")

    async def withdraw(self) -> None:
        await self._come_to_rest()
        if self._post_id:
            with suppress(*_PASSING):
                await self._client.http.delete_message(self._channel_id, self._post_id)
        await self.forget()

    async def forget(self) -> None:
        if self._post_id:
            await self._drafts.assistant.keep(self._note, None)

    async def _come_to_rest(self) -> None:
        """An edit that is still on its way could land on top of the last."""
        self.stop()
        if self._writing:
            await asyncio.wait([self._writing])

    async def _type(self) -> None:
        with suppress(*_PASSING):
            while not (self._over.is_set() or self._post_id):
                await self._client.http.send_typing(self._channel_id)
                await self._goes_on_after(TYPING_SECONDS)

    async def _write(self) -> None:
        shown, pause = "", FIRST_SECONDS
        self._drafts.writing[self._channel_id] += 1
        try:
            while await self._goes_on_after(pause):
                text = draft_of(self._markdown)
                if text in ("", shown):
                    pause = FIRST_SECONDS
                    continue
                if self._post_id and await self._drafts.assistant.conversation_of(key(self._post_id)):
                    return  # Another process has finished it, while this one stood still.
                try:
                    await self._draft(text)
                    shown = text
                except _PASSING as error:
                    if isinstance(error, discord.HTTPException) and refused(error):
                        return
                pause = self._drafts.pause(self._channel_id)
        finally:
            self._drafts.writing -= Counter([self._channel_id])

    async def _draft(self, text: str) -> None:
        post_id = await self._put(Part(text))
        if self._post_id is None:
            self._post_id = post_id
            await self._drafts.assistant.keep(self._note, str(post_id))

    async def _put(self, part: Part) -> int:
        if self._post_id is None:
            return await self._post(part, 0)
        await edit(self._client, self._channel_id, self._post_id, part)
        return self._post_id

    async def _post(self, part: Part, number: int | str) -> int:
        reply_to = self._delivery.address.get("reply_to", "")
        return await post(self._client, self._channel_id, part, nonce(self._delivery.id, number), reply_to)

    async def _goes_on_after(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._over.wait(), seconds)
        return not self._over.is_set()
