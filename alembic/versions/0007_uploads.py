"""Keep uploads that the server failed on, count a job's outages, and tie the database to its storage."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("outages", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("uploads", sa.Column("fault", sa.Text()))
    op.create_index("ix_uploads_fault", "uploads", ["fault"])
    op.create_index("ix_uploads_job_id", "uploads", ["job_id"])
    op.create_index("ix_upload_files_blob", "upload_files", ["blob"])
    marks = op.create_table(
        "storage_marks",
        sa.Column("blob", sa.Text(), nullable=False),
        sa.Column("checked_at", sa.DateTime()),
        sa.PrimaryKeyConstraint("blob", name="pk_storage_marks"),
    )
    op.bulk_insert(marks, [{"blob": f"sites/{secrets.token_hex(16)}"}])
    _mark_earlier_faults()


def _mark_earlier_faults() -> None:
    """Only a series received by DICOM still has its originals."""
    uploads = sa.table(
        "uploads", *map(sa.column, ("id", "origin", "status", "fault")), sa.column("skipped", sa.JSON)
    )
    failed = sa.select(uploads.c.id, uploads.c.origin, uploads.c.skipped).where(uploads.c.status == "failed")
    for upload_id, origin, skipped in op.get_bind().execute(failed).all():
        if skipped and skipped[0]["code"] == "failed":
            fault = "held" if origin == "dicom" else "given_up"
            op.execute(uploads.update().where(uploads.c.id == upload_id).values(fault=fault))
