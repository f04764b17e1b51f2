"""The ways to send one part of an answer. Each returns the message's id, or "" if it has none."""

import hashlib
import logging
from collections.abc import Awaitable
from dataclasses import dataclass

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack import history
from bots.slack.address import Address
from bots.slack.api import Json, Refused, Unanswered, call, respond
from bots.slack.workspace import Workspace
from bots.slack.writing import Part
from core import RoomKind

log = logging.getLogger(__name__)

CLOCK_SKEW_SECONDS = 300

_NO_PREVIEWS: Json = {"unfurl_links": False, "unfurl_media": False}
_BAD_FORMATTING = {"invalid_blocks", "msg_blocks_too_long", "msg_too_long", "invalid_arguments"}


@dataclass(frozen=True, kw_only=True)
class Sending:
    client: AsyncWebClient
    workspace: Workspace
    address: Address
    part: Part
    name: str
    """The same on every attempt to send this part, and on no other."""
    may_be_sent: bool
    """An earlier attempt may have sent it without hearing back."""

    async def in_room(self) -> str:
        address = self.address
        thread = address.thread if address.kind == RoomKind.DM else address.thread or address.ts
        return await self._post(address.channel, thread, self.part)

    async def by_dm(self, preface: str | None) -> str:
        opened = await call(self.client.conversations_open(users=self.address.user))
        return await self._post(opened["channel"]["id"], "", self.part.after(preface) if preface else self.part)

    async def to_command(self) -> str:
        body = {"response_type": "ephemeral", "replace_original": False, **_NO_PREVIEWS}
        return await _at_most_once(respond(self.client, self.address.response_url, body | self.part.formatted()))

    async def ephemerally(self) -> str:
        # Not under the message itself: Slack shows no ephemeral message in a thread without replies.
        request = self.client.chat_postEphemeral(
            channel=self.address.channel,
            user=self.address.user,
            thread_ts=self.address.thread or None,
            **self.part.formatted(),
        )
        return await _at_most_once(call(request))

    async def _post(self, channel: str, thread: str, part: Part) -> str:
        mark = {"part": hashlib.sha256(self.name.encode()).hexdigest()[:32]}
        if self.may_be_sent and (ts := await self._find(channel, thread, mark)):
            return self.workspace.id(channel, ts)
        arguments: Json = {
            **_NO_PREVIEWS,
            "channel": channel,
            "thread_ts": thread or None,
            "metadata": {"event_type": "whilom_reply", "event_payload": mark},
        }
        try:
            posted = await call(self.client.chat_postMessage(**arguments, **part.formatted()))
        except Refused as error:
            if str(error) not in _BAD_FORMATTING:
                raise
            posted = await call(self.client.chat_postMessage(**arguments, **part.plain()))
        return self.workspace.id(channel, posted["ts"])

    async def _find(self, channel: str, thread: str, mark: Json) -> str | None:
        """Slack has no idempotency key, so each post carries a mark by which it can be found again."""
        oldest = self.address.ts or f"{float(self.address.received) - CLOCK_SKEW_SECONDS:.6f}"
        try:
            async for message in history.messages(self.client, channel, thread, oldest=oldest):
                if (message.get("metadata") or {}).get("event_payload") == mark:
                    return str(message["ts"])
        except Refused as error:
            log.warning("Slack would not show whether an answer was already sent (%s).", error)
        return None


async def _at_most_once(request: Awaitable[object]) -> str:
    """An ephemeral message cannot be read back, and its command is easily typed again."""
    try:
        await request
    except Unanswered as error:
        log.warning("Slack did not confirm an ephemeral message (%s). It is not sent again.", error)
    return ""
