"""Discord's gateway: a session numbers its events, a resume replays them, a fresh login does not."""

import asyncio
import json

from aiohttp import WSMsgType, web

from tests.discord.loopback.world import BOT, snowflake

DISPATCH, HEARTBEAT, IDENTIFY, RESUME, INVALID_SESSION, HELLO, HEARTBEAT_ACK = 0, 1, 2, 6, 9, 10, 11
GUILDS, GUILD_MESSAGES, DIRECT_MESSAGES = 1 << 0, 1 << 9, 1 << 12
PRIVILEGED = 1 << 1 | 1 << 8 | 1 << 15


class Gateway:
    def __init__(self, discord):
        self._discord = discord
        self._socket = None
        self._session = None
        self._events = []
        self._sending = asyncio.Lock()
        self.intents = 0
        self.logins = 0
        self.refusals = 0
        self.down = False
        self.refuses_with = None
        """A close code for every login."""

    @property
    def connected(self):
        return self._socket is not None and not self._socket.closed

    async def dispatch(self, name, data, intent=0):
        async with self._sending:
            if self._session and self.intents & intent == intent:
                await self._emit(name, data)

    async def close(self, code, keep_session=True):
        socket, self._socket = self._socket, None
        if not keep_session:
            self._session = None
        if socket is not None:
            await socket.close(code=code)

    async def handle(self, request):
        if self.down:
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
        if self.refuses_with or data["intents"] & PRIVILEGED:
            await socket.close(code=self.refuses_with or 4014)
            return
        self._socket, self._session, self._events = socket, str(snowflake()), []
        self.intents = data["intents"]
        guilds = self._discord.guilds
        ready = {
            "user": BOT.json(),
            "session_id": self._session,
            "resume_gateway_url": self._discord.gateway_url,
            "guilds": [{"id": str(guild.id), "unavailable": True} for guild in guilds],
        }
        await self._emit("READY", ready)
        for guild in guilds if self.intents & GUILDS else ():
            await self._emit("GUILD_CREATE", guild.json())
        self.logins += 1

    async def _resume(self, socket, data):
        if self._session is None or data["session_id"] != self._session:
            await socket.send_json({"op": INVALID_SESSION, "d": False})
            return
        self._socket = socket
        for event in self._events[data["seq"] :]:
            await socket.send_json(event)
        await self._emit("RESUMED", {})

    async def _emit(self, name, data):
        self._events.append({"op": DISPATCH, "t": name, "s": len(self._events) + 1, "d": data})
        if self.connected:
            try:
                await self._socket.send_json(self._events[-1])
            except ConnectionError:
                self._socket = None
