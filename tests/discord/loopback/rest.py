"""Discord's HTTP API, as far as the bot uses it, with the limits that Discord enforces."""

import time
from datetime import datetime

from aiohttp import web

from tests.discord.loopback import limits
from tests.discord.loopback.posts import Message
from tests.discord.loopback.server import Refusal, Server, answer
from tests.discord.loopback.world import (
    AUTOCOMPLETE,
    BOT,
    CLICK,
    DEFAULT,
    EPHEMERAL,
    FORUM,
    HISTORY,
    PUBLIC_THREAD,
    REPLY,
    SEND,
    SEND_IN_THREADS,
    TEXT,
    VIEW,
    Channel,
    member_json,
    snowflake,
)

API = "/api/v10"
AT_ONCE, DEFERRED, DEFERRED_UPDATE, CHOICES = 4, 5, 6, 8


def without_translations(entry):
    kept = {name: value for name, value in entry.items() if "localizations" not in name}
    return kept | {"options": [without_translations(option) for option in entry.get("options", ())]}


def without_gateway_fields(message):
    return {name: value for name, value in message.items() if name not in ("guild_id", "member")}


class Rest(Server):
    def __init__(self, discord):
        super().__init__(discord)
        self.commands = []
        self.syncs = 0
        self.logins_left = 1000
        self.user_installs = True
        self.upload_limit = 10 << 20
        self.edit_window_seconds = 5
        """A channel allows five edits in this time."""
        self._edits_left = {}
        self.nonces = {}
        """Discord forgets these after a few minutes."""

    def routes(self):
        hook = "/webhooks/{application}/{token}"
        table = [
            ("GET", "/users/@me", self._me),
            ("GET", "/users/{user:[0-9]+}", self._get_user),
            ("GET", "/guilds/{guild}", self._get_guild),
            ("GET", "/guilds/{guild}/members/{user}", self._get_member),
            ("GET", "/guilds/{guild}/channels", self._get_channels),
            ("GET", "/guilds/{guild}/threads/active", self._active_threads),
            ("GET", "/channels/{channel}/threads/archived/public", self._archived_threads),
            ("GET", "/channels/{channel}/thread-members/{user}", self._get_thread_member),
            ("POST", "/channels/{channel}/threads", self._start_forum_post),
            ("GET", "/oauth2/applications/@me", self._application),
            ("GET", "/gateway/bot", self._gateway),
            ("GET", "/applications/{application}/commands", self._get_commands),
            ("PUT", "/applications/{application}/commands", self._put_commands),
            ("POST", "/users/@me/channels", self._open_dm),
            ("GET", "/channels/{channel}", self._get_channel),
            ("POST", "/channels/{channel}/typing", self._typing),
            ("POST", "/channels/{channel}/messages", self._post),
            ("GET", "/channels/{channel}/messages", self._history),
            ("GET", "/channels/{channel}/messages/{message}", self._get_message),
            ("PATCH", "/channels/{channel}/messages/{message}", self._edit),
            ("DELETE", "/channels/{channel}/messages/{message}", self._delete),
            ("POST", "/interactions/{id}/{token}/callback", self._callback),
            ("PATCH", f"{hook}/messages/@original", self._edit_original),
            ("POST", hook, self._follow_up),
        ]
        return [web.route(method, API + path, self._guarded(handler)) for method, path, handler in table]

    async def _me(self, path, body):
        return BOT.json()

    async def _get_user(self, path, body):
        if user := self._discord.users.get(int(path["user"])):
            return user.json()
        raise Refusal(404, 10013, "Unknown User")

    def _guild(self, path):
        for guild in self._discord.guilds:
            if guild.id == int(path["guild"]):
                return guild.json()
        raise Refusal(404, 10004, "Unknown Guild")

    async def _get_guild(self, path, body):
        return {name: value for name, value in self._guild(path).items() if name in ("id", "name", "owner_id", "roles")}

    async def _get_channels(self, path, body):
        return self._guild(path)["channels"]

    async def _active_threads(self, path, body):
        return {"threads": self._guild(path)["threads"], "members": []}

    async def _archived_threads(self, path, body):
        """The latest to be archived come first. Discord may return fewer than were asked for."""
        parent = self._channel(path)
        self._require(parent.type in (TEXT, FORUM), "only a text channel or a forum has threads")
        self._require(2 <= int(body["limit"]) <= 100, "a page has 2 to 100 threads")
        if not parent.bot_may(HISTORY):
            raise Refusal(403, 50001, "Missing Access")
        threads = [c for c in parent.guild.channels if c.parent is parent and c.archived_at and c.type == PUBLIC_THREAD]
        if "before" in body:
            threads = [each for each in threads if each.archived_at < datetime.fromisoformat(body["before"])]
        threads.sort(key=lambda each: each.archived_at, reverse=True)
        return {"threads": [each.json() for each in threads[:2]], "members": [], "has_more": len(threads) > 2}

    async def _get_thread_member(self, path, body):
        if self._discord.users[int(path["user"])] not in self._channel(path).members:
            raise Refusal(404, 10007, "Unknown Member")
        return {
            "id": path["channel"],
            "user_id": path["user"],
            "join_timestamp": "2026-01-01T00:00:00+00:00",
            "flags": 0,
        }

    async def _start_forum_post(self, path, body):
        forum = self._writable(path)
        self._require(forum.type == FORUM and 1 <= len(body["name"]) <= 100, "a forum's post has a title")
        self._require(body["applied_tags"] or not forum.requires_tag, "this forum requires a tag")
        thread = Channel(forum.guild, PUBLIC_THREAD, body["name"], forum)
        message = Message(thread, BOT, "", id=thread.id)
        self._fill(message, body["message"], ["everyone", "roles", "users"], self.upload_limit)
        thread.posts.append(message)
        self._discord.channels[thread.id] = thread
        forum.guild.channels.append(thread)
        await self._discord.gateway.dispatch("THREAD_CREATE", thread.json())
        await self._discord.publish(message)
        return thread.json()

    async def _get_member(self, path, body):
        user = self._discord.users[int(path["user"])]
        if any(guild.id == int(path["guild"]) and user not in guild.strangers for guild in self._discord.guilds):
            return self._guild(path)["members"][0] if user is BOT else member_json(user)
        raise Refusal(404, 10007, "Unknown Member")

    async def _application(self, path, body):
        about = {"id": str(BOT.id), "name": BOT.name, "description": "", "icon": None, "verify_key": ""}
        about["integration_types_config"] = {"0": {}} | ({"1": {}} if self.user_installs else {})
        about["flags"] = bool(self._discord.gateway.granted) << 19
        return about | {"bot_public": False, "bot_require_code_grant": False, "owner": BOT.json()}

    async def _gateway(self, path, body):
        logins = {
            "total": 1000,
            "remaining": self.logins_left,
            "reset_after": 5_400_000,
            "max_concurrency": self._discord.gateway.logins_at_once,
        }
        return {"url": self._discord.gateway_url, "shards": self._discord.gateway.shards, "session_start_limit": logins}

    async def _get_commands(self, path, body):
        return self.commands if body.get("with_localizations") else list(map(without_translations, self.commands))

    async def _put_commands(self, path, body):
        self._refuse(rule for command in body for rule in limits.of_command(command, self.user_installs))
        added = {"application_id": str(BOT.id), "version": "1", "default_member_permissions": None}
        self.commands = [self._stored(command) | added | {"id": str(snowflake())} for command in body]
        self.syncs += 1
        return self.commands

    def _stored(self, entry):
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
        self._require(channel.type != FORUM, "a forum takes no message outside its posts")
        self._require(not body.get("flags", 0) & EPHEMERAL, "only a command's response can be ephemeral")
        question = None
        if reference := body.get("message_reference"):
            if not channel.bot_may(HISTORY):
                raise Refusal(403, 160002, "Cannot reply without permission to read message history")
            question = self._discord.messages.get(int(reference["message_id"]))
            self._require(question or not reference.get("fail_if_not_exists", True), "Unknown message")
        message = Message(channel, BOT, "", REPLY if question else DEFAULT, question, nonce=nonce)
        self._fill(message, body, ["everyone", "roles", "users"], self.upload_limit)
        if body.get("enforce_nonce") and nonce in self.nonces:
            return self._message({"message": self.nonces[nonce]}).json()
        self.nonces[nonce] = message.id
        channel.posts.append(message)
        await self._discord.publish(message)
        return message.json()

    def _message(self, path):
        if message := self._discord.messages.get(int(path["message"])):
            return message
        raise Refusal(404, 10008, "Unknown Message")

    async def _history(self, path, body):
        channel = self._channel(path)
        self._require(1 <= int(body["limit"]) <= 100, "a page of history has at most 100 messages")
        if channel.guild and not channel.bot_may(VIEW):
            raise Refusal(403, 50001, "Missing Access")
        said = [
            each
            for each in list(self._discord.messages.values())
            if each.channel is channel and channel.bot_may(HISTORY)
        ]
        said.sort(key=lambda each: each.id)
        if "after" in body:
            page = [each for each in said if each.id > int(body["after"])][: int(body["limit"])]
        else:
            page = [each for each in said if each.id < int(body.get("before", 1 << 63))][-int(body["limit"]) :]
        return [without_gateway_fields(each.json(self._discord.reveals)) for each in reversed(page)]

    async def _get_message(self, path, body):
        if not self._channel(path).bot_may(HISTORY):
            raise Refusal(403, 50001, "Missing Access")
        return self._message(path).json(self._discord.reveals)

    async def _edit(self, path, body):
        message, channel, now = self._message(path), self._channel(path), time.monotonic()
        self._require(message.author is BOT, "a bot edits only its own posts")
        ends, left = self._edits_left.get(channel, (0, 0))
        ends, left = (ends, left) if now < ends else (now + self.edit_window_seconds, 5)
        if not left:
            self.violations.append("a channel takes five edits in five seconds")
            raise Refusal(429, 0, "You are being rate limited.", retry_after=ends - now)
        self._edits_left[channel] = ends, left - 1
        channel.edits.append(now)
        self._fill(message, body, ["everyone", "roles", "users"], self.upload_limit)
        await self._discord.publish(message, edited=True)
        bucket = {"Bucket": "edits", "Limit": 5, "Remaining": left - 1, "Reset-After": ends - now}
        return answer(message.json(), **{f"X-RateLimit-{name}": str(value) for name, value in bucket.items()})

    async def _delete(self, path, body):
        await self._discord.remove([self._message(path)])

    def _fill(self, message, body, pings_by_default, upload_limit):
        self._refuse(limits.of_message(body))
        if any(len(file.content) > upload_limit for file in body.get("files", ())):
            raise Refusal(413, 40005, "Request entity too large")
        allowed = body.get("allowed_mentions", {"parse": pings_by_default, "replied_user": True})
        message.mentions = self._discord.mentioned(body["content"], message.channel, allowed.get("parse", []))
        named = self._discord.mentioned(body["content"], message.channel, ["users"])
        message.mentions += [user for user in named if str(user.id) in allowed.get("users", ())]
        if message.reply_to and allowed.get("replied_user"):
            message.mentions.append(message.reply_to.author)
        message.flags = message.flags & EPHEMERAL | body.get("flags", 0)
        message.rows, message.files = body.get("components", message.rows), body.get("files", message.files)
        message.content = body["content"].strip()
        message.versions.append((time.monotonic(), message.content))
        if message.mentions or message.previews_a_link:
            self.violations.append(f"no message of this bot pings or previews: {message.content}")

    async def _callback(self, path, body):
        interaction, data = self._discord.interactions[path["token"]], body.get("data") or {}
        if interaction.original:
            raise Refusal(400, 40060, "Interaction has already been acknowledged")
        if interaction.age > self._discord.seconds_to_acknowledge:
            raise Refusal(404, 10062, "Unknown interaction")
        fitting = {AUTOCOMPLETE: [CHOICES], CLICK: [AT_ONCE, DEFERRED, DEFERRED_UPDATE]}
        self._require(body["type"] in fitting.get(interaction.type, [AT_ONCE, DEFERRED]), "a response fits its kind")
        if body["type"] == CHOICES:
            self._refuse(limits.of_choices(data["choices"], "name"))
            interaction.choices = data["choices"]
        elif body["type"] == DEFERRED_UPDATE:
            interaction.original = interaction.message
        else:
            interaction.original = Message(interaction.channel, BOT, "", flags=data.get("flags", 0) & EPHEMERAL)
        if body["type"] == AT_ONCE:
            await self._edit_original(path | {"application": str(BOT.id)}, data)
        return {"interaction": {"id": str(interaction.id), "type": interaction.type}}

    def _acknowledged(self, path):
        interaction = self._discord.interactions[path["token"]]
        if interaction.original is None or path["application"] != str(BOT.id):
            raise Refusal(404, 10015, "Unknown Webhook")
        if interaction.age > 15 * 60:
            raise Refusal(401, 50027, "Invalid Webhook Token")
        return interaction

    async def _edit_original(self, path, body):
        interaction = self._acknowledged(path)
        # The deferral has fixed who sees it.
        body = body | {"flags": body.get("flags", 0) & ~EPHEMERAL}
        self._fill(interaction.original, body, ["users"], interaction.upload_limit)
        interaction.filled = True
        return interaction.original.json()

    async def _follow_up(self, path, body):
        interaction = self._acknowledged(path)
        if not interaction.original.content:
            return await self._edit_original(path, body)
        if interaction.by_user_install and len(interaction.followups) == 5:
            raise Refusal(400, 40094, "This interaction has hit the maximum number of follow up messages")
        message = Message(interaction.channel, BOT, "")
        self._fill(message, body, ["users"], interaction.upload_limit)
        interaction.followups.append(message)
        return message.json()
