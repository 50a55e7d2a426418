"""Put changed cases in an order that a follower can't miss one in.

A number that is taken inside the changing transaction would not do: 7 may commit before 6, and a
follower that has seen 7 never asks for 6. So a change is stored without a number, and gets one
only after it has committed. Followers give the numbers, one follower at a time.
"""

import time

from sqlalchemy import bindparam, select, text, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from drapnet.store.site import site_of
from drapnet.store.tables.base import Base, UtcTime, now, table_of
from drapnet.store.tables.changes import Change, ChangeCounter

# As text, because SQLAlchemy compiles its own upserts anew each time, and every result passes here.
_NOTE = text(
    f"INSERT INTO {Change.__tablename__} (case_id, at) VALUES (:case_id, :at) "
    "ON CONFLICT (case_id) DO UPDATE SET at = excluded.at, number = NULL"
).bindparams(bindparam("at", type_=UtcTime))
_NUMBER = table_of(Change).update().where(Change.case_id == bindparam("case"))


def note_change(db: Session, case_id: str) -> None:
    """Call this in the transaction that changes a case's answer, its review flag or its final label."""
    db.flush()
    db.connection().execute(_NOTE, {"case_id": case_id, "at": now()})


def any_unnumbered(db: Session) -> bool:
    return db.scalar(select(Change.case_id).where(Change.number.is_(None)).limit(1)) is not None


def number_and_commit(db: Session, most: int) -> None:
    """Give the oldest committed changes their numbers."""
    counter = _insert(db, ChangeCounter).values(name="changes", last=0)
    locking = counter.on_conflict_do_update(index_elements=["name"], set_={"last": ChangeCounter.last})
    last = db.scalars(locking.returning(ChangeCounter.last)).one()
    # A locked row is being changed again or deleted, so it can wait for the next call.
    waiting = select(Change.case_id).where(Change.number.is_(None)).order_by(Change.number, Change.at)
    case_ids = db.scalars(waiting.limit(most).with_for_update(skip_locked=True)).all()
    if case_ids:
        # A restored backup puts the counter back. The clock keeps new numbers above the followers' cursors.
        first = max(last + 1, time.time_ns() // 1000)
        numbered = [{"case": one, "number": number} for number, one in enumerate(case_ids, first)]
        db.connection().execute(_NUMBER, numbered)
        db.execute(update(ChangeCounter).values(last=first + len(case_ids) - 1))
    db.commit()


def _insert(db: Session, table: type[Base]) -> postgresql.Insert | sqlite.Insert:
    return sqlite.insert(table) if site_of(db).engine.name == "sqlite" else postgresql.insert(table)
