"""Find a case or an upload for someone. One that they may not know of is not found."""

from collections.abc import Collection

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.accounts.roles import may
from drapnet.errors import Forbidden, NotFound
from drapnet.reading_room import permissions, withheld
from drapnet.store.site import site_of
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case
from drapnet.store.tables.uploads import Upload
from drapnet.uploads import completion

_CASE = select(Case).where(Case.id == bindparam("case"))


def case_for(db: Session, user: User, case_id: str) -> Case:
    case = db.scalar(_CASE, {"case": case_id})
    if case is None or not permissions.knows(user, case.owner_id):
        raise NotFound("There is no such case. Check the id; the case may have been deleted.")
    _refuse_if_in_study(db, user, case.upload_id)
    return case


def upload_for(db: Session, user: User, upload_id: str) -> Upload:
    upload = completion.find(db, upload_id)
    if upload is None or not permissions.knows(user, upload.owner_id):
        raise NotFound("There is no such upload. Check the id; its cases may have been deleted.")
    _refuse_if_in_study(db, user, upload.id)
    return upload


def _refuse_if_in_study(db: Session, user: User, upload_id: str) -> None:
    if may(user, "vote") and withheld.hides_upload(db, user, upload_id):
        raise Forbidden("This imported case is hidden from you until you finish your reader study.")


def view_pixels_and_commit(db: Session, user: User, case: Case) -> None:
    """Call this before showing a case's slices."""
    if case.owner_id != user.id:
        audit.record_view_and_commit(db, user, case.id)


def view_model_pictures_and_commit(db: Session, user: User, case: Case) -> None:
    """Call this before showing a case's heatmaps or masks."""
    settings = site_of(db).settings
    if withheld.among(db, user, [case.id]):
        raise Forbidden("The model's heatmaps and outlines are hidden until you finish your reader study.")
    if permissions.reads_blind(user, settings) and not permissions.for_case(db, user, case, settings).model:
        raise Forbidden("This site hides the model's heatmaps and outlines until you have voted on the case.")
    view_pixels_and_commit(db, user, case)


def note_listing_and_commit(db: Session, user: User, case_ids: Collection[str]) -> None:
    """Call this before showing a list of cases. A program's list is logged, as it may never open them."""
    if may(user, "see_every_case") and not may(user, "use_pages"):
        audit.record_each(db, user, "listed", case_ids)
        db.commit()
