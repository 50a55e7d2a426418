"""Mark an answer as out of date: its series has changed, and can no longer be read."""

from sqlalchemy import insert, literal, select
from sqlalchemy.orm import Session

from drapnet.cases import results
from drapnet.cases.locking import lock_case
from drapnet.diagnosis.review import STALE, review_reasons
from drapnet.labels import DISEASES, OTHER
from drapnet.store.tables.base import insert_rows, new_id, now, table_of
from drapnet.store.tables.results import Result, SliceResult


def is_stale(result: Result) -> bool:
    return any(reason["code"] == STALE for reason in result.review_reasons)


def mark(db: Session, case_id: str) -> bool:
    """Add a copy of the newest result that needs review and is not `clear`. False if it is marked already."""
    current = db.get_one(Result, lock_case(db, case_id).result_id)
    if is_stale(current):
        return False
    # The caller applies the site's rules again, so that they can still be taken back.
    own = db.get_one(Result, current.restates or current.id)
    copy = {column.key: getattr(own, column.key) for column in table_of(Result).columns} | {
        "id": new_id(),
        "created_at": now(),
        "needs_review": True,
        "review_reasons": [review_reasons([STALE])[0].model_dump(), *own.review_reasons],
    }
    if own.finding == "clear":
        copy |= {"finding": "unsure", "differential": [*DISEASES, OTHER]}
    insert_rows(db, Result, [copy])
    columns = [column for column in table_of(SliceResult).columns if column.key != "result_id"]
    slices = select(literal(copy["id"]), *columns).where(SliceResult.result_id == current.id)
    db.execute(insert(SliceResult).from_select(["result_id", *(column.key for column in columns)], slices))
    results.make_newest(db, db.get_one(Result, copy["id"]))
    return True
