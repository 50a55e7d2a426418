"""A stored case's newest result as DICOM, for a peer or for a download."""

import io
from collections.abc import Iterator
from zipfile import ZIP_DEFLATED, ZipFile

from pydicom import Dataset
from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.cases import images
from drapnet.cases.scans import details_of, slices_of
from drapnet.dicom_results.subject import KeySlice, SourceImage, Subject
from drapnet.errors import Conflict
from drapnet.pacs.deliveries import check_sight
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.pacs import Delivery
from drapnet.store.tables.results import Result


def subject_of(db: Session, case: Case) -> Subject:
    result = db.get_one(Result, case.result_id)
    slices = {one.id: one for one in slices_of(db, case.id)}
    keys = [slices[slice_id] for slice_id in result.key_slices if slice_id in slices]
    key_slices = [
        KeySlice(_source(one), one.index + 1, images.overlay_of(db, case, one), _spacing(one)) for one in keys
    ]
    # A late slice renumbers the others, so what was read above is right only if the result still stands.
    if db.scalar(select(Case.result_id).where(Case.id == case.id)) != result.id:
        raise Conflict("The case has just got a newer result. Open it again, and check that.")
    earlier = select(Delivery.result_id).where(
        Delivery.case_id == case.id, Delivery.result_id != result.id, Delivery.sent_at.is_not(None)
    )
    return Subject(
        result_id=result.id,
        case_id=case.id,
        made_at=result.created_at,
        model=result.model,
        label=result.label,
        probabilities=result.probabilities,
        needs_review=result.needs_review,
        review_reasons=[one["reason"] for one in result.review_reasons],
        details=details_of(case),
        oriented=case.scan["oriented"],
        sources=[_source(one) for one in slices.values()],
        key_slices=key_slices,
        replaces=sorted(set(db.scalars(earlier))),
    )


def written(subject: Subject) -> Iterator[Dataset]:
    """The heatmaps, then the report that refers to them."""
    # highdicom takes a second to load, and most sites never need it.
    from drapnet.dicom_results.captures import captures
    from drapnet.dicom_results.report import report

    heatmaps = captures(subject)
    yield from [*heatmaps, report(subject, heatmaps)]


def download(db: Session, user: User, case: Case) -> bytes:
    """A zip of the objects. Commits its entry in the audit log."""
    check_sight(db, user, case)
    content = io.BytesIO()
    with ZipFile(content, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for dataset in written(subject_of(db, case)):
            name = "report" if dataset.Modality == "SR" else f"heatmap-{dataset.InstanceNumber}"
            file = io.BytesIO()
            dataset.save_as(file, enforce_file_format=True)
            archive.writestr(f"{name}.dcm", file.getvalue())
    audit.record(db, user, "download", case.id)
    db.commit()
    return content.getvalue()


def _source(one: Slice) -> SourceImage:
    return SourceImage(one.sop_class_uid or "", one.sop_uid or "", one.frame)


def _spacing(one: Slice) -> tuple[float, float] | None:
    return (one.row_spacing, one.column_spacing) if one.row_spacing and one.column_spacing else None
