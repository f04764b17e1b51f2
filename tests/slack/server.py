"""A Slack on loopback, for the real SDK. It runs in a thread of its own, and is driven by plain calls.

The app in it is installed from Whilom's own manifest: it has those scopes, events and commands only.
"""

import asyncio
import itertools
import threading
import time
import uuid
from collections import defaultdict, deque
from dataclasses import dataclass

from aiohttp import web

<<<<<<< Updated upstream
from bots.slack.manifest import manifest
from tests.slack.socket_mode import Envelope, SocketMode
from tests.slack.web_api import ApiError, RateLimited, Violation, WebApi
=======
from bots.slack.manifest import manifest_for
from bots.slack.settings import SlackSettings
from core import Naming
from tests.slack import request_urls, screen
from tests.slack.consent import Consent
from tests.slack.file_host import FileHost
from tests.slack.limits import ApiError, RateLimited, Violation
from tests.slack.socket_mode import Envelope, SocketMode
from tests.slack.web_api import WebApi
>>>>>>> Stashed changes
from tests.slack.workspace import (
    APP_TOKEN,
    BOT,
    BOT_TOKEN,
    BOT_USER,
    FAMILIES,
    TEAM,
    Channel,
    Member,
    Message,
)


@dataclass(frozen=True)
class Fault:
    """What happens to one call. `drop` cuts the connection "before" or "after" Slack acts on it."""

    error: str = ""
    status: int = 200
    retry_after: int = 0
    delay: float = 0
    drop: str = ""


