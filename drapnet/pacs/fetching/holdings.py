"""What the site already has of a PACS's series, so that nothing is fetched twice."""

import hashlib
from dataclasses import dataclass

from pydicom import Dataset
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from drapnet.cases import originals
from drapnet.pacs.instance import header_of
from drapnet.store.site import site_of
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.pacs import ReceivedSeries
from drapnet.store.tables.parts import CasePart
from drapnet.store.tables.pulls import UnwantedSeries
from drapnet.store.tables.uploads import UploadFile


@dataclass(frozen=True)
class SeriesName:
    study_uid: str
    series_uid: str
    patient_id: str

    @property
    def key(self) -> str:
        return hashlib.sha256(f"{self.study_uid} {self.series_uid}".encode()).hexdigest()

    @property
    def received(self) -> ColumnElement[bool]:
        return (ReceivedSeries.study_uid == self.study_uid) & (ReceivedSeries.series_uid == self.series_uid)

    @property
    def cases(self) -> ColumnElement[bool]:
        """Also one that the series joined. Two patients may have the same UIDs, from an anonymiser."""
        named = (
            select(Case.id).filter_by(study_uid=self.study_uid, series_uid=self.series_uid).correlate(None)
        )
        joined = select(CasePart.case_id).where(CasePart.upload_id == ReceivedSeries.upload_id, self.received)
        series = Case.id.in_(named.union(joined))
        return series & (Case.patient_id == self.patient_id) if self.patient_id else series


def image_uids(db: Session, series: SeriesName) -> set[str]:
    """Of the images that have been received, or that an upload brought."""
    received = select(UploadFile.sop_uid).where(
        UploadFile.upload_id == ReceivedSeries.upload_id, series.received
    )
    read = select(Slice.sop_uid).join(Case).where(series.cases)
    return {uid for uid in db.scalars(received.union(read)) if uid}


def a_header(db: Session, series: SeriesName) -> Dataset:
    """Of any received image. It is empty if there is none."""
    blobs = select(UploadFile.blob).where(UploadFile.upload_id == ReceivedSeries.upload_id, series.received)
    blob = db.scalar(blobs.limit(1))
    if blob is None:
        return Dataset()
    with site_of(db).blobs.local(blob) as path:
        return header_of(path)


def discard(db: Session, series: SeriesName) -> None:
    """Delete what was fetched only to see what the series is, and remember not to fetch it again."""
    db.merge(UnwantedSeries(key=series.key))
    fetched = select(ReceivedSeries.upload_id).where(series.received, ReceivedSeries.pulled)
    for upload_id in db.scalars(fetched).all():
        originals.forget_if_empty(db, upload_id)


def was_discarded(db: Session, series: SeriesName) -> bool:
    return db.get(UnwantedSeries, series.key) is not None


def has_case(db: Session, series: SeriesName) -> bool:
    return db.scalar(select(Case.id).where(series.cases).limit(1)) is not None
