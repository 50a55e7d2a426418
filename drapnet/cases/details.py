"""Stored cases in the API's shapes, before `permissions` hides anything."""

import math
from datetime import datetime
from itertools import groupby
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Row, bindparam, select
from sqlalchemy.orm import Session

from drapnet.cases import header_values, parts
from drapnet.cases.scans import details_of, placement_of
from drapnet.schema import CaseAnswer, SliceAnswer
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.parts import CasePart
from drapnet.store.tables.results import Result, SliceResult
from drapnet.wording import worded


class SliceDetail(SliceAnswer):
    rows: int
    columns: int
    units: Literal["hounsfield", "grey"]
    position: float | None = Field(description="Millimetres along the body, growing towards the head.")
    spacing: tuple[float, float] | None = Field(description="Millimetres between rows, and between columns.")
    pixels_url: str = Field(description="The stored values: little-endian int16, row by row.")


class Series(BaseModel):
    id: str
    series_description: str | None
    slice_count: int


class CaseDetail(CaseAnswer):
    """A case with all that a viewer needs."""

    slices: list[SliceDetail]  # type: ignore[assignment]
    key_slices: list[int] = Field(description="Indices into `slices`, the most telling first.")
    result_id: str = Field(description="It changes when late slices or another model give a new result.")
    upload_id: str
    created_at: datetime
    synthetic: bool
    oriented: bool = Field(description="The files give the orientation: the patient's right is at the left.")
    patient_id: str | None
    patient_name: str | None
    age: str | None = Field(description="At the study.", examples=["54 years"])
    sex: Literal["female", "male", "other"] | None
    accession: str | None
    study_date: str | None
    series_description: str | None
    slice_thickness: float | None = Field(description="Millimetres.")
    tilted: bool = Field(description="The slices are not square to the table, so a reformat is skewed.")
    lung_span: tuple[int, int] | None = Field(description="The first and the last slice that hold lung.")
    other_series: list[Series] = Field(description="The study's other cases.")


_LEAST_TILT = math.sin(math.radians(2))

_RESULT = (Result.model, Result.label, Result.probabilities, Result.majority_vote, Result.members)
_RESULTS = (
    select(Case.id, Case.result_id, Case.study_uid, Case.series_uid, *_RESULT)
    .add_columns(Result.needs_review, Result.review_reasons, Result.key_slices)
    .add_columns(Result.finding, Result.differential, Result.extent, Result.lesions)
    .join(Result, Result.id == Case.result_id)
    .order_by(Case.created_at, Case.id)
)
_SLICES = (
    select(Slice.case_id, Slice.id, Slice.index, Slice.file, Slice.frame, Slice.sop_uid, Slice.position)
    .add_columns(Slice.rows, Slice.columns, Slice.units, Slice.row_spacing, Slice.column_spacing)
    .add_columns(SliceResult.label, SliceResult.probabilities, SliceResult.opacity_percent)
    .join(Case, Case.id == Slice.case_id)
    .outerjoin(SliceResult, (SliceResult.slice_id == Slice.id) & (SliceResult.result_id == Case.result_id))
    .order_by(Slice.case_id, Slice.index)
)
_PART = (CasePart.case_id == Case.id) & (CasePart.upload_id == bindparam("wanted"))
_OF_UPLOAD = [
    query.where(parts.where_sent_in(bindparam("wanted")))
    for query in (_RESULTS.add_columns(CasePart.files).outerjoin(CasePart, _PART), _SLICES)
]
_OF_CASE = [query.where(Case.id == bindparam("wanted")) for query in (_RESULTS, _SLICES)]


def upload_cases(db: Session, upload_id: str) -> list[CaseAnswer]:
    """Two queries, however many cases the upload holds. Slices that it sent again have its names for them."""
    results, slices = (db.connection().execute(query, {"wanted": upload_id}).all() for query in _OF_UPLOAD)
    by_case = {case_id: list(rows) for case_id, rows in groupby(slices, lambda row: row.case_id)}
    return [
        worded(CaseAnswer(**result._mapping, slices=[_slice(row, result) for row in by_case[result.id]]))
        for result in results
        if result.id in by_case
    ]


def case_detail(db: Session, case: Case) -> CaseDetail:
    results, slices = (db.connection().execute(query, {"wanted": case.id}).all() for query in _OF_CASE)
    keys = results[0].key_slices
    index_of = {row.id: row[2] for row in slices}
    with_lung = [index_of[row.id] for row in slices if row.label]
    others = select(Case.id, Case.series_description, Case.slice_count).order_by(Case.lung_rank.desc())
    others = others.where(Case.study_key == case.study_key, Case.id != case.id).limit(50)
    copied = ("upload_id", "created_at", "synthetic", "patient_id", "patient_name", "accession", "study_date")
    detail = CaseDetail.model_validate(
        results[0]._asdict()
        | {name: getattr(case, name) for name in (*copied, "series_description")}
        | _acquisition(case, db.get_one(Slice, slices[len(slices) // 2].id))
        | {
            "lung_span": (with_lung[0], with_lung[-1]) if with_lung else None,
            "slices": [_slice(row, results[0]) for row in slices],
            "key_slices": [index_of[key] for key in keys if key in index_of],
            "oriented": case.scan.get("oriented", False),
            "other_series": [row._asdict() for row in db.execute(others)],
        }
    )
    return worded(detail)


def _acquisition(case: Case, middle: Slice) -> dict[str, Any]:
    header = details_of(case)
    placement = placement_of(middle)
    return {
        "age": header_values.age(header.age, header.birth_date, header.study_date),
        "sex": header_values.sex(header.sex),
        "slice_thickness": middle.thickness,
        "tilted": placement is not None and math.hypot(*placement.cosines[2::3]) > _LEAST_TILT,
    }


def _slice(row: Row[Any], result: Row[Any]) -> Any:
    fields = row._asdict()
    url = f"/cases/{row.case_id}/slices/{fields['index']}"
    return fields | {
        "file": (getattr(result, "files", None) or {}).get(row.id, row.file),
        "key": row.id in result.key_slices,
        "probabilities": row.probabilities or {},
        "spacing": (row.row_spacing, row.column_spacing) if row.row_spacing else None,
        "image_url": f"{url}/image.png",
        "heatmap_url": f"{url}/heatmap.png",
        "overlay_url": f"{url}/overlay.png",
        "mask_url": f"{url}/mask.png" if result.finding else None,
        "pixels_url": f"{url}/pixels",
    }
