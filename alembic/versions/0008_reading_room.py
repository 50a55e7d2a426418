"""The patterns that readers tick, and what the worklist sorts, filters and searches by."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("feedback", sa.Column("patterns", sa.JSON(), nullable=False, server_default="[]"))
