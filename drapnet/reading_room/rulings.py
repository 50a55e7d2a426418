"""A senior's word on a case: settling a dispute, and recording a confirmed diagnosis."""

from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.errors import Conflict
from drapnet.reading_room import case_state, revisions, teaching
from drapnet.reading_room.ballots import Confirmation, Settlement, slice_ids, slice_order
from drapnet.reading_room.case_state import Record
from drapnet.reading_room.consensus import Consensus
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.reading_room import PASS, Ruling


def why_not_settle(record: Record, now: Consensus, senior: User) -> str | None:
    """What stands in the way of this senior's settling the case, if anything does."""
    vote = record.vote_of(senior)
    if vote is None or vote.label == PASS:
        return "Vote on this case first. You then see the other votes, and can settle a dispute."
    if now.state != "disputed" and now.basis != "settlement":
        return "Only a disputed case can be settled, and this one is not."
    return None


def settle(db: Session, case: Case, senior: User, settlement: Settlement) -> None:
    case, record = revisions.locked_at(db, case.id, senior, settlement.revision)
    if reason := why_not_settle(record, case_state.consensus_now(db, case.id, record), senior):
        raise Conflict(reason)
    ruling = Ruling(kind="settlement", reason=settlement.reason)
    # A corrected settlement answers the same dispute: opinions given since then stay opinions.
    earlier = record.rulings.get("settlement")
    ruling.place = earlier.place if earlier else record.last_place
    _rule(db, case, senior, record, ruling, settlement)


def confirm(db: Session, case: Case, senior: User | None, confirmation: Confirmation) -> None:
    """Record a diagnosis that outranks the votes. An import has no senior."""
    case, record = revisions.locked_at(db, case.id, senior, confirmation.revision)
    if "confirmation" in record.rulings and not confirmation.replace:
        raise Conflict(
            "This case already has a confirmed diagnosis, so yours was not recorded. "
            "You can replace it with yours. Both then stay in the history."
        )
    ruling = Ruling(
        kind="confirmation", method=confirmation.method, reason=confirmation.note, place=record.last_place
    )
    _rule(db, case, senior, record, ruling, confirmation)


def withdraw_confirmation(db: Session, case: Case, senior: User, revision: str | None = None) -> None:
    """Take back a confirmed diagnosis, so that the votes decide again."""
    case, record = revisions.locked_at(db, case.id, senior, revision)
    if confirmation := record.rulings.get("confirmation"):
        confirmation.standing = None
        case_state.work_out(db, case)
        audit.record(db, senior, "withdraw", case.id)


def _rule(
    db: Session,
    case: Case,
    senior: User | None,
    record: Record,
    ruling: Ruling,
    form: Settlement | Confirmation,
) -> None:
    ruling.case_id, ruling.standing, ruling.label = case.id, True, form.label
    ruling.senior_id = senior.id if senior else None
    order = slice_order(db, case.id)
    picked = slice_ids(order, form.slices or ())
    # Slices that a ruling names as healthy teach that too.
    ruling.slices = teaching.named_slices(form.label, order, picked) or picked
    if earlier := record.rulings.get(ruling.kind):
        earlier.standing = None
        db.flush()
    db.add(ruling)
    case_state.work_out(db, case)
    audit.record(db, senior, "settle" if ruling.kind == "settlement" else "confirm", case.id)
