"""Find a case or an upload for someone. One that they may not know of is not found."""

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from drapnet.cases import uploads
from drapnet.cases.visibility import knows
from drapnet.errors import NotFound
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.uploads import Upload

_CASE = select(Case).where(Case.id == bindparam("case"))


def case_for(db: Session, user: User, case_id: str) -> Case:
    case = db.scalar(_CASE, {"case": case_id})
    if case is None or not knows(user, case.owner_id):
        raise NotFound("There is no such case. Check the id; the case may have been deleted.")
    return case


def upload_for(db: Session, user: User, upload_id: str) -> Upload:
    upload = uploads.find(db, upload_id)
    if upload is None or not knows(user, upload.owner_id):
        raise NotFound("There is no such upload. Check the id; its cases may have been deleted.")
    return upload
