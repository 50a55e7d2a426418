"""Name the state of a case that someone was shown, so that an action on an older state can be refused."""

import hashlib

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from drapnet.cases.locking import lock_case
from drapnet.errors import Conflict
from drapnet.reading_room import case_state, permissions
from drapnet.reading_room.case_state import Record
from drapnet.store.site import site_of
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.results import Result


def revision_of(db: Session, case: Case, record: Record, user: User, seen: permissions.Permissions) -> str:
    """It is made only of what this person may see, so it tells them nothing more."""
    results = db.scalar(select(func.count()).where(Result.case_id == case.id))
    votes = [(vote.reader_id, vote.label) for vote in record.votes if seen.shows(vote.reader_id, user)]
    rulings = [one.id for one in record.rulings.values() if seen.shows(one.senior_id, user)]
    shown = (results, case.state, sorted(votes), sorted(rulings))
    return hashlib.sha256(repr(shown).encode()).hexdigest()[:16]


def locked_at(db: Session, case_id: str, user: User | None, revision: str | None) -> tuple[Case, Record]:
    """Lock the case. If it has changed since `user` was shown `revision`, refuse."""
    case, record = lock_case(db, case_id), case_state.record_of(db, case_id)
    if user and revision is not None:
        seen = permissions.for_case(db, user, case, site_of(db).settings)
        if revision != revision_of(db, case, record, user, seen):
            raise Conflict(
                "This case changed after it was shown to you, so nothing was done. "
                "Check its result and its votes, then try again."
            )
    return case, record
