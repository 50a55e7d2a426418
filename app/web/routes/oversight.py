"""The admin's view of the reading room: its figures and its audit log."""

from typing import Annotated

from fastapi import APIRouter, Query

from app.web.deps import AdminDep, SessionDep
from drapnet.cases import audit, statistics

router = APIRouter(prefix="/admin", tags=["reading room"])


@router.get("/statistics")
def read_statistics(
    admin: AdminDep, db: SessionDep, days: Annotated[int | None, Query(ge=1, le=36_500)] = None
) -> statistics.Dashboard:
    """Over the cases that arrived in the last `days`, or over all."""
    return statistics.dashboard(db, days)


@router.get("/audit")
def read_audit_log(
    admin: AdminDep, query: Annotated[audit.AuditQuery, Query()], db: SessionDep
) -> audit.AuditPage:
    return audit.events(db, query)
