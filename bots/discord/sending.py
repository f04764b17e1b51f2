"""Each way to put one message before a person. None of them pings, or previews a link."""

import hashlib
from collections.abc import Mapping

import discord
from discord.http import Route

NO_PINGS = discord.AllowedMentions.none()
_NONCE_CHARS = 25
_REPLY_NEEDS_HISTORY = 160002
_RESPONSE = "/webhooks/{webhook_id}/{webhook_token}"


def nonce(incoming_id: str, part: int | str) -> str:
    """The same after a restart, so that Discord drops a part that it has been sent before."""
    return hashlib.sha256(f"{incoming_id}/{part}".encode()).hexdigest()[:_NONCE_CHARS]


def refused(error: discord.HTTPException) -> bool:
    """Whether the same request would fail again. A 401 passes once the operator mends the token."""
    return 400 <= error.status < 500 and error.status not in (401, 408, 429)


async def post(client: discord.Client, channel_id: int, text: str, once: str, reply_to: str = "") -> int:
    """Post in a channel, thread or DM, and return the post's id."""
    channel = client.get_partial_messageable(channel_id)
    if reply_to:
        question = discord.MessageReference(message_id=int(reply_to), channel_id=channel_id, fail_if_not_exists=False)
        try:
            return (await channel.send(text, nonce=once, suppress_embeds=True, reference=question)).id
        except discord.HTTPException as error:
            if error.code != _REPLY_NEEDS_HISTORY:
                raise
    return (await channel.send(text, nonce=once, suppress_embeds=True)).id


async def post_by_dm(client: discord.Client, user_id: int, text: str, once: str) -> None:
    channel = await client.create_dm(discord.Object(user_id))
    await post(client, channel.id, text, once)


async def respond(client: discord.Client, address: Mapping[str, str], text: str, *, first: bool) -> None:
    """Fill a command's deferred response, or follow it up, for the person's eyes only.

    The SDK's own calls need the live interaction, which a restart loses, and cannot suppress the link
    previews of the first response.
    """
    method, path = ("PATCH", f"{_RESPONSE}/messages/@original") if first else ("POST", _RESPONSE)
    route = Route(method, path, webhook_id=address["application"], webhook_token=address["token"])
    # The first response is as private as its deferral was; each follow-up is public unless it says so.
    flags = discord.MessageFlags(suppress_embeds=True, ephemeral=not first)
    body = {"content": text, "flags": flags.value, "allowed_mentions": NO_PINGS.to_dict()}
    await client.http.request(route, json=body)
