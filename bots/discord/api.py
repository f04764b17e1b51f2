"""Requests to Discord's HTTP API that send or edit one message, with pings and link previews turned off.

They use the raw routes. discord.py's own methods need a live interaction or view object, which is lost in a restart,
and cannot suppress the link previews of a command's first response.
"""

import hashlib
import json
from collections.abc import Awaitable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import aiohttp
import discord
from discord.http import Route

from bots.discord.formatting import MessagePart

type Payload = Mapping[str, Any]
"""A JSON object of Discord's API."""

NO_PINGS = discord.AllowedMentions.none()
REQUEST_ERRORS = (discord.DiscordException, aiohttp.ClientError, OSError)
_NONCE_CHARS = 25

# Discord's JSON error codes.
UNKNOWN_CHANNEL = 10003
UNKNOWN_MESSAGE = 10008
_ALREADY_ACKNOWLEDGED = 40060
_REPLY_NEEDS_HISTORY = 160002

_MESSAGES_PATH = "/channels/{channel_id}/messages"
_WEBHOOK_PATH = "/webhooks/{webhook_id}/{webhook_token}"


def make_nonce(incoming_id: str, part: int | str) -> str:
    """Derive a nonce that stays the same across restarts, so that Discord drops a part that is sent twice."""
    return hashlib.sha256(f"{incoming_id}/{part}".encode()).hexdigest()[:_NONCE_CHARS]


def is_refusal(error: Exception) -> bool:
    """Whether a retry would fail too. A 401 does not count, since it ends when the operator fixes the token."""
    return (
        isinstance(error, discord.HTTPException) and 400 <= error.status < 500 and error.status not in (401, 408, 429)
    )


@contextmanager
def suppress_refusal() -> Iterator[None]:
    """Leave the block if Discord refuses a request for good. Any other error is raised, so that it is retried."""
    try:
        yield
    except discord.HTTPException as error:
        if not is_refusal(error):
            raise


async def acknowledge(response: Awaitable[object]) -> None:
    """Send an interaction's first response. Another process on the same shard may already have done so."""
    try:
        await response
    except discord.HTTPException as error:
        if error.code != _ALREADY_ACKNOWLEDGED:
            raise


async def post(client: discord.Client, channel_id: int, part: MessagePart, nonce: str, reply_to: str = "") -> int:
    """Post in a channel, thread or DM, and return the post's id."""
    fields: dict[str, Any] = {"nonce": nonce, "enforce_nonce": True}
    if reply_to:
        fields["message_reference"] = {"message_id": reply_to, "channel_id": channel_id, "fail_if_not_exists": False}
    try:
        posted = await _send(client, Route("POST", _MESSAGES_PATH, channel_id=channel_id), part, fields)
    except discord.HTTPException as error:
        if reply_to and error.code == _REPLY_NEEDS_HISTORY:
            return await post(client, channel_id, part, nonce)
        raise
    # For a repeated nonce Discord returns the earlier post, which may still be a draft.
    if posted["content"].strip() != part.text.strip():
        await edit(client, channel_id, int(posted["id"]), part)
    return int(posted["id"])


async def edit(client: discord.Client, channel_id: int, post_id: int, part: MessagePart) -> None:
    route = Route("PATCH", _MESSAGES_PATH + "/{message_id}", channel_id=channel_id, message_id=post_id)
    await _send(client, route, part)


async def start_forum_post(
    client: discord.Client, forum_id: int, title: str, tags: list[int], part: MessagePart
) -> int:
    """Start a post in a forum, and return the id that its thread and its first message share."""
    body = {"name": title, "applied_tags": list(map(str, tags)), "message": _body(part)}
    thread = await client.http.request(Route("POST", "/channels/{channel_id}/threads", channel_id=forum_id), json=body)
    return int(thread["id"])


async def post_by_dm(client: discord.Client, user_id: int, part: MessagePart, nonce: str) -> int:
    channel = await client.create_dm(discord.Object(user_id))
    return await post(client, channel.id, part, nonce)


async def respond(client: discord.Client, address: Mapping[str, str], part: MessagePart, *, first: bool) -> None:
    """Fill in an interaction's deferred response or add a follow-up. Only the person who used the command sees it."""
    method, path = ("PATCH", f"{_WEBHOOK_PATH}/messages/@original") if first else ("POST", _WEBHOOK_PATH)
    route = Route(method, path, webhook_id=address["application"], webhook_token=address["token"])
    # The first response inherits its visibility from the deferral, but a follow-up is public by default.
    await _send(client, route, part, {"flags": discord.MessageFlags(suppress_embeds=True, ephemeral=not first).value})


def _body(part: MessagePart) -> dict[str, Any]:
    return {
        "content": part.text,
        "components": list(part.rows),
        "flags": discord.MessageFlags(suppress_embeds=True).value,
        "allowed_mentions": {"parse": [], "users": [str(part.pings)]} if part.pings else NO_PINGS.to_dict(),
    }


async def _send(client: discord.Client, route: Route, part: MessagePart, fields: Payload | None = None) -> Any:
    body = {**_body(part), **(fields or {})}
    if part.file is None:
        return await client.http.request(route, json=body)
    body["attachments"] = [{"id": 0, "filename": part.file.name}]
    upload = {"filename": part.file.name, "content_type": "application/octet-stream"}
    form: list[dict[str, Any]] = [
        {"name": "payload_json", "value": json.dumps(body)},
        {"name": "files[0]", "value": part.file.content, **upload},
    ]
    return await client.http.request(route, form=form)
