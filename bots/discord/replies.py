"""Deliver the core's answers: stream a draft while the model writes, then send each part to the right audience."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus

import aiohttp
import discord

from bots.background import Background
from bots.discord import api
from bots.discord.formatting import MessagePart, draft_text, split_answer
from bots.discord.invite import PERMISSIONS
from bots.discord.recheck import RoomCheck
from bots.discord.rooms import core_id
from core import Assistant, Delivery, Done, File, Result, Text, Undeliverable, Working, render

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
_MAX_UPLOAD_BYTES = 20 << 20
"""The largest upload to attempt in a DM, where Discord does not state its limit in advance."""

_TOO_LARGE = HTTPStatus.REQUEST_ENTITY_TOO_LARGE
_REQUEST_ERRORS = (discord.HTTPException, aiohttp.ClientError, OSError)

type _NumberedParts = list[tuple[int, MessagePart]]


class ReplySender:
    """Sends answers to messages as posts, and answers to interactions (whose address has a token) as responses."""

    def __init__(
        self,
        client: discord.Client,
        assistant: Assistant,
        background: Background,
        room_check: Callable[[Mapping[str, str]], RoomCheck],
    ) -> None:
        self._room_check = room_check
        self._client = client
        self._assistant = assistant
        self._background = background
        self._drafts_per_channel: Counter[int] = Counter()
        self._deferrals: dict[str, asyncio.Task[None]] = {}

    def defer(self, interaction: discord.Interaction, *, in_place: bool) -> None:
        """Acknowledge an interaction, which Discord requires within three seconds.

        The answer will replace the clicked message if `in_place`, and be a new ephemeral message otherwise.
        """
        if interaction.token not in self._deferrals:
            response = interaction.response.defer(ephemeral=True, thinking=not in_place)
            deferral = self._background.start(api.acknowledge(response), "deferring a response")
            self._deferrals[interaction.token] = deferral
            deferral.add_done_callback(lambda _: self._deferrals.pop(interaction.token))

    async def deliver(self, delivery: Delivery) -> None:
        draft = None
        if "token" not in delivery.address or delivery.due:
            if delivery.rate_notice == "repeat":
                return
            room = self._room_check(delivery.address)
            draft = Draft(self._client, self._assistant, self._background, self._drafts_per_channel, delivery, room)
            await draft.resume()
        answer = await self._await_answer(delivery, draft)
        refusal = None
        try:
            await self._send_within_upload_limit(delivery, draft, answer)
        except discord.HTTPException as error:
            if not api.is_permanent(error):
                raise
            refusal = Undeliverable(_explain_refusal(error, delivery.address))
        if draft:
            await draft.clear_saved_id()
        if refusal:
            raise refusal

    async def send_notice(self, incoming_id: str, address: Mapping[str, str], notice: Result) -> None:
        """Reply with a sentence of the adapter's own, such as an error, which the core does not record."""
        part = MessagePart(render(notice))
        if "token" in address:
            await self._await_deferral(address)
            await api.respond(self._client, address, part, first=True)
        else:
            nonce = api.make_nonce(incoming_id, notice.key)
            await api.post(self._client, int(address["channel"]), part, nonce, address.get("reply_to", ""))

    async def _await_answer(self, delivery: Delivery, draft: "Draft | None") -> Done:
        answer = Done("")
        try:
            async for event in delivery.events:
                match event:
                    case Working(progress) if progress:
                        await self._show_progress(delivery, draft, progress)
                    case Working() if draft:
                        draft.show_typing()
                    case Text() if draft:
                        draft.update(event.markdown)
                    case Done():
                        answer = event
        except Exception:
            # As long as the question is stored, a later attempt will reuse the draft.
            if draft and not await self._assistant.holds(delivery.id):
                await draft.delete()
            raise
        finally:
            if draft:
                draft.stop()
        return answer

    async def _show_progress(self, delivery: Delivery, draft: "Draft | None", progress: str) -> None:
        if draft:
            draft.update(progress)
        elif not delivery.parts_sent:
            await self._await_deferral(delivery.address)
            with suppress(*_REQUEST_ERRORS):
                await api.respond(self._client, delivery.address, MessagePart(progress), first=True)

    async def _send_within_upload_limit(self, delivery: Delivery, draft: "Draft | None", answer: Done) -> None:
        """Send the answer, or an explanation in its place if its file is too large."""
        file = answer.content.file if isinstance(answer.content, Result) else None
        if file and len(file.content) > int(delivery.address.get("upload_limit", _MAX_UPLOAD_BYTES)):
            answer = Done(_file_too_large(file, delivery))
        try:
            await self._send(delivery, draft, answer)
        except discord.HTTPException as error:
            if not (file and error.status == _TOO_LARGE):
                raise
            await self._send(delivery, draft, Done(_file_too_large(file, delivery)))

    async def _send(self, delivery: Delivery, draft: "Draft | None", answer: Done) -> None:
        content, user_id = answer.content, int(delivery.address["user"])
        parts = split_answer(content, user_id, delivery.locale)
        if answer.buttons:
            parts += split_answer(answer.buttons, user_id, delivery.locale)
        unsent = list(enumerate(parts))[delivery.parts_sent :]
        is_private = isinstance(content, Result) and (content.private or content.file is not None)
        if draft is None:
            await self._respond_to_interaction(delivery, unsent)
        elif delivery.due:
            await self._post_reminder(delivery, draft.room, unsent, is_private=is_private)
        elif delivery.rate_notice:
            await self._post_by_dm_or_in_channel(delivery, draft, unsent)
        elif is_private and "reply_to" in delivery.address:
            await self._redirect_to_dm(delivery, draft, unsent)
        else:
            await self._post_in_channel(delivery, draft, unsent)

    async def _post_in_channel(self, delivery: Delivery, draft: "Draft", parts: _NumberedParts) -> None:
        channel_id = int(delivery.address["channel"])
        for index, (number, part) in enumerate(parts):
            if not await draft.room.is_safe():
                await self._leave_changed_room(delivery, draft, parts[index:])
                return
            if number == 0:
                post_id = await draft.finish(part)
            else:
                post_id = await api.post(self._client, channel_id, part, api.make_nonce(delivery.id, number))
            await delivery.record_part(core_id(post_id))

    async def _post_reminder(
        self, delivery: Delivery, room: RoomCheck, parts: _NumberedParts, *, is_private: bool
    ) -> None:
        """Post in the channel and ping the owner. Use a DM if the channel has other readers now, or refuses."""
        address = delivery.address
        try:
            while parts and "kind" in address and not is_private and await room.is_safe():
                number, part = parts[0]
                if number == 0:
                    part = replace(part, text=f"<@{address['user']}> {part.text}", pings=int(address["user"]))
                post_id = await api.post(
                    self._client, int(address["channel"]), part, api.make_nonce(delivery.id, number)
                )
                await delivery.record_part(core_id(post_id))
                parts = parts[1:]
        except discord.HTTPException as error:
            if not api.is_permanent(error):
                raise
        await self._post_by_dm(delivery, parts)

    async def _leave_changed_room(self, delivery: Delivery, draft: "Draft", parts: _NumberedParts) -> None:
        """Send the rest of an answer by DM, because the channel has readers for whom it was not written."""
        is_whole_answer, notice = parts[0][0] == 0, "discord_sent_by_dm"
        if is_whole_answer:
            await draft.delete()
        preface = MessagePart(render(Result("discord_room_changed", locale=delivery.locale)))
        try:
            nonce = api.make_nonce(delivery.id, "room changed")
            await api.post_by_dm(self._client, int(delivery.address["user"]), preface, nonce)
            await self._post_by_dm(delivery, parts)
        except discord.HTTPException as error:
            if not api.is_permanent(error):
                raise
            notice = "discord_ask_again"
        await self.send_notice(delivery.id, delivery.address, Result(notice, locale=delivery.locale))

    async def _redirect_to_dm(self, delivery: Delivery, draft: "Draft", parts: _NumberedParts) -> None:
        """Send a private answer by DM, and say in the channel whether that worked."""
        notice = "discord_sent_by_dm"
        try:
            await self._post_by_dm(delivery, parts)
        except discord.HTTPException as error:
            if not api.is_permanent(error) or error.status == _TOO_LARGE:
                raise
            notice = "discord_dm_refused"
        await draft.finish(MessagePart(render(Result(notice, locale=delivery.locale))))

    async def _post_by_dm_or_in_channel(self, delivery: Delivery, draft: "Draft", parts: _NumberedParts) -> None:
        try:
            await self._post_by_dm(delivery, parts)
        except discord.HTTPException as error:
            if not api.is_permanent(error):
                raise
            await self._post_in_channel(delivery, draft, parts)

    async def _respond_to_interaction(self, delivery: Delivery, parts: _NumberedParts) -> None:
        await self._await_deferral(delivery.address)
        for index, (number, part) in enumerate(parts):
            try:
                await api.respond(self._client, delivery.address, part, first=number == 0)
            except discord.HTTPException as error:
                is_refused = api.is_permanent(error) or error.status == HTTPStatus.UNAUTHORIZED
                if error.status == _TOO_LARGE or not is_refused:
                    raise
                # The token has expired (after 15 minutes), the deferral was too late, or a user-installed app
                # has used up its five follow-ups.
                await self._post_by_dm(delivery, parts[index:])
                return
            await delivery.record_part("")

    async def _post_by_dm(self, delivery: Delivery, parts: _NumberedParts) -> None:
        user_id = int(delivery.address["user"])
        for number, part in parts:
            await api.post_by_dm(self._client, user_id, part, api.make_nonce(delivery.id, f"dm {number}"))
            await delivery.record_part("")

    async def _await_deferral(self, address: Mapping[str, str]) -> None:
        if deferral := self._deferrals.get(address["token"]):
            await asyncio.wait([deferral])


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
            if not (error.code == api.UNKNOWN_MESSAGE or (self._post_id and api.is_permanent(error))):
                raise
        # The draft was deleted or cannot be edited, as in an archived thread. A new post needs a new nonce.
        await self.delete()
        return await self._post(part, "again")

    async def delete(self) -> None:
        await self._stop_and_wait()
        if self._post_id:
            with suppress(*_REQUEST_ERRORS):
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
        with suppress(*_REQUEST_ERRORS):
            while not (self._stopped.is_set() or self._post_id):
                await self._client.http.send_typing(self._channel_id)
                await self._stops_within(_TYPING_INTERVAL_SECONDS)

    async def _edit_loop(self) -> None:
        shown_text, delay = "", FIRST_DRAFT_SECONDS
        self._drafts_per_channel[self._channel_id] += 1
        try:
            while not await self._stops_within(delay):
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
                except _REQUEST_ERRORS as error:
                    if isinstance(error, discord.HTTPException) and api.is_permanent(error):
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

    async def _stops_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), seconds)
        return self._stopped.is_set()


def _file_too_large(file: File, delivery: Delivery) -> Result:
    megabytes = math.ceil(len(file.content) / 2**20 * 10) / 10
    arguments = {"megabytes": f"{megabytes:g}", "user": delivery.address["user"]}
    return Result("discord_file_too_large", arguments, private=True, locale=delivery.locale)


def _explain_refusal(error: discord.HTTPException, address: Mapping[str, str]) -> str:
    refusal = f"Discord refused a reply (HTTP {error.status}, code {error.code})."
    if error.status == HTTPStatus.FORBIDDEN and "reply_to" in address:
        return f"{refusal} In channel {address['channel']}, give the bot these permissions: {', '.join(PERMISSIONS)}."
    return refusal
