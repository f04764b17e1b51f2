"""Add the tables of channel memory."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_authors()
    _create_channels()
    _create_moderation()
    _create_stored_index()
    for name in ("answers_output", "learning_output"):
        op.add_column("spending", sa.Column(name, sa.BigInteger(), nullable=False, server_default="0"))


def _add_authors() -> None:
    op.add_column("messages", sa.Column("author_id", _ID))
    in_channel = "author_id IS NOT NULL"
    for name, columns, condition in (
        ("author_id", ["author_id"], in_channel),
        ("in_channel", ["account_id", "said_at"], in_channel),
        ("in_thread", ["conversation", "said_at"], in_channel),
        ("to_learn", ["account_id", "said_at"], f"{in_channel} AND learned IS NULL"),
    ):
        where = sa.text(condition)
        op.create_index(f"ix_messages_{name}", "messages", columns, sqlite_where=where, postgresql_where=where)


def _foreign_key(table: str, column: str, target: str, on_delete: str | None = "CASCADE") -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{target}.id"], name=f"fk_{table}_{column}", ondelete=on_delete)


def _create_channels() -> None:
    op.create_table(
        "channels",
        sa.Column("account_id", _ID, nullable=False, autoincrement=False),
        sa.Column("room", sa.Text(), nullable=False),
        sa.Column("space", sa.Text(), nullable=False),
        sa.Column("audience_id", _ID, nullable=False),
        sa.Column("is_assumed", sa.Boolean(), nullable=False),
        sa.Column("listening_since", sa.DateTime()),
        sa.Column("outlet", sa.Text(), nullable=False),
        sa.Column("instructions_id", _ID),
        sa.Column("notes_need_moderator", sa.Boolean(), nullable=False),
        sa.Column("learning_credit", sa.Integer(), nullable=False),
        _foreign_key("channels", "account_id", "accounts"),
        _foreign_key("channels", "audience_id", "audiences", None),
        _foreign_key("channels", "instructions_id", "messages", "SET NULL"),
        sa.PrimaryKeyConstraint("account_id", name="pk_channels"),
        sa.UniqueConstraint("room", name="uq_channels_room"),
    )
    op.create_index("ix_channels_space", "channels", ["space"])
    op.create_index("ix_channels_instructions_id", "channels", ["instructions_id"])


def _create_moderation() -> None:
    op.create_table(
        "exclusions",
        sa.Column("account_id", _ID, nullable=False),
        sa.Column("space", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        _foreign_key("exclusions", "account_id", "accounts"),
        sa.PrimaryKeyConstraint("account_id", "space", "reason", name="pk_exclusions"),
    )
    op.create_table(
        "moderation_log",
        sa.Column("id", _ID, nullable=False),
        sa.Column("space", sa.Text(), nullable=False),
        sa.Column("room", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("actor_id", _ID, nullable=False),
        sa.Column("target_id", _ID),
        _foreign_key("moderation_log", "actor_id", "accounts"),
        _foreign_key("moderation_log", "target_id", "accounts"),
        sa.PrimaryKeyConstraint("id", name="pk_moderation_log"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_moderation_log_space", "moderation_log", ["space"])


def _create_stored_index() -> None:
    op.create_table(
        "index_segments",
        *(sa.Column(name, _ID, nullable=False) for name in ("id", "account_id")),
        sa.Column("kind", sa.Text(), nullable=False),
        *(sa.Column(name, _ID, nullable=False) for name in ("audience_id", "after_id", "last_id")),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("entries", "passages", "term_blocks")),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("version", "model")),
        sa.Column("is_embedded", sa.Boolean(), nullable=False),
        _foreign_key("index_segments", "account_id", "accounts"),
        _foreign_key("index_segments", "audience_id", "audiences", None),
        sa.PrimaryKeyConstraint("id", name="pk_index_segments"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_index_segments_account_id_kind_last_id", "index_segments", ["account_id", "kind", "last_id"])
    op.create_table(
        "index_blocks",
        sa.Column("segment_id", _ID, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False, autoincrement=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        _foreign_key("index_blocks", "segment_id", "index_segments"),
        sa.PrimaryKeyConstraint("segment_id", "number", name="pk_index_blocks"),
    )
    op.create_index("ix_facts_account_id_id", "facts", ["account_id", "id"])
