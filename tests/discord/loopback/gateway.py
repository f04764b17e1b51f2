"""Discord's gateway: a session numbers its events, a resume replays them, a fresh login does not."""

import asyncio
import json
import time
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

from tests.discord.loopback.world import BOT, snowflake

DISPATCH, HEARTBEAT, IDENTIFY, RESUME, INVALID_SESSION, HELLO, HEARTBEAT_ACK = 0, 1, 2, 6, 9, 10, 11
GUILDS, GUILD_MESSAGES, DIRECT_MESSAGES = 1 << 0, 1 << 9, 1 << 12
MESSAGE_CONTENT = 1 << 15
PRIVILEGED = 1 << 1 | 1 << 8 | MESSAGE_CONTENT


@dataclass
class Session:
    socket: object
    shard: tuple
    id: str = field(default_factory=lambda: str(snowflake()))
    began: float = field(default_factory=time.monotonic)
    events: list = field(default_factory=list)

    @property
    def connected(self):
        return self.socket is not None and not self.socket.closed

    def hears(self, guild_id):
        return (int(guild_id or 0) >> 22) % self.shard[1] == self.shard[0]

    async def emit(self, name, data):
        self.events.append({"op": DISPATCH, "t": name, "s": len(self.events) + 1, "d": data})
        if self.connected:
            try:
                await self.socket.send_json(self.events[-1])
            except ConnectionError:
                self.socket = None


class Gateway:
    def __init__(self, discord):
        self._discord = discord
        self._sending = asyncio.Lock()
        self.sessions = {}
        self.intents = 0
        self.granted = 0
        """The privileged intents that are on in the portal."""
        self.shards, self.logins_at_once = 1, 1
        self.logins = 0
        self.refusals = 0
        self.down = self.resume_host_is_gone = False
        self.seconds_between_logins = 5
        self.refuses_with = None
        """A close code for every login."""

    @property
    def connected(self):
        return bool(self.sessions) and all(session.connected for session in list(self.sessions.values()))

    async def dispatch(self, name, data, intent=0):
        guild_id = data["id"] if name in ("GUILD_CREATE", "GUILD_DELETE") else data.get("guild_id")
        async with self._sending:
            for session in self.sessions.values():
                if session.hears(guild_id) and self.intents & intent == intent:
                    await session.emit(name, data)

    async def close(self, code, keep_session=True):
        sessions = list(self.sessions.values())
        if not keep_session:
            self.sessions.clear()
        for session in sessions:
            socket, session.socket = session.socket, None
            if socket is not None:
                await socket.close(code=code)

    async def handle(self, request):
        if self.down or (self.resume_host_is_gone and request.path == "/resume"):
            self.refusals += 1
            return web.Response(status=503)
        socket = web.WebSocketResponse(timeout=1)
        await socket.prepare(request)
        await socket.send_json({"op": HELLO, "d": {"heartbeat_interval": 41_250}})
        async for frame in socket:
            if frame.type is not WSMsgType.TEXT:
                break
            payload = json.loads(frame.data)
            if payload["op"] == HEARTBEAT:
                await socket.send_json({"op": HEARTBEAT_ACK})
            elif payload["d"].get("token") != self._discord.token:
                await socket.close(code=4004)
            elif payload["op"] in (IDENTIFY, RESUME):
                async with self._sending:
                    await (self._identify if payload["op"] == IDENTIFY else self._resume)(socket, payload["d"])
        return socket

    async def _identify(self, socket, data):
        session = Session(socket, tuple(data.get("shard", (0, 1))))
        number, count = session.shard
        refusals = {
            4014: data["intents"] & PRIVILEGED & ~self.granted,
            4010: number >= count,
            4011: count < self.shards,
        }
        if code := self.refuses_with or next((code for code in refusals if refusals[code]), None):
            await socket.close(code=code)
            return
        for earlier in self.sessions.values():
            other = earlier.shard[0]
            if (
                other != number
                and not (other - number) % self.logins_at_once
                and session.began < earlier.began + self.seconds_between_logins
            ):
                self._discord.rest.violations.append("shards log in five seconds apart")
        # Several live sessions may hold one shard. One whose process has gone gives way to this one.
        self.sessions = {key: each for key, each in self.sessions.items() if each.connected or each.shard[0] != number}
        self.sessions[session.id], self.intents = session, data["intents"]
        guilds = [guild for guild in self._discord.guilds if session.hears(guild.id)]
        ready = {
            "user": BOT.json(),
            "session_id": session.id,
            "resume_gateway_url": self._discord.gateway_url.replace("/gateway", "/resume"),
            "guilds": [{"id": str(guild.id), "unavailable": True} for guild in guilds],
        }
        await session.emit("READY", ready)
        for guild in guilds if self.intents & GUILDS else ():
            await session.emit("GUILD_CREATE", guild.json())
        self.logins += 1

    async def _resume(self, socket, data):
        session = self.sessions.get(data["session_id"])
        if session is None:
            await socket.send_json({"op": INVALID_SESSION, "d": False})
            return
        session.socket = socket
        for event in session.events[data["seq"] :]:
            await socket.send_json(event)
        await session.emit("RESUMED", {})
