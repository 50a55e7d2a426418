"""A stored case's newest result as DICOM, for a peer or for a download."""

import io
from collections.abc import Iterator
from zipfile import ZIP_DEFLATED, ZipFile

from pydicom import Dataset
from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.cases import images
from drapnet.cases.scans import details_of, placement_of, slices_of
from drapnet.cases.stale import is_stale
from drapnet.dicom_results.subject import KeySlice, SourceImage, Subject
from drapnet.errors import Conflict
from drapnet.imaging.crop import Crop
from drapnet.pacs import deliveries
from drapnet.schema import CaseAnswer
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.pacs import Delivery
from drapnet.store.tables.results import Result, SliceResult
from drapnet.wording import worded

_FILE_NAMES = {"OT": "heatmap-{}.dcm", "SEG": "segmentation.dcm", "SR": "report.dcm"}


def subject_of(db: Session, case: Case) -> Subject:
    result = db.get_one(Result, case.result_id)
    slices = {one.id: one for one in slices_of(db, case.id)}
    keys = [slices[slice_id] for slice_id in result.key_slices if slice_id in slices]
    keys = keys or [list(slices.values())[len(slices) // 2]]
    key_slices = [KeySlice(one.index, images.overlay_of(db, case, one)) for one in keys]
    outlined = select(SliceResult.slice_id, SliceResult.mask, SliceResult.crop).filter_by(result_id=result.id)
    masks = {slice_id: (mask, Crop(*crop)) for slice_id, mask, crop in db.execute(outlined)}
    # A late slice renumbers the others, so what was read above is right only if the result still stands.
    if db.scalar(select(Case.result_id).where(Case.id == case.id)) != result.id:
        raise Conflict(deliveries.NEWER_RESULT)
    earlier = select(Delivery.result_id).where(
        Delivery.case_id == case.id, Delivery.result_id != result.id, Delivery.started_at.is_not(None)
    )
    return Subject(
        result_id=result.id,
        made_at=result.created_at,
        answer=worded(CaseAnswer.model_validate(vars(result) | {"id": case.id, "slices": []})),
        withdrawn=is_stale(result),
        details=details_of(case),
        oriented=case.scan["oriented"],
        thickness=keys[0].thickness,
        sources=[_source(one, *masks.get(one.id, (None, None))) for one in slices.values()],
        key_slices=key_slices,
        replaces=sorted(set(db.scalars(earlier))),
    )


def written(subject: Subject) -> Iterator[Dataset]:
    """The heatmaps and the segmentation, then the report that refers to them."""
    # highdicom takes a second to load, and most sites never need it.
    from drapnet.dicom_results.captures import captures
    from drapnet.dicom_results.report import report
    from drapnet.dicom_results.segmentation import segmentation

    heatmaps, outlines = captures(subject), segmentation(subject)
    yield from filter(None, [*heatmaps, outlines, report(subject, heatmaps, outlines)])


def download_and_commit(db: Session, user: User, case: Case) -> bytes:
    """A zip of the objects. The audit log gets an entry."""
    deliveries.check_may_see_answer(db, user, case)
    subject = subject_of(db, case)
    if subject.withdrawn:
        raise Conflict(deliveries.STALE_RESULT)
    content = io.BytesIO()
    with ZipFile(content, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for dataset in written(subject):
            file = io.BytesIO()
            dataset.save_as(file, enforce_file_format=True)
            archive.writestr(_FILE_NAMES[dataset.Modality].format(dataset.InstanceNumber), file.getvalue())
    audit.record(db, user, "download", case.id)
    db.commit()
    return content.getvalue()


def _source(one: Slice, mask: bytes | None, crop: Crop | None) -> SourceImage:
    spacing = (one.row_spacing, one.column_spacing) if one.row_spacing and one.column_spacing else None
    image = (one.sop_class_uid or "", one.sop_uid or "", one.frame, (one.rows, one.columns))
    return SourceImage(*image, spacing, placement_of(one), mask, crop)
