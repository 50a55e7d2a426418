"""Cast or change a vote."""

from typing import get_args

from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.accounts.roles import may
from drapnet.reading_room import case_state, permissions, revisions, teaching, withheld
from drapnet.reading_room.ballots import Ballot, Diagnosis, slice_ids, slice_order
from drapnet.reading_room.case_state import Record
from drapnet.settings import Settings
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.reading_room import PASS, Vote
from drapnet.store.tables.results import Result

CHOICES = (*get_args(Diagnosis), PASS)


def cast(db: Session, case: Case, reader: User, ballot: Ballot, settings: Settings) -> None:
    """A changed vote keeps its place among the others. A pass gives the place up."""
    case, record = revisions.locked_at(db, case.id, reader, ballot.revision)
    earlier = record.vote_of(reader)
    seen = permissions.for_case(db, reader, case, settings)
    slices = _slices(db, case, ballot, earlier, seen.model)
    wanted = (ballot.label, slices, case.result_id)
    if earlier and (earlier.label, earlier.slices, earlier.result_id) == wanted:
        return

    place, senior = record.last_place + 1, may(reader, "settle")
    if ballot.label == PASS:
        place = 0
    elif earlier and earlier.label != PASS:
        place, senior = earlier.place, earlier.senior
    saw_model, saw_others = seen.model or withheld.was_shown_model(db, reader, case), seen.others
    if earlier:
        if earlier.label == ballot.label:
            # They tell how the label was reached, which picking slices afterwards does not change.
            saw_model, saw_others = earlier.saw_model, earlier.saw_others
        earlier.standing = None
        db.flush()
    db.add(
        Vote(
            case_id=case.id,
            reader_id=reader.id,
            standing=True,
            label=ballot.label,
            slices=slices,
            place=place,
            senior=senior,
            result_id=case.result_id,
            saw_model=saw_model,
            saw_others=saw_others,
        )
    )
    case_state.work_out(db, case)
    audit.record(db, reader, "pass" if ballot.label == PASS else "vote", case.id, changed=earlier is not None)


def undoing_votes(record: Record, reader: User, seen: permissions.Permissions) -> list[str]:
    """The choices with which this reader would remove or replace the final label. A first vote never does."""
    mine, final = record.vote_of(reader), record.consensus().label
    if mine is None or mine.label == PASS or final is None:
        return []
    changes = [label for label in CHOICES if label != mine.label]
    if not seen.label:
        return changes  # A shorter list would give the hidden label away.
    return [label for label in changes if record.consensus(changed={mine.id: label}).label != final]


def _slices(db: Session, case: Case, ballot: Ballot, earlier: Vote | None, saw_model: bool) -> list[str]:
    """Ids of the slices that the reader picked, or confirmed by agreeing with the model."""
    implied = []
    if earlier and earlier.label == ballot.label:
        implied = earlier.slices
    elif saw_model and teaching.key_slices_teach(ballot.label, case.label):
        implied = db.get_one(Result, case.result_id).key_slices
    order = slice_order(db, case.id)
    picked = None if ballot.slices is None else slice_ids(order, ballot.slices)
    return teaching.named_slices(ballot.label, order, picked, implied)
