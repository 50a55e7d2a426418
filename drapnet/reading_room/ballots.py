"""What people send about a case. Slices are named by their index in the case's `slices`."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictInt
from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet.errors import Refused
from drapnet.reading_room.patterns import ACTIVITY, Pattern
from drapnet.store.tables.cases import Slice

Diagnosis = Literal["COVID-19", "CAP", "SPT", "HC", "other"]
Method = Literal["pcr", "culture", "histology", "other", "import"]
HeatmapOpinion = Literal["helped", "misled"]

LONGEST_TEXT = 5000
MOST_OUTLINES = 500


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("a written reason is needed")
    return text


def _active_or_healed(patterns: list[Pattern]) -> list[Pattern]:
    if {*patterns} >= ACTIVITY:
        raise ValueError("choose active or healed, not both")
    return patterns


Index = Annotated[StrictInt, Field(ge=0)]
Picks = Annotated[list[Index], Field(max_length=10_000, description="The slices that show the disease.")]
Words = Annotated[str, Field(max_length=LONGEST_TEXT)]
Patterns = Annotated[list[Pattern], Field(max_length=100), AfterValidator(_active_or_healed)]
Revision = Annotated[
    str | None,
    Field(
        max_length=64,
        description="The `reading.revision` that the caller was shown. If it has changed, the answer is 409.",
    ),
]
Coordinate = Annotated[float, Field(allow_inf_nan=False)]


class Form(BaseModel):
    """A misspelt field is refused, where ignoring it would lose what it held."""

    model_config = ConfigDict(extra="forbid")


class Ballot(Form):
    label: Diagnosis | Literal["pass"]
    slices: Picks | None = Field(
        None,
        description="Left out, a vote that agrees with a model's answer in view confirms its key slices.",
    )
    revision: Revision = None


class Settlement(Form):
    label: Diagnosis
    reason: Annotated[Words, AfterValidator(_not_blank), Field(json_schema_extra={"pattern": r"\S"})]
    slices: Picks | None = None
    revision: Revision = None


class Confirmation(Form):
    label: Diagnosis
    method: Method
    note: Words = ""
    slices: Picks | None = None
    revision: Revision = None
    replace: bool = Field(default=True, description="If false, an earlier confirmation gives a 409.")


class Outline(Form):
    """A closed polygon around a lesion."""

    slice: Index
    points: list[tuple[Coordinate, Coordinate]] = Field(
        min_length=3, max_length=2000, description="[x, y] in the pixels of `image_url`, from its top left."
    )


class Remarks(Form):
    answer_right: bool | None = None
    heatmap: HeatmapOpinion | None = None
    comment: Words | None = None
    key_slices: Picks = []
    outlines: list[Outline] = Field([], max_length=MOST_OUTLINES)
    patterns: Patterns | None = Field(None, description="Left out, the ticked patterns stay as they are.")


class Amendment(Form):
    """A change to part of one's feedback. What is left out stays as it is."""

    heatmap: HeatmapOpinion | None = None
    comment: Words | None = None
    comment_was: Words | None = Field(
        None, description="The comment that was edited. If another was saved since, both are kept."
    )
    pick: Picks = []
    unpick: Picks = []
    draw: list[Outline] = Field([], max_length=MOST_OUTLINES)
    erase: list[Outline] = Field([], max_length=MOST_OUTLINES)
    tick: Patterns = []
    untick: list[Pattern] = Field([], max_length=100)
    slice_count: Index | None = Field(
        None, description="How many slices the caller was shown. If that has changed, the answer is 409."
    )


def slice_order(db: Session, case_id: str) -> list[str]:
    """The ids of a case's slices, from head to feet. Ids are what is stored: a late slice shifts indices."""
    return list(db.scalars(select(Slice.id).filter_by(case_id=case_id).order_by(Slice.index)))


def slice_ids(order: list[str], indices: Iterable[int]) -> list[str]:
    wanted = sorted(set(indices))
    if wanted and wanted[-1] >= len(order):
        raise Refused(f"There is no slice {wanted[-1]}: this case has slices 0 to {len(order) - 1}.")
    return [order[index] for index in wanted]
