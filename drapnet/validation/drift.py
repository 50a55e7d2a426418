"""The model's findings and flags by scanner and month. They need no labels, so a change shows at once."""

from datetime import UTC, datetime

from pydantic import BaseModel, Field
from sqlalchemy import Text, cast, extract, func, or_, select
from sqlalchemy.orm import Session

from drapnet.diagnosis.review import TECHNICAL
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Case
from drapnet.store.tables.results import Result
from drapnet.store.tables.uploads import Upload

UNKNOWN_SCANNER = "unknown"


class ScannerMonth(BaseModel):
    scanner: str
    month: str = Field(examples=["2026-03"], description="When the cases arrived, in UTC.")
    imported: bool = Field(description="Imports are chosen cases, so they are counted apart.")
    cases: int
    clear: int
    unsure: int
    abnormal: int
    needs_review: int
    technical_doubt: int = Field(
        description="Flagged for the scan itself, such as one unlike the training set."
    )


def by_scanner_and_month(db: Session, months: int) -> list[ScannerMonth]:
    """This month and those before it, the newest first. Samples and results with no finding are left out."""
    today = now()
    year, month = divmod(today.year * 12 + today.month - months, 12)
    doubts = (cast(Result.review_reasons, Text).contains(f'"{code}"') for code in sorted(TECHNICAL))
    cases = (
        select(
            extract("year", Case.created_at).label("year"),
            extract("month", Case.created_at).label("month"),
            Case.scanner,
            Case.upload_id.in_(select(Upload.id).where(Upload.origin == "import")).label("imported"),
            Case.finding,
            Case.needs_review,
            (
                Case.needs_review & select(or_(*doubts)).where(Result.id == Case.result_id).scalar_subquery()
            ).label("doubt"),
        )
        .where(Case.created_at >= datetime(year, month + 1, 1, tzinfo=UTC))
        .where(~Case.synthetic, Case.finding.is_not(None))
        .subquery()
    )
    counts = {
        "cases": func.count(),
        **{name: func.count().filter(cases.c.finding == name) for name in ("clear", "unsure", "abnormal")},
        "needs_review": func.count().filter(cases.c.needs_review),
        "technical_doubt": func.count().filter(cases.c.doubt),
    }
    keys = cases.c.year, cases.c.month, cases.c.scanner, cases.c.imported
    rows = [
        ScannerMonth(
            scanner=scanner or UNKNOWN_SCANNER,
            month=f"{int(year)}-{int(month):02}",
            imported=imported,
            **dict(zip(counts, numbers, strict=True)),
        )
        for year, month, scanner, imported, *numbers in db.execute(
            select(*keys, *counts.values()).group_by(*keys)
        )
    ]
    return sorted(rows, key=lambda row: (row.month, row.cases, row.scanner), reverse=True)
