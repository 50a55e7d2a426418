"""Later parts and repeats of a series lead to its case."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "case_parts",
        sa.Column("upload_id", sa.Text(), sa.ForeignKey("uploads.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("case_id", sa.Text(), sa.ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("files", sa.JSON(), nullable=False),
    )
    op.create_index("ix_case_parts_case_id", "case_parts", ["case_id"])
    op.create_index("ix_cases_series_uid", "cases", ["series_uid"])
