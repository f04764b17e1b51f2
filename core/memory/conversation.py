"""The memory of one turn: what the answer to a message may read, and storing that answer."""

from bisect import insort
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from core.domain.audience import may_use, was_heard_in
from core.domain.channels import FindReadable
from core.domain.jobs import ReplyJob, WaitingMessage
from core.domain.memories import Origin, Scope
from core.domain.messages import Overheard
from core.domain.records import Message, MessageKind, NewAnswer, NoteProposal
from core.memory import corrections, provenance
from core.storage.journal import (
    Db,
    Journal,
    accounts,
    confirmations,
    exchanges,
    jobs,
    locking,
    messages,
    source_links,
    third_party,
)


@dataclass(frozen=True)
class Conversation:
    history: list[Message]
    """The earlier turns that this room may hear, oldest first."""
    names: dict[int, str]
    """The display names of the people in it, by account id."""
    reply: Message | None
    """The answer to this message, if an earlier attempt has stored one."""


@dataclass(frozen=True)
class UsableContext:
    thread: list[Overheard]
    forwards: list[Message]
    """What was forwarded with this message or earlier in the conversation, oldest first."""
    message_ids: frozenset[int]
    """The ids of those of both that the journal holds."""


class TurnMemory:
    """`MemoryService.open_turn` makes one. Its scope comes from the stored message, out of the model's reach."""

    def __init__(
        self, journal: Journal, job: ReplyJob, burst: Sequence[WaitingMessage], find_readable: FindReadable | None
    ) -> None:
        self._journal = journal
        self.message_ids = [each.message.id for each in burst]
        self.addresses = [each.payload.address for each in burst]
        payloads = (job.payload, *(each.payload for each in burst))
        notices = list(dict.fromkeys(notice for payload in payloads for notice in payload.notices))
        self.job = job = replace(job, payload=replace(job.payload, fragments=self.message_ids[1:], notices=notices))
        self.message = message = replace(
            burst[0].message,
            text="\n".join(each.message.text for each in burst),
            attachments=[file for each in burst for file in each.message.attachments if not file.is_voice],
        )
        """The first message, with the text and the files of the whole burst."""
        self.scope = Scope(
            account_id=message.account_id,
            room=message.audience,
            time=message.said_at,
            zone=message.zone,
            origin=Origin(id=job.payload.id, conversation=message.conversation, link=message.link, job=job),
            paused=message.fleeting,
            find_readable=find_readable,
        )

    async def load_conversation(self, turn_ids: Sequence[int], idle: timedelta) -> Conversation:
        """Load the earlier turns with these ids, unless the conversation has been idle for that long."""
        conversation = await self._journal.read(self._load_unchanged_conversation, turn_ids, idle)
        return conversation or await self._journal.read(self._load_edited_conversation, turn_ids, idle)

    async def filter_context(
        self, history: Sequence[Message], recent: Sequence[Message], thread: Sequence[Overheard]
    ) -> UsableContext:
        """Filter the platform's thread, and load the forwards of this message, of `recent` and of the thread.

        Messages that were erased, were commands, have been made private or are in `history` are left out.
        """
        return await self._journal.read(self._filter_context, history, recent, thread)

    async def was_read(self, platform_id: str, history: Sequence[Message]) -> bool:
        """Whether one of the replies in `history` had that platform message in its prompt."""
        readers = await self._journal.read(third_party.dependents_of_platform_id, platform_id)
        return any(turn.id in readers for turn in history)

    async def require_usable(self, source_ids: Collection[int], platform_ids: Collection[str]) -> None:
        """Raise `SourcesChanged` if one of these has been erased, made private or unlinked since it was read."""
        await self._journal.read(exchanges.require_usable, self.job, self.message, source_ids, platform_ids)

    async def load_sources(self, source_ids: Collection[int]) -> list[Message]:
        """Load messages that the turn has read, each with the texts of its facts."""
        return await self._journal.read(lambda db: provenance.with_fact_texts(db, messages.by_ids(db, source_ids)))

    async def save_note(self, text: str, source_ids: Collection[int], *, was_requested: bool) -> bool:
        """Store a note that the model wrote. Returns False, storing nothing, if others' words may have prompted it.

        `was_requested` says whether the message plainly asks for a note.
        """
        return await self._journal.write(_save_note, self.job, self.message, text, source_ids, was_requested)

    async def correct(
        self, quote: str, right: str, source_ids: Collection[int], *, is_trusted: bool
    ) -> corrections.CorrectionAttempt:
        """Correct the memory that the model quotes from its prompt. Without `is_trusted`, only find that memory."""
        arguments = (self.job, self.message, quote, right, source_ids, is_trusted)
        return await self._journal.write(corrections.correct_quoted, *arguments)

    async def save_answer(
        self, answer: NewAnswer, notices: Sequence[str] = (), proposal: NoteProposal | None = None
    ) -> Message:
        """Store the answer with the notices that follow it, in one transaction."""
        return await self._journal.write(_save_answer, self.job, self.message, answer, notices, proposal)

    async def notices_for(self, reply: Message) -> list[str]:
        return [notice.text for notice in await self._journal.read(messages.notices_for, reply.id)]

    def _may_read(self, earlier: Message) -> bool:
        message = self.message
        was_heard = earlier.account_id == message.account_id or was_heard_in(earlier.audience, message.audience)
        return was_heard and may_use(earlier.audience, message.audience)

    @locking.short
    def _load_unchanged_conversation(self, db: Db, turn_ids: Sequence[int], idle: timedelta) -> Conversation | None:
        turns = _in_order(db, turn_ids)
        return self._as_conversation(db, turns, idle) if len(turns) == len(turn_ids) else None

    def _load_edited_conversation(self, db: Db, turn_ids: Sequence[int], idle: timedelta) -> Conversation:
        """An edit stores its text under a new id. Finding that reads every message since the first turn."""
        turns = _in_order(db, turn_ids)
        for edited in messages.edited_before(db, self.message, min(turn_ids), self.message.said_at - idle):
            if edited.id not in turn_ids:
                insort(turns, edited, key=lambda turn: turn.said_at)
        return self._as_conversation(db, turns, idle)

    def _as_conversation(self, db: Db, turns: list[Message], idle: timedelta) -> Conversation:
        message = self.message
        reply = messages.answer_to(db, message.id)
        turns = [turn for turn in turns if turn.id not in (*self.message_ids, reply and reply.id)]
        if turns and message.said_at - turns[-1].said_at > idle:
            turns = []
        history = self._without_lost_channels(db, list(filter(self._may_read, turns)))
        account_ids = {turn.account_id for turn in (message, *history)}
        names = {account_id: accounts.get(db, account_id).name for account_id in account_ids}
        return Conversation(history, names, reply)

    def _without_lost_channels(self, db: Db, history: list[Message]) -> list[Message]:
        """Drop the replies that drew on a channel which may no longer be read here, as after the person has left it."""
        if not (replies := [turn.id for turn in history if turn.borrowed]):
            return history
        sources = source_links.sources_by_message(db, replies)
        posts = [m for m in messages.by_ids(db, set[int]().union(*sources.values())) if m.is_channel_memory]
        lost = {post.id for post in posts if not self.scope.may_see(post)}
        for reply_id in replies:
            if not lost.isdisjoint(sources[reply_id]):
                lost.add(reply_id)
        return [turn for turn in history if turn.id not in lost]

    @locking.short
    def _filter_context(
        self, db: Db, history: Sequence[Message], recent: Sequence[Message], thread: Sequence[Overheard]
    ) -> UsableContext:
        message = self.message
        seen = third_party.find_seen_messages(db, [post.id for post in thread]) if thread else {}
        in_prompt = {*self.message_ids, *(turn.id for turn in history)}
        stored_ids = {
            platform_id: stored.id
            for platform_id, stored in seen.items()
            if stored
            and was_heard_in(stored.audience, message.audience)
            and self._may_read(stored)
            and stored.id not in in_prompt
        }
        # The forwards of a stored message come from the journal, where each can be erased by itself.
        usable = [
            replace(post, forwarded=()) if post.id in stored_ids else post
            for post in thread
            if post.id in stored_ids or post.id not in seen
        ]
        parent_ids = [*self.message_ids, *(turn.id for turn in recent), *stored_ids.values()]
        forwards = [
            forward
            for forward in messages.forwards_of(db, parent_ids)
            if third_party.is_forward_of(forward, self.message_ids, message.audience) or self._may_read(forward)
        ]
        return UsableContext(usable, forwards, frozenset([*stored_ids.values(), *(f.id for f in forwards)]))


