"""Channel memory, as `MemoryService.channels` offers it. A request that cannot be done raises `MemoryRefusal`."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from core.config.settings import Settings
from core.domain.accounts import Account, sanitize_name
from core.domain.audience import Room
from core.domain.channels import LISTENABLE_KINDS, Channel, ChannelStatus, LogEntry, StoredPosts
from core.domain.errors import describe
from core.domain.memories import MemoryRefusal, Reason, Scope
from core.domain.messages import Overheard
from core.domain.records import Message, MessageKind
from core.domain.secrets import sanitize
from core.memory.channels import moderation, posts, reading
from core.memory.erasure import Eraser
from core.storage.journal import Journal, channels, locking

log = logging.getLogger(__name__)

_ACCESS_CHECK_SECONDS = 5


class Channels:
    def __init__(self, journal: Journal, eraser: Eraser, settings: Settings) -> None:
        self._journal = journal
        self._eraser = eraser
        self._settings = settings

    @property
    def history_days(self) -> float:
        """How far back a room's history is read when its memory is turned on."""
        days, retention = self._settings.whilom_channel_history_days, self._settings.whilom_retention_days
        return min(days, retention or days)

    # Reading

    async def resolve(self, scope: Scope) -> Scope:
        """Return the scope with the channels that it may read now. For a private scope, the platform is asked."""
        if scope.channels is not None:
            return scope
        if not (self._settings.whilom_channel_memory and await self._journal.read(channels.any_exist)):
            return replace(scope, channels={})
        # Outside a chat, or in a DM that belongs to no workspace, the channels of every workspace are loaded.
        find = locking.short_if(scope.origin.job is not None and bool(scope.room.space), reading.find_candidates)
        candidates = await self._journal.read(find, scope)
        readable = await self._readable_rooms(scope, candidates) if scope.audience.is_private else set()
        return replace(scope, channels=candidates.access(scope, readable), own_channel=candidates.own_channel)

    async def _readable_rooms(self, scope: Scope, candidates: reading.Candidates) -> set[str]:
        """Without a platform to ask, nobody is known to be in a closed room, or to be shown a hidden history."""
        if not (scope.find_readable and candidates.account and candidates.channels):
            is_member = scope.room.is_private or scope.room.kind in LISTENABLE_KINDS
            public = (channel.audience for channel in candidates.channels if is_member and channel.is_open)
            return {audience.room for audience in public if not audience.readers.without_history}
        try:
            async with asyncio.timeout(_ACCESS_CHECK_SECONDS):
                rooms = [channel.room for channel in candidates.channels]
                return set(await scope.find_readable(candidates.account, rooms))
        except Exception as error:
            log.warning(
                "The platform did not say which channels a person can read, so none is used. %s", describe(error)
            )
            return set()

    async def find(self, scope: Scope) -> Channel | None:
        if scope.room.is_private or not self._settings.whilom_channel_memory:
            return None
        return await self._journal.read(channels.find, scope.room.room)

    async def instructions(self, scope: Scope, channel: Channel) -> Message | None:
        return await self._journal.read(reading.instructions, channel, scope.room) if channel.instructions_id else None

    async def status(self, scope: Scope) -> ChannelStatus:
        self._require_allowed()
        if scope.room.is_private:
            raise MemoryRefusal(Reason.NOT_IN_A_CHANNEL)
        return await self._journal.read(reading.status, scope)

    async def log(self, scope: Scope) -> list[LogEntry]:
        return await self._journal.read(moderation.read_log, scope)

    # Importing, for the operator

    async def known_room(self, room_id: str) -> Room | None:
        channel = await self._journal.read(channels.find, room_id)
        return channel.room if channel else None

    async def add(
        self,
        room: Room,
        name: str,
        imported: Sequence[Overheard],
        *,
        kind: MessageKind = MessageKind.HEARD,
        source_ids: Mapping[str, str] | None = None,
        is_assumed: bool = False,
        dry_run: bool = False,
    ) -> StoredPosts:
        """Add messages to a room's memory in one transaction. `source_ids` gives a transcript's own id of each.

        `is_assumed` says that the room's kind is a guess, which the platform or a later import may replace.
        """
        self._require_allowed()
        cleaned = await asyncio.to_thread(posts.clean, imported)
        if dry_run:
            return await self._journal.read(posts.count_new, room, cleaned)
        where = (room, sanitize_name(name), cleaned, self._settings.whilom_timezone)
        return await self._journal.write(
            posts.add_imported, *where, kind=kind, source_ids=source_ids or {}, is_assumed=is_assumed
        )

    # Moderating

    def require_can_turn_on(self, scope: Scope) -> None:
        self._require_allowed()
        moderation.require_listenable(scope)

    async def turn_on(self, scope: Scope, name: str, outlet: str | None) -> None:
        """Start listening. `outlet` names the adapter that reads the room's history, if there is one."""
        self._require_allowed()
        since = scope.time - timedelta(days=self.history_days) if outlet and self.history_days else None
        await self._journal.write(moderation.turn_on, scope, sanitize_name(name), outlet or "", since)

    async def turn_off(self, scope: Scope) -> bool:
        return await self._journal.write(moderation.turn_off, scope)

    async def set_instructions(self, scope: Scope, name: str, text: str) -> None:
        self._require_allowed()
        if lane := await self._journal.write(moderation.set_instructions, scope, sanitize_name(name), sanitize(text)):
            await self._eraser.wait_for_journal_erasure(lane)

    async def restrict_notes(self, scope: Scope, name: str, *, to_moderators: bool) -> None:
        await self._journal.write(moderation.restrict_notes, scope, sanitize_name(name), to_moderators)

    async def remove_notes(self, scope: Scope, person: str, mentions: Sequence[Account]) -> int:
        account = await self._journal.read(moderation.find_person, scope, person, mentions)
        count, lane = await self._journal.write(moderation.remove_notes, scope, account)
        if lane:
            await self._eraser.wait_for_erasure(lane)
        return count

    async def block(self, scope: Scope, person: str, mentions: Sequence[Account]) -> None:
        account = await self._journal.read(moderation.find_person, scope, person, mentions)
        await self._journal.write(moderation.block, scope, account)

    async def unblock(self, scope: Scope, person: str, mentions: Sequence[Account]) -> bool:
        account = await self._journal.read(moderation.find_person, scope, person, mentions)
        return await self._journal.write(moderation.unblock, scope, account)

    # A member's own part

    async def opt_out(self, scope: Scope) -> bool:
        """Return once the person's part has left the disk, or False if the graph database is unavailable."""
        return await self._eraser.wait_for_erasure(await self._journal.write(moderation.opt_out, scope))

    async def opt_in(self, scope: Scope) -> bool:
        return await self._journal.write(moderation.opt_in, scope)

    def _require_allowed(self) -> None:
        if not self._settings.whilom_channel_memory:
            raise MemoryRefusal(Reason.CHANNEL_MEMORY_IS_FORBIDDEN)
