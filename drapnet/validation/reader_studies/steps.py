"""What a study's reader is shown. Only the fields named here leave the server, so nothing names the case."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from drapnet.cases.details import case_detail
from drapnet.labels import Cause, Label
from drapnet.reading_room.ballots import Diagnosis
from drapnet.schema import Extent, Finding, Lesion, MemberVote, Probabilities, ReviewReason
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.validation.reader_studies import reads, setting_up


class UnaidedSlice(BaseModel):
    rows: int
    columns: int
    units: Literal["hounsfield", "grey"]
    position: float | None
    spacing: tuple[float, float] | None
    pixels_url: str


class UnaidedCase(BaseModel):
    """The fields are those of a case."""

    url: str = Field(description="Add `/reads/ARM` to give a read, and `/heat` or `/masks` as for a case.")
    result_id: reads.Arm = Field(description="It changes when the model's answer appears.")
    model_hidden: bool
    age: str | None
    sex: str | None
    oriented: bool
    tilted: bool
    slice_thickness: float | None
    slices: Sequence[UnaidedSlice]


class AidedSlice(UnaidedSlice):
    key: bool
    label: Label | None
    probabilities: Probabilities
    opacity_percent: float | None


class AidedCase(UnaidedCase):
    slices: Sequence[AidedSlice]
    lung_span: tuple[int, int] | None
    model: str
    finding: Finding | None
    headline: str | None
    impression: str | None
    differential: list[Cause] | None
    extent: Extent | None
    lesions: list[Lesion] | None
    label: Label
    probabilities: Probabilities
    majority_vote: Label
    members: list[MemberVote]
    needs_review: bool
    review_reasons: list[ReviewReason]
    key_slices: list[int]


class Step(BaseModel):
    study: str
    arm: reads.Arm | None = Field(
        None, description="The read that is due. Null when nothing is left to read."
    )
    position: int | None = None
    total: int | None = None
    unaided_label: Diagnosis | None = None
    case: AidedCase | UnaidedCase | None = None


def next_step(db: Session, study_id: str, reader: User) -> Step:
    read = reads.open_next(db, study_id, reader)
    name = setting_up.find(db, study_id).name
    if read is None:
        return Step(study=name)
    arm = "aided" if read.unaided_at else "unaided"
    url = f"/reader-studies/{study_id}/cases/{read.position}"
    detail = case_detail(db, db.get_one(Case, read.case_id))
    slices = [vars(one) | {"pixels_url": f"{url}/slices/{at}/pixels"} for at, one in enumerate(detail.slices)]
    body = vars(detail) | {"url": url, "result_id": arm, "model_hidden": arm == "unaided", "slices": slices}
    return Step.model_validate(
        {"study": name, "arm": arm, "position": read.position, "total": reads.total(db, read)}
        | {
            "unaided_label": read.unaided_label,
            "case": (AidedCase if read.unaided_at else UnaidedCase)(**body),
        }
    )
