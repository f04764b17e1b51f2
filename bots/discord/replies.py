"""Takes an answer from the core to the right people, part by part."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress

import aiohttp
import discord

from bots.discord.background import Background
from bots.discord.invite import PERMISSIONS
from bots.discord.places import key
from bots.discord.sending import nonce, post, post_by_dm, refused, respond
from bots.markdown import split
from core import Delivery, Done, Result, Undeliverable, Working, render

log = logging.getLogger(__name__)

MESSAGE_LIMIT = 2000
TYPING_SECONDS = 8
"""Discord shows the sign for ten."""


def address_of_message(message: discord.Message) -> dict[str, str]:
    address = {"user": str(message.author.id), "channel": str(message.channel.id)}
    if isinstance(message.channel, discord.DMChannel):
        return address
    return address | {"reply_to": str(message.id)}


def address_of_command(interaction: discord.Interaction) -> dict[str, str]:
    application = str(interaction.application_id)
    return {"user": str(interaction.user.id), "application": application, "token": interaction.token}


class Replies:
    def __init__(self, client: discord.Client, background: Background) -> None:
        self._client = client
        self._background = background
        self._deferrals: dict[str, asyncio.Task[object]] = {}

    def defer(self, interaction: discord.Interaction) -> None:
        """Tell Discord within its three seconds that a private answer is coming."""
        if interaction.token not in self._deferrals:
            deferral = self._background.start(interaction.response.defer(ephemeral=True))
            self._deferrals[interaction.token] = deferral
            deferral.add_done_callback(lambda _: self._deferrals.pop(interaction.token))

    async def deliver(self, delivery: Delivery) -> None:
        content = await self._await_answer(delivery)
        markdown = content if isinstance(content, str) else render(content)
        parts = split(markdown, MESSAGE_LIMIT) or [render(Result("discord_blank_answer"))]
        unsent = list(enumerate(parts))[delivery.parts_sent :]
        try:
            if "token" in delivery.address:
                await self._to_command(delivery, unsent)
            elif "reply_to" in delivery.address and isinstance(content, Result) and content.private:
                await self._by_dm(delivery, unsent)
            else:
                await self._in_place(delivery, unsent)
        except discord.HTTPException as error:
            if not refused(error):
                raise
            raise Undeliverable(_explain(error, delivery.address)) from None

    async def hint(self, incoming_id: str, address: Mapping[str, str], words: str) -> None:
        """Say one of the adapter's own sentences, which is no part of an answer, where the person wrote."""
        text = render(Result(words))
        if "token" in address:
            await self._await_deferral(address)
            await respond(self._client, address, text, first=True)
        else:
            once = nonce(incoming_id, words)
            await post(self._client, int(address["channel"]), text, once, address.get("reply_to", ""))

    async def _await_answer(self, delivery: Delivery) -> str | Result:
        content: str | Result = ""
        answered = asyncio.Event()
        typing = None
        try:
            async for event in delivery.events:
                if isinstance(event, Done):
                    content = event.content
                elif isinstance(event, Working) and typing is None and "channel" in delivery.address:
                    typing = self._background.start(self._type(int(delivery.address["channel"]), answered))
        finally:
            # Not cancelled: discord.py never lifts a global rate limit if the request that met it is.
            answered.set()
        return content

    async def _type(self, channel_id: int, answered: asyncio.Event) -> None:
        with suppress(discord.HTTPException, aiohttp.ClientError, OSError):
            while not answered.is_set():
                await self._client.get_partial_messageable(channel_id).typing()
                with suppress(TimeoutError):
                    await asyncio.wait_for(answered.wait(), TYPING_SECONDS)

    async def _in_place(self, delivery: Delivery, parts: list[tuple[int, str]]) -> None:
        channel_id = int(delivery.address["channel"])
        for number, part in parts:
            reply_to = delivery.address.get("reply_to", "") if number == 0 else ""
            posted = await post(self._client, channel_id, part, nonce(delivery.id, number), reply_to)
            await delivery.record_part(key(posted))

    async def _by_dm(self, delivery: Delivery, parts: list[tuple[int, str]]) -> None:
        try:
            await self._whisper(delivery, parts)
        except discord.HTTPException as error:
            if not refused(error):
                raise
            await self.hint(delivery.id, delivery.address, "discord_dm_refused")
        else:
            await self.hint(delivery.id, delivery.address, "discord_sent_by_dm")

    async def _to_command(self, delivery: Delivery, parts: list[tuple[int, str]]) -> None:
        await self._await_deferral(delivery.address)
        for done, (number, part) in enumerate(parts):
            try:
                await respond(self._client, delivery.address, part, first=number == 0)
            except discord.HTTPException as error:
                if error.status not in (401, 404):
                    raise
                # The command's token has had its 15 minutes, or its deferral came too late.
                await self._whisper(delivery, parts[done:])
                return
            await delivery.record_part("")

    async def _whisper(self, delivery: Delivery, parts: list[tuple[int, str]]) -> None:
        for number, part in parts:
            await post_by_dm(self._client, int(delivery.address["user"]), part, nonce(delivery.id, number))
            await delivery.record_part("")

    async def _await_deferral(self, address: Mapping[str, str]) -> None:
        if deferral := self._deferrals.get(address["token"]):
            await asyncio.wait([deferral])


def _explain(error: discord.HTTPException, address: Mapping[str, str]) -> str:
    refusal = f"Discord refused a reply (HTTP {error.status}, code {error.code})."
    if error.status == 403 and "reply_to" in address:
        return f"{refusal} In channel {address['channel']}, give the bot: {', '.join(PERMISSIONS)}."
    return refusal
