"""What becomes of a wanted study: its images are read, and its cases get the list's label."""

from collections.abc import Sequence
from dataclasses import astuple

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from drapnet.labelled.importing import confirm_listed
from drapnet.pacs import series
from drapnet.pacs.fetching.holdings import SeriesName
from drapnet.store.tables.cases import Case
from drapnet.store.tables.pacs import ReceivedSeries
from drapnet.store.tables.pulls import WantedStudy
from drapnet.store.tables.results import Result
from drapnet.store.tables.uploads import Upload


def miss(wanted: WantedStudy, reason: str) -> None:
    wanted.state, wanted.reason, wanted.fetching, wanted.label, wanted.series = (
        "missed",
        reason,
        None,
        None,
        [],
    )


def start_reading(db: Session, wanted: WantedStudy, fetched: Sequence[SeriesName]) -> None:
    """Every image is here, so there is no quiet period to wait for."""
    wanted.state, wanted.fetching, wanted.series = "reading", None, [astuple(one) for one in fetched]
    for one in fetched:
        series.queue_now(db, one.received & ReceivedSeries.pulled)


def settle_if_read(db: Session, wanted: WantedStudy) -> None:
    names = [SeriesName(*one) for one in wanted.series]
    received = select(Upload).join(ReceivedSeries).where(or_(*(one.received for one in names)))
    uploads = db.scalars(received).all()
    if any(upload.status not in ("done", "failed") for upload in uploads):
        return
    found = select(Case).where(or_(*(one.cases for one in names))).order_by(Case.lung_rank.desc())
    cases = db.scalars(found).all()
    if not cases:
        reasons = (file["reason"] for upload in uploads for file in upload.skipped)
        return miss(
            wanted, f"It gave no case. {next(reasons, 'Its images name another patient than the PACS does.')}"
        )
    if wanted.label:
        # A series that only touches the lungs may not show the disease.
        for case in [cases[0], *(case for case in cases[1:] if not _is_partial(db, case))]:
            confirm_listed(db, case, wanted.label)
    wanted.state, wanted.accession, wanted.label, wanted.series = "done", None, None, []


def _is_partial(db: Session, case: Case) -> bool:
    return any(one["code"] == "partial_lungs" for one in db.get_one(Result, case.result_id).review_reasons)
