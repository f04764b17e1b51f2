"""Each way to put one message before a person. None of them pings, or previews a link.

These are the API's own routes. The SDK's calls need a live interaction or view, which a restart loses, and
cannot suppress the link previews of a command's first response.
"""

import hashlib
import json
from collections.abc import Awaitable, Mapping
from typing import Any

import discord
from discord.http import Route

from bots.discord.parts import Part

NO_PINGS = discord.AllowedMentions.none()
UNKNOWN_MESSAGE = 10008
_NONCE_CHARS = 25
_ALREADY_ACKNOWLEDGED = 40060
_REPLY_NEEDS_HISTORY = 160002
_MESSAGES = "/channels/{channel_id}/messages"
_RESPONSE = "/webhooks/{webhook_id}/{webhook_token}"


def nonce(incoming_id: str, part: int | str) -> str:
    """The same after a restart, so that Discord drops a part that it has been sent before."""
    return hashlib.sha256(f"{incoming_id}/{part}".encode()).hexdigest()[:_NONCE_CHARS]


def refused(error: discord.HTTPException) -> bool:
    """Whether the same request would fail again. A 401 passes once the operator mends the token."""
    return 400 <= error.status < 500 and error.status not in (401, 408, 429)


async def acknowledge(response: Awaitable[object]) -> None:
    """Give an interaction its first response, unless another process on the same shard was quicker."""
    try:
        await response
    except discord.HTTPException as error:
        if error.code != _ALREADY_ACKNOWLEDGED:
            raise


async def post(client: discord.Client, channel_id: int, part: Part, once: str, reply_to: str = "") -> int:
    """Post in a channel, thread or DM, and return the post's id."""
    fields: dict[str, Any] = {"nonce": once, "enforce_nonce": True}
    if reply_to:
        fields["message_reference"] = {"message_id": reply_to, "channel_id": channel_id, "fail_if_not_exists": False}
    try:
        posted = await _send(client, Route("POST", _MESSAGES, channel_id=channel_id), part, fields)
    except discord.HTTPException as error:
        if reply_to and error.code == _REPLY_NEEDS_HISTORY:
            return await post(client, channel_id, part, once)
        raise
    # For a nonce that it knows, Discord returns the earlier post, which may have been a draft.
    if posted["content"].strip() != part.text.strip():
        await edit(client, channel_id, int(posted["id"]), part)
    return int(posted["id"])


async def edit(client: discord.Client, channel_id: int, post_id: int, part: Part) -> None:
    await _send(client, Route("PATCH", _MESSAGES + "/{message_id}", channel_id=channel_id, message_id=post_id), part)


async def post_by_dm(client: discord.Client, user_id: int, part: Part, once: str) -> int:
    channel = await client.create_dm(discord.Object(user_id))
    return await post(client, channel.id, part, once)


async def respond(client: discord.Client, address: Mapping[str, str], part: Part, *, first: bool) -> None:
    """Fill an interaction's deferred response, or follow it up, for the person's eyes only."""
    method, path = ("PATCH", f"{_RESPONSE}/messages/@original") if first else ("POST", _RESPONSE)
    route = Route(method, path, webhook_id=address["application"], webhook_token=address["token"])
    # The first response is as private as its deferral was; each follow-up is public unless it says so.
    await _send(client, route, part, {"flags": discord.MessageFlags(suppress_embeds=True, ephemeral=not first).value})


async def _send(client: discord.Client, route: Route, part: Part, fields: Mapping[str, Any] | None = None) -> Any:
    body = {
        "content": part.text,
        "components": list(part.rows),
        "flags": discord.MessageFlags(suppress_embeds=True).value,
        "allowed_mentions": NO_PINGS.to_dict(),
        **(fields or {}),
    }
    if part.file is None:
        return await client.http.request(route, json=body)
    body["attachments"] = [{"id": 0, "filename": part.file.name}]
    upload = {"filename": part.file.name, "content_type": "application/octet-stream"}
    form: list[dict[str, Any]] = [
        {"name": "payload_json", "value": json.dumps(body)},
        {"name": "files[0]", "value": part.file.content, **upload},
    ]
    return await client.http.request(route, form=form)
