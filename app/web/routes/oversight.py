"""The admin's view of the reading room: its figures and its audit log."""

from typing import Annotated

from fastapi import APIRouter, Query

from app.web.deps import AdminDep, SessionDep
from drapnet import audit
from drapnet.reading_room import dashboard, oversight

router = APIRouter(prefix="/admin", tags=["reading room"])


@router.get("/statistics")
def read_statistics(
    admin: AdminDep, db: SessionDep, days: Annotated[int | None, Query(ge=1, le=36_500)] = None
) -> dashboard.Dashboard:
    """Over the cases that arrived in the last `days`, or over all."""
    return dashboard.dashboard(db, admin, days)


@router.get("/audit")
def read_audit_log(
    admin: AdminDep, query: Annotated[audit.AuditQuery, Query()], db: SessionDep
) -> audit.AuditPage:
    return oversight.audit_page_for(db, admin, audit.events(db, query))
