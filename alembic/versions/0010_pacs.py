"""Where each slice lay in its file, TLS for peers, corrections, and fetching from a PACS."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("slices", sa.Column("placement", sa.JSON()))
    op.add_column("peers", sa.Column("tls", sa.Boolean(), nullable=False, server_default=sa.false()))

    op.add_column("deliveries", sa.Column("started_at", sa.DateTime()))
    op.execute("UPDATE deliveries SET started_at = sent_at")
    op.execute(
        "UPDATE deliveries SET state = 'sent', problem = NULL "
        "WHERE state = 'withdrawn' AND sent_at IS NOT NULL"
    )

    op.add_column("upload_files", sa.Column("sop_uid", sa.Text()))
    op.add_column("received_series", sa.Column("study_uid", sa.Text()))
    op.add_column("received_series", sa.Column("series_uid", sa.Text()))
    op.add_column(
        "received_series", sa.Column("pulled", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.create_index("ix_received_series_study_uid", "received_series", ["study_uid"])

    op.create_table(
        "pulls",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("peer", sa.Text(), nullable=False),
        sa.Column("case_id", sa.Text()),
        sa.Column("key", sa.Text()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("retrieval", sa.Text()),
        sa.Column("job_id", sa.Text()),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("problem", sa.Text()),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_pulls"),
        sa.ForeignKeyConstraint(["case_id"], ["cases.id"], name="fk_pulls_case_id", ondelete="CASCADE"),
        sa.UniqueConstraint("key", name="uq_pulls_key"),
    )
    op.create_index("ix_pulls_case_id", "pulls", ["case_id"])
    op.create_index("ix_pulls_created_at", "pulls", ["created_at"])
    op.create_table(
        "wanted_studies",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("pull_id", sa.Text(), nullable=False),
        sa.Column("line", sa.Integer(), nullable=False),
        sa.Column("accession", sa.Text()),
        sa.Column("label", sa.Text()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("fetching", sa.Text()),
        sa.Column("fetched", sa.Boolean(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("series", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_wanted_studies"),
        sa.ForeignKeyConstraint(
            ["pull_id"], ["pulls.id"], name="fk_wanted_studies_pull_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_wanted_studies_pull_id_state_line", "wanted_studies", ["pull_id", "state", "line"])
    op.create_index("ix_wanted_studies_fetching", "wanted_studies", ["fetching"])
    op.create_table(
        "unwanted_series",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_unwanted_series"),
    )
