"""The shape of an answer: the body of `POST /predict` and of `drapnet predict --json`."""

from typing import Literal

from pydantic import BaseModel, Field

from drapnet.labels import NOTICE, Cause, Label

Status = Literal["queued", "running", "done", "failed"]
Probabilities = dict[Label, float]
Finding = Literal["clear", "unsure", "abnormal"]
Side = Literal["right", "left"]
Zone = Literal["upper", "middle", "lower"]


class ReviewReason(BaseModel):
    """Why a radiologist must look at a case."""

    code: str = Field(examples=["low_confidence"])
    reason: str


class SkippedFile(BaseModel):
    """A file that got no diagnosis, and why."""

    file: str
    code: str = Field(examples=["not_axial"])
    reason: str


class MemberVote(BaseModel):
    """What one network of the ensemble would have answered alone."""

    member: str
    label: Label
    probabilities: Probabilities


class LungExtent(BaseModel):
    """One lung. Zones are thirds of its height, each with its percent of opacity."""

    percent: float
    opacity_ml: float | None = None
    lung_ml: float | None = None
    upper: float | None = None
    middle: float | None = None
    lower: float | None = None


class Extent(BaseModel):
    """How much of the lungs is opaque. Millilitres need spacing and positions; sides, an orientation."""

    percent: float
    opacity_ml: float | None = None
    lung_ml: float | None = None
    ground_glass_ml: float | None = None
    consolidation_ml: float | None = None
    right: LungExtent | None = None
    left: LungExtent | None = None
    main_zone: Zone | None = Field(default=None, description="The zone with over half of the opacity.")


class Lesion(BaseModel):
    """One connected opacity, on the slice where it is largest."""

    slice: int = Field(description="An index into `slices`.")
    x: int = Field(description="The column of a point inside it, in pixels of that slice's image.")
    y: int
    side: Side | None = None
    zone: Zone | None = None
    diameter_mm: float | None = Field(default=None, description="Its longest diameter on that slice.")
    ml: float | None = None


class SliceAnswer(BaseModel):
    """One slice of a case. One with no lung in it has no label and no probabilities."""

    file: str
    frame: int = 0
    sop_uid: str | None = None
    key: bool = False
    label: Label | None = None
    probabilities: Probabilities = {}
    opacity_percent: float | None = None
    image_url: str | None = None
    heatmap_url: str | None = None
    overlay_url: str | None = None
    mask_url: str | None = Field(
        default=None, description="A grey PNG: 0 outside the lungs, 100 on clear lung and 255 on opacity."
    )


class CaseAnswer(BaseModel):
    """One model's answer on one series, volume or picture."""

    id: str
    study_uid: str | None = None
    series_uid: str | None = None
    model: str = Field(description="The version of the model that answered.")
    finding: Finding | None = Field(default=None, description="Null on a result from before version 0.2.")
    headline: str | None = Field(default=None, description="The finding and the extent, in words.")
    impression: str | None = Field(default=None, description="The differential, in words.")
    summary: str | None = Field(default=None, description="A paragraph for a report.")
    differential: list[Cause] | None = Field(
        default=None, description="The diseases that can't be ruled out, likeliest first."
    )
    extent: Extent | None = None
    lesions: list[Lesion] | None = Field(default=None, description="The largest few, biggest first.")
    label: Label = Field(
        description="The likeliest of the four. HC means that none of the three diseases was seen."
    )
    probabilities: Probabilities
    majority_vote: Label = Field(description="The label that most members chose. It may differ from `label`.")
    members: list[MemberVote]
    needs_review: bool
    review_reasons: list[ReviewReason]
    slices: list[SliceAnswer] = Field(description="From head to feet.")


class Progress(BaseModel):
    """How many of an upload's slices have been read. The total is 0 until the files are sorted."""

    done: int = 0
    total: int = 0


class Answer(BaseModel):
    """Everything that one upload gave."""

    id: str
    status: Status
    reference: str | None = Field(default=None, description="The sender's own reference, echoed.")
    detail: str | None = Field(default=None, description="Why there is no case, when there is none.")
    progress: Progress = Progress()
    cases: list[CaseAnswer] = []
    skipped: list[SkippedFile] = []
    notice: str = NOTICE
    model_card: str | None = Field(default=None, description="Where to read what the model was tested on.")
