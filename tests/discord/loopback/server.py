"""What every request to the HTTP API goes through: the token's check, scripted faults, and Discord's errors."""

import asyncio
import json
import re
from dataclasses import dataclass

from aiohttp import web

from tests.discord.loopback.posts import Upload


class Refusal(Exception):
    def __init__(self, status, code, message, **more):
        self.status, self.body = status, {"code": code, "message": message, **more}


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


async def read_body(request):
    if request.content_type != "multipart/form-data":
        return await request.json() if request.can_read_body else dict(request.query)
    parts = {part.name: (part.filename, bytes(await part.read())) async for part in await request.multipart()}
    body = json.loads(parts["payload_json"][1])
    return body | {"files": [Upload(*parts[f"files[{each['id']}]"]) for each in body["attachments"]]}


class Server:
    def __init__(self, discord):
        self._discord = discord
        self.faults = []
        self.violations = []
        """Requests that a correct bot never makes."""

    def _guarded(self, handler):
        async def handle(request):
            body = await read_body(request)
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
                return answer(refusal.body, refusal.status, Via="1.1 google")
            if isinstance(result, web.Response):
                return result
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

    def _require(self, is_valid, rule):
        if not is_valid:
            self.violations.append(rule)
            raise Refusal(400, 50035, f"Invalid Form Body: {rule}")

    def _refuse(self, broken):
        for rule in broken:
            self._require(False, rule)
