"""Show an answer in its channel while the model is still writing it."""

import asyncio
from collections import Counter
from contextlib import suppress

import discord

from bots.background import Background, is_set_within
from bots.discord import api
from bots.discord.formatting import MessagePart, draft_text
from bots.discord.recheck import RoomCheck
from bots.discord.rooms import core_id
from core import Assistant, Delivery

FIRST_DRAFT_SECONDS = 0.4
"""An answer that is complete by then is posted once, without a draft."""
EDIT_INTERVAL_SECONDS = 1.3
"""A channel allows five edits in five seconds. This pace leaves one free for the final edit."""
_MAX_EDITS_PER_SECOND = 25
"""Half of Discord's global rate limit for a bot."""
_TYPING_INTERVAL_SECONDS = 8
"""Discord shows the typing indicator for ten seconds."""
_DRAFT_RECHECK_SECONDS = 5
"""How often a draft's channel is fetched again, if the gateway does not report its changes."""


class Draft:
    """A post that is edited while the answer is written, and that finally becomes the answer's first part.

    Its requests are never cancelled, because discord.py never lifts a global rate limit if the request that hit the
    limit is cancelled.
    """

    def __init__(
        self,
        client: discord.Client,
        assistant: Assistant,
        background: Background,
        drafts_per_channel: Counter[int],
        delivery: Delivery,
        room: RoomCheck,
    ) -> None:
        self.room = room
        self._client = client
        self._assistant = assistant
        self._background = background
        self._drafts_per_channel = drafts_per_channel
        """Shared by all drafts, which divide the rate limits among them."""
        self._delivery = delivery
        self._channel_id = int(delivery.address["channel"])
        self._storage_key = f"discord draft of {delivery.id}."
        self._post_id: int | None = None
        self._markdown = ""
        self._stopped = asyncio.Event()
        self._typing_task: asyncio.Task[None] | None = None
        self._edit_task: asyncio.Task[None] | None = None

    async def resume(self) -> None:
        """Take over the post of an earlier attempt. Its id is saved because Discord soon forgets a nonce."""
        if self._delivery.again:
            saved_id = (await self._assistant.kept(self._storage_key)).get(self._storage_key)
            self._post_id = int(saved_id) if saved_id else None

    def show_typing(self) -> None:
        if self._typing_task is None:
            self._typing_task = self._background.start(self._typing_loop())

    def update(self, markdown: str) -> None:
        self._markdown = markdown
        if self._edit_task is None:
            self._edit_task = self._background.start(self._edit_loop())

    def stop(self) -> None:
        self._stopped.set()

    async def finish(self, part: MessagePart) -> int:
        """Replace the draft with the answer's first part, or post that part, and return the post's id."""
        await self._stop_and_wait()
        try:
            return await self._post_or_edit(part)
        except discord.HTTPException as error:
            if not (error.code == api.UNKNOWN_MESSAGE or (self._post_id and api.is_refusal(error))):
                raise
        # The draft was deleted or cannot be edited, as in an archived thread. A new post needs a new nonce.
        await self.delete()
        return await self._post(part, "again")

    async def delete(self) -> None:
        await self._stop_and_wait()
        if self._post_id:
            with suppress(*api.REQUEST_ERRORS):
                await self._client.http.delete_message(self._channel_id, self._post_id)
        await self.clear_saved_id()

    async def clear_saved_id(self) -> None:
        if self._post_id:
            await self._assistant.keep(self._storage_key, None)

    async def _stop_and_wait(self) -> None:
        """Wait for an edit in flight, which could otherwise overwrite the final text."""
        self.stop()
        if self._edit_task:
            await asyncio.wait([self._edit_task])

    async def _typing_loop(self) -> None:
        with suppress(*api.REQUEST_ERRORS):
            while not (self._stopped.is_set() or self._post_id):
                await self._client.http.send_typing(self._channel_id)
                await is_set_within(self._stopped, _TYPING_INTERVAL_SECONDS)

    async def _edit_loop(self) -> None:
        shown_text, delay = "", FIRST_DRAFT_SECONDS
        self._drafts_per_channel[self._channel_id] += 1
        try:
            while not await is_set_within(self._stopped, delay):
                text = draft_text(self._markdown)
                if text in ("", shown_text):
                    delay = FIRST_DRAFT_SECONDS
                    continue
                if self._post_id and await self._assistant.conversation_of(core_id(self._post_id)):
                    return  # Another process finished this answer while this one was stalled.
                try:
                    if not await self.room.is_safe(_DRAFT_RECHECK_SECONDS):
                        return
                    await self._show(text)
                    shown_text = text
                except api.REQUEST_ERRORS as error:
                    if api.is_refusal(error):
                        return
                delay = self._edit_interval()
        finally:
            # Subtracting a Counter also removes the channel's entry once it reaches zero.
            self._drafts_per_channel -= Counter([self._channel_id])

    def _edit_interval(self) -> float:
        for_channel_limit = EDIT_INTERVAL_SECONDS * self._drafts_per_channel[self._channel_id]
        for_global_limit = self._drafts_per_channel.total() / _MAX_EDITS_PER_SECOND
        return max(for_channel_limit, for_global_limit)

    async def _show(self, text: str) -> None:
        post_id = await self._post_or_edit(MessagePart(text))
        if self._post_id is None:
            self._post_id = post_id
            await self._assistant.keep(self._storage_key, str(post_id))

    async def _post_or_edit(self, part: MessagePart) -> int:
        if self._post_id is None:
            return await self._post(part, 0)
        await api.edit(self._client, self._channel_id, self._post_id, part)
        return self._post_id

    async def _post(self, part: MessagePart, nonce_suffix: int | str) -> int:
        nonce = api.make_nonce(self._delivery.id, nonce_suffix)
        return await api.post(self._client, self._channel_id, part, nonce, self._delivery.address.get("reply_to", ""))
