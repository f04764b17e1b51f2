"""The ways to send one part of an answer. Each returns the message's id, or "" if it has none."""

import hashlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bots.slack import history
from bots.slack.address import Address
from bots.slack.api import NO_PREVIEWS, Json, Refused, Unanswered, call, respond
from bots.slack.drafts import Draft
from bots.slack.install import Install
from bots.slack.parts import Part
from core import File, Result

log = logging.getLogger(__name__)

CLOCK_SKEW_SECONDS = 300

_BAD_FORMATTING = {"invalid_blocks", "msg_blocks_too_long", "msg_too_long", "invalid_arguments"}
_BAD_FORMATTING |= {"invalid_blocks_format", "attachment_payload_limit_exceeded"}


@dataclass(frozen=True, kw_only=True)
class Sending:
    install: Install
    address: Address
    part: Part
    name: str
    """The same on every attempt to send this part, and on no other."""
    may_be_sent: bool
    """An earlier attempt may have sent it without hearing back."""
    draft: Draft | None = None
    """What this part takes the place of."""

    async def in_room(self) -> str:
        if self.draft and (ts := await self.draft.become(self.part, self._mark)):
            return self.install.workspace.id(self.address.channel, ts)
        return await self._post(self.address.channel, self.address.reply_thread, self.part)

    async def by_dm(self, preface: Result | None) -> str:
        channel = await _dm(self.install, self.address.user)
        return await self._post(channel, "", self.part.after(preface) if preface else self.part)

    async def to_command(self) -> str:
        return await self._respond({"response_type": "ephemeral", "replace_original": False})

    async def in_place(self) -> str:
        return await self._respond({"replace_original": True})

    async def ephemerally(self) -> str:
        # Not under the message itself: Slack shows no ephemeral message in a thread without replies.
        request = self.install.client.chat_postEphemeral(
            channel=self.address.channel,
            user=self.address.user,
            thread_ts=self.address.thread or None,
            **self.part.formatted(),
        )
        return await _at_most_once(call(request))

    @property
    def _mark(self) -> Json:
        """Slack has no idempotency key, so each post carries a mark by which it can be found again."""
        digest = hashlib.sha256(self.name.encode()).hexdigest()[:32]
        return {"event_type": "whilom_reply", "event_payload": {"part": digest}}

    async def _respond(self, manner: Json) -> str:
        body = manner | NO_PREVIEWS | self.part.formatted()
        return await _at_most_once(respond(self.install.client, self.address.response_url, body))

    async def _post(self, channel: str, thread: str, part: Part) -> str:
        client, workspace, mark = self.install.client, self.install.workspace, self._mark

        def is_marked(message: Json) -> bool:
            return bool((message.get("metadata") or {}).get("event_payload") == mark["event_payload"])

        oldest = self.address.ts or f"{max(float(self.address.received) - CLOCK_SKEW_SECONDS, 0):.6f}"
        if self.may_be_sent and (ts := await _find(self.install, channel, thread, oldest, is_marked)):
            return workspace.id(channel, ts)
        arguments: Json = {**NO_PREVIEWS, "channel": channel, "thread_ts": thread or None, "metadata": mark}
        try:
            posted = await call(client.chat_postMessage(**arguments, **part.formatted()))
        except Refused as error:
            if str(error) not in _BAD_FORMATTING:
                raise
            posted = await call(client.chat_postMessage(**arguments, **part.plain()))
        return workspace.id(channel, posted["ts"])


async def upload(install: Install, address: Address, file: File, *, may_be_sent: bool) -> None:
    """To the person's DM, wherever they asked: a file cannot be ephemeral."""

    def has_it(message: Json) -> bool:
        return install.workspace.wrote(message) and any(f.get("title") == file.name for f in message.get("files", []))

    channel = await _dm(install, address.user)
    thread = address.thread if channel == address.channel else ""
    if not (may_be_sent and await _find(install, channel, thread, address.ts or address.received, has_it)):
        place: Json = {"channel": channel, "thread_ts": thread or None}
        await call(install.client.files_upload_v2(file=file.content, filename=file.name, title=file.name, **place))


async def _dm(install: Install, user: str) -> str:
    return str((await call(install.client.conversations_open(users=user)))["channel"]["id"])


async def _find(install: Install, channel: str, thread: str, oldest: str, is_it: Callable[[Json], bool]) -> str | None:
    try:
        async for message in history.messages(install.client, channel, thread, oldest=oldest):
            if is_it(message):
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
