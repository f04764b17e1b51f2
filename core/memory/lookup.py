"""Read a person's memory by id or as a list. Every function applies the audience rule of its scope."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from core.domain import words
from core.domain.audience import was_heard_in
from core.domain.memories import MemoryRefusal, MemorySelection, Reason, RoomNote, Scope, Source, parse_ids
from core.domain.records import Entity, Fact, Message, MessageKind, personalize_fact
from core.domain.timeline import group_repeats
from core.domain.visible import VisibleMemories, without_hidden_links
from core.memory.channels import reading
from core.storage.journal import Db, accounts, channels, facts, imports, messages, rooms

MAX_IDS = 500
_MAX_UNKNOWN_IDS_NAMED = 10
_MAX_SUGGESTIONS = 25
_MAX_SUGGESTION_WORDS = 5


def load_visible(db: Db, scope: Scope, channel_ids: Collection[str] = ()) -> VisibleMemories:
    """Load the person's memory, and those of `channel_ids` that are a channel's, with their history."""
    owners = accounts.readable_accounts(db, scope.account_id, scope.audience)
    owner_ids = [account.id for account in owners]
    entities: dict[str, Entity] = {}
    all_facts: list[Fact] = []
    for owner_id in owner_ids:
        own_entities, own_facts = facts.revised_after(db, owner_id, 0)
        entities |= {entity.uuid: entity for entity in own_entities}
        all_facts += own_facts
    visible = list(filter(scope.may_see, messages.of_accounts(db, owner_ids)))
    posts, decisions = reading.load_with_history(db, scope, channel_ids) if channel_ids else ([], [])
    topics = {uuid: Entity(uuid, "", [], {}) for fact in decisions for uuid in (fact.subject, fact.object)}
    visible, all_facts, entities = visible + posts, all_facts + decisions, entities | topics
    names = reading.channel_names(db, {post.account_id for post in posts})
    if scope.audience.is_private:
        return VisibleMemories(owners, visible, all_facts, entities, imports.of_accounts(db, owner_ids), names)
    # An entity's name and attributes may have been learned in any room.
    unnamed = {uuid: replace(entity, name="", attributes={}) for uuid, entity in entities.items()}
    return VisibleMemories(owners, visible, all_facts, unnamed, [], names)


def select(db: Db, scope: Scope, ids: Sequence[str], *, unlimited: bool = False) -> MemorySelection:
    """Load the memories with these ids, or refuse. Somebody else's memory is as unknown as one that never existed."""
    if len(ids) > MAX_IDS and not unlimited:
        raise MemoryRefusal(Reason.TOO_MANY_IDS, limit=str(MAX_IDS))
    selection, unknown = _resolve(db, scope, ids)
    if unknown:
        more = ", …" if len(unknown) > _MAX_UNKNOWN_IDS_NAMED else ""
        raise MemoryRefusal(Reason.UNKNOWN_ID, ids=", ".join(unknown[:_MAX_UNKNOWN_IDS_NAMED]) + more)
    return selection


def select_for_display(db: Db, scope: Scope, ids: Sequence[str], *, unlimited: bool) -> MemorySelection:
    """Like `select`, but the facts lack the sources and endings that the scope may not see."""
    selection = select(db, scope, ids, unlimited=unlimited)
    linked = {number for f in selection.facts for number in (*f.sources, *(ending.message_id for ending in f.endings))}
    visible_ids = {message.id for message in messages.by_ids(db, linked) if scope.may_see(message)}
    return replace(selection, facts=[without_hidden_links(fact, visible_ids) for fact in selection.facts])


def select_one(db: Db, scope: Scope, memory_id: str) -> tuple[Message | Fact, Message]:
    """Load a message or fact that is not a channel's, with the message that gives it its audience."""
    selection = select(db, scope, [memory_id])
    if not (selection.facts or selection.messages):
        raise MemoryRefusal(Reason.UNKNOWN_ID, ids=memory_id)
    entry = selection.facts[0] if selection.facts else selection.messages[0]
    source = messages.by_ids(db, [entry.message_id])[0] if isinstance(entry, Fact) else entry
    if source.is_channel_memory:
        raise MemoryRefusal(Reason.CHANNEL_MEMORY_CANNOT_BE_CHANGED, id=memory_id)
    return entry, source


def written_in_channels(db: Db, scope: Scope, text: str) -> list[Message]:
    """Find the person's own messages in channel memory that contain all of these words."""
    parts, terms = text.casefold().split(), set(words.tokenize(text))
    # SQLite ignores the case of ASCII letters only, so the search is not left to it.
    written = channels.written_by(db, _readable_ids(db, scope)) if parts else []
    found = (message for message in written if all(part in message.text.casefold() for part in parts))
    # A copy of a message to the bot goes with that message, which is found in the person's own memory.
    overheard = (m for m in found if not channels.is_copy(m))
    return [m for m in overheard if reading.may_see_own(scope, m) and terms <= set(words.tokenize(m.text))]


