"""Earned names, the tuberculosis threshold, reader studies, and each case's scanner."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def _link(
    table: str, column: str, target: str, *, nullable: bool = False, cascade: bool = False
) -> sa.Column:
    key = sa.ForeignKey(
        f"{target}.id", name=op.f(f"fk_{table}_{column}"), ondelete="CASCADE" if cascade else None
    )
    return sa.Column(column, sa.Text(), key, nullable=nullable)


def upgrade() -> None:
    op.add_column("results", sa.Column("restates", sa.Text()))
    # Earlier versions kept no scanner, so there is none to carry over.
    op.add_column("cases", sa.Column("scanner", sa.Text()))
    _site_rules()
    _reader_studies()


def _site_rules() -> None:
    op.create_table(
        "earned_names",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("standing", sa.Boolean()),
        sa.Column("evidence", sa.JSON(), nullable=False),
        _link("earned_names", "granted_by", "users"),
        sa.Column("granted_at", sa.DateTime(), nullable=False),
        sa.Column("checked", sa.Text(), nullable=False),
        sa.Column("ended_at", sa.DateTime()),
        _link("earned_names", "ended_by", "users", nullable=True),
        sa.Column("last_evidence", sa.JSON()),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_earned_names")),
        sa.UniqueConstraint("model", "name", "standing", name=op.f("uq_earned_names_model_name_standing")),
    )
    op.create_table(
        "threshold_changes",
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("threshold", sa.Double()),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("evidence", sa.JSON()),
        _link("threshold_changes", "user_id", "users"),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_threshold_changes")),
    )


def _reader_studies() -> None:
    op.create_table(
        "reader_studies",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        _link("reader_studies", "created_by", "users"),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("closed_at", sa.DateTime()),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_reader_studies")),
        sa.UniqueConstraint("name", name=op.f("uq_reader_studies_name")),
    )
    op.create_table(
        "study_readers",
        _link("study_readers", "study_id", "reader_studies"),
        _link("study_readers", "reader_id", "users"),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("reading", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("study_id", "reader_id", name=op.f("pk_study_readers")),
    )
    op.create_index(op.f("ix_study_readers_reader_id_reading"), "study_readers", ["reader_id", "reading"])
    read = {"label": sa.Text, "confidence": sa.Integer, "seconds": sa.Double, "at": sa.DateTime}
    op.create_table(
        "study_reads",
        _link("study_reads", "study_id", "reader_studies"),
        _link("study_reads", "reader_id", "users"),
        sa.Column("position", sa.Integer(), autoincrement=False, nullable=False),
        _link("study_reads", "case_id", "cases", cascade=True),
        sa.Column("case_number", sa.Integer(), nullable=False),
        sa.Column("seen_before", sa.Boolean(), nullable=False),
        sa.Column("opened_at", sa.DateTime()),
        *(sa.Column(f"{arm}_{name}", kind()) for arm in ("unaided", "aided") for name, kind in read.items()),
        sa.Column("model", sa.Text()),
        sa.Column("model_label", sa.Text()),
        sa.PrimaryKeyConstraint("study_id", "reader_id", "position", name=op.f("pk_study_reads")),
    )
    op.create_index(op.f("ix_study_reads_case_id"), "study_reads", ["case_id"])
    op.create_table(
        "study_labels",
        _link("study_labels", "case_id", "cases", cascade=True),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("case_id", name=op.f("pk_study_labels")),
    )
