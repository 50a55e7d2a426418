"""Keep someone's remarks on a case. They never move its label."""

from typing import Any

from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.cases.locking import lock_case
from drapnet.errors import Conflict, Refused
from drapnet.reading_room import patterns, permissions
from drapnet.reading_room.ballots import (
    LONGEST_TEXT,
    MOST_OUTLINES,
    Amendment,
    Outline,
    Remarks,
    slice_ids,
    slice_order,
)
from drapnet.settings import Settings
from drapnet.store.tables.accounts import User
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.reading_room import Feedback


def give(db: Session, case: Case, user: User, remarks: Remarks, settings: Settings) -> None:
    """The remarks replace this person's earlier ones. Their ticked patterns stay unless some are sent."""
    judges_model = remarks.answer_right is not None or remarks.heatmap is not None
    mine = _to_change(db, case, user, judges_model, settings)
    order = slice_order(db, case.id)
    mine.answer_right, mine.heatmap = remarks.answer_right, remarks.heatmap
    mine.comment = remarks.comment or ""
    mine.key_slices = slice_ids(order, remarks.key_slices)
    mine.outlines = [_stored(db, order, outline) for outline in remarks.outlines]
    if remarks.patterns is not None:
        mine.patterns = patterns.in_order(remarks.patterns)


def amend(db: Session, case: Case, user: User, change: Amendment, settings: Settings) -> None:
    """Change only what is named, so that two tabs never erase each other. A repeat changes nothing."""
    mine = _to_change(db, case, user, change.heatmap is not None, settings)
    order = slice_order(db, case.id)
    names_slices = change.pick or change.unpick or change.draw or change.erase
    if names_slices and change.slice_count not in (None, len(order)):
        raise Conflict("This case has gained slices, so their numbers have changed. Mark the slice again.")
    if "heatmap" in change.model_fields_set:
        mine.heatmap = change.heatmap
    if change.comment is not None:
        mine.comment = _merged_comment(mine.comment, change.comment, change.comment_was)

    picks = {*mine.key_slices, *slice_ids(order, change.pick)} - {*slice_ids(order, change.unpick)}
    mine.key_slices = [one for one in order if one in picks]

    drawn, erased = ([_stored(db, order, one) for one in some] for some in (change.draw, change.erase))
    mine.outlines = [one for one in mine.outlines if one not in drawn and one not in erased] + drawn
    if len(mine.outlines) > MOST_OUTLINES:
        raise Refused(f"A case holds at most {MOST_OUTLINES} of your outlines. Remove some first.")

    replaced = patterns.ACTIVITY if patterns.ACTIVITY & {*change.tick} else frozenset()
    mine.patterns = patterns.in_order({*mine.patterns} - replaced - {*change.untick} | {*change.tick})


def _to_change(db: Session, case: Case, user: User, judges_model: bool, settings: Settings) -> Feedback:
    """This person's feedback, new if need be, with the case locked and the change logged."""
    case = lock_case(db, case.id)
    if judges_model and not permissions.for_case(db, user, case, settings).model:
        raise Conflict("The model's answer is hidden until you vote. Vote first, then judge it.")
    mine = db.get(Feedback, (case.id, user.id), populate_existing=True)
    if mine is None:
        mine = Feedback(case_id=case.id, user_id=user.id, comment="", key_slices=[], outlines=[], patterns=[])
        db.add(mine)
    mine.result_id, mine.at = case.result_id, now()
    audit.record(db, user, "feedback", case.id)
    return mine


def _merged_comment(stored: str, sent: str, edited: str | None) -> str:
    """A comment that was saved elsewhere since `edited` was shown is kept, above the one that is sent."""
    if edited in (None, stored) or stored in sent:
        return sent
    both = stored if sent in stored else f"{stored}\n\n{sent}"
    if len(both) > LONGEST_TEXT:
        raise Refused("With the comment from your other tab, this one is too long. Shorten one of them.")
    return both


def _stored(db: Session, order: list[str], outline: Outline) -> dict[str, Any]:
    drawn_on = db.get_one(Slice, slice_ids(order, [outline.slice])[0])
    if not all(0 <= x <= drawn_on.columns and 0 <= y <= drawn_on.rows for x, y in outline.points):
        raise Refused(
            f"An outline leaves slice {outline.slice}, which is {drawn_on.columns} pixels wide and "
            f"{drawn_on.rows} high. Give its points as [x, y] inside the slice."
        )
    return {"slice": drawn_on.id, "points": [list(point) for point in outline.points]}
