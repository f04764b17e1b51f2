"""Takes an answer from the core to the right people, part by part."""

import asyncio
import math
from collections.abc import Mapping

import discord

from bots.background import Background
from bots.discord.drafts import Draft, Drafts
from bots.discord.invite import PERMISSIONS
from bots.discord.parts import Part, parts_of
from bots.discord.places import key
from bots.discord.sending import acknowledge, nonce, post, post_by_dm, refused, respond
from core import Assistant, Delivery, Done, File, Result, Text, Undeliverable, Working, render

_TOO_LARGE = 413
_LARGEST_UPLOAD = 20 << 20
"""The most that is tried in a DM, where Discord states no limit beforehand."""

type Numbered = list[tuple[int, Part]]


class Replies:
    def __init__(self, client: discord.Client, assistant: Assistant, background: Background) -> None:
        self._client = client
        self._assistant = assistant
        self._background = background
        self._drafts = Drafts(client, assistant, background)
        self._deferrals: dict[str, asyncio.Task[None]] = {}

    def defer(self, interaction: discord.Interaction, *, in_place: bool) -> None:
        """Tell Discord within its three seconds that an answer is coming: a private one, or in the clicked message."""
        if interaction.token not in self._deferrals:
            response = interaction.response.defer(ephemeral=True, thinking=not in_place)
            deferral = self._background.start(acknowledge(response), "deferring a response")
            self._deferrals[interaction.token] = deferral
            deferral.add_done_callback(lambda _: self._deferrals.pop(interaction.token))

    async def deliver(self, delivery: Delivery) -> None:
        draft = None if "token" in delivery.address else await self._drafts.open(delivery)
        done = await self._await_answer(delivery, draft)
        refusal = None
        try:
            await self._send_whole_or_without_file(delivery, draft, done)
        except discord.HTTPException as error:
            if not refused(error):
                raise
            refusal = Undeliverable(_explain(error, delivery.address))
        if draft:
            await draft.forget()
        if refusal:
            raise refusal

    async def hint(self, incoming_id: str, address: Mapping[str, str], words: Result) -> None:
        """Say one of the adapter's own sentences, which is no part of an answer, where the person wrote."""
        part = Part(render(words))
        if "token" in address:
            await self._await_deferral(address)
            await respond(self._client, address, part, first=True)
        else:
            once = nonce(incoming_id, words.key)
            await post(self._client, int(address["channel"]), part, once, address.get("reply_to", ""))

    async def _await_answer(self, delivery: Delivery, draft: Draft | None) -> Done:
        done = Done("")
        try:
            async for event in delivery.events:
                match event:
                    case Working() if draft:
                        draft.working()
                    case Text() if draft:
                        draft.show(event.markdown)
                    case Done():
                        done = event
        except Exception:
            # While the question is stored, another attempt takes the draft over.
            if draft and not await self._assistant.holds(delivery.id):
                await draft.withdraw()
            raise
        finally:
            if draft:
                draft.stop()
        return done

    async def _send_whole_or_without_file(self, delivery: Delivery, draft: Draft | None, done: Done) -> None:
        file = done.content.file if isinstance(done.content, Result) else None
        if file and len(file.content) > int(delivery.address.get("upload_limit", _LARGEST_UPLOAD)):
            done = Done(_too_large(file, delivery))
        try:
            await self._send(delivery, draft, done)
        except discord.HTTPException as error:
            if not (file and error.status == _TOO_LARGE):
                raise
            await self._send(delivery, draft, Done(_too_large(file, delivery)))

    async def _send(self, delivery: Delivery, draft: Draft | None, done: Done) -> None:
        content, reader = done.content, (int(delivery.address["user"]), delivery.locale)
        whole = parts_of(content, *reader) + (parts_of(done.buttons, *reader) if done.buttons else [])
        parts = list(enumerate(whole))[delivery.parts_sent :]
        private = isinstance(content, Result) and (content.private or content.file is not None)
        if draft is None:
            await self._to_command(delivery, parts)
        elif private and "reply_to" in delivery.address:
            await self._by_dm(delivery, draft, parts)
        else:
            await self._in_place(delivery, draft, parts)

    async def _in_place(self, delivery: Delivery, draft: Draft, parts: Numbered) -> None:
        channel_id = int(delivery.address["channel"])
        for number, part in parts:
            once = nonce(delivery.id, number)
            posted = await (post(self._client, channel_id, part, once) if number else draft.finish(part))
            await delivery.record_part(key(posted))

    async def _by_dm(self, delivery: Delivery, draft: Draft, parts: Numbered) -> None:
        words = "discord_sent_by_dm"
        try:
            await self._whisper(delivery, parts)
        except discord.HTTPException as error:
            if not refused(error) or error.status == _TOO_LARGE:
                raise
            words = "discord_dm_refused"
        await draft.finish(Part(render(Result(words, locale=delivery.locale))))

    async def _to_command(self, delivery: Delivery, parts: Numbered) -> None:
        await self._await_deferral(delivery.address)
        for done, (number, part) in enumerate(parts):
            try:
                await respond(self._client, delivery.address, part, first=number == 0)
            except discord.HTTPException as error:
                if error.status == _TOO_LARGE or not (refused(error) or error.status == 401):
                    raise
                # The token has had its 15 minutes, the deferral came too late, or a user install its five follow-ups.
                await self._whisper(delivery, parts[done:])
                return
            await delivery.record_part("")

    async def _whisper(self, delivery: Delivery, parts: Numbered) -> None:
        for number, part in parts:
            await post_by_dm(self._client, int(delivery.address["user"]), part, nonce(delivery.id, f"dm {number}"))
            await delivery.record_part("")

    async def _await_deferral(self, address: Mapping[str, str]) -> None:
        if deferral := self._deferrals.get(address["token"]):
            await asyncio.wait([deferral])


def _too_large(file: File, delivery: Delivery) -> Result:
    about = {"megabytes": f"{math.ceil(len(file.content) / 2**20 * 10) / 10:g}", "user": delivery.address["user"]}
    return Result("discord_file_too_large", about, private=True, locale=delivery.locale)


def _explain(error: discord.HTTPException, address: Mapping[str, str]) -> str:
    refusal = f"Discord refused a reply (HTTP {error.status}, code {error.code})."
    if error.status == 403 and "reply_to" in address:
        return f"{refusal} In channel {address['channel']}, give the bot: {', '.join(PERMISSIONS)}."
    return refusal
