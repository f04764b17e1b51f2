"""`MemoryService`: the only way into memory, for the agent, the chat commands, the command line and MCP alike.

Its methods take a `Scope`, which says whose memory is used and who will see the result, so no caller can skip the
audience rule. `open_turn` takes the scope from a stored message. A request that cannot be done raises
`MemoryRefusal`.
"""

import asyncio
import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from core.config.settings import Settings
from core.domain.accounts import Account
from core.domain.audience import Room
from core.domain.channels import FindReadable
from core.domain.clock import now
from core.domain.jobs import ReplyJob, WaitingMessage
from core.domain.memories import (
    NO_ACCOUNT,
    AudienceChange,
    Correction,
    ErasureExtent,
    ErasureProposal,
    Memory,
    MemoryRefusal,
    MemorySelection,
    Origin,
    Reason,
    RoomNote,
    Scope,
    Source,
)
from core.domain.messages import MAX_MESSAGE_CHARS, Forwarded, Overheard
from core.domain.records import AccountRow, Fact, Message, MessageKind, stating_ids
from core.domain.secrets import sanitize
from core.domain.visible import VisibleMemories
from core.memory import erasure_requests, lookup, notes, sharing
from core.memory.channels import reading
from core.memory.channels.activity import ChannelActivity
from core.memory.channels.search import recall_with_channels
from core.memory.channels.service import Channels
from core.memory.conversation import TurnMemory
from core.memory.erasure import Eraser
from core.memory.inbox import Inbox
from core.memory.recall import Query, Recall
from core.memory.reminders import Reminders
from core.storage.journal import Db, Journal, accounts, links, rooms

if TYPE_CHECKING:
    from core.memory.transfer.service import Transfer

LINK_CODE_LIFETIME = links.CODE_LIFETIME
_LINK_CODE_ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # Without characters that look alike.
_LINK_CODE_LENGTH = 8
_TIMELINE_SEARCH_CHARS = 20_000
_MAX_NEAR_MATCHES = 5


