"""The admin's lists, within what `permissions` lets a lead see. For an admin they hide nothing."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from sqlalchemy.orm import Session

from drapnet.audit import AuditPage
from drapnet.reading_room import permissions
from drapnet.store.site import site_of
from drapnet.store.tables.accounts import User


class AboutCase(Protocol):
    case_id: str


Row = TypeVar("Row", bound=AboutCase)


def of_seen_cases(db: Session, user: User, rows: Sequence[Row]) -> list[Row]:
    """Leave out the rows of each case whose label this person may not see yet."""
    seen = permissions.for_cases(db, user, {row.case_id for row in rows}, site_of(db).settings)
    return [row for row in rows if seen[row.case_id].label]


def audit_page_for(db: Session, user: User, page: AuditPage) -> AuditPage:
    """Who did what to a case is always shown. The details wait until this person may see its votes."""
    case_ids = {event.case_id for event in page.events if event.case_id}
    seen = permissions.for_cases(db, user, case_ids, site_of(db).settings)
    for event in page.events:
        if event.case_id and not seen[event.case_id].others:
            event.detail = {}
    return page
