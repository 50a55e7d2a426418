"""Cast or change a vote."""

from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.accounts.roles import may
from drapnet.labels import HEALTHY
from drapnet.reading_room import case_state, permissions
from drapnet.reading_room.ballots import Ballot, slice_ids, slice_order
from drapnet.settings import Settings
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.reading_room import PASS, Vote
from drapnet.store.tables.results import Result


def cast(db: Session, case: Case, reader: User, ballot: Ballot, settings: Settings) -> None:
    """A changed vote keeps its place among the others. A pass gives the place up."""
    case = case_state.locked(db, case.id)
    record = case_state.record_of(db, case.id)
    earlier = record.vote_of(reader)
    seen = permissions.for_case(db, reader, case, settings)
    slices = _slices(db, case, ballot, earlier, seen.model)
    if earlier and (earlier.label, earlier.slices, earlier.result_id) == (
        ballot.label,
        slices,
        case.result_id,
    ):
        db.commit()
        return

    place, senior = record.last_place + 1, may(reader, "settle")
    if ballot.label == PASS:
        place = 0
    elif earlier and earlier.label != PASS:
        place, senior = earlier.place, earlier.senior
    saw_model, saw_others = seen.model, seen.others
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
    db.commit()


def _slices(db: Session, case: Case, ballot: Ballot, earlier: Vote | None, saw_model: bool) -> list[str]:
    """Ids of the slices that the reader picked or confirmed."""
    if ballot.label in (PASS, HEALTHY):
        return []
    if ballot.slices is not None:
        return slice_ids(slice_order(db, case.id), ballot.slices)
    if earlier and earlier.label == ballot.label:
        return earlier.slices
    if saw_model and ballot.label == case.label:
        return db.get_one(Result, case.result_id).key_slices
    return []
