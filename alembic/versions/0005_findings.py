"""The finding, the differential, the extent and the masks. They are null on older results."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for table in ("results", "cases"):
        op.add_column(table, sa.Column("finding", sa.Text()))
        op.add_column(table, sa.Column("differential", sa.JSON()))
    op.add_column("results", sa.Column("extent", sa.JSON()))
    op.add_column("results", sa.Column("lesions", sa.JSON()))
    op.add_column("cases", sa.Column("opacity_percent", sa.Double()))
    op.add_column("cases", sa.Column("opacity_ml", sa.Double()))
    op.add_column("slice_results", sa.Column("opacity_percent", sa.Double()))
    op.add_column("slice_results", sa.Column("mask", sa.LargeBinary()))
