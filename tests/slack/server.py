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

from bots.slack.manifest import manifest_for
from bots.slack.settings import SlackSettings
from core import Naming
from tests.slack import request_urls, screen
from tests.slack.consent import Consent
from tests.slack.file_host import FileHost
from tests.slack.limits import ApiError, RateLimited, Violation, check_manifest
from tests.slack.socket_mode import Envelope, SocketMode
from tests.slack.web_api import WebApi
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
    def __init__(self, *, rate_limits=True, **settings):
        """`settings` are those with which the manifest was printed. They become part of `env`."""
        self._settings = {"SLACK_BOT_TOKEN": BOT_TOKEN, "SLACK_APP_TOKEN": APP_TOKEN} | settings
        values = {name.lower(): value for name, value in self._settings.items() if value}
        self.manifest = manifest_for(SlackSettings.model_validate(values), Naming.model_validate(values))
        check_manifest(self.manifest)
        self.tokens = {BOT_TOKEN: TEAM}
        """Each bot token's workspace, or None once it is revoked."""
        self.organisations = {}
        self.files, self.oauth = FileHost(self), Consent(self)
        self.scopes = set(self.manifest["oauth_config"]["scopes"]["bot"])
        self.rate_limits = rate_limits
        self.members, self.channels = {}, {}
        self.user_groups = {}
        """Each user group's handle, by id."""
        self.api, self.socket = WebApi(self), SocketMode()
        self.calls = []
        """Each call's method and arguments."""
        self.peers = set()
        """The connections over which calls came."""
        self.violations = []
        """Broken rules, pings and link previews."""
        self.down = False
        """While true, every request gets a 503."""
        self._faults = defaultdict(deque)
        self._response_urls = {}
        self._numbers = itertools.count(1)
        self._last_ts = 0
        self._lock = threading.RLock()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._soon(self._start()).result()
        self.env = self._settings | {"SLACK_API_URL": f"{self.url}/api/"}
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
        return next(known, None) or self.channel("im", member=member, team=member.team)

    def say(self, member, channel, text, *, thread=None, at=None, **fields):
        """`text` is in Slack's markup, and `thread` any message of the thread."""
        if member.is_bot:
            fields.setdefault("bot_id", f"B{member.id}")
        parent = thread and (thread.thread or thread.ts)
        message = self.add_message(channel, member.id, text, at=at, thread=parent, fields=fields)
        self.announce(message)
        return message

    def edit(self, message, text, **fields):
        """An edited mention comes as `app_mention` again."""
        before, message.text = message.json(), text
        message.fields |= fields | {"edited": {"user": message.user, "ts": self._next_ts()}}
        return self._mention(message) + self.changed(message, before)

    def amend(self, message, **fields):
        """Slack itself changes the message, as when it adds a link preview."""
        before = message.json()
        message.fields |= fields
        return self.changed(message, before)

    def changed(self, message, before, **more):
        event = {"subtype": "message_changed", "ts": self._next_ts(), "previous_message": before}
        return self.message_event(message.channel, event | {"message": message.json() | more})

    def delete(self, message):
        """The first message of a thread leaves a tombstone."""
        channel, before = message.channel, message.json()
        if any(other.thread == message.ts for other in channel.messages):
            message.user, message.text = "USLACKBOT", "This message was deleted."
            message.fields["subtype"] = "tombstone"
            return self.changed(message, before)
        channel.messages.remove(message)
        event = {"subtype": "message_deleted", "ts": self._next_ts(), "deleted_ts": message.ts}
        return self.message_event(channel, event | {"previous_message": before})

    def slash(self, member, channel, text):
        command, _, rest = text.partition(" ")
        assert "commands" in self.scopes
        assert command in [entry["command"] for entry in self.manifest["features"]["slash_commands"]]
        channel.members.add(member.id)
        payload = {"team_id": channel.team, "channel_id": channel.id, "user_id": member.id, "command": command}
        envelope = self.deliver(Envelope("slash_commands", payload | {"text": rest} | self._trigger(member, channel)))
        return Message(channel, "", member.id, text, envelopes=[envelope])

    def click(self, member, message, label, beside=""):
        assert message.only_for in (None, member.id)
        container = {"type": "message", "channel_id": message.channel.id, "is_ephemeral": bool(message.only_for)}
        payload = {"type": "block_actions", "container": container, "actions": [_action(message.blocks, label, beside)]}
        return self._interact(member, message.channel.team, payload | self._trigger(member, message.channel, message))

    def click_at_home(self, member, label, beside=""):
        return self._act_at_home(member, _action(member.home["blocks"], label, beside))

    def type_at_home(self, member, text):
        [field] = [block["element"] for block in member.home["blocks"] if block.get("dispatch_action")]
        return self._act_at_home(member, {"type": field["type"], "action_id": field["action_id"], "value": text})

    def shortcut(self, member, message):
        [declared] = self.manifest["features"]["shortcuts"]
        payload = {"type": "message_action", "callback_id": declared["callback_id"]}
        payload |= {"channel": {"id": message.channel.id}, "message": message.json()}
        payload["message"] |= {"is_ephemeral": True} if message.only_for else {}
        return self._interact(member, message.channel.team, payload | self._trigger(member, message.channel))

    def open_app(self, member, tab="home"):
        event = {"type": "app_home_opened", "user": member.id, "channel": self.dm(member).id, "tab": tab}
        return self.tell(event, team=member.team)

    def change_member(self, member, **changes):
        vars(member).update(changes)
        return self.tell({"type": "user_change", "user": member.json()}, "users:read")

    def join(self, member, channel):
        channel.members.add(member.id)
        return self.tell({"type": "member_joined_channel", "user": member.id, "channel": channel.id}, "channels:read")

    def leave(self, member, channel):
        channel.members.remove(member.id)
        return self.tell({"type": "member_left_channel", "user": member.id, "channel": channel.id}, "channels:read")

    def convert(self, member, channel, type):
        """Make a channel private ("group") or public ("channel")."""
        channel.type = type
        subtype = "channel_convert_to_private" if type == "group" else "channel_convert_to_public"
        return self.say(member, channel, "changed this channel", subtype=subtype).envelopes

    def share(self, channel):
        channel.shared = True
        return self.tell(
            {"type": "channel_shared", "channel": channel.id, "connected_team_id": "T0OTHER"}, "channels:read"
        )

    def remove_bot(self, channel):
        channel.has_bot = False
        return self.tell({"type": f"{channel.type}_left", "channel": channel.id}, f"{FAMILIES[channel.type]}:read")

    def delete_channel(self, channel):
        del self.channels[channel.id]
        return self.tell({"type": f"{channel.type}_deleted", "channel": channel.id}, f"{FAMILIES[channel.type]}:read")

    def uninstall(self, team=TEAM):
        self.tokens |= {token: None for token, its_team in self.tokens.items() if its_team == team}
        revoked = {"type": "tokens_revoked", "tokens": {"bot": [BOT_USER]}}
        return self.tell({"type": "app_uninstalled"}, team=team) + self.tell(revoked, team=team)

    def tell(self, event, scope="chat:write", team=TEAM):
        """Send an event, if the app is subscribed to it."""
        return [self.event(event, team)] if self._subscribed(event["type"], scope) else []

    def add_message(self, channel, user, text, *, at=None, **rest):
        with self._lock:
            seconds, _, micros = self._next_ts().partition(".")
            message = Message(channel, f"{int(at.timestamp()) if at else seconds}.{micros}", user, text, **rest)
            channel.messages.append(message)
        if user in self.members:
            channel.members.add(user)
        return message

    def announce(self, message):
        message.envelopes += self._mention(message) + self.message_event(message.channel, message.json())

    def _mention(self, message):
        channel = message.channel
        if BOT not in message.text or message.user == BOT_USER or channel.type == "im" or not channel.has_bot:
            return []
        return self.tell(
            message.json() | {"type": "app_mention", "channel": channel.id}, "app_mentions:read", channel.team
        )

    def message_event(self, channel, event):
        family = FAMILIES[channel.type]
        if not channel.has_bot or not self._subscribed(f"message.{family}", f"{family}:history"):
            return []
        event = event | {"type": "message", "channel": channel.id, "channel_type": channel.type}
        return [self.event(event, channel.team, is_ext_shared_channel=channel.shared)]

    def event(self, event, team=TEAM, **more):
        installed = {"team_id": team, "enterprise_id": self.organisations.get(team)}
        payload = {"type": "event_callback", "event_id": f"Ev{next(self._numbers)}", "event_time": int(time.time())}
        payload |= installed | {"authorizations": [installed | {"user_id": BOT_USER, "is_bot": True}]}
        if (speaker := self.members.get(str(event.get("user")))) and speaker.team != team:
            payload |= {"team_id": speaker.team, "is_ext_shared_channel": True}
        return self.deliver(Envelope("events_api", payload | {"event": event} | more))

    def deliver(self, envelope):
        over_socket = self.manifest["settings"]["socket_mode_enabled"]
        self._soon(self.socket.deliver(envelope) if over_socket else request_urls.deliver(self.manifest, envelope))
        return envelope

    def posts(self, channel):
        """The bot's messages there, ephemeral ones included."""
        return [message for message in list(channel.messages) if message.user == BOT_USER]

    def calls_about(self, *things):
        """The methods of the calls that name one of these members or channels."""
        return [method for method, arguments in list(self.calls) if any(each.id in str(arguments) for each in things)]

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

    def _next_ts(self):
        with self._lock:
            self._last_ts = max(self._last_ts + 1, time.time_ns() // 1000)
            return "{}.{:06}".format(*divmod(self._last_ts, 10**6))

    def _trigger(self, member, channel, clicked=None):
        key = uuid.uuid4().hex
        self._response_urls[key] = (member, channel, clicked, iter(range(5)), time.monotonic() + 1800)
        return {"trigger_id": f"1.2.{key}", "response_url": f"{self.url}/commands/{key}"}

    def _act_at_home(self, member, action):
        payload = {"type": "block_actions", "container": {"type": "view"}, "view": member.home, "actions": [action]}
        return self._interact(member, member.team, payload | {"trigger_id": f"1.2.{uuid.uuid4().hex}"})

    def _interact(self, member, team, payload):
        who = {"team": {"id": team}, "user": {"id": member.id, "team_id": member.team}}
        return self.deliver(Envelope("interactive", payload | who))

    def _subscribed(self, event, scope):
        return event in self.manifest["settings"]["event_subscriptions"]["bot_events"] and scope in self.scopes

    def _soon(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    async def _start(self):
        app = web.Application(client_max_size=2**24, middlewares=[self._misbehave])
        app.router.add_route("*", "/api/{method}", self._serve_api)
        app.router.add_post("/commands/{key}", self._serve_response_url)
        app.router.add_get("/link", self.socket.serve)
        app.router.add_get("/files/{file}", self.files.download)
        app.router.add_post("/upload/{file}", self.files.upload)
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
        if not request.path.startswith(("/api/", "/commands/")):
            return await handler(request)
        method = request.match_info.get("method", "response_url")
        body = await request.json() if request.content_type == "application/json" else await request.post()
        request[_ARGUMENTS] = {**request.query, **body}
        self.calls.append((method, request[_ARGUMENTS]))
        self.peers.add(request.protocol.peername)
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
        member, channel, clicked, uses, expires = self._response_urls[request.match_info["key"]]
        arguments = request[_ARGUMENTS]
        if next(uses, None) is None or time.monotonic() > expires:
            return web.Response(status=404, text="used_url")
        try:
            # Reported of incoming webhooks, and assumed here.
            if "markdown_text" in arguments or any(b["type"] == "markdown" for b in arguments.get("blocks", [])):
                raise Violation("no_markdown_in_webhooks")
            public = arguments.get("response_type") == "in_channel"
            if clicked and arguments.get("replace_original", True):
                self.api.change(clicked, arguments, switches=True)
            else:
                self.api.show(channel, arguments, only_for=None if public else member.id)
        except Violation as error:
            self.violations.append(f"response_url: {error}")
            return web.Response(status=500)
        return web.Response(text="ok")


_ARGUMENTS = web.RequestKey("arguments", dict)


def _action(blocks, label, beside):
    """What Slack reports when the button or the menu option with this label is chosen."""
    for control, text in screen.controls(blocks):
        if beside not in text:
            continue
        if control["type"] == "button" and control["text"]["text"] == label:
            return control
        for option in control.get("options", []):
            if option["text"]["text"] == label:
                return {"type": control["type"], "action_id": control["action_id"], "selected_option": option}
    raise LookupError(f"no button or menu option {label!r} beside {beside!r}")


def _rate_limited(seconds):
    body = {"ok": False, "error": "ratelimited"}
    return web.json_response(body, status=429, headers={"Retry-After": str(seconds)})
