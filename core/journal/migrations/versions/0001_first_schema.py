"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("group_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("zone", sa.Text(), nullable=False),
        sa.Column("locale", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("generation", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_accounts"),
        sa.UniqueConstraint("group_id", name="uq_accounts_group_id"),
        sa.UniqueConstraint("key", name="uq_accounts_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "audiences",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("room", sa.Text(), nullable=False),
        sa.Column("space", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_audiences"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_audiences_room", "audiences", ["room"])
    op.create_table(
        "receipts",
        sa.Column("platform_id", sa.Text(), nullable=False),
        sa.Column("received_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("platform_id", name="pk_receipts"),
    )
    op.create_table(
        "conversations",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("sole_asker_id", sa.Integer(), nullable=True),
        sa.Column("active_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(
            ["sole_asker_id"], ["accounts.id"], name="fk_conversations_sole_asker_id", ondelete="SET NULL"
        ),
        sa.PrimaryKeyConstraint("key", name="pk_conversations"),
    )
    op.create_index("ix_conversations_active_at", "conversations", ["active_at"])
    op.create_index("ix_conversations_sole_asker_id", "conversations", ["sole_asker_id"])
    op.create_table(
        "entities",
        sa.Column("uuid", sa.Text(), nullable=False),
        sa.Column("account_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("labels", sa.JSON(), nullable=False),
        sa.Column("attributes", sa.JSON(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name="fk_entities_account_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("uuid", name="pk_entities"),
    )
    op.create_index("ix_entities_account_id_revision", "entities", ["account_id", "revision"])
    op.create_table(
        "imports",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("account_id", sa.Integer(), nullable=False),
        sa.Column("format", sa.Text(), nullable=False),
        sa.Column("imported_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name="fk_imports_account_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_imports"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_imports_account_id", "imports", ["account_id"])
    op.create_table(
        "messages",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("account_id", sa.Integer(), nullable=False),
        sa.Column("audience_id", sa.Integer(), nullable=False),
        sa.Column("conversation", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("platform_id", sa.Text(), nullable=True),
        sa.Column("import_id", sa.Integer(), nullable=True),
        sa.Column("source_id", sa.Text(), nullable=True),
        sa.Column("speaker", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("said_at", sa.DateTime(), nullable=False),
        sa.Column("zone", sa.Text(), nullable=False),
        sa.Column("link", sa.Text(), nullable=False),
        sa.Column("answers_id", sa.Integer(), nullable=True),
        sa.Column("follows_id", sa.Integer(), nullable=True),
        sa.Column("borrowed", sa.Boolean(), nullable=False),
        sa.Column("indexed", sa.Boolean(), nullable=False),
        sa.Column("learned", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name="fk_messages_account_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["answers_id"], ["messages.id"], name="fk_messages_answers_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["audience_id"], ["audiences.id"], name="fk_messages_audience_id"),
        sa.ForeignKeyConstraint(["follows_id"], ["messages.id"], name="fk_messages_follows_id", ondelete="SET NULL"),
        sa.ForeignKeyConstraint(["import_id"], ["imports.id"], name="fk_messages_import_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_messages"),
        sa.UniqueConstraint("answers_id", name="uq_messages_answers_id"),
        sa.UniqueConstraint("platform_id", name="uq_messages_platform_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_messages_account_id_id", "messages", ["account_id", "id"])
    op.create_index("ix_messages_account_id_learned", "messages", ["account_id", "learned"])
    op.create_index("ix_messages_follows_id", "messages", ["follows_id"])
    op.create_index("ix_messages_import_id", "messages", ["import_id"])
    op.create_table(
        "extraction_sources",
        sa.Column("message_id", sa.Integer(), nullable=False),
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["message_id"], ["messages.id"], name="fk_extraction_sources_message_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["source_id"], ["messages.id"], name="fk_extraction_sources_source_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("message_id", "source_id", name="pk_extraction_sources"),
    )
    op.create_index("ix_extraction_sources_source_id", "extraction_sources", ["source_id"])
    op.create_table(
        "facts",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("uuid", sa.Text(), nullable=False),
        sa.Column("account_id", sa.Integer(), nullable=False),
        sa.Column("message_id", sa.Integer(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("relation", sa.Text(), nullable=False),
        sa.Column("object", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("attributes", sa.JSON(), nullable=False),
        sa.Column("valid_at", sa.DateTime(), nullable=False),
        sa.Column("until", sa.DateTime(), nullable=True),
        sa.Column("learned_at", sa.DateTime(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name="fk_facts_account_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["message_id"], ["messages.id"], name="fk_facts_message_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["object"], ["entities.uuid"], name="fk_facts_object"),
        sa.ForeignKeyConstraint(["subject"], ["entities.uuid"], name="fk_facts_subject"),
        sa.PrimaryKeyConstraint("id", name="pk_facts"),
        sa.UniqueConstraint("uuid", name="uq_facts_uuid"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_facts_account_id_revision", "facts", ["account_id", "revision"])
    op.create_index("ix_facts_message_id", "facts", ["message_id"])
    op.create_index("ix_facts_object", "facts", ["object"])
    op.create_index("ix_facts_subject", "facts", ["subject"])
    op.create_table(
        "jobs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("account_id", sa.Integer(), nullable=False),
        sa.Column("message_id", sa.Integer(), nullable=True),
        sa.Column("payload", sa.JSON(), nullable=False),
        sa.Column("parts_sent", sa.Integer(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("worker", sa.Text(), nullable=True),
        sa.Column("leased_until", sa.DateTime(), nullable=True),
        sa.Column("set_aside", sa.Boolean(), nullable=False),
        sa.Column("failure", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name="fk_jobs_account_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["message_id"], ["messages.id"], name="fk_jobs_message_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_jobs_account_id", "jobs", ["account_id"])
    op.create_index("ix_jobs_message_id", "jobs", ["message_id"])
    op.create_index("ix_jobs_queue_set_aside_lane_id", "jobs", ["queue", "set_aside", "lane", "id"])
    op.create_index("ix_jobs_worker", "jobs", ["worker"])
    op.create_table(
        "message_vectors",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["id"], ["messages.id"], name="fk_message_vectors_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", "model", name="pk_message_vectors"),
    )
    op.create_table(
        "prompt_sources",
        sa.Column("message_id", sa.Integer(), nullable=False),
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["message_id"], ["messages.id"], name="fk_prompt_sources_message_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["source_id"], ["messages.id"], name="fk_prompt_sources_source_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("message_id", "source_id", name="pk_prompt_sources"),
    )
    op.create_index("ix_prompt_sources_source_id", "prompt_sources", ["source_id"])
    op.create_table(
        "sent_parts",
        sa.Column("platform_id", sa.Text(), nullable=False),
        sa.Column("message_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["message_id"], ["messages.id"], name="fk_sent_parts_message_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("platform_id", name="pk_sent_parts"),
    )
    op.create_index("ix_sent_parts_message_id", "sent_parts", ["message_id"])
    op.create_table(
        "endings",
        sa.Column("fact_id", sa.Integer(), nullable=False),
        sa.Column("by_fact_id", sa.Integer(), nullable=False),
        sa.Column("message_id", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["by_fact_id"], ["facts.id"], name="fk_endings_by_fact_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["fact_id"], ["facts.id"], name="fk_endings_fact_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["message_id"], ["messages.id"], name="fk_endings_message_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("fact_id", "by_fact_id", name="pk_endings"),
    )
    op.create_index("ix_endings_by_fact_id", "endings", ["by_fact_id"])
    op.create_index("ix_endings_message_id", "endings", ["message_id"])
    op.create_table(
        "fact_sources",
        sa.Column("fact_id", sa.Integer(), nullable=False),
        sa.Column("message_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["fact_id"], ["facts.id"], name="fk_fact_sources_fact_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["message_id"], ["messages.id"], name="fk_fact_sources_message_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("fact_id", "message_id", name="pk_fact_sources"),
    )
    op.create_index("ix_fact_sources_message_id", "fact_sources", ["message_id"])
    op.create_table(
        "fact_vectors",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["id"], ["facts.id"], name="fk_fact_vectors_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", "model", name="pk_fact_vectors"),
    )
