"""The current tables. A change here needs a migration, and a test compares the two."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    and_,
    case,
    cast,
    exists,
    false,
    func,
    select,
    text,
)

from core.domain.records import EndReason, FactKind


class UtcTime(TypeDecorator[datetime]):
    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class EnumText(TypeDecorator[StrEnum]):
    impl = Text
    cache_ok = True

    def __init__(self, members: type[StrEnum]) -> None:
        super().__init__()
        self.members = members

    def process_result_value(self, value: str | None, dialect: Dialect) -> StrEnum | None:
        return self.members(value) if value else None


# SQLite auto-increments only a column of type INTEGER, which holds 64 bits there.
_ID = BigInteger().with_variant(Integer, "sqlite")

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)


def _table_with_id(name: str, *parts: Any) -> Table:
    # Ids are shown to people and kept in checkpoints, so a deleted row's id is never given out again.
    return Table(name, metadata, Column("id", _ID, primary_key=True), *parts, sqlite_autoincrement=True)


def _cascading_key(name: str, target: str, **options: Any) -> Column[int]:
    """A foreign key whose row is deleted with its target."""
    options.setdefault("nullable", False)
    return Column(name, _ID, ForeignKey(f"{target}.id", ondelete="CASCADE"), **options)


def _partial_index(name: str, condition: str, *columns: str) -> Index:
    """The migration gives PostgreSQL the condition too. Naming it here would import that dialect at every start."""
    return Index(name, *columns, sqlite_where=text(condition))


accounts = _table_with_id(
    "accounts",
    Column("key", Text, nullable=False, unique=True),
    Column("group_id", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("zone", Text, nullable=False),
    Column("locale", Text, nullable=False),
    # Counts every change to the account's memory. Recall's cache and the graph sync from it.
    Column("revision", Integer, nullable=False),
    # Replaced when memories are removed or rewritten, which invalidates whatever was built from the old ones.
    Column("generation", Text, nullable=False),
    # A graph with a different origin, such as one built from another journal, is rebuilt.
    Column("origin", Text, nullable=False),
    # Linked accounts have the same value.
    Column("person", Text, nullable=False, index=True),
    # The person chose the zone, so the platform's no longer replaces it.
    Column("zone_chosen", Boolean, nullable=False, default=False),
    Column("paused", Boolean, nullable=False, default=False),
    Column("introduced", Boolean, nullable=False, default=False),
)

audiences = _table_with_id(
    "audiences",
    Column("room", Text, nullable=False, index=True),
    Column("space", Text, nullable=False),
    Column("kind", Text, nullable=False),
)

conversations = Table(
    "conversations",
    metadata,
    Column("key", Text, primary_key=True),
    # Null once a second person has spoken.
    Column("sole_asker_id", _ID, ForeignKey("accounts.id", ondelete="SET NULL"), index=True),
    # Null while the conversation has no checkpoint.
    Column("active_at", UtcTime, index=True),
)

# Every platform id that was received, without its text. The row outlives the message, as its tombstone.
receipts = Table(
    "receipts",
    metadata,
    Column("platform_id", Text, primary_key=True),
    Column("received_at", UtcTime, nullable=False),
    Column("edited_at", UtcTime),
)

imports = _table_with_id(
    "imports",
    _cascading_key("account_id", "accounts", index=True),
    Column("format", Text, nullable=False),
    Column("imported_at", UtcTime, nullable=False),
)

messages = _table_with_id(
    "messages",
    _cascading_key("account_id", "accounts"),
    Column("audience_id", _ID, ForeignKey("audiences.id"), nullable=False),
    # The original audience, if the owner has changed the message's audience since.
    Column("said_to_id", _ID, ForeignKey("audiences.id")),
    Column("conversation", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("platform_id", Text, unique=True),
    _cascading_key("import_id", "imports", nullable=True, index=True),
    # A transcript's own id and speaker.
    Column("source_id", Text),
    Column("speaker", Text, nullable=False, default=""),
    Column("text", Text, nullable=False),
    Column("said_at", UtcTime, nullable=False),
    Column("zone", Text, nullable=False),
    Column("link", Text, nullable=False, default=""),
    # Names and addresses only: a file is fetched when a turn needs it.
    Column("attachments", JSON(none_as_null=True)),
    # The message that this one answers, and the turn that came before it in the running conversation.
    _cascading_key("answers_id", "messages", nullable=True, unique=True),
    Column("follows_id", _ID, ForeignKey("messages.id", ondelete="SET NULL"), index=True),
    # True for a reply based on untrusted content. Such a reply is used only in its own conversation.
    Column("borrowed", Boolean, nullable=False, default=False),
    Column("indexed", Boolean, nullable=False, default=True),
    # The account's revision when the message was learned, or null until then.
    Column("learned", Integer),
    # Said while memory was paused, and erased after the pause.
    Column("fleeting", Boolean, nullable=False, default=False, index=True),
    # The person has corrected, restored or shared one of its facts, so it is never extracted again.
    Column("settled", Boolean, nullable=False, default=False),
    # The note with which the person corrected this message.
    Column("corrected_by_id", _ID, ForeignKey("messages.id", ondelete="SET NULL"), index=True),
    # Set only in a channel's memory. If nobody is known to have written the text, it is the room's own account.
    Column("author_id", _ID),
    Index(None, "audience_id", "kind"),
    Index(None, "account_id", "id"),
    Index(None, "account_id", "learned"),
    _partial_index("ix_messages_author_id", "author_id IS NOT NULL", "author_id"),
    _partial_index("ix_messages_in_channel", "author_id IS NOT NULL", "account_id", "said_at"),
    _partial_index("ix_messages_in_thread", "author_id IS NOT NULL", "conversation", "said_at"),
    _partial_index("ix_messages_to_learn", "author_id IS NOT NULL AND learned IS NULL", "account_id", "said_at"),
)

# The rooms that have a channel memory or a moderator's settings. `core.domain.channels.Channel` explains the columns.
channels = Table(
    "channels",
    metadata,
    _cascading_key("account_id", "accounts", primary_key=True, autoincrement=False),
    Column("room", Text, nullable=False, unique=True),
    Column("space", Text, nullable=False, index=True),
    Column("audience_id", _ID, ForeignKey("audiences.id"), nullable=False),
    Column("is_assumed", Boolean, nullable=False, default=False),
    Column("listening_since", UtcTime),
    Column("outlet", Text, nullable=False, default=""),
    Column("instructions_id", _ID, ForeignKey("messages.id", ondelete="SET NULL"), index=True),
    Column("notes_need_moderator", Boolean, nullable=False, default=False),
    Column("learning_credit", Integer, nullable=False, default=0),
)

# The people who have opted out of a workspace's channel memory, or whom a moderator has blocked there.
exclusions = Table(
    "exclusions",
    metadata,
    _cascading_key("account_id", "accounts", primary_key=True),
    Column("space", Text, primary_key=True),
    Column("reason", Text, primary_key=True),
)

moderation_log = _table_with_id(
    "moderation_log",
    Column("space", Text, nullable=False, index=True),
    # Empty if the act concerns the whole workspace.
    Column("room", Text, nullable=False),
    Column("at", UtcTime, nullable=False),
    Column("action", Text, nullable=False),
    _cascading_key("actor_id", "accounts"),
    _cascading_key("target_id", "accounts", nullable=True),
)

# The audience that a message was said to, even if it was shared or made private since.
ORIGINAL_AUDIENCE_ID = func.coalesce(messages.c.said_to_id, messages.c.audience_id)
IN_CHANNEL_MEMORY = messages.c.author_id.is_not(None)
# For a channel's message. An import gives it the file's own id, or else an id made from its content.
IS_IMPORTED = messages.c.source_id.is_not(None) | messages.c.platform_id.startswith("import:")
OVERHEARD_RECEIPT_SUFFIX = " overheard"

sent_parts = Table(
    "sent_parts",
    metadata,
    Column("platform_id", Text, primary_key=True),
    _cascading_key("message_id", "messages", index=True),
)

# What was in the prompt that wrote a reply or a note.
prompt_sources = Table(
    "prompt_sources",
    metadata,
    _cascading_key("message_id", "messages", primary_key=True),
    _cascading_key("source_id", "messages", primary_key=True, index=True),
)

# The platform messages that a reply read or a note copied, without their text.
overheard = Table(
    "overheard",
    metadata,
    _cascading_key("message_id", "messages", primary_key=True),
    Column("platform_id", Text, primary_key=True, index=True),
    Column("read_at", UtcTime),
)

kept = Table("kept", metadata, Column("key", Text, primary_key=True), Column("value", Text, nullable=False))

READERS_KEY_PREFIX = "readers of audience "
# An audience's `Readers` as text, or null if none are recorded. Most messages are in rooms that need no look-up.
AUDIENCE_READERS = case(
    (
        (audiences.c.kind == "closed") | (audiences.c.kind == "outsiders"),
        select(kept.c.value)
        .where(kept.c.key == READERS_KEY_PREFIX + cast(audiences.c.id, Text))
        .correlate(audiences)
        .scalar_subquery(),
    )
).label("readers")

# The other messages that were read when facts were extracted from a message.
extraction_sources = Table(
    "extraction_sources",
    metadata,
    _cascading_key("message_id", "messages", primary_key=True),
    _cascading_key("source_id", "messages", primary_key=True, index=True),
)

entities = Table(
    "entities",
    metadata,
    Column("uuid", Text, primary_key=True),
    _cascading_key("account_id", "accounts"),
    Column("name", Text, nullable=False),
    Column("labels", JSON, nullable=False),
    Column("attributes", JSON, nullable=False),
    Column("revision", Integer, nullable=False),
    Index(None, "account_id", "revision"),
)

facts = _table_with_id(
    "facts",
    Column("uuid", Text, nullable=False, unique=True),
    _cascading_key("account_id", "accounts"),
    # The primary source message, which gave the fact its text and decides its audience.
    _cascading_key("message_id", "messages", index=True),
    Column("subject", Text, ForeignKey("entities.uuid"), nullable=False, index=True),
    Column("relation", Text, nullable=False),
    Column("object", Text, ForeignKey("entities.uuid"), nullable=False, index=True),
    Column("text", Text, nullable=False),
    Column("attributes", JSON, nullable=False),
    Column("valid_at", UtcTime, nullable=False),
    # An end date stated in the fact's own message. Ends caused by later facts are in `endings`.
    Column("until", UtcTime),
    Column("learned_at", UtcTime, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("kind", EnumText(FactKind), nullable=False, server_default="state"),
    Column("core", Boolean, nullable=False, server_default=false()),
    Index(None, "account_id", "id"),
    Index(None, "account_id", "revision"),
)

# True for an entity that no fact refers to.
IS_ORPHAN_ENTITY = and_(*(~exists().where(end == entities.c.uuid) for end in facts.c["subject", "object"]))

fact_sources = Table(
    "fact_sources",
    metadata,
    _cascading_key("fact_id", "facts", primary_key=True),
    _cascading_key("message_id", "messages", primary_key=True, index=True),
)

# A fact ends itself if no other fact took its place.
endings = Table(
    "endings",
    metadata,
    _cascading_key("fact_id", "facts", primary_key=True),
    _cascading_key("by_fact_id", "facts", primary_key=True, index=True),
    _cascading_key("message_id", "messages", primary_key=True, index=True),
    Column("at", UtcTime, nullable=False),
    # The person restored the fact. The row stays, so that the same ending is not learned again.
    Column("undone", Boolean, nullable=False, default=False),
    Column("reason", EnumText(EndReason), nullable=False, server_default="changed"),
)

# What each account's latest erasures removed, by id, so that recall's index and the graph need not be compared whole.
removals = _table_with_id(
    "removals",
    _cascading_key("account_id", "accounts", index=True),
    Column("old_generation", Text, nullable=False),
    Column("new_generation", Text, nullable=False),
    Column("removed", JSON, nullable=False),
)

# A yes/no question that a person has not answered yet. `targets` holds ids, never text.
confirmations = _table_with_id(
    "confirmations",
    _cascading_key("account_id", "accounts", unique=True),
    Column("command", Text, nullable=False),
    Column("targets", JSON, nullable=False),
    # The audience in which a plain "yes" counts as the answer. Null once the person has said something else.
    Column("audience_id", _ID, ForeignKey("audiences.id")),
    Column("expires_at", UtcTime, nullable=False),
)

link_codes = Table(
    "link_codes",
    metadata,
    _cascading_key("account_id", "accounts", primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("expires_at", UtcTime, nullable=False),
)

link_failures = _table_with_id(
    "link_failures",
    _cascading_key("account_id", "accounts", index=True),
    Column("at", UtcTime, nullable=False),
)

message_vectors = Table(
    "message_vectors",
    metadata,
    _cascading_key("id", "messages", primary_key=True),
    Column("model", Text, primary_key=True),
    Column("vector", LargeBinary, nullable=False),
)

fact_vectors = Table(
    "fact_vectors",
    metadata,
    _cascading_key("id", "facts", primary_key=True),
    Column("model", Text, primary_key=True),
    Column("vector", LargeBinary, nullable=False),
)

# The stored search index of large memories, which `segments.py` describes.
index_segments = _table_with_id(
    "index_segments",
    _cascading_key("account_id", "accounts"),
    Column("kind", Text, nullable=False),
    Column("audience_id", _ID, ForeignKey("audiences.id"), nullable=False),
    Column("after_id", _ID, nullable=False),
    Column("last_id", _ID, nullable=False),
    Column("entries", Integer, nullable=False),
    Column("passages", Integer, nullable=False),
    Column("term_blocks", Integer, nullable=False),
    # A segment is built again if its version is not the running code's.
    Column("version", Text, nullable=False),
    # The embedding model, and whether it had made all the segment's vectors.
    Column("model", Text, nullable=False),
    Column("is_embedded", Boolean, nullable=False),
    Index(None, "account_id", "kind", "last_id"),
)

index_blocks = Table(
    "index_blocks",
    metadata,
    _cascading_key("segment_id", "index_segments", primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("data", LargeBinary, nullable=False),
)

# Tokens by UTC day. Here and in `rates`, account 0 is the whole installation.
spending = Table(
    "spending",
    metadata,
    Column("day", Date, primary_key=True),
    Column("account_id", Integer, primary_key=True, autoincrement=False),
    Column("answers", BigInteger, nullable=False),
    Column("learning", BigInteger, nullable=False),
    Column("answers_output", BigInteger, nullable=False, server_default="0"),
    Column("learning_output", BigInteger, nullable=False, server_default="0"),
)

rates = Table(
    "rates",
    metadata,
    Column("account_id", Integer, primary_key=True, autoincrement=False),
    # When the token bucket is full again, in seconds since the epoch.
    Column("full_at", Double, nullable=False),
)

# At most one row, which exists from when a job starts waiting to be learned until something is learned.
stalls = Table(
    "stalls",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("since", UtcTime, nullable=False),
    # How many learning jobs were dead-lettered when the stall began.
    Column("set_aside", Integer, nullable=False),
    Column("told", Boolean, nullable=False, default=False),
)

jobs = _table_with_id(
    "jobs",
    Column("queue", Text, nullable=False),
    # Jobs of one lane, a conversation or an account, are done one at a time and in order.
    Column("lane", Text, nullable=False),
    # 0 for an erasure, which may reach several accounts.
    Column("account_id", _ID, nullable=False, index=True),
    _cascading_key("message_id", "messages", nullable=True, index=True),
    Column("payload", JSON, nullable=False),
    Column("parts_sent", Integer, nullable=False, default=0),
    Column("attempts", Integer, nullable=False, default=0),
    # How often a worker took the job. Unlike `attempts`, this also counts workers that crashed.
    Column("claims", Integer, nullable=False, default=0),
    Column("due_at", UtcTime, nullable=False),
    Column("worker", Text, index=True),
    Column("leased_until", UtcTime),
    Column("set_aside", Boolean, nullable=False, default=False),
    Column("failure", Text),
    Index(None, "queue", "set_aside", "lane", "id"),
)
