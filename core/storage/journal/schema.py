"""Today's tables. A change here needs a migration; a test compares the two."""

from datetime import UTC, datetime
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
    exists,
    func,
)


class UtcTime(TypeDecorator[datetime]):
    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


# SQLite numbers the rows by itself only in a column that is called INTEGER, which holds 64 bits there.
_ID = BigInteger().with_variant(Integer, "sqlite")

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)


def _numbered(name: str, *parts: Any) -> Table:
    # Ids are shown to people and kept in checkpoints, so a deleted row's id is never given out again.
    return Table(name, metadata, Column("id", _ID, primary_key=True), *parts, sqlite_autoincrement=True)


def _part_of(name: str, target: str, **options: Any) -> Column[int]:
    """A reference whose row goes when its target does."""
    options.setdefault("nullable", False)
    return Column(name, _ID, ForeignKey(f"{target}.id", ondelete="CASCADE"), **options)


accounts = _numbered(
    "accounts",
    Column("key", Text, nullable=False, unique=True),
    Column("group_id", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("zone", Text, nullable=False),
    Column("locale", Text, nullable=False),
    # Counts every change to the account's memory. Recall's cache and the graph follow it.
    Column("revision", Integer, nullable=False),
    # Replaced when memories are removed or rewritten: whatever was built from the old ones starts over.
    Column("generation", Text, nullable=False),
    # A graph that was made from another origin, such as another journal, is made anew.
    Column("origin", Text, nullable=False),
    # Linked accounts have the same value.
    Column("person", Text, nullable=False, index=True),
    # The person chose the zone, so the platform's no longer replaces it.
    Column("zone_chosen", Boolean, nullable=False, default=False),
    Column("paused", Boolean, nullable=False, default=False),
    Column("introduced", Boolean, nullable=False, default=False),
)

audiences = _numbered(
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
    # Null while the checkpointer holds nothing for it.
    Column("active_at", UtcTime, index=True),
)

# Every platform id that was taken in, without its text. It outlives the message, as its tombstone.
receipts = Table(
    "receipts",
    metadata,
    Column("platform_id", Text, primary_key=True),
    Column("received_at", UtcTime, nullable=False),
    Column("edited_at", UtcTime),
)

imports = _numbered(
    "imports",
    _part_of("account_id", "accounts", index=True),
    Column("format", Text, nullable=False),
    Column("imported_at", UtcTime, nullable=False),
)

messages = _numbered(
    "messages",
    _part_of("account_id", "accounts"),
    Column("audience_id", _ID, ForeignKey("audiences.id"), nullable=False),
    # Where it was said, if its owner has given it another audience since.
    Column("said_to_id", _ID, ForeignKey("audiences.id")),
    Column("conversation", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("platform_id", Text, unique=True),
    _part_of("import_id", "imports", nullable=True, index=True),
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
    _part_of("answers_id", "messages", nullable=True, unique=True),
    Column("follows_id", _ID, ForeignKey("messages.id", ondelete="SET NULL"), index=True),
    # A reply that drew on words from outside the person's memory. It stays in its conversation.
    Column("borrowed", Boolean, nullable=False, default=False),
    Column("indexed", Boolean, nullable=False, default=True),
    # The account's revision at which it was learned.
    Column("learned", Integer),
    # Said during a pause, and erased after it.
    Column("fleeting", Boolean, nullable=False, default=False, index=True),
    # The person has corrected, restored or shared one of its facts, so it is never extracted again.
    Column("settled", Boolean, nullable=False, default=False),
    # The note by which the person set it right.
    Column("corrected_by_id", _ID, ForeignKey("messages.id", ondelete="SET NULL"), index=True),
    Index(None, "audience_id", "kind"),
    Index(None, "account_id", "id"),
    Index(None, "account_id", "learned"),
)

# The audience that heard a message, whatever audience it has now.
ORIGINAL_AUDIENCE_ID = func.coalesce(messages.c.said_to_id, messages.c.audience_id)

sent_parts = Table(
    "sent_parts",
    metadata,
    Column("platform_id", Text, primary_key=True),
    _part_of("message_id", "messages", index=True),
)

# What was in the prompt that wrote a reply or a note.
prompt_sources = Table(
    "prompt_sources",
    metadata,
    _part_of("message_id", "messages", primary_key=True),
    _part_of("source_id", "messages", primary_key=True, index=True),
)

# Messages of the platform that a reply read or a note copies, without their text.
overheard = Table(
    "overheard",
    metadata,
    _part_of("message_id", "messages", primary_key=True),
    Column("platform_id", Text, primary_key=True, index=True),
    Column("read_at", UtcTime),
)

kept = Table("kept", metadata, Column("key", Text, primary_key=True), Column("value", Text, nullable=False))

# What else the extraction of a message read.
extraction_sources = Table(
    "extraction_sources",
    metadata,
    _part_of("message_id", "messages", primary_key=True),
    _part_of("source_id", "messages", primary_key=True, index=True),
)

entities = Table(
    "entities",
    metadata,
    Column("uuid", Text, primary_key=True),
    _part_of("account_id", "accounts"),
    Column("name", Text, nullable=False),
    Column("labels", JSON, nullable=False),
    Column("attributes", JSON, nullable=False),
    Column("revision", Integer, nullable=False),
    Index(None, "account_id", "revision"),
)

facts = _numbered(
    "facts",
    Column("uuid", Text, nullable=False, unique=True),
    _part_of("account_id", "accounts"),
    # The message that gave it its wording, and so its audience.
    _part_of("message_id", "messages", index=True),
    Column("subject", Text, ForeignKey("entities.uuid"), nullable=False, index=True),
    Column("relation", Text, nullable=False),
    Column("object", Text, ForeignKey("entities.uuid"), nullable=False, index=True),
    Column("text", Text, nullable=False),
    Column("attributes", JSON, nullable=False),
    Column("valid_at", UtcTime, nullable=False),
    # An end that its own message gave. Ends that later facts gave are `endings`.
    Column("until", UtcTime),
    Column("learned_at", UtcTime, nullable=False),
    Column("revision", Integer, nullable=False),
    Index(None, "account_id", "revision"),
)

# Holds for an entity that no fact names.
IS_ORPHAN_ENTITY = and_(*(~exists().where(end == entities.c.uuid) for end in facts.c["subject", "object"]))

fact_sources = Table(
    "fact_sources",
    metadata,
    _part_of("fact_id", "facts", primary_key=True),
    _part_of("message_id", "messages", primary_key=True, index=True),
)

# A fact that ends itself was corrected by the person: it never was true, and `message_id` is their note.
endings = Table(
    "endings",
    metadata,
    _part_of("fact_id", "facts", primary_key=True),
    _part_of("by_fact_id", "facts", primary_key=True, index=True),
    _part_of("message_id", "messages", index=True),
    Column("at", UtcTime, nullable=False),
    # The person restored the fact. The row stays, so that the same ending is not learned again.
    Column("undone", Boolean, nullable=False, default=False),
)

# What a person was asked and has not answered. It names its targets by id.
confirmations = _numbered(
    "confirmations",
    _part_of("account_id", "accounts", unique=True),
    Column("command", Text, nullable=False),
    Column("targets", JSON, nullable=False),
    # Where a plain "yes" answers it: null once the person has said something else.
    Column("audience_id", _ID, ForeignKey("audiences.id")),
    Column("expires_at", UtcTime, nullable=False),
)

link_codes = Table(
    "link_codes",
    metadata,
    _part_of("account_id", "accounts", primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("expires_at", UtcTime, nullable=False),
)

link_failures = _numbered(
    "link_failures",
    _part_of("account_id", "accounts", index=True),
    Column("at", UtcTime, nullable=False),
)

message_vectors = Table(
    "message_vectors",
    metadata,
    _part_of("id", "messages", primary_key=True),
    Column("model", Text, primary_key=True),
    Column("vector", LargeBinary, nullable=False),
)

fact_vectors = Table(
    "fact_vectors",
    metadata,
    _part_of("id", "facts", primary_key=True),
    Column("model", Text, primary_key=True),
    Column("vector", LargeBinary, nullable=False),
)

# Tokens by UTC day. Here and in `rates`, account 0 is the whole installation.
spending = Table(
    "spending",
    metadata,
    Column("day", Date, primary_key=True),
    Column("account_id", Integer, primary_key=True, autoincrement=False),
    Column("answers", BigInteger, nullable=False),
    Column("learning", BigInteger, nullable=False),
)

rates = Table(
    "rates",
    metadata,
    Column("account_id", Integer, primary_key=True, autoincrement=False),
    # When the bucket of turns is full again, in seconds since the epoch.
    Column("full_at", Double, nullable=False),
)

# At most one row, from when something waited to be learned until something is.
stalls = Table(
    "stalls",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("since", UtcTime, nullable=False),
    # How many exchanges had been set aside by then.
    Column("set_aside", Integer, nullable=False),
    Column("told", Boolean, nullable=False, default=False),
)

jobs = _numbered(
    "jobs",
    Column("queue", Text, nullable=False),
    # Jobs of one lane, a conversation or an account, are done one at a time and in order.
    Column("lane", Text, nullable=False),
    # 0 for an erasure, which may reach several accounts.
    Column("account_id", _ID, nullable=False, index=True),
    _part_of("message_id", "messages", nullable=True, index=True),
    Column("payload", JSON, nullable=False),
    Column("parts_sent", Integer, nullable=False, default=0),
    Column("attempts", Integer, nullable=False, default=0),
    # How often it has been given to a worker, which may have died before it could count an attempt.
    Column("claims", Integer, nullable=False, default=0),
    Column("due_at", UtcTime, nullable=False),
    Column("worker", Text, index=True),
    Column("leased_until", UtcTime),
    Column("set_aside", Boolean, nullable=False, default=False),
    Column("failure", Text),
    Index(None, "queue", "set_aside", "lane", "id"),
)
