"""The lock on a case. Whoever changes a case, adds to it or deletes it takes this lock first."""

from sqlalchemy.orm import Session

from drapnet.errors import NotFound
from drapnet.store.site import Site
from drapnet.store.tables.cases import Case

DELETED = "This case has just been deleted."


def lock_if_present(db: Session, case_id: str) -> Case | None:
    """The case as it is now. Other writers wait until the caller's transaction ends."""
    return db.get(Case, case_id, with_for_update=True, populate_existing=True)


def lock_case(db: Session, case_id: str) -> Case:
    if case := lock_if_present(db, case_id):
        return case
    raise NotFound(DELETED)


def is_deleted(site: Site, case_id: str) -> bool:
    """Ask this when a case's rows or files are missing. It waits for a deletion that is under way.

    The caller must have no uncommitted writes.
    """
    with site.session() as db:
        return lock_if_present(db, case_id) is None
