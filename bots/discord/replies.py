"""Deliver the core's answers: send each part to the channel, a DM or a command's response, as its audience needs."""

import asyncio
import math
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus

import discord

from bots.background import Background
from bots.discord import api
from bots.discord.directory import Directory
from bots.discord.drafts import Draft
from bots.discord.formatting import MessagePart, split_answer
from bots.discord.invite import PERMISSIONS
from bots.discord.recheck import RoomCheck
from bots.discord.rooms import core_id
from core import Assistant, Delivery, Done, File, Result, Text, Undeliverable, Working, render

_MAX_UPLOAD_BYTES = 20 << 20
"""The largest upload to attempt in a DM, where Discord does not state its limit in advance."""

_TOO_LARGE = HTTPStatus.REQUEST_ENTITY_TOO_LARGE

type _NumberedParts = list[tuple[int, MessagePart]]


class ReplySender:
    """Sends answers to messages as posts, and answers to interactions (whose address has a token) as responses."""

    def __init__(self, assistant: Assistant, background: Background, directory: Directory) -> None:
        self._directory = directory
        self._client = directory.client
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
            room = RoomCheck(self._directory, delivery.address)
            draft = Draft(self._client, self._assistant, self._background, self._drafts_per_channel, delivery, room)
            await draft.resume()
        answer = await self._await_answer(delivery, draft)
        refusal = None
        try:
            await self._send_within_upload_limit(delivery, draft, answer)
        except discord.HTTPException as error:
            if not api.is_refusal(error):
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

    async def _await_answer(self, delivery: Delivery, draft: Draft | None) -> Done:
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

    async def _show_progress(self, delivery: Delivery, draft: Draft | None, progress: str) -> None:
        if draft:
            draft.update(progress)
        elif not delivery.parts_sent:
            await self._await_deferral(delivery.address)
            with suppress(*api.REQUEST_ERRORS):
                await api.respond(self._client, delivery.address, MessagePart(progress), first=True)

    async def _send_within_upload_limit(self, delivery: Delivery, draft: Draft | None, answer: Done) -> None:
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

    async def _send(self, delivery: Delivery, draft: Draft | None, answer: Done) -> None:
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

    async def _post_in_channel(self, delivery: Delivery, draft: Draft, parts: _NumberedParts) -> None:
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
        with api.suppress_refusal():
            while parts and "kind" in address and not is_private and await room.is_safe():
                number, part = parts[0]
                if number == 0:
                    part = replace(part, text=f"<@{address['user']}> {part.text}", pings=int(address["user"]))
                nonce = api.make_nonce(delivery.id, number)
                post_id = await api.post(self._client, int(address["channel"]), part, nonce)
                await delivery.record_part(core_id(post_id))
                parts = parts[1:]
        await self._post_by_dm(delivery, parts)

    async def _leave_changed_room(self, delivery: Delivery, draft: Draft, parts: _NumberedParts) -> None:
        """Send the rest of an answer by DM, because the channel has readers for whom it was not written."""
        is_whole_answer, notice = parts[0][0] == 0, "discord_ask_again"
        if is_whole_answer:
            await draft.delete()
        preface = MessagePart(render(Result("discord_room_changed", locale=delivery.locale)))
        with api.suppress_refusal():
            nonce = api.make_nonce(delivery.id, "room changed")
            await api.post_by_dm(self._client, int(delivery.address["user"]), preface, nonce)
            await self._post_by_dm(delivery, parts)
            notice = "discord_sent_by_dm"
        await self.send_notice(delivery.id, delivery.address, Result(notice, locale=delivery.locale))

    async def _redirect_to_dm(self, delivery: Delivery, draft: Draft, parts: _NumberedParts) -> None:
        """Send a private answer by DM, and say in the channel whether that worked."""
        notice = "discord_sent_by_dm"
        try:
            await self._post_by_dm(delivery, parts)
        except discord.HTTPException as error:
            if not api.is_refusal(error) or error.status == _TOO_LARGE:
                raise
            notice = "discord_dm_refused"
        await draft.finish(MessagePart(render(Result(notice, locale=delivery.locale))))

    async def _post_by_dm_or_in_channel(self, delivery: Delivery, draft: Draft, parts: _NumberedParts) -> None:
        with api.suppress_refusal():
            await self._post_by_dm(delivery, parts)
            return
        await self._post_in_channel(delivery, draft, parts)

    async def _respond_to_interaction(self, delivery: Delivery, parts: _NumberedParts) -> None:
        await self._await_deferral(delivery.address)
        for index, (number, part) in enumerate(parts):
            try:
                await api.respond(self._client, delivery.address, part, first=number == 0)
            except discord.HTTPException as error:
                is_refused = api.is_refusal(error) or error.status == HTTPStatus.UNAUTHORIZED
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


def _file_too_large(file: File, delivery: Delivery) -> Result:
    megabytes = math.ceil(len(file.content) / 2**20 * 10) / 10
    arguments = {"megabytes": f"{megabytes:g}", "user": delivery.address["user"]}
    return Result("discord_file_too_large", arguments, private=True, locale=delivery.locale)


def _explain_refusal(error: discord.HTTPException, address: Mapping[str, str]) -> str:
    refusal = f"Discord refused a reply (HTTP {error.status}, code {error.code})."
    if error.status == HTTPStatus.FORBIDDEN and "reply_to" in address:
        return f"{refusal} In channel {address['channel']}, give the bot these permissions: {', '.join(PERMISSIONS)}."
    return refusal
