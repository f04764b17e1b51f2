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


@dataclass
class _Sent:
    envelope: Envelope
    socket: web.WebSocketResponse
    ack: asyncio.Event


class SocketMode:
    def __init__(self):
        self.sockets = {}
        self.connections = 0
        self.gaps = 0
        """How often no socket was left open."""
        self.handshakes_to_refuse = 0
        self._tickets = set()
        self._awaited = {}
        self._warned, self._retiring = set(), []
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
        self._retiring += [asyncio.create_task(self._retire(each)) for each in self._warned]
        try:
            async for frame in socket:
                if frame.type is WSMsgType.TEXT and (sent := self._awaited.pop(frame.json()["envelope_id"], None)):
                    # A late one counts too, so that no test depends on the machine's speed.
                    sent.envelope.acked = True
                    sent.ack.set()
        finally:
            del self.sockets[socket]
            self._warned.discard(socket)
            self.gaps += not self.sockets
        return socket

    async def deliver(self, envelope):
        """What comes while no socket is open is lost, and only events are tried again."""
        if not self.sockets:
            return
        for attempt, pause in enumerate((0, *RETRY_PAUSES) if envelope.type == "events_api" else (0,)):
            await asyncio.sleep(pause)
            if not envelope.acked:
                await self._attempt(envelope, attempt)
            if envelope.acked:
                return

    async def ask_to_reconnect(self):
        for socket in list(self.sockets):
            self._warned.add(socket)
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
        envelope.attempts += 1
        if sockets := [each for each in self.sockets if not each.closed]:
            with suppress(TimeoutError, ConnectionError):
                # Slack gives each envelope to any one of the open sockets.
                socket = sockets[next(self._turns) % len(sockets)]
                sent = self._awaited[envelope_id] = _Sent(envelope, socket, asyncio.Event())
                await socket.send_json(frame)
                await asyncio.wait_for(sent.ack.wait(), ACK_SECONDS)

    async def _retire(self, socket):
        """Slack closes a socket that it has warned, here as soon as there is another and all is acked."""
        while socket in self.sockets and any(
            sent.socket is socket and not sent.envelope.acked for sent in self._awaited.values()
        ):
            await asyncio.sleep(0.02)
        await socket.close()
