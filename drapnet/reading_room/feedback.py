"""Keep someone's remarks on a case. They never move its label."""

from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.errors import Conflict, Refused
from drapnet.reading_room import case_state, permissions
from drapnet.reading_room.ballots import Outline, Remarks, slice_ids, slice_order
from drapnet.settings import Settings
from drapnet.store.tables.accounts import User
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.reading_room import Feedback


def give(db: Session, case: Case, user: User, remarks: Remarks, settings: Settings) -> None:
    """The remarks replace this person's earlier ones."""
    case = case_state.locked(db, case.id)
    judges_model = remarks.answer_right is not None or remarks.heatmap is not None
    if judges_model and not permissions.for_case(db, user, case, settings).model:
        raise Conflict("The model's answer is hidden until you vote. Vote first, then judge it.")
    order = slice_order(db, case.id)
    db.merge(
        Feedback(
            case_id=case.id,
            user_id=user.id,
            result_id=case.result_id,
            answer_right=remarks.answer_right,
            heatmap=remarks.heatmap,
            comment=remarks.comment or "",
            key_slices=slice_ids(order, remarks.key_slices),
            outlines=[_stored(db, order, outline) for outline in remarks.outlines],
            at=now(),
        )
    )
    audit.record(db, user, "feedback", case.id)
    db.commit()


def _stored(db: Session, order: list[str], outline: Outline) -> dict[str, object]:
    drawn_on = db.get_one(Slice, slice_ids(order, [outline.slice])[0])
    if not all(0 <= x <= drawn_on.columns and 0 <= y <= drawn_on.rows for x, y in outline.points):
        raise Refused(
            f"An outline leaves slice {outline.slice}, which is {drawn_on.columns} pixels wide and "
            f"{drawn_on.rows} high. Give its points as [x, y] inside the slice."
        )
    return {"slice": drawn_on.id, "points": outline.points}
