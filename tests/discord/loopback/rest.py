"""Discord's HTTP API, as far as the bot uses it, with the limits that Discord enforces."""

import asyncio
import json
import re
from dataclasses import dataclass

from aiohttp import web

from tests.discord.loopback.world import (
    BOT,
    DEFAULT,
    EPHEMERAL,
    HISTORY,
    REPLY,
    SEND,
    SEND_IN_THREADS,
    Message,
    snowflake,
)

API = "/api/v10"
DEFERRED = 5


class Refusal(Exception):
    def __init__(self, status, code, message):
        self.status, self.body = status, {"code": code, "message": message}


@dataclass
class Fault:
    """The next `times` requests whose method and path match, after `skip` of them, go wrong."""

    request: str
    status: int | None = None
    """Answer with this status. Without one the request is held, until `released`."""
    acts: bool = False
    """Whether Discord carries the request out first, so that only its answer is lost."""
    skip: int = 0
    times: int = 1
    met: int = 0
    released: bool = False


def answer(body, status=200, **headers):
    # No charset: the SDK parses only this exact content type.
    headers["Content-Type"] = "application/json"
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)


class Rest:
    def __init__(self, discord):
        self._discord = discord
        self.faults = []
        self.commands = []
        self.syncs = 0
        self.logins_left = 1000
        self.violations = []
        """Requests that a correct bot never makes."""

    def routes(self):
        hook = "/webhooks/{application}/{token}"
        table = [
            ("GET", "/users/@me", self._me),
            ("GET", "/oauth2/applications/@me", self._application),
            ("GET", "/gateway/bot", self._gateway),
            ("GET", "/applications/{application}/commands", self._get_commands),
            ("PUT", "/applications/{application}/commands", self._put_commands),
            ("POST", "/users/@me/channels", self._open_dm),
            ("GET", "/channels/{channel}", self._get_channel),
            ("POST", "/channels/{channel}/typing", self._typing),
            ("POST", "/channels/{channel}/messages", self._post),
            ("POST", "/interactions/{id}/{token}/callback", self._callback),
            ("PATCH", f"{hook}/messages/@original", self._edit_original),
            ("POST", hook, self._follow_up),
        ]
        return [web.route(method, API + path, self._guarded(handler)) for method, path, handler in table]

    def _guarded(self, handler):
        async def handle(request):
            body = await request.json() if request.can_read_body else {}
            fault = self._fault_for(f"{request.method} {request.path}")
            try:
                authorised = request.headers.get("Authorization") == f"Bot {self._discord.token}"
                if not authorised and "token" not in request.match_info:
                    raise Refusal(401, 0, "401: Unauthorized")
                result = await handler(request.match_info, body) if not fault or fault.acts else None
                if fault:
                    fault.met += 1
                    if fault.status == 429:
                        return answer({"retry_after": 0.2, "global": False}, 429, Via="1.1 google")
                    if fault.status:
                        raise Refusal(fault.status, 0, "A fault")
                    while not fault.released:
                        await asyncio.sleep(0.02)
                    if request.transport is None:
                        raise Refusal(499, 0, "The bot has gone")
                    if not fault.acts:
                        result = await handler(request.match_info, body)
            except Refusal as refusal:
                return answer(refusal.body, refusal.status)
            return web.Response(status=204) if result is None else answer(result)

        return handle

    def _fault_for(self, request):
        for fault in self.faults:
            if fault.times and not fault.released and re.search(fault.request, request):
                if not fault.skip:
                    fault.times -= 1
                    return fault
                fault.skip -= 1
        return None

    def _require(self, sound, rule):
        if not sound:
            self.violations.append(rule)
            raise Refusal(400, 50035, f"Invalid Form Body: {rule}")

    async def _me(self, path, body):
        return BOT.json()

    async def _application(self, path, body):
        about = {"id": str(BOT.id), "name": BOT.name, "description": "", "icon": None, "verify_key": ""}
        return about | {"bot_public": False, "bot_require_code_grant": False, "owner": BOT.json()}

    async def _gateway(self, path, body):
        logins = {
            "total": 1000,
            "remaining": self.logins_left,
            "reset_after": 5_400_000,
            "max_concurrency": 1,
        }
        return {"url": self._discord.gateway_url, "shards": 1, "session_start_limit": logins}

    async def _get_commands(self, path, body):
        return self.commands

    async def _put_commands(self, path, body):
        added = {"application_id": str(BOT.id), "version": "1", "default_member_permissions": None}
        self.commands = [self._stored(command) | added | {"id": str(snowflake())} for command in body]
        self.syncs += 1
        return self.commands

    def _stored(self, entry):
        self._require(re.fullmatch(r"[-_a-z0-9]{1,32}", entry["name"]), "a name has 1 to 32 small letters")
        self._require(1 <= len(entry["description"]) <= 100, "a description has 1 to 100 characters")
        entry = entry | {"options": [self._stored(option) for option in entry.get("options", ())]}
        return {name: value for name, value in entry.items() if value}

    async def _open_dm(self, path, body):
        return self._discord.dm(self._discord.users[int(body["recipient_id"])]).json()

    def _channel(self, path):
        if channel := self._discord.channels.get(int(path["channel"])):
            return channel
        raise Refusal(404, 10003, "Unknown Channel")

    async def _get_channel(self, path, body):
        if not self._channel(path).fetchable:
            raise Refusal(403, 50001, "Missing Access")
        return self._channel(path).json()

    def _writable(self, path):
        channel = self._channel(path)
        if channel.bot_may(SEND_IN_THREADS if channel.parent else SEND):
            return channel
        if channel.guild:
            raise Refusal(403, 50013, "Missing Permissions")
        raise Refusal(403, 50007, "Cannot send messages to this user")

    async def _typing(self, path, body):
        self._writable(path).typing += 1

    async def _post(self, path, body):
        channel, nonce = self._writable(path), body.get("nonce")
        self._require(len(str(nonce)) <= 25, "a nonce has at most 25 characters")
        self._require(not body.get("flags", 0) & EPHEMERAL, "only a command's response can be ephemeral")
        question = None
        if reference := body.get("message_reference"):
            if not channel.bot_may(HISTORY):
                raise Refusal(403, 160002, "Cannot reply without permission to read message history")
            question = self._discord.messages.get(int(reference["message_id"]))
            self._require(question or not reference.get("fail_if_not_exists", True), "Unknown message")
        message = Message(channel, BOT, "", REPLY if question else DEFAULT, question, nonce=nonce)
        self._fill(message, body, by_default=["everyone", "roles", "users"])
        if body.get("enforce_nonce"):
            for earlier in self._discord.messages.values():
                if earlier.nonce == nonce:
                    return earlier.json()
        channel.posts.append(message)
        await self._discord.publish(message)
        return message.json()

    def _fill(self, message, body, by_default):
        text = body.get("content") or ""
        self._require(text.strip(), "a message is not empty")
        self._require(len(text.encode("utf-16-le")) <= 2 * 2000, "a message has at most 2,000 characters")
        allowed = body.get("allowed_mentions", {"parse": by_default, "replied_user": True})
        message.mentions = self._discord.mentioned(text, message.channel, allowed.get("parse", []))
        if message.reply_to and allowed.get("replied_user"):
            message.mentions.append(message.reply_to.author)
        message.flags |= body.get("flags", 0)
        message.content = text.strip()

    async def _callback(self, path, body):
        interaction = self._discord.interactions[path["token"]]
        if interaction.original:
            raise Refusal(400, 40060, "Interaction has already been acknowledged")
        if interaction.age > self._discord.seconds_to_acknowledge:
            raise Refusal(404, 10062, "Unknown interaction")
        self._require(body["type"] == DEFERRED, "this server knows deferred responses only")
        flags = body.get("data", {}).get("flags", 0) & EPHEMERAL
        interaction.original = Message(interaction.channel, BOT, "", flags=flags)
        return {"interaction": {"id": str(interaction.id), "type": 2}}

    def _acknowledged(self, path):
        interaction = self._discord.interactions[path["token"]]
        if interaction.original is None or path["application"] != str(BOT.id):
            raise Refusal(404, 10015, "Unknown Webhook")
        if interaction.age > 15 * 60:
            raise Refusal(401, 50027, "Invalid Webhook Token")
        return interaction

    async def _edit_original(self, path, body):
        original = self._acknowledged(path).original
        # The deferral has fixed who sees it.
        self._fill(original, body | {"flags": body.get("flags", 0) & ~EPHEMERAL}, by_default=["users"])
        return original.json()

    async def _follow_up(self, path, body):
        interaction = self._acknowledged(path)
        if not interaction.original.text:
            return await self._edit_original(path, body)
        message = Message(interaction.channel, BOT, "")
        self._fill(message, body, by_default=["users"])
        interaction.followups.append(message)
        return message.json()