def with_repeats(db: Db, scope: Scope, chosen: Sequence[Fact]) -> list[Fact]:
    """Add the visible facts that `/memory` shows as one with a chosen fact."""
    alike = facts.with_texts(db, _readable_ids(db, scope), (fact.text for fact in chosen))
    visible_ids = {m.id for m in messages.by_ids(db, {fact.message_id for fact in alike}) if scope.may_see(m)}
    groups = group_repeats({fact.uuid: fact for fact in alike if fact.message_id in visible_ids})
    ids = {fact.id for fact in chosen}
    repeats = (fact for group in groups if any(fact.id in ids for fact in group) for fact in group)
    return [*chosen, *(fact for fact in repeats if fact.id not in ids)]


def require_note_rights(db: Db, scope: Scope, note: Message) -> None:
    """Only its author or a moderator may erase a room note or narrow its audience."""
    if not scope.moderator and note.account_id not in accounts.linked_ids(db, scope.account_id):
        raise MemoryRefusal(Reason.ROOM_NOTE_IS_SOMEBODY_ELSES, id=f"m{note.id}")


def suggest(db: Db, scope: Scope, typed: str) -> list[Message | Fact]:
    """The latest memories that contain all that was typed, facts first. A half-typed word counts."""
    owners = accounts.readable_accounts(db, scope.account_id, scope.audience)
    if not (owners and scope.audience.is_private):
        return []
    owner_ids, parts = [account.id for account in owners], typed[:200].split()[:_MAX_SUGGESTION_WORDS]
    by_id, _ = _resolve(db, scope, (parse_ids(typed) or [])[:1])
    found_facts = [*by_id.facts, *facts.latest_containing(db, owner_ids, parts, _MAX_SUGGESTIONS)]
    found_messages = [*by_id.messages, *messages.latest_containing(db, owner_ids, parts, _MAX_SUGGESTIONS)]
    named = [replace(fact, text=personalize_fact(fact, owners[0].name)) for fact in found_facts]
    entries: list[Message | Fact] = [*named, *found_messages]
    return entries[:_MAX_SUGGESTIONS]


def room_notes(db: Db, scope: Scope) -> list[RoomNote]:
    workspace = rooms.find_workspace_audience_id(db, scope.room.space)
    return [
        RoomNote(note, accounts.get(db, note.account_id).name, note.audience.number == workspace)
        for note in reversed(rooms.visible_room_notes(db, scope.room))
    ]


def last_reply(db: Db, scope: Scope) -> Message | None:
    # Another conversation counts too, because a slash command does not know which thread it was typed beside.
    for conversation in (scope.origin.conversation, None):
        reply = messages.last_answer(db, scope.account_id, conversation)
        if reply and (scope.audience.is_private or was_heard_in(reply.audience, scope.room)):
            return reply
    return None


def reply_sources(db: Db, scope: Scope, reply_id: str) -> list[Source]:
    """What was in a reply's prompt, starting with what shares the most words with the question and the reply."""
    _, reply = select_one(db, scope, reply_id)
    question = messages.question_of(db, reply.id)
    own_ids = _readable_ids(db, scope)
    notes = rooms.visible_room_notes(db, scope.room)
    terms = set(words.tokenize(f"{reply.text} {question.text if question else ''}"))

    def is_visible(source: Message) -> bool:
        if source.account_id in own_ids or source.is_channel_memory:
            return source != question and scope.may_see(source)
        return source in notes if source.kind is MessageKind.ROOM_NOTE else was_heard_in(source.audience, scope.room)

    def relevance(source: Message) -> tuple[bool, int, int]:
        return source.kind is not MessageKind.REPLY, len(terms.intersection(words.tokenize(source.text))), source.id

    sources = sorted(filter(is_visible, messages.prompt_sources_of(db, reply.id)), key=relevance, reverse=True)

    def author(source: Message) -> str | None:
        if source.account_id in own_ids:
            return None
        return source.speaker if source.is_channel_memory else accounts.get(db, source.account_id).name

    return [Source(source, author(source)) for source in sources]


def _readable_ids(db: Db, scope: Scope) -> set[int]:
    return {account.id for account in accounts.readable_accounts(db, scope.account_id, scope.audience)}


def _resolve(db: Db, scope: Scope, ids: Sequence[str]) -> tuple[MemorySelection, list[str]]:
    """Return the visible memories with these ids, and the ids that name none."""
    own_ids = _readable_ids(db, scope)

    def is_visible(message: Message) -> bool:
        if message.author_id in own_ids:
            return reading.may_see_own(scope, message)
        return (message.account_id in own_ids or message.is_channel_memory) and scope.may_see(message)

    selection, unknown = MemorySelection(), []
    for memory_id in ids:
        size = len(selection)
        kind, number = (memory_id[0].lower(), int(memory_id[1:])) if _is_id(memory_id) else ("", 0)
        if kind == "m":
            selection.messages += [
                message
                for message in messages.by_ids(db, [number])
                if is_visible(message) or message in rooms.visible_room_notes(db, scope.room)
            ]
        elif kind == "f":
            selection.facts += [
                f for f in facts.by_ids(db, [number]) if is_visible(*messages.by_ids(db, [f.message_id]))
            ]
        elif kind == "i" and scope.audience.is_private:
            selection.imports += [row for row in imports.of_accounts(db, own_ids) if row.id == number]
        if len(selection) == size:
            unknown.append(memory_id)
    return selection, unknown


def _is_id(text: str) -> bool:
    return parse_ids(text) == [text.lower()]
