"""The shape of an answer: the body of `POST /predict` and of `drapnet predict --json`."""

from typing import Literal

from pydantic import BaseModel, Field

from drapnet.labels import NOTICE, Label

Status = Literal["queued", "running", "done", "failed"]
Probabilities = dict[Label, float]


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


class SliceAnswer(BaseModel):
    """One slice of a case. One with no lung in it has no label and no probabilities."""

    file: str
    frame: int = 0
    sop_uid: str | None = None
    key: bool = False
    label: Label | None = None
    probabilities: Probabilities = {}
    image_url: str | None = None
    heatmap_url: str | None = None
    overlay_url: str | None = None


class CaseAnswer(BaseModel):
    """One model's answer on one series, volume or picture."""

    id: str
    study_uid: str | None = None
    series_uid: str | None = None
    model: str = Field(description="The version of the model that answered.")
    label: Label = Field(description="HC means that none of the three diseases was seen.")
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
