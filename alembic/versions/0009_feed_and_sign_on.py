"""The feed of changes, which starts with every existing case, and accounts for sign-on."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "changes",
        sa.Column("case_id", sa.Text(), sa.ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("number", sa.BigInteger()),
    )
    op.execute("INSERT INTO changes (case_id, at) SELECT id, created_at FROM cases")
    op.create_index("ix_changes_number_at", "changes", ["number", "at"])
    op.create_table(
        "change_counter",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("last", sa.BigInteger(), nullable=False),
    )
    op.add_column("users", sa.Column("issuer", sa.Text()))
    op.add_column("users", sa.Column("subject", sa.Text()))
    op.create_index("ix_users_issuer_subject", "users", ["issuer", "subject"], unique=True)