class LoopbackSlack:
    def __init__(self, *, rate_limits=True):
        self.manifest = manifest()
        self.scopes = set(self.manifest["oauth_config"]["scopes"]["bot"])
        self.rate_limits = rate_limits
        self.members, self.channels = {}, {}
        self.api, self.socket = WebApi(self), SocketMode()
        self.calls = []
        """Each call's method and arguments."""
        self.violations = []
        """Broken rules, pings and link previews."""
        self.down = False
        """While true, every request gets a 503."""
        self._faults = defaultdict(deque)
        self._response_urls = {}
        self._numbers = itertools.count(1)
        self._last_ts = 0
        self._lock = threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._soon(self._start()).result()
        self.env = {
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_APP_TOKEN": APP_TOKEN,
            "SLACK_API_URL": f"{self.url}/api/",
        }
        return self

    def __exit__(self, *error):
        self._soon(self._stop()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def member(self, name, **profile):
        member = Member(f"U{next(self._numbers):05}", name, **profile)
        return self.members.setdefault(member.id, member)

    def channel(self, type="channel", **state):
        # Every id starts with C: a bot must not read a channel's kind from it.
        channel = Channel(f"C{next(self._numbers):05}", type, **state)
        return self.channels.setdefault(channel.id, channel)

    def dm(self, member):
        known = (c for c in list(self.channels.values()) if c.member is member and c.has_bot)
        return next(known, None) or self.channel("im", member=member)

    def say(self, member, channel, text, *, thread=None, at=None, **fields):
        """`text` is in Slack's markup, and `thread` any message of the thread."""
        if member.is_bot:
            fields.setdefault("bot_id", f"B{member.id}")
        parent = thread and (thread.thread or thread.ts)
        message = self.add_message(channel, member.id, text, at=at, thread=parent, fields=fields)
        self.announce(message)
        return message

    def slash(self, member, channel, text):
        command, _, rest = text.partition(" ")
        assert "commands" in self.scopes
        assert command in [entry["command"] for entry in self.manifest["features"]["slash_commands"]]
        key = uuid.uuid4().hex
        self._response_urls[key] = (member, channel, iter(range(5)), time.monotonic() + 1800)
        payload = {"team_id": TEAM, "channel_id": channel.id, "user_id": member.id, "command": command}
        payload |= {"text": rest, "trigger_id": f"1.2.{key}", "response_url": f"{self.url}/commands/{key}"}
        envelope = self.deliver(Envelope("slash_commands", payload))
        return Message(channel, "", member.id, text, envelopes=[envelope])

    def rename(self, member, name):
        member.name = name
        event = {"type": "user_profile_changed", "user": {"id": member.id, "team_id": TEAM}}
        return [self.event(event)] if self._subscribed(event["type"], "users:read") else []

    def add_message(self, channel, user, text, *, at=None, **rest):
        with self._lock:
            self._last_ts = max(self._last_ts + 1, time.time_ns() // 1000)
            seconds, micros = divmod(self._last_ts, 10**6)
            message = Message(channel, f"{int(at.timestamp()) if at else seconds}.{micros:06}", user, text, **rest)
            channel.messages.append(message)
        return message

    def announce(self, message):
        channel = message.channel
        mentions_bot = BOT in message.text and message.user != BOT_USER and channel.type != "im"
        if mentions_bot and channel.has_bot and self._subscribed("app_mention", "app_mentions:read"):
            mention = message.json() | {"type": "app_mention", "channel": channel.id}
            message.envelopes.append(self.event(mention))
        message.envelopes += self.message_event(channel, message.json())

    def message_event(self, channel, event):
        family = FAMILIES[channel.type]
        if not channel.has_bot or not self._subscribed(f"message.{family}", f"{family}:history"):
            return []
<<<<<<< Updated upstream
        return [self.event(event | {"type": "message", "channel": channel.id, "channel_type": channel.type})]
=======
        return [
            self.event(event | {"type": "message", "channel": channel.id, "channel_type": channel.type}, channel.team)
        ]
>>>>>>> Stashed changes

    def event(self, event):
        payload = {"type": "event_callback", "team_id": TEAM, "event_id": f"Ev{next(self._numbers)}"}
        payload["authorizations"] = [{"team_id": TEAM, "user_id": BOT_USER, "is_bot": True}]
        return self.deliver(Envelope("events_api", payload | {"event": event}))

    def deliver(self, envelope):
        self._soon(self.socket.deliver(envelope))
        return envelope

    def posts(self, channel):
        """The bot's messages there, ephemeral ones included."""
        return [message for message in list(channel.messages) if message.user == BOT_USER]

    def fail(self, method, *, times=1, **fault):
        """Make the next calls of a method, or of "response_url", go wrong."""
        self._faults[method].extend([Fault(**fault)] * times)

    def recover(self):
        """No more faults, and fresh rate limits."""
        self.down = False
        self._faults.clear()
        self.api.recent.clear()

    def cut_sockets(self):
        self._soon(self.socket.cut()).result()

    def refresh_sockets(self):
        self._soon(self.socket.ask_to_reconnect()).result()

    def _subscribed(self, event, scope):
        return event in self.manifest["settings"]["event_subscriptions"]["bot_events"] and scope in self.scopes

    def _soon(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    async def _start(self):
        app = web.Application(middlewares=[self._misbehave])
        app.router.add_route("*", "/api/{method}", self._serve_api)
        app.router.add_post("/commands/{key}", self._serve_response_url)
        app.router.add_get("/link", self.socket.serve)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _stop(self):
        await self.socket.cut()
        await self._runner.cleanup()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    @web.middleware
    async def _misbehave(self, request, handler):
        if request.path == "/link":
            return await handler(request)
        method = request.match_info.get("method", "response_url")
        body = await request.json() if request.content_type == "application/json" else await request.post()
        request[_ARGUMENTS] = {**request.query, **body}
        self.calls.append((method, request[_ARGUMENTS]))
        fault = self._faults[method].popleft() if self._faults[method] else Fault()
        await asyncio.sleep(fault.delay)
        if self.down or fault.status != 200:
            return web.Response(status=503 if self.down else fault.status, text="", content_type="text/html")
        if fault.retry_after:
            return _rate_limited(fault.retry_after)
        if fault.error:
            return web.json_response({"ok": False, "error": fault.error})
        response = web.Response() if fault.drop == "before" else await handler(request)
        if fault.drop:
            request.transport.abort()
        return response

    async def _serve_api(self, request):
        method, arguments = request.match_info["method"], request[_ARGUMENTS]
        token = request.headers.get("Authorization", "").removeprefix("Bearer ") or arguments.get("token")
        try:
            answer = {"ok": True} | self.api.call(method, token, arguments)
        except RateLimited as limited:
            return _rate_limited(limited.args[0])
        except ApiError as error:
            if isinstance(error, Violation):
                self.violations.append(f"{method}: {error}")
            answer = {"ok": False, "error": str(error)}
        return web.json_response(answer, headers={"x-oauth-scopes": ",".join(sorted(self.scopes))})

    async def _serve_response_url(self, request):
        member, channel, uses, expires = self._response_urls[request.match_info["key"]]
        arguments = request[_ARGUMENTS]
        if next(uses, None) is None or time.monotonic() > expires:
            return web.Response(status=404, text="used_url")
        try:
            # Reported of incoming webhooks, and assumed here.
            if "markdown_text" in arguments or any(b["type"] == "markdown" for b in arguments.get("blocks", [])):
                raise Violation("no_markdown_in_webhooks")
            public = arguments.get("response_type") == "in_channel"
            self.api.show(channel, arguments, only_for=None if public else member.id)
        except Violation as error:
            self.violations.append(f"response_url: {error}")
            return web.Response(status=500)
        return web.Response(text="ok")


_ARGUMENTS = web.RequestKey("arguments", dict)


def _rate_limited(seconds):
    body = {"ok": False, "error": "ratelimited"}
    return web.json_response(body, status=429, headers={"Retry-After": str(seconds)})
