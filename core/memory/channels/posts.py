"""Store what members say in a room: live, from its history, or from an export. Each function is one transaction."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from core.domain.accounts import sanitize_name
from core.domain.audience import TERMINAL, Audience, Room, RoomKind
from core.domain.channels import LISTENABLE_KINDS, Channel, StoredPosts, for_past_messages
from core.domain.jobs import Targets
from core.domain.messages import MAX_MESSAGE_CHARS, Incoming, Overheard
from core.domain.records import Message, MessageKind
from core.domain.secrets import sanitize
from core.memory.erasure import queue_erasure
from core.memory.recall import cues
from core.storage.journal import Db, accounts, channels, locking, messages, moderation, rooms, source_links
from core.storage.journal.third_party import overheard_receipt


def clean(posts: Sequence[Overheard]) -> list[Overheard]:
    """Keep people's messages, each as one masked text that includes its forwards and the names of its files."""
    return [
        replace(post, text=clean_text(post.full_text), name=sanitize_name(post.name), forwarded=(), attachments=())
        for post in posts
        if post.full_text and not post.from_bot
    ]


def clean_text(text: str) -> str:
    # Masking comes before the cut, which could otherwise leave the first half of a key.
    return sanitize(text[: 2 * MAX_MESSAGE_CHARS])[:MAX_MESSAGE_CHARS]


@locking.concurrent
def overhear(
    db: Db, room: Room, name: str, posts: Sequence[Overheard], zone: str, *, are_past: bool = False
) -> StoredPosts:
    """Store messages if their room is listening, and has no outsiders at present."""
    channel = channels.find(db, room.id)
    return _overhear_in(db, channel, room, name, posts, zone, are_past=are_past) if channel else StoredPosts()


def _overhear_in(
    db: Db, channel: Channel, room: Room, name: str, posts: Sequence[Overheard], zone: str, *, are_past: bool = False
) -> StoredPosts:
    if room.kind is RoomKind.UNKNOWN:  # One failed look-up must not put the room's memory out of use.
        return StoredPosts()
    if channel.is_assumed and room.space == TERMINAL:
        return StoredPosts()  # A terminal chat only repeats the import's guess, which `--open` may still correct.
    audience = channels.record_state(db, channel, room, name)
    if not (channel.listening and room.kind in LISTENABLE_KINDS):
        return StoredPosts()
    return (_store_past if are_past else _store)(db, channel, audience, posts, zone)


def _store_past(
    db: Db,
    channel: Channel,
    audience: Audience,
    posts: Sequence[Overheard],
    zone: str,
    kind: MessageKind = MessageKind.HEARD,
    source_ids: Mapping[str, str] | None = None,
) -> StoredPosts:
    room = for_past_messages(audience.as_room())
    kept = _without_erased_authors(db, posts)
    stored = _store(db, channel, rooms.get_or_create_audience(db, room), kept, zone, kind, source_ids)
    return replace(stored, duplicates=stored.duplicates + len(posts) - len(kept))


def _without_erased_authors(db: Db, posts: Sequence[Overheard]) -> list[Overheard]:
    """Leave out what people said before their whole memory was erased."""
    erased_at = moderation.erasure_times(db, {post.account.key for post in posts if post.account})
    return [p for p in posts if not (p.account and p.account.key in erased_at and p.time <= erased_at[p.account.key])]


def add_imported(
    db: Db,
    room: Room,
    name: str,
    posts: Sequence[Overheard],
    zone: str,
    *,
    kind: MessageKind,
    source_ids: Mapping[str, str],
    is_assumed: bool,
) -> StoredPosts:
    """Store messages whether or not the room is listening. If the room is known, the narrower audience counts."""
    channel = channels.get_or_create(db, room, name, is_assumed=is_assumed)
    if channel.is_assumed and not is_assumed:
        audience = channels.record_state(db, channel, room, name)
    elif channel.audience.kind is RoomKind.CLOSED or (is_assumed and channel.audience.kind is RoomKind.OPEN):
        audience = channel.audience
    else:
        audience = rooms.get_or_create_audience(db, room)
    return _store_past(db, channel, audience, posts, zone, kind, source_ids)


def count_new(db: Db, room: Room, posts: Sequence[Overheard]) -> StoredPosts:
    """Count what `add_imported` would do."""
    new, _ = _select_new(db, room.id, _without_erased_authors(db, posts))
    authors = moderation.find_authors(db, room.space, {post.account.key for post in new if post.account})
    excluded = sum(1 for post in new if post.account and authors.get(post.account.key, 0) is None)
    return StoredPosts(len(new) - excluded, len(posts) - len(new), excluded)


