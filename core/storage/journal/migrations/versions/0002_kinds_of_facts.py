"""Give each fact a kind, and each ending a reason."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _create_removals()
    op.add_column("facts", sa.Column("kind", sa.Text(), nullable=False, server_default="state"))
    op.add_column("facts", sa.Column("core", sa.Boolean(), nullable=False, server_default=sa.false()))
    with op.batch_alter_table("endings") as endings:
        endings.add_column(sa.Column("reason", sa.Text(), nullable=False, server_default="changed"))
        # Several messages, with different audiences, can each end a fact without replacing it.
        endings.drop_constraint("pk_endings", type_="primary")
        endings.create_primary_key("pk_endings", ["fact_id", "by_fact_id", "message_id"])
    # In format 0001, a fact ended itself only if the person had corrected it.
    op.execute("UPDATE endings SET reason = 'wrong' WHERE fact_id = by_fact_id")


def _create_removals() -> None:
    id_type = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "removals",
        sa.Column("id", id_type, nullable=False),
        sa.Column("account_id", id_type, nullable=False),
        sa.Column("old_generation", sa.Text(), nullable=False),
        sa.Column("new_generation", sa.Text(), nullable=False),
        sa.Column("removed", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name="fk_removals_account_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_removals"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_removals_account_id", "removals", ["account_id"])