def _in_order(db: Db, ids: Sequence[int]) -> list[Message]:
    stored = {message.id: message for message in messages.by_ids(db, ids)}
    return [stored[number] for number in ids if number in stored]


@locking.concurrent
def _save_note(
    db: Db, job: ReplyJob, message: Message, text: str, source_ids: Collection[int], was_requested: bool
) -> bool:
    jobs.update_leased(db, job)
    sources = [source for source in exchanges.require_usable(db, job, message, source_ids) if source.id in source_ids]
    # A note is erased with what it took words from, and not with all that happened to be in the prompt.
    quoted = provenance.quoted_sources(text, [message.text], provenance.with_fact_texts(db, sources))
    if any(source.kind is MessageKind.ROOM_NOTE for source in sources):
        return False
    # Recall fills the prompt with weak matches, so an unrelated forward must not hold up a note that was asked for.
    if any(m.kind is MessageKind.FORWARDED or m.is_channel_memory for m in (quoted if was_requested else sources)):
        return False
    # A turn that starts again after a crash may have saved it already.
    earlier = messages.by_ids(db, messages.dependents(db, [message.id]))
    if not any(note.kind is MessageKind.NOTE and note.text == text for note in earlier):
        exchanges.add_model_note(db, job, message, message.account_id, text, [source.id for source in quoted])
    return True


@locking.concurrent
@locking.short
def _save_answer(
    db: Db, job: ReplyJob, message: Message, answer: NewAnswer, notices: Sequence[str], proposal: NoteProposal | None
) -> Message:
    reply = exchanges.add_answer(db, job, message, answer)
    for notice in notices:
        exchanges.add_notice(db, reply, notice)
    if proposal:
        question = {"proposal": exchanges.add_notice(db, reply, proposal.question), "corrects": proposal.corrects}
        number = confirmations.create(db, message.account_id, message.audience, "remember", question)
        exchanges.add_notice(db, reply, proposal.buttons(number))
    return reply
