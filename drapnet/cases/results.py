"""Put a finding into the database, inside the caller's transaction."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from drapnet.cases.changes import note_change
from drapnet.cases.locking import lock_case
from drapnet.cases.pixels import SavedSlices, SliceRow
from drapnet.cases.ranking import rank_columns
from drapnet.cases.scans import describe, slices_of
from drapnet.diagnosis.finding import CaseFinding
from drapnet.files.scan import Scan
from drapnet.store.site import after_commit, site_of
from drapnet.store.tables.base import insert_rows, new_id, now, table_of
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.results import Result, SliceResult
from drapnet.store.tables.search import search_text
from drapnet.store.tables.uploads import Upload


def add_case(db: Session, upload: Upload, scan: Scan, saved: SavedSlices, finding: CaseFinding) -> None:
    result_id = new_id()
    case = _description(upload, scan, saved) | _summary(result_id, finding)
    insert_rows(
        db, Case, [{"id": saved.case_id, "upload_id": upload.id, "owner_id": upload.owner_id, **case}]
    )
    insert_rows(db, Slice, saved.rows)
    _insert_result(db, result_id, saved.case_id, [row["id"] for row in saved.rows], finding)


def renew_case(db: Session, upload: Upload, scan: Scan, saved: SavedSlices, finding: CaseFinding) -> None:
    """Take a later reading of a case. Known slices keep their ids; the same slices add no result."""
    blobs = site_of(db).blobs
    case = lock_case(db, saved.case_id)
    described = _description(upload, scan, saved)
    described |= {name: first for name in ("file_name", "reference") if (first := getattr(case, name))}
    described["search_text"] = search_text(described)
    db.execute(update(Case).where(Case.id == saved.case_id).values(described))
    before = slices_of(db, saved.case_id)
    if [(one.hash, one.position) for one in before] == [(row["hash"], row["position"]) for row in saved.rows]:
        after_commit(db, blobs.delete, saved.blob)
        return
    for blob in {one.blob for one in before}:
        after_commit(db, blobs.delete, blob)
    known = {(one.hash, one.position): one.id for one in before}
    kept: list[SliceRow] = []
    late = []
    for row in saved.rows:
        if slice_id := known.pop((row["hash"], row["position"]), None):
            kept.append(row | {"id": slice_id})
        else:
            late.append(row)
    # Nothing shows them again, and a scan that comes slice by slice would leave a set for each slice.
    db.execute(delete(SliceResult).where(SliceResult.result_id == case.result_id))
    gone = {one.id for one in before} - {row["id"] for row in kept}
    db.execute(delete(Slice).where(Slice.id.in_(gone)))
    if kept:
        db.execute(update(Slice), kept)
    insert_rows(db, Slice, late)
    slice_ids = [row["id"] for row in sorted(kept + late, key=lambda row: row["index"])]
    add_result(db, saved.case_id, slice_ids, finding)


def add_result(db: Session, case_id: str, slice_ids: Sequence[str], finding: CaseFinding) -> str:
    """Make `finding` the case's newest result, and return its id. `slice_ids` match `finding.slices`."""
    result_id = new_id()
    db.execute(update(Case).where(Case.id == case_id).values(_summary(result_id, finding)))
    _insert_result(db, result_id, case_id, slice_ids, finding)
    return result_id


def add_restatement(db: Session, current: Result, finding: CaseFinding) -> None:
    """Give a locked case's newest result another conclusion. Its slices' answers move to the new result."""
    result_id = new_id()
    restated = {column.key: getattr(current, column.key) for column in table_of(Result).columns} | {
        "id": result_id,
        "restates": current.restates or current.id,
        "created_at": now(),
        "finding": finding.finding,
        "differential": finding.differential,
        "needs_review": finding.needs_review,
        "review_reasons": [reason.model_dump() for reason in finding.review_reasons],
    }
    insert_rows(db, Result, [restated])
    db.execute(update(table_of(SliceResult)).filter_by(result_id=current.id).values(result_id=result_id))
    db.execute(update(Case).where(Case.id == current.case_id).values(_summary(result_id, finding)))
    note_change(db, current.case_id)


def make_newest(db: Session, result: Result) -> None:
    """For a stored result that concludes otherwise from the same measures."""
    percent = (result.extent or {}).get("percent")
    conclusion = {name: getattr(result, name) for name in ("needs_review", "finding", "differential")}
    rank = rank_columns(result.finding, result.label, result.needs_review, result.differential, percent)
    db.execute(update(Case).where(Case.id == result.case_id).values(result_id=result.id, **conclusion | rank))
    note_change(db, result.case_id)


def _description(upload: Upload, scan: Scan, saved: SavedSlices) -> dict[str, Any]:
    if upload.patient_id:
        scan = replace(scan, details=replace(scan.details, patient_id=upload.patient_id))
    synthetic = upload.synthetic or scan.synthetic
    copied = ("patient_id", "patient_name", "accession", "study_uid", "study_date", "series_uid")
    return {name: getattr(scan.details, name) or None for name in (*copied, "series_description")} | {
        "synthetic": synthetic,
        "file_name": _file_name(upload, scan),
        "reference": upload.reference or None,
        "patient_key": scan.details.patient_key,
        "study_key": saved.case_id if synthetic else scan.details.study_key or saved.case_id,
        "lung_rank": scan.suitability,
        "slice_count": len(saved.rows),
        "scan": describe(scan, stored=len(saved.rows)),
    }


def _file_name(upload: Upload, scan: Scan) -> str | None:
    """It names a case with no patient. An imported file's name is not kept: it often holds the label."""
    named = scan.kind == "dicom" and (scan.details.patient_name or scan.details.patient_id)
    return None if named or upload.origin != "api" else scan.name


def _summary(result_id: str, finding: CaseFinding) -> dict[str, Any]:
    return {
        "result_id": result_id,
        "label": finding.label,
        "needs_review": finding.needs_review,
        "finding": finding.finding,
        "differential": finding.differential,
        "opacity_percent": finding.extent.percent,
        "opacity_ml": finding.extent.opacity_ml,
    } | rank_columns(
        finding.finding, finding.label, finding.needs_review, finding.differential, finding.extent.percent
    )


def _insert_result(
    db: Session, result_id: str, case_id: str, slice_ids: Sequence[str], finding: CaseFinding
) -> None:
    result = {
        "id": result_id,
        "case_id": case_id,
        "model": finding.model,
        "label": finding.label,
        "probabilities": finding.probabilities,
        "majority_vote": finding.majority_vote,
        "members": [member.model_dump() for member in finding.members],
        "needs_review": finding.needs_review,
        "review_reasons": [reason.model_dump() for reason in finding.review_reasons],
        "key_slices": [slice_ids[index] for index in finding.keys],
        "finding": finding.finding,
        "differential": finding.differential,
        "extent": finding.extent.model_dump(),
        "lesions": [lesion.model_dump() for lesion in finding.lesions],
    }
    slice_results = [
        {
            "result_id": result_id,
            "slice_id": slice_id,
            "label": one.lung.label,
            "probabilities": one.lung.probabilities,
            "crop": [int(edge) for edge in one.lung.crop],
            "heat": one.lung.heat.tobytes(),
            "opacity_percent": one.lung.opacity_percent,
            "mask": one.lung.mask,
        }
        for slice_id, one in zip(slice_ids, finding.slices, strict=True)
        if one.lung
    ]
    insert_rows(db, Result, [result])
    insert_rows(db, SliceResult, slice_results)
    note_change(db, case_id)
