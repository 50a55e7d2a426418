"""The worklist, one case, and what readers say about it."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel
from sqlalchemy.orm import Session

from app.web.deps import (
    AdminDep,
    CaseDep,
    CommenterDep,
    ConfirmerDep,
    ReaderDep,
    SeniorDep,
    SessionDep,
    SettingsDep,
    StaffDep,
    UserDep,
)
from drapnet import audit
from drapnet.cases import retention
from drapnet.reading_room import access, feedback, revisions, rulings, votes, worklist
from drapnet.reading_room.ballots import Amendment, Ballot, Confirmation, Remarks, Revision, Settlement
from drapnet.reading_room.presentation import present
from drapnet.reading_room.views import CaseView
from drapnet.reading_room.worklist import Listing, Search, Worklist
from drapnet.settings import Settings
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case

router = APIRouter(prefix="/cases", tags=["reading room"])


class NextCase(BaseModel):
    id: str | None


def _commit_and_show(db: Session, user: User, case: Case, settings: Settings) -> CaseView:
    db.commit()
    audit.record_view_and_commit(db, user, case.id)
    return present(db, user, case, settings)


@router.get("")
def list_cases(
    query: Annotated[Listing, Query()], user: UserDep, db: SessionDep, settings: SettingsDep
) -> Worklist:
    """One row for each study: the greatest extent first, then the longest wait."""
    page = worklist.page(db, user, settings, query)
    access.note_listing_and_commit(db, user, [row.id for row in page.cases])
    return page


@router.post("/search")
def search_cases(query: Search, user: UserDep, db: SessionDep, settings: SettingsDep) -> Worklist:
    """The worklist, searched. It is a POST so that no name lands in a URL."""
    page = worklist.page(db, user, settings, query)
    access.note_listing_and_commit(db, user, [row.id for row in page.cases])
    return page


@router.get("/next")
def next_unread_case(
    user: StaffDep, db: SessionDep, settings: SettingsDep, after: str | None = None
) -> NextCase:
    """The next case that waits for the caller's vote. Its id is null when none does."""
    return NextCase(id=worklist.next_unread(db, user, settings, after))


@router.get("/{case_id}")
def read_case(user: UserDep, case: CaseDep, db: SessionDep, settings: SettingsDep) -> CaseView:
    return _commit_and_show(db, user, case, settings)


@router.delete("/{case_id}", status_code=204)
def delete_case(admin: AdminDep, case: CaseDep, db: SessionDep, revision: Revision = None) -> None:
    """Delete a case for good, with its files, results, votes and feedback. A PACS keeps its copy."""
    revisions.locked_at(db, case.id, admin, revision)
    retention.delete_case_and_commit(db, case.id, admin)


@router.put("/{case_id}/vote")
def cast_vote(
    reader: ReaderDep, case: CaseDep, ballot: Ballot, db: SessionDep, settings: SettingsDep
) -> CaseView:
    votes.cast(db, case, reader, ballot, settings)
    return _commit_and_show(db, reader, case, settings)


@router.put("/{case_id}/feedback")
def give_feedback(
    user: CommenterDep, case: CaseDep, form: Remarks, db: SessionDep, settings: SettingsDep
) -> CaseView:
    """Replaces the caller's earlier feedback on this case."""
    feedback.give(db, case, user, form, settings)
    return _commit_and_show(db, user, case, settings)


@router.patch("/{case_id}/feedback")
def amend_feedback(
    user: CommenterDep, case: CaseDep, form: Amendment, db: SessionDep, settings: SettingsDep
) -> CaseView:
    """Changes only the named parts of the caller's feedback."""
    feedback.amend(db, case, user, form, settings)
    return _commit_and_show(db, user, case, settings)


@router.put("/{case_id}/settlement")
def settle_dispute(
    senior: SeniorDep, case: CaseDep, form: Settlement, db: SessionDep, settings: SettingsDep
) -> CaseView:
    rulings.settle(db, case, senior, form)
    return _commit_and_show(db, senior, case, settings)


@router.put("/{case_id}/confirmation")
def confirm_diagnosis(
    senior: ConfirmerDep, case: CaseDep, form: Confirmation, db: SessionDep, settings: SettingsDep
) -> CaseView:
    """A diagnosis from PCR, culture or histology. It outranks the votes."""
    rulings.confirm(db, case, senior, form)
    return _commit_and_show(db, senior, case, settings)


@router.delete("/{case_id}/confirmation")
def withdraw_confirmation(
    senior: ConfirmerDep, case: CaseDep, db: SessionDep, settings: SettingsDep, revision: Revision = None
) -> CaseView:
    rulings.withdraw_confirmation(db, case, senior, revision)
    return _commit_and_show(db, senior, case, settings)