def copy_addressed(db: Db, channel: Channel, incoming: Incoming, earlier_copy: Message | None, zone: str) -> None:
    """Add a message that was addressed to the bot to its room's memory, unless it is a question or a command.

    `earlier_copy` is given if the message was overheard first, as when the history is read after a restart.
    """
    if earlier_copy:
        original = messages.by_platform_id(db, incoming.id)
        if original and _is_for_the_room(original, incoming.room.id):
            source_links.add_prompt_sources(db, earlier_copy.id, [original.id])
        else:
            queue_erasure(db, Targets(messages=[earlier_copy.id]))
    post = Overheard(
        id=incoming.id,
        account=incoming.account,
        name=incoming.name or accounts.upsert(db, incoming.account).name,
        text=incoming.text,
        time=incoming.time,
        link=incoming.link,
        thread=incoming.thread,
    )
    _overhear_in(db, channel, incoming.room, incoming.room_name, [post], zone)


def release_platform_id(db: Db, platform_id: str) -> Message | None:
    """Turn an overheard message into a copy, because it is now being received as one that addresses the bot."""
    stored = messages.by_platform_id(db, platform_id)
    if stored is None or not stored.is_channel_memory:
        return None
    messages.update_fields(db, [stored.id], platform_id=channels.copy_id(platform_id))
    return stored


def _store(
    db: Db,
    channel: Channel,
    audience: Audience,
    posts: Sequence[Overheard],
    zone: str,
    kind: MessageKind = MessageKind.HEARD,
    source_ids: Mapping[str, str] | None = None,
) -> StoredPosts:
    locking.acquire_locks(db, f"channel {audience.room}")
    new, originals = _select_new(db, audience.room, posts)
    # An excluded message gets a receipt too, or reading the history later would store it after all.
    channels.add_receipts(db, [post.id for post in new])
    authors = _author_ids(db, audience.space, new)
    rows = [
        {
            "audience_id": audience.number,
            "conversation": post.thread or audience.room,
            "kind": kind,
            "platform_id": channels.copy_id(post.id) if post.id in originals else post.id,
            "source_id": source_ids.get(post.id) if source_ids else None,
            "author_id": author_id,
            "speaker": post.name,
            "text": post.text,
            "said_at": post.time,
            "zone": zone,
            "link": post.link,
        }
        for post in new
        if (author_id := authors[post.account.key] if post.account else channel.account_id)
    ]
    if rows:
        channels.add_messages(db, channel, rows)
    for platform_id, original in originals.items():
        if copy := messages.by_platform_id(db, channels.copy_id(platform_id)):
            source_links.add_prompt_sources(db, copy.id, [original.id])
    return StoredPosts(len(rows), len(posts) - len(new), len(new) - len(rows))


def _select_new(db: Db, room_id: str, posts: Sequence[Overheard]) -> tuple[list[Overheard], dict[str, Message]]:
    """Return the posts to store, and by their ids the person's own messages for those that addressed the bot."""
    by_id = {post.id: post for post in posts}
    seen = channels.received(db, [*by_id, *map(overheard_receipt, by_id)])
    new, originals = [], {}
    for post in by_id.values():
        if overheard_receipt(post.id) in seen:
            continue
        if post.id in seen:
            original = messages.by_platform_id(db, post.id)
            if not (original and _is_for_the_room(original, room_id)):
                continue
            originals[post.id] = original
        new.append(replace(post, text=originals[post.id].text) if post.id in originals else post)
    return new, originals


def _is_for_the_room(message: Message, room_id: str) -> bool:
    is_public = message.kind is MessageKind.SAID and message.audience.room == room_id and not message.fleeting
    return is_public and not all(map(cues.is_pure_question, cues.SENTENCE.findall(message.text)))


def _author_ids(db: Db, space: str, posts: Sequence[Overheard]) -> dict[str, int | None]:
    """Map each author's key to their account id, or to None if they are excluded. A new account holds only its ids."""
    authors = {post.account.key: post.account for post in posts if post.account}
    ids = moderation.find_authors(db, space, authors) if authors else {}
    for key in sorted(authors.keys() - ids.keys()):
        locking.acquire_locks(db, f"account {key}")
        ids[key] = accounts.upsert(db, authors[key]).id
    return ids
