"""Socket Mode: single-use URLs, envelopes, acks and retries."""

import asyncio
import itertools
import uuid
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import WSMsgType, web

ACK_SECONDS = 3
RETRY_PAUSES = (0, 1, 5)
"""Slack's are in minutes."""


@dataclass(eq=False)
class Envelope:
    type: str
    payload: dict
    acked: bool = False
    attempts: int = 0


class SocketMode:
    def __init__(self):
        self.sockets = {}
        self.connections = 0
        self.handshakes_to_refuse = 0
        self._tickets = set()
        self._awaited = {}
        self._turns = itertools.count()

    def new_url(self, base):
        ticket = uuid.uuid4().hex
        self._tickets.add(ticket)
        return f"{base.replace('http', 'ws', 1)}/link?ticket={ticket}"

    async def serve(self, request):
        ticket = request.query.get("ticket")
        if ticket not in self._tickets:
            raise web.HTTPUnauthorized
        self._tickets.remove(ticket)
        if self.handshakes_to_refuse:
            self.handshakes_to_refuse -= 1
            raise web.HTTPServiceUnavailable
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": len(self.sockets) + 1})
        self.sockets[socket] = request.transport
        self.connections += 1
        try:
            async for frame in socket:
                if frame.type is WSMsgType.TEXT and (ack := self._awaited.get(frame.json()["envelope_id"])):
                    ack.set()
        finally:
            del self.sockets[socket]
        return socket

    async def deliver(self, envelope):
        """What comes while no socket is open is lost, and only events are tried again."""
        if not self.sockets:
            return
        for attempt, pause in enumerate((0, *RETRY_PAUSES) if envelope.type == "events_api" else (0,)):
            await asyncio.sleep(pause)
            if await self._attempt(envelope, attempt):
                envelope.acked = True
                return

    async def ask_to_reconnect(self):
        for socket in list(self.sockets):
            await socket.send_json({"type": "disconnect", "reason": "refresh_requested"})

    async def cut(self):
        for transport in list(self.sockets.values()):
            transport.abort()

    async def _attempt(self, envelope, attempt):
        envelope_id = str(uuid.uuid4())
        frame = {"envelope_id": envelope_id, "type": envelope.type, "payload": envelope.payload}
        frame["accepts_response_payload"] = envelope.type != "events_api"
        if envelope.type == "events_api":
            frame |= {"retry_attempt": attempt, "retry_reason": "timeout" if attempt else ""}
        ack = self._awaited[envelope_id] = asyncio.Event()
        envelope.attempts += 1
        if sockets := list(self.sockets):
            with suppress(TimeoutError, ConnectionError):
                # Slack gives each envelope to any one of the open sockets.
                await sockets[next(self._turns) % len(sockets)].send_json(frame)
                await asyncio.wait_for(ack.wait(), ACK_SECONDS)
        del self._awaited[envelope_id]
        return ack.is_set()
