"""The patterns that readers tick, the uploads in the audit log, and what the worklist sorts and finds by.

The rules are written out here, so that a later change to the product can't change this migration.
"""

import unicodedata
from datetime import UTC, date
from typing import Any

import sqlalchemy as sa
from alembic import op
from anyascii import anyascii

revision = "0008"
down_revision = "0007"

BATCH = 2000
SEARCHED = {
    "patient_name": 600,
    "patient_id": 250,
    "accession": 250,
    "study_date": 20,
    "series_description": 300,
    "file_name": 500,
    "reference": 500,
}
FILTERED = ["seriousness", "causes", "finding", "day"]
INDEXES = {
    "ix_cases_rank": [
        "priority",
        "created_at",
        "id",
        "study_key",
        "needs_review",
        "label",
        "owner_id",
        *FILTERED,
    ],
    "ix_cases_study": ["study_key", "lung_rank", "slice_count", "id", *FILTERED],
    "ix_cases_search": ["search_text", "id", "study_key", *FILTERED],
}

_texts = ("id", "upload_id", "finding", "label", "search_text", "day", *SEARCHED)
cases = sa.table(
    "cases",
    *(sa.column(name, sa.Text) for name in _texts),
    *(sa.column(name, sa.Integer) for name in ("priority", "seriousness", "causes")),
    sa.column("needs_review", sa.Boolean),
    sa.column("opacity_percent", sa.Double),
    sa.column("created_at", sa.DateTime),
    sa.column("differential", sa.JSON),
    sa.column("scan", sa.JSON),
)
uploads = sa.table("uploads", *map(sa.column, ("id", "origin", "reference")))
slices = sa.table("slices", *map(sa.column, ("case_id", "index", "file")))


def upgrade() -> None:
    op.add_column("feedback", sa.Column("patterns", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("audit_events", sa.Column("upload_id", sa.Text()))
    op.create_index(op.f("ix_audit_events_upload_id"), "audit_events", ["upload_id"])
    for name in ("file_name", "reference"):
        op.add_column("cases", sa.Column(name, sa.Text()))
    op.add_column("cases", sa.Column("day", sa.Text(), nullable=False, server_default=""))
    for name in ("seriousness", "causes"):
        op.add_column("cases", sa.Column(name, sa.Integer(), nullable=False, server_default="0"))
    for name in INDEXES:
        op.drop_index(name, "cases")
    _fill()
    for name, columns in INDEXES.items():
        op.create_index(name, "cases", columns)
    for name in ("accession", "study_uid", "patient_id"):
        op.create_index(f"ix_cases_{name}", "cases", [name], postgresql_using="hash")


def _fill() -> None:
    db = op.get_bind()
    first_file = sa.select(slices.c.file).where(slices.c.case_id == cases.c.id, slices.c["index"] == 0)
    page = (
        sa.select(*(column for column in cases.c if column.name not in ("scan", "reference")))
        .add_columns(uploads.c.origin, uploads.c.reference, cases.c.scan["kind"].label("kind"))
        .add_columns(first_file.limit(1).scalar_subquery().label("first_file"))
        .join_from(cases, uploads, uploads.c.id == cases.c.upload_id)
        .order_by(cases.c.id)
        .limit(BATCH)
    )
    fill, last = cases.update().where(cases.c.id == sa.bindparam("case")), ""
    while rows := db.execute(page.where(cases.c.id > last)).all():
        db.execute(fill, [{"case": row.id} | _found_by(row) | _rank(row) for row in rows])
        last = rows[-1].id


def _found_by(row: Any) -> dict[str, Any]:
    named = row.kind == "dicom" and (row.patient_name or row.patient_id)
    file_name = None if named or row.origin != "api" else row.first_file
    given = {"file_name": file_name, "reference": row.reference}
    fields = row._asdict() | given
    texts = {name: _folded((fields[name] or "")[:size]) for name, size in SEARCHED.items()}
    if not texts["patient_name"].isascii():
        texts["patient_name"] += f" {_folded(anyascii(row.patient_name[:120]))}"
    kept = (text.encode()[: SEARCHED[name]].decode(errors="ignore") for name, text in texts.items())
    try:
        day = date.fromisoformat((row.study_date or "").replace(".", ""))
    except ValueError:
        day = row.created_at.replace(tzinfo=UTC).astimezone().date()
    return given | {"search_text": " ".join(kept), "day": day.isoformat().replace("-", "")}


def _folded(text: str) -> str:
    letters = "".join(
        anyascii(one) if unicodedata.name(one, "").startswith(("LATIN", "MODIFIER")) else one
        for one in unicodedata.normalize("NFKD", text)
    )
    spaced = "".join(" " if one.isspace() or one in "^=," else one for one in letters.casefold())
    return "".join(one for one in spaced if one.isalnum() or one == " ")


def _rank(row: Any) -> dict[str, int]:
    finding = row.finding or ("abnormal" if row.label != "HC" else "unsure" if row.needs_review else "clear")
    seriousness = ("clear", "unsure", "abnormal").index(finding)
    group = 0 if seriousness else 1 if row.needs_review else 2
    clear_hundredths = 10_000 - round(100 * (row.opacity_percent or 0))
    causes = [row.label] if row.differential is None else row.differential
    bits = {"COVID-19": 1, "CAP": 2, "SPT": 4, "other": 8}
    return {
        "priority": 1_000_000 * group + 10 * clear_hundredths + 2 - seriousness,
        "seriousness": seriousness,
        "causes": sum(bit for cause, bit in bits.items() if cause in causes),
    }
