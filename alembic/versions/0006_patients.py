"""Each case's patient, split marks that are keyed with a secret, and comparisons that forget deleted cases.

The rules are written out here, so that a later change to the product can't change this migration.
"""

import hashlib
import hmac
import re
import secrets
import unicodedata
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

BATCH = 2000
PLACEHOLDER = re.compile(
    r"(anon(ym(ous|e|o|at|i[sz]ed|i[sz]e|isiert)?)?|de(id|identified)|unknown|unk|unidentified|unspecified"
    r"|none|null|nil|na|nan|no|not(set|given|available|specified)|empty|blank|removed|redacted|hidden"
    r"|dummy|default|test|patients?|name|id|mrn|first|last|(john|jane)doe|doe(john|jane)"
    r"|匿名|无|無名)*|0+|x{3,}|9{6,}"
)


def upgrade() -> None:
    op.add_column("cases", sa.Column("patient_key", sa.Text()))
    site_secrets = op.create_table(
        "site_secrets",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_site_secrets")),
    )
    id_issuers = op.create_table(
        "id_issuers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_id_issuers")),
    )
    secret = secrets.token_bytes(32)
    op.bulk_insert(site_secrets, [{"name": "patients", "value": secret.hex()}])
    op.bulk_insert(id_issuers, [{"name": name} for name in _name_patients()])
    op.create_index(op.f("ix_cases_patient_key"), "cases", ["patient_key"])
    _key_marks(secret)
    _move_compared_cases()


def _name_patients() -> set[str]:
    """Fill in `patient_key`, and return the issuers of the patients' IDs."""
    db = op.get_bind()
    cases = sa.table("cases", sa.column("id", sa.Text), sa.column("scan", sa.JSON), sa.column("patient_key"))
    page = sa.select(cases.c.id, cases.c.scan["details"]).order_by(cases.c.id).limit(BATCH)
    fill = cases.update().where(cases.c.id == sa.bindparam("case")).values(patient_key=sa.bindparam("key"))
    issuers, last = set(), ""
    while rows := db.execute(page.where(cases.c.id > last)).all():
        db.execute(fill, [{"case": case, "key": _patient_key(details or {})} for case, details in rows])
        issuers |= {(details or {}).get("issuer", "").strip() for _, details in rows}
        last = rows[-1].id
    return {issuer for issuer in issuers if not _is_placeholder(issuer) and issuer.isprintable()}


def _is_placeholder(text: str) -> bool:
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))
    return len(letters) <= 64 and bool(PLACEHOLDER.fullmatch(letters))


def _patient_key(details: dict[str, Any]) -> str | None:
    who = details.get("patient_id", "").strip() or details.get("patient_name", "").strip()
    return None if _is_placeholder(who) else hashlib.sha256(f"\\{who}".encode(errors="replace")).hexdigest()


def _key_marks(secret: bytes) -> None:
    """The key goes around the old digest, so every patient keeps their side, even a deleted one."""
    db = op.get_bind()
    marks = sa.table("split_marks", sa.column("mark", sa.Text), sa.column("side", sa.Text))
    rows = [
        {"mark": hmac.new(secret, mark.encode(), "sha256").hexdigest()[:24], "side": side}
        for mark, side in db.execute(sa.select(marks))
    ]
    # Unlike a delete, a truncation leaves no old rows in PostgreSQL's files.
    db.execute(sa.text("TRUNCATE split_marks") if db.dialect.name == "postgresql" else marks.delete())
    op.bulk_insert(marks, rows)


def _move_compared_cases() -> None:
    compared_cases = op.create_table(
        "compared_cases",
        sa.Column("comparison_id", sa.Text(), nullable=False),
        sa.Column("case_id", sa.Text(), nullable=False),
        sa.Column("answers", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["comparison_id"], ["model_comparisons.id"], name=op.f("fk_compared_cases_comparison_id")
        ),
        sa.ForeignKeyConstraint(
            ["case_id"], ["cases.id"], name=op.f("fk_compared_cases_case_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("comparison_id", "case_id", name=op.f("pk_compared_cases")),
    )
    op.create_index(op.f("ix_compared_cases_case_id"), "compared_cases", ["case_id"])
    db = op.get_bind()
    comparisons = sa.table("model_comparisons", sa.column("id", sa.Text), sa.column("report", sa.JSON))
    cases = set(db.scalars(sa.text("SELECT id FROM cases")))
    for comparison, report in db.execute(sa.select(comparisons)).all():
        rows = []
        for answers in report.pop("differences", []):
            del answers["patient"]  # It is the id of one of the patient's cases, which may be deleted.
            if answers["case_id"] in cases:
                rows.append({"comparison_id": comparison, "case_id": answers["case_id"], "answers": answers})
        op.bulk_insert(compared_cases, rows)
        db.execute(comparisons.update().where(comparisons.c.id == comparison).values(report=report))
