"""The shape of a case as one person may see it."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from drapnet.cases.details import CaseDetail
from drapnet.cases.priors import Prior
from drapnet.labels import NOTICE, Label
from drapnet.reading_room.ballots import Diagnosis, HeatmapOpinion, Method, Outline
from drapnet.reading_room.consensus import Basis, State
from drapnet.reading_room.patterns import Pattern
from drapnet.schema import Probabilities


class ConsensusView(BaseModel):
    state: State
    label: Diagnosis | None = Field(
        None, description="Null unless final, and for a reader who has not voted."
    )


class VoteView(BaseModel):
    reader: str
    role: Literal["junior", "senior"]
    label: Diagnosis | Literal["pass"]
    slices: list[int]
    takes_slices: bool = Field(description="A vote for this label names the slices that show the disease.")
    counts: bool = Field(description="False for a pass, a later opinion, and a vote that was since changed.")
    saw_model: bool
    saw_others: bool
    at: datetime


class RulingView(BaseModel):
    reader: str | None = Field(description="Null for an imported case.")
    label: Diagnosis
    slices: list[int]
    at: datetime


class SettlementView(RulingView):
    reason: str
    decides: bool = Field(description="False once a majority of votes or a confirmed diagnosis overtakes it.")


class ConfirmationView(RulingView):
    method: Method
    note: str


class EarlierRulingView(RulingView):
    """A settlement or a confirmed diagnosis that was since replaced or withdrawn."""

    kind: Literal["settlement", "confirmation"]
    method: Method | None
    reason: str = Field(description="A settlement's reason, or a confirmation's note.")


class PatternView(BaseModel):
    pattern: Pattern
    name: str
    readers: list[str]


class FeedbackView(BaseModel):
    reader: str
    answer_right: bool | None
    heatmap: HeatmapOpinion | None
    comment: str
    key_slices: list[int]
    outlines: list[Outline]
    patterns: list[Pattern]
    at: datetime


class ReadingView(BaseModel):
    """What people said. While `others_hidden`, it holds only the caller's own."""

    revision: str = Field(
        description="Send it with a vote, a ruling or a deletion, to act on this state only."
    )
    others_hidden: bool
    basis: Basis | None = Field(description="What made the label final.")
    updated: bool = Field(description="The case has a newer result than the caller voted on.")
    can_vote: bool
    can_give_feedback: bool
    can_settle: bool
    can_confirm: bool
    can_delete: bool
    can_send: bool = Field(description="The caller may send the result to a PACS.")
    my_vote: VoteView | None
    undoing_votes: list[Diagnosis | Literal["pass"]] = Field(
        description="The votes with which the caller would remove or replace the final label."
    )
    votes: list[VoteView]
    history: list[VoteView] = Field(description="Votes that were since changed, oldest first.")
    settlement: SettlementView | None
    confirmation: ConfirmationView | None
    earlier_rulings: list[EarlierRulingView] = Field(description="Oldest first.")
    patterns: list[PatternView] = Field(description="The patterns of tuberculosis that anyone ticked.")
    my_feedback: FeedbackView | None
    feedback: list[FeedbackView] = Field(description="Other people's.")


class CaseView(CaseDetail):
    """A case with its consensus. While `model_hidden`, all of the model's answer is null or empty."""

    label: Label | None  # type: ignore[assignment]
    probabilities: Probabilities | None  # type: ignore[assignment]
    majority_vote: Label | None  # type: ignore[assignment]
    needs_review: bool | None  # type: ignore[assignment]
    model_hidden: bool = False
    priors: list[Prior] = Field([], description="The patient's other studies, oldest first.")
    comparison: str | None = Field(
        None, description="The change since an earlier scan. It also ends `summary`."
    )
    consensus: ConsensusView
    reading: ReadingView
    file_name: str | None = Field(description="Of a picture, a volume, or DICOM that names no patient.")
    reference: str | None = Field(description="The sender's own reference.")
    notice: str = NOTICE
