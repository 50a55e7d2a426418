"""Where each slice lay in its file."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("slices", sa.Column("placement", sa.JSON()))
