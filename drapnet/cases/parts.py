"""The uploads of a case, and the cases of an upload. A case may come in parts, or more than once."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, CompoundSelect, bindparam, delete, exists, select
from sqlalchemy.orm import Session

from drapnet.store.tables.base import insert_rows
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.parts import CasePart
from drapnet.store.tables.uploads import Upload

_ONE = (CasePart.upload_id == bindparam("upload")) & (CasePart.case_id == bindparam("case"))
_RECORDED = select(CasePart.case_id).where(_ONE)
_FORGET = delete(CasePart).where(_ONE)


def where_sent_in(upload_id: Any) -> ColumnElement[bool]:
    """The cases that an upload made, joined or repeated. `upload_id` may be a bound parameter."""
    made = select(Case.id).where(Case.upload_id == upload_id).correlate(None)
    return Case.id.in_(made.union(select(CasePart.case_id).where(CasePart.upload_id == upload_id)))


def where_upload_has_a_case() -> ColumnElement[bool]:
    return exists().where(Case.upload_id == Upload.id) | exists().where(CasePart.upload_id == Upload.id)


def has_a_case(db: Session, upload_id: str) -> bool:
    return db.scalar(select(Case.id).where(where_sent_in(upload_id)).limit(1)) is not None


def uploads_of(case_id: str) -> CompoundSelect[Any]:
    first = select(Case.upload_id).where(Case.id == case_id)
    return first.union(select(CasePart.upload_id).where(CasePart.case_id == case_id))


def cases_of(upload_ids: Sequence[str]) -> CompoundSelect[str, str]:
    """Pairs of an upload's id and a case's."""
    made = select(Case.upload_id, Case.id).where(Case.upload_id.in_(upload_ids))
    return made.union(select(CasePart.upload_id, CasePart.case_id).where(CasePart.upload_id.in_(upload_ids)))


def files_sent(db: Session, upload_id: str) -> dict[str, set[str]]:
    """For each of an upload's cases, the names of the files that gave it slices."""
    names: dict[str, set[str]] = defaultdict(set)
    own = select(Slice.case_id, Slice.file).join(Case).where(Case.upload_id == upload_id)
    for case_id, file in db.execute(own):
        names[case_id].add(file)
    parts = db.execute(select(CasePart.case_id, CasePart.files).filter_by(upload_id=upload_id))
    return dict(names) | {case_id: set(files.values()) for case_id, files in parts}


def sent_by_others(db: Session, case: Case, upload_id: str) -> set[str]:
    """The ids of the slices that the case's other uploads sent."""
    others = select(CasePart.files).where(CasePart.case_id == case.id, CasePart.upload_id != upload_id)
    return {slice_id for files in db.scalars(others) for slice_id in files}


def record_first(db: Session, case: Case, files: dict[str, str]) -> None:
    """Call this with the case's slices before any other upload adds to it."""
    if db.connection().scalar(_RECORDED, {"upload": case.upload_id, "case": case.id}) is None:
        insert_rows(db, CasePart, [{"upload_id": case.upload_id, "case_id": case.id, "files": files}])


def record(db: Session, case_id: str, upload_id: str, files: dict[str, str]) -> None:
    forget(db, case_id, upload_id)
    insert_rows(db, CasePart, [{"upload_id": upload_id, "case_id": case_id, "files": files}])


def forget(db: Session, case_id: str, upload_id: str) -> None:
    db.connection().execute(_FORGET, {"upload": upload_id, "case": case_id})