class MemoryService:
    def __init__(self, journal: Journal, recall: Recall, eraser: Eraser, settings: Settings) -> None:
        self._journal = journal
        self._recall = recall
        self._eraser = eraser
        self._settings = settings
        self.inbox = Inbox(journal, eraser, settings)
        """Events from a chat platform. They change memory but never read it out, so they need no scope."""
        self.channels = Channels(journal, eraser, settings)
        self.reminders = Reminders(journal, settings)
        self.activity = ChannelActivity(journal, recall, self.channels)

    @cached_property
    def transfer(self) -> "Transfer":
        """Import and export. The file formats are loaded on first use, which keeps other commands quick to start."""
        from core.memory.transfer.service import Transfer

        return Transfer(self._journal, self._recall.embedder)

    async def scope(
        self,
        account: Account,
        room: Room,
        *,
        name: str = "",
        private: bool = False,
        moderator: bool = False,
        create: bool = True,
    ) -> Scope:
        """Make the scope for one message or request of a person in a room.

        With `private`, only that person sees the result, so it may use all of their memory. Without `create`, nothing
        is stored about a new person or room, and the scope can only read and erase.
        """

        def load(db: Db) -> Scope:
            row = accounts.upsert(db, account, name) if create else accounts.find(db, account)
            return Scope(
                account_id=row.id if row else NO_ACCOUNT,
                room=rooms.get_or_create_audience(db, room) if create else rooms.peek_audience(db, room),
                private=private,
                time=now(),
                zone=(row and row.zone) or self._settings.whilom_timezone,
                locale=row.locale if row else "",
                origin=Origin(conversation=room.id),
                moderator=moderator,
                paused=bool(row and row.paused),
            )

        return await (self._journal.write(load) if create else self._journal.read(load))

    def open_turn(
        self, job: ReplyJob, burst: Sequence[WaitingMessage], find_readable: FindReadable | None = None
    ) -> TurnMemory:
        """The memory of the turn that answers the job's message, which is the first of `burst`."""
        return TurnMemory(self._journal, job, burst, find_readable)

    # Reading

    async def recall(
        self,
        scope: Scope,
        text: str,
        *,
        as_of: datetime | None = None,
        include_ended: bool = False,
        matches_only: bool = True,
        prefer_facts: bool = False,
        typed: bool = False,
        synonyms: Sequence[str] = (),
        max_chars: int | None = None,
        previous_turns: Sequence[str] = (),
        exclude: Collection[int] = (),
        channel_label_chars: int = 0,
    ) -> list[Memory]:
        """Search the person's memory, the room's notes and the channels that the scope may read, best match first.

        For a model's prompt, turn `matches_only` off: the remaining characters are then filled with weaker matches
        and the person's profile. `exclude` holds the ids of messages that are in the prompt already, and
        `channel_label_chars` is what the prompt adds to each memory of a channel.

        For a list that a person will read, turn `typed` on: typos are then corrected, the closest memories stand in
        for missing matches, and neither the person's questions nor a fact beside its own message are listed.
        Such a list also has the memories that contain one of the `synonyms`.
        """
        query = Query(
            account_id=scope.account_id or None,
            here=scope.audience,
            room=scope.room,
            text=sanitize(text),
            now=scope.time,
            zone=scope.zone,
            budget=max_chars or self._settings.whilom_recall_chars,
            before=list(map(sanitize, previous_turns)),
            skip=exclude,
            include_ended=include_ended,
            matches_only=matches_only,
            prefer_facts=prefer_facts,
            typed=typed,
            synonyms=synonyms,
            as_of=as_of,
        )
        scope = await self.channels.resolve(scope)
        return await recall_with_channels(self._journal, self._recall, query, scope, channel_label_chars)

    async def list_memories(self, scope: Scope, including: Collection[str] = ()) -> VisibleMemories:
        """The person's own memory. Channel memories are added only if `including` has their ids."""
        scope = await self.channels.resolve(scope) if including else scope
        return await self._journal.read(lookup.load_visible, scope, including)

    async def timeline(self, scope: Scope, topic: str = "") -> tuple[list[Message | Fact], VisibleMemories]:
        """What was true when, oldest first, about a topic or about everything. The second value has the end dates."""
        if not topic:
            visible = await self.list_memories(scope, await self._journal.read(reading.latest_fact_ids, scope))
            return visible.timeline(), visible
        scope = await self.channels.resolve(scope)
        found = await self.recall(scope, topic, include_ended=True, max_chars=_TIMELINE_SEARCH_CHARS)
        visible = await self.list_memories(scope, [memory.id for memory in found if memory.channel])
        return visible.timeline({memory.id for memory in found}), visible

    async def select(self, scope: Scope, ids: Sequence[str], *, unlimited: bool = False) -> MemorySelection:
        """Load memories by ids such as `m12`, `f3` and `i1`. `unlimited` lifts the limit on ids, for the operator."""
        scope = await self.channels.resolve(scope)
        return await self._journal.read(lookup.select_for_display, scope, ids, unlimited=unlimited)

    async def suggest(self, scope: Scope, typed: str) -> list[Message | Fact]:
        """Complete a half-typed search. Only a private scope gets suggestions."""
        return await self._journal.read(lookup.suggest, scope, typed)

    async def last_reply(self, scope: Scope) -> Message | None:
        return await self._journal.read(lookup.last_reply, scope)

    async def reply_sources(self, scope: Scope, reply_id: str) -> list[Source]:
        return await self._journal.read(lookup.reply_sources, await self.channels.resolve(scope), reply_id)

    async def room_notes(self, scope: Scope) -> list[RoomNote]:
        """The notes of the room and of its workspace, latest first."""
        return await self._journal.read(lookup.room_notes, scope)

    async def count_own_room_notes(self, scope: Scope) -> int:
        """How many room notes, in any room, would be erased with the person's whole memory."""
        return await self._journal.read(erasure_requests.count_room_notes, scope)

    async def accounts(self, scope: Scope) -> list[AccountRow]:
        """The person's account, followed in a private scope by those that are linked with it."""
        return await self._journal.read(accounts.readable_accounts, scope.account_id, scope.audience)

    # Storing. Each of these returns the id of what it stored.

    async def add_message(self, scope: Scope, text: str) -> str:
        """Store something that the person said. It can be recalled at once, and is learned in the background."""
        return f"m{await self._journal.write(notes.add_message, scope, _clean(text))}"

    async def remember(self, scope: Scope, text: str, forwarded: Sequence[Forwarded] = ()) -> str:
        """Save a note that the person asked for."""
        text = _clean(text) if text or not forwarded else ""
        return f"m{await self._journal.write(notes.remember, scope, text, _clean_forwards(forwarded))}"

    async def remember_quoted(self, scope: Scope, quoted: Overheard) -> str:
        """Save a message of this room under its author's name. The copy is erased with the original's words."""
        quoted = replace(quoted, text=sanitize(quoted.text), forwarded=_clean_forwards(quoted.forwarded))
        return f"m{await self._journal.write(notes.remember_quoted, scope, quoted)}"

    async def remember_files(
        self, scope: Scope, post: Origin, files: Sequence[tuple[str, Sequence[str]]], source_ids: Collection[int] = ()
    ) -> list[str]:
        """Save the passages of a message's files under their names. They can be recalled, but are never learned."""
        cleaned = await asyncio.to_thread(
            lambda: [(sanitize(name), list(map(sanitize, parts))) for name, parts in files]
        )
        file_ids = await self._journal.write(notes.remember_files, scope, post, cleaned, source_ids)
        return [f"m{number}" for number in file_ids]

    async def confirm_notes(
        self, scope: Scope, agreed: bool, number: int | None, read_notes: Callable[[str], Sequence[str]]
    ) -> str | None:
        """Answer the question whether to save the model's notes. `read_notes` gets them out of the stored question."""
        return await self._journal.write(notes.confirm_notes, scope, agreed, number, read_notes)

    async def add_room_note(self, scope: Scope, text: str) -> str:
        """Save a note that everyone in the room can use."""
        return f"m{await self._journal.write(notes.add_room_note, scope, _clean(text))}"

    # Changing

    async def correct(self, scope: Scope, memory_id: str, text: str) -> Correction:
        """Mark a memory as never having been true, and save the right words as a note."""
        return await self._journal.write(notes.correct, await self.channels.resolve(scope), memory_id, _clean(text))

    async def restore(self, scope: Scope, memory_id: str) -> None:
        """Undo the ending or the correction of a memory."""
        await self._journal.write(notes.restore, await self.channels.resolve(scope), memory_id)

    async def share(self, scope: Scope, memory_id: str) -> AudienceChange:
        """Let the room hear a memory, or from a DM the whole workspace."""
        return await self._journal.write(sharing.share, await self.channels.resolve(scope), memory_id)

    async def make_private(self, scope: Scope, memory_id: str) -> AudienceChange:
        return await self._journal.write(sharing.make_private, await self.channels.resolve(scope), memory_id)

    async def set_timezone(self, scope: Scope, zone: str) -> None:
        """With an empty zone, the platform's zone counts again."""
        await self._journal.write(accounts.set_timezone, scope.account_id, zone)

    async def create_link_code(self, scope: Scope) -> str:
        if not scope.room.is_private:
            raise MemoryRefusal(Reason.LINKING_NEEDS_A_DM)
        code = "".join(secrets.choice(_LINK_CODE_ALPHABET) for _ in range(_LINK_CODE_LENGTH))
        await self._journal.write(links.create_code, scope.account_id, code)
        return code

    async def link(self, scope: Scope, code: str) -> AccountRow:
        """Link with the account that made the code, and return that account. A code that a room saw is cancelled."""
        other = await self._journal.write(sharing.link, scope, code)
        if isinstance(other, Reason):
            raise MemoryRefusal(other)
        return other

    async def unlink(self, scope: Scope) -> None:
        await self._eraser.wait_for_erasure(await self._journal.write(sharing.unlink, scope))

    # Erasing. A result of False means that the graph database is unavailable, and its part is done when it is back.

    async def forget(self, scope: Scope, ids: Sequence[str], *, unlimited: bool = False) -> bool:
        """Erase memories by id, and return once their text has left the disk. `unlimited` is as for `select`."""
        scope = await self.channels.resolve(scope)
        lane = await self._journal.write(erasure_requests.erase_ids, scope, ids, unlimited=unlimited)
        return await self._eraser.wait_for_erasure(lane)

    async def preview_erasure(self, scope: Scope, ids: Sequence[str]) -> ErasureExtent | None:
        """Count what `forget` would erase with these memories. Returns None if one of them is a whole import."""
        selection = await self._journal.read(erasure_requests.select_erasable, await self.channels.resolve(scope), ids)
        targets = selection.targets
        return None if selection.imports else await self._eraser.preview(targets, targets.messages)

    async def forget_everything(self, scope: Scope, *, keep_notes: bool = False) -> bool:
        """Erase the whole memory of the person, on every linked account and whatever the scope's audience.

        With `keep_notes`, the room notes that they wrote stay, without their name.
        """
        lane = await self._journal.write(erasure_requests.erase_everything, scope, keep_notes)
        return await self._eraser.wait_for_erasure(lane)

    async def propose_erasure(self, scope: Scope, ids: Sequence[str]) -> ErasureProposal:
        """Prepare an erasure for `confirm_erasure`."""
        scope = await self.channels.resolve(scope)
        return await self._propose(scope, await self._journal.read(erasure_requests.select_erasable, scope, ids))

    async def propose_erasing_everything(self, scope: Scope, *, keep_notes: bool = False) -> ErasureProposal:
        return await self._journal.write(erasure_requests.propose_everything, scope, keep_notes)

    async def propose_erasing_channel(self, scope: Scope) -> tuple[ErasureProposal, int] | None:
        """Prepare the erasure of the room's channel memory, and count its messages. Returns None if it has none."""
        return await self._journal.write(erasure_requests.propose_channel, scope)

    async def propose_erasing_matches(self, scope: Scope, words: str) -> ErasureProposal | None:
        """Prepare the erasure of what contains all of the words. Returns None if nothing matches.

        If no memory contains the words, the closest ones are proposed. In a turn of the agent, the message that asked
        for this is erased too.
        """
        unlisted = _asking_message(scope)
        visible = await self.list_memories(scope)
        scope, text = await self.channels.resolve(scope), words.strip("\"'“”‘’ ")
        selection = await asyncio.to_thread(visible.find_by_words, text, unlisted)
        selection.messages += await self._journal.read(lookup.written_in_channels, scope, text)
        if unlisted:
            selection.messages = [found for found in selection.messages if found.kind is not MessageKind.ROOM_NOTE]
        selection = selection or await self._near_matches(scope, words, unlisted)
        return await self._propose(scope, selection, unlisted) if selection else None

    async def propose_erasing_latest(self, scope: Scope, count: int) -> ErasureProposal | None:
        """Like `propose_erasing_matches`, for the last things that the person said."""
        unlisted = _asking_message(scope)
        selection = await self._journal.read(erasure_requests.select_latest, scope, count, unlisted)
        return await self._propose(scope, selection, unlisted) if selection else None

    async def confirm_erasure(self, scope: Scope, agreed: bool, number: int | None = None) -> bool | None:
        """Answer the proposal with this number, or the latest. Returns None if the person declined."""
        lane = await self._journal.write(erasure_requests.confirm, scope, agreed, number)
        return await self._eraser.wait_for_erasure(lane) if lane else None

    async def _propose(self, scope: Scope, selection: MemorySelection, unlisted: Sequence[int] = ()) -> ErasureProposal:
        proposal = await self._journal.write(erasure_requests.propose, scope, selection, unlisted)
        if selection.imports:
            return proposal
        targets = replace(selection.targets, messages=[*selection.targets.messages, *unlisted])
        listed = [entry.id for entry in proposal.entries if isinstance(entry, Message)]
        return replace(proposal, extent=await self._eraser.preview(targets, {*listed, *unlisted}))

    async def _near_matches(self, scope: Scope, words: str, exclude: Collection[int]) -> MemorySelection:
        scope = replace(scope, channels={})
        found = (await self.recall(scope, words, include_ended=True, exclude=exclude))[:_MAX_NEAR_MATCHES]
        selection = await self.select(scope, [memory.id for memory in found if memory.kind != MessageKind.ROOM_NOTE])
        stating = stating_ids(selection.facts)
        selection.messages = [message for message in selection.messages if message.id not in stating]
        return selection


def _asking_message(scope: Scope) -> list[int]:
    """The id of the message that the agent is answering. A typed command is not stored, so it has none."""
    job = scope.origin.job
    return [job.message_id] if job and job.message_id else []


def _clean(text: str) -> str:
    text = text.strip()
    if not text:
        raise MemoryRefusal(Reason.TEXT_IS_EMPTY)
    if len(text) > MAX_MESSAGE_CHARS:
        raise MemoryRefusal(Reason.TEXT_IS_TOO_LONG, limit=f"{MAX_MESSAGE_CHARS:,}")
    return sanitize(text)


def _clean_forwards(forwarded: Sequence[Forwarded]) -> tuple[Forwarded, ...]:
    return tuple(replace(forward, text=_clean(forward.text)) for forward in forwarded)
